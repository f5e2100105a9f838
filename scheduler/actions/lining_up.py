"""Gives an imported run the method, parameters and features that a live task would have."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from scheduler.catalog import sizing
from scheduler.catalog.package import Package
from scheduler.problems import Refused, refuse
from scheduler.sheets.cells import Column
from scheduler.sheets.reading import Names

LONGEST_METHOD = 200
_NUMBER, _TEXT = {"type": ["integer", "number"]}, {"type": "string"}

Reader = Callable[[Any], Any]


class Liner:
    """For the runs of one package. Without its definition, every column is kept."""

    def __init__(self, spec: Package | None) -> None:
        self.spec = spec
        self.left_out: set[str] = set()
        self.unknown_methods: set[str] = set()
        params, features = (spec.params, spec.features) if spec else ({}, {})
        self._defaults = {
            k: schema["default"] for k, schema in params.items() if "default" in schema
        }
        self._methods = {name.casefold(): name for name in spec.methods} if spec else {}
        self._targets: dict[str, tuple[str, Reader]] = {
            "input_bytes": ("features", _reader(_NUMBER)),
            **{
                name: ("features", _text_feature if feature.type == "text" else _reader(_NUMBER))
                for name, feature in features.items()
            },
            **{name: ("params", _reader(schema)) for name, schema in params.items()},
        }
        self._names = Names(dict.fromkeys(self._targets, _TEXT))
        self._place = cache(self._find_place)

    def line_up(self, line: int, values: Mapping[str, Any]) -> dict[str, Any]:
        """The sample's `method`, `params` and `features`."""
        method = (self.spec and self.spec.default_method) or ""
        fields: dict[str, Any] = {"method": method, "params": {**self._defaults}, "features": {}}
        for header, value in values.items():
            field, name, read = self._place(header)
            try:
                if name:
                    fields[field][name] = read(value)
                elif field:
                    fields[field] = read(value)
            except Refused as refused:
                raise refuse(f"row {line}, column {header}", refused.problems[0].message) from None
        return fields

    def _find_place(self, header: str) -> tuple[str, str, Reader]:
        meant = self._names.meant(header) or (["input_bytes"] if header == "size" else [])
        if meant:
            field, read = self._targets[meant[0]]
            return field, meant[0], cache(read)
        if header == "method" and (self._methods or self.spec is None):
            return "method", "", self._method
        if self.spec is None:
            return "params", header, _as_it_is
        self.left_out.add(header)
        return "", "", _as_it_is

    def _method(self, value: Any) -> str:
        text = str(value)[:LONGEST_METHOD]
        if self._methods and text.casefold() not in self._methods:
            self.unknown_methods.add(text)
        return self._methods.get(text.casefold(), text)


def _reader(schema: Mapping[str, Any]) -> Reader:
    """Only the type must fit: a past run may lie outside today's bounds."""
    if not ("type" in schema or "enum" in schema):
        return _as_it_is
    column = Column([], schema, lambda mark: mark == ".")
    return lambda value: column.value(str(value))


def _text_feature(value: Any) -> str:
    return sizing.feature_text(str(value))


def _as_it_is(value: Any) -> Any:
    return value
