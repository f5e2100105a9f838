"""A package's parameters: one JSON Schema each, required unless it has a default."""

import json
import shlex
from collections.abc import Collection, Mapping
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

    def complete(self, given: Mapping[str, Any], free: Collection[str] = ()) -> dict[str, Any]:
        """The given values with the defaults. Refuses any that is unknown, missing or wrong.

        Those that are `free` are taken as they are: they only fill placeholders, or come later.
        """
        values = {}
        problems = [
            Problem(f"params.{name}", unknown("parameter", name, self.schemas), "unknown_parameter")
            for name in given
            if name not in self.schemas and name not in free
        ]
        for name, schema in self.schemas.items():
            if name in free:
                continue
            if given.get(name) is None and "default" in schema:
                values[name] = schema["default"]
            elif name not in given:
                problems.append(Problem(f"params.{name}", f"{name} is required.", "required"))
            else:
                try:
                    values[name] = self.checked(name, given[name])
                except ValueError as error:
                    problems.append(Problem(f"params.{name}", str(error)))
        if problems:
            raise Refused(*problems)
        return {name: values.get(name, given.get(name)) for name in {**self.schemas, **given}}

    def checked(self, name: str, value: Any) -> Any:
        """Raises ValueError if it does not fit. One that is not the package's always does."""
        schema = self.schemas.get(name)
        if schema is None:
            return value
        if not self.validators[name].is_valid(value):
            error = best_match(self.validators[name].iter_errors(value))
            raise ValueError(f"{error.message[-300:]}.")
        if self.is_words(name, value):
            try:
                shlex.split(value)
            except ValueError as error:
                raise ValueError(f"{error}: it is split as a shell would split it.") from None
        # JSON Schema takes 2.0 for an integer; a program given "2.0" may not.
        return int(value) if schema.get("type") == "integer" else value

    def is_words(self, name: str, value: Any) -> bool:
        return isinstance(value, str) and self.schemas.get(name, {}).get("format") == "words"
