"""A package's parameters: one JSON Schema each, required unless it has a default."""

import json
from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match

from scheduler.problems import Problem, Refused, unknown


def check_schema(schema: dict[str, Any]) -> dict[str, Any]:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"Not a JSON Schema: {error.message}") from None
    if any(f'"{key}":' in json.dumps(schema) for key in ("$ref", "$dynamicRef")):
        raise ValueError("Write the schema out: references are not followed")
    if schema.get("default") is not None:
        if wrong := best_match(Draft202012Validator(schema).iter_errors(schema["default"])):
            raise ValueError(f"The default does not fit: {wrong.message}")
    return schema


class Parameters:
    def __init__(self, schemas: Mapping[str, dict[str, Any]]) -> None:
        self.schemas = schemas
        self.validators = {name: Draft202012Validator(each) for name, each in schemas.items()}

    def complete(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The given values with the defaults. Refuses any that is unknown, missing or wrong."""
        values = {}
        problems = [
            Problem(f"params.{name}", unknown("parameter", name, self.schemas), "unknown_parameter")
            for name in given
            if name not in self.schemas
        ]
        for name, schema in self.schemas.items():
            value: Any = given.get(name)
            if value is None and "default" in schema:
                values[name] = schema["default"]
            elif name not in given:
                problems.append(Problem(f"params.{name}", f"{name} is required.", "required"))
            elif error := best_match(self.validators[name].iter_errors(value)):
                problems.append(Problem(f"params.{name}", f"{error.message[-300:]}."))
            else:
                # JSON Schema takes 2.0 for an integer; a program given "2.0" may not.
                values[name] = int(value) if schema.get("type") == "integer" else value
        if problems:
            raise Refused(*problems)
        return values
