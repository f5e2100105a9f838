"""The catalog's checks run in `clean`, so the admin, REST and YAML all pass through them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, RegexValidator
from django.db import models
from pydantic import TypeAdapter
from pydantic import ValidationError as WrongType

from scheduler.problems import Refused, check_storable

T = TypeVar("T")

NAME = RegexValidator(
    r"^[A-Za-z0-9][A-Za-z0-9_.+-]*\Z",
    "Use letters, digits and _ . + -, starting with a letter or a digit.",
)
A_MILLION = MaxValueValidator(1_000_000)


@contextmanager
def checking(field: str) -> Iterator[None]:
    """Turn a refusal or a ValueError into the error of a model's field."""
    try:
        yield
    except Refused as refused:
        raise ValidationError({field: [str(each) for each in refused.problems]}) from None
    except ValueError as error:
        raise ValidationError({field: str(error)}) from None


def typed(row: models.Model, field: str, kind: type[T], example: str) -> T:
    """Check the shape of a JSON field. An empty form field gives the default."""
    value = getattr(row, field)
    if value in (None, ""):
        value = row._meta.get_field(field).get_default()  # type: ignore[union-attr]
    with checking(field):
        check_storable(value)
        try:
            value = TypeAdapter(kind, config={"coerce_numbers_to_str": True}).validate_python(value)
        except WrongType:
            raise ValueError(f"Give it in this form: {example}") from None
    setattr(row, field, value)
    return value
