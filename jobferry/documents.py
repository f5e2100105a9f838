"""YAML as jobferry reads and writes it, in catalog files and workflow files alike."""

import re
from collections.abc import Collection, Hashable
from typing import Any

import yaml

MOST_BYTES = 16 << 20
MOST_VALUES = 1_000_000  # after aliases are expanded

_TAG = "tag:yaml.org,2002:"
# What is typed without quotes is text, unless JSON would read it otherwise. By the older rules
# of PyYAML, 010 is 8, 12:30 is 750, NO is false, and 1e-6 is text.
_NOT_TEXT = {
    "null": r"|~|null|Null|NULL",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]*",
    "float": r"-?((0|[1-9][0-9]*)(\.[0-9]*|(?=[eE]))|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class BadDocument(Exception):
    def __init__(self, message: str, where: str = "") -> None:
        super().__init__(message)
        self.where = where


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}
    verbatim: Collection[str] = ()

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                _wrong(key, "put quotes around a template that starts with {{")
            if key.value in seen:  # PyYAML would keep the last one in silence
                _wrong(key, f"{key.value!r} is given twice")
            seen.add(key.value)
            key.tag = key.tag if key.value == "<<" else _TAG + "str"
            if key.value in self.verbatim:
                is_env = key.value == "env" and isinstance(value, yaml.MappingNode)
                _keep_spelling([each for _, each in value.value] if is_env else [value])
        return super().construct_mapping(node, deep)


def _wrong(node: yaml.Node, problem: str) -> None:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _keep_spelling(nodes: list[yaml.Node], depth: int = 0) -> None:
    """As a version or an argument, 6.10 is not 6.1, and True is not true."""
    for node in nodes:
        if node.tag in (_TAG + "float", _TAG + "bool"):
            node.tag = _TAG + "str"
        elif isinstance(node, yaml.SequenceNode) and depth < 2:
            _keep_spelling(node.value, depth + 1)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)
for _kind, _pattern in _NOT_TEXT.items():
    for _reader in (_Loader, _Dumper):
        _reader.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$"), None)


def load(source: str | bytes, kind: str, verbatim: Collection[str]) -> Any:
    """Values under the keys in `verbatim` keep their spelling. `kind` names the file in errors."""
    if len(source) > MOST_BYTES:
        raise BadDocument(f"A {kind} has at most {MOST_BYTES >> 20} MB.")
    try:
        loader = _Loader(source)
        loader.verbatim = verbatim
        data = loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadDocument(f"This is not valid YAML: {error.problem}.", line) from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise BadDocument(f"This is not valid YAML: {error}") from None
    _check_values(data, kind)
    return data


def _check_values(data: Any, kind: str) -> None:
    pending = [data]
    for _ in range(MOST_VALUES):
        if not pending:
            return
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        elif not isinstance(value, str | int | float | None):
            raise BadDocument(f"Use text, numbers, lists and mappings, not {type(value).__name__}.")
    raise BadDocument(f"A {kind} has at most {MOST_VALUES:,} values.")


def dump(data: Any) -> str:
    return yaml.dump(
        data,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=100,
    )
