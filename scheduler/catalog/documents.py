"""Catalog files in YAML, and the ones that ship with jobferry."""

from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from scheduler.problems import check_storable, refuse

BUNDLED = Path(__file__).parent / "bundled"
MOST_BYTES = 16 << 20
MOST_VALUES = 1_000_000  # after aliases are expanded


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        # YAML libraries keep the last of two equal keys, which would drop entries in silence.
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = key.tag if key.value == "<<" else "tag:yaml.org,2002:str"
            if key.value == "version" and isinstance(value, yaml.ScalarNode) and value.value:
                value.tag = "tag:yaml.org,2002:str"  # 6.10 is not 6.1
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def load(source: str | bytes) -> Any:
    if len(source) > MOST_BYTES:
        raise refuse("", f"A catalog file has at most {MOST_BYTES >> 20} MB.")
    try:
        data = yaml.load(source, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise refuse(line, f"This is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise refuse("", f"This is not valid YAML: {error}") from None
    _check_values(data)
    check_storable(data)
    return data


def _check_values(data: Any) -> None:
    pending = [data]
    for _ in range(MOST_VALUES):
        if not pending:
            return
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        elif not isinstance(value, str | int | float | None):
            raise refuse("", f"Use text, numbers, lists and mappings, not {type(value).__name__}.")
    raise refuse("", f"A catalog file has at most {MOST_VALUES:,} values.")


def dump(data: Any) -> str:
    return yaml.dump(
        data,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=100,
    )


@cache
def bundled() -> list[dict[str, Any]]:
    return [load(path.read_bytes()) for path in sorted(BUNDLED.glob("*.yaml"))]
