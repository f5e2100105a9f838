import json
from typing import Any

from django.db import models
from pydantic_core import to_json

from scheduler.planning.limits import software_tags


class ExactJSONField(models.TextField[Any, Any]):
    """JSON kept as text. PostgreSQL's own type sorts keys, and turns 1e23 into an integer."""

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else json.loads(value)  # NULL comes from an outer join

    def to_python(self, value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value

    def get_prep_value(self, value: Any) -> str:
        return to_json(value).decode()

    def value_to_string(self, obj: models.Model) -> str:
        return json.dumps(self.value_from_object(obj))


class SoftwareField(models.CharField[str, str]):
    """Software tags, kept in one spelling so that equal lists are equal keys."""

    def to_python(self, value: Any) -> str:
        return " ".join(software_tags(value or ""))

    def get_prep_value(self, value: Any) -> str:
        return self.to_python(value)
