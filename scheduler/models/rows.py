"""Rows by the thousand: made, loaded and written several times faster than the ORM's own way.

The ORM handles each value on its own, which is most of a server's work for a short task.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC
from functools import cache
from operator import itemgetter
from typing import Any, Self

import psycopg
from django.db import DEFAULT_DB_ALIAS, connection, models
from django.db.models.base import ModelState
from pydantic_core import to_json

from scheduler.models.fields import ExactJSONField
from scheduler.models.writing import on_postgresql

BATCH = 2000

Field = models.Field[Any, Any]


class Row(models.Model):
    """A model of which each task has some. Its instances send no `pre_init` or `post_init`."""

    class Meta:
        abstract = True

    @classmethod
    def new(cls, **values: Any) -> Self:
        """As calling the class with keywords."""
        plain, makers = _defaults(cls)
        row = cls.__new__(cls)
        vars(row).update(plain, _state=ModelState(), **values)
        vars(row).update((name, make()) for name, make in makers if name not in values)
        for name in values.keys() - plain.keys():
            setattr(row, name, vars(row).pop(name))
        return row

    def copy(self, **values: Any) -> Self:
        """Another row like one that is not stored yet. The keywords are plain columns."""
        row, state = type(self).__new__(type(self)), ModelState()
        state.fields_cache = dict(self._state.fields_cache)
        vars(row).update(vars(self), _state=state, **values)
        return row

    @classmethod
    def from_db(
        cls, db: str | None, field_names: Iterable[str], values: Iterable[Any], **_: Any
    ) -> Self:
        row, state = cls.__new__(cls), ModelState()
        state.adding, state.db = False, db
        vars(row).update(zip(field_names, values, strict=True), _state=state)
        return row


@cache
def _defaults(model: type[Row]) -> tuple[dict[str, Any], list[tuple[str, Callable[[], Any]]]]:
    fields = model._meta.concrete_fields
    makers = [(f.attname, f.default) for f in fields if f.has_default() and callable(f.default)]
    return {field.attname: field.get_default() for field in fields}, makers


def insert_rows(new: Iterable[models.Model]) -> None:
    """Store rows of one model and set their ids. Call it inside `writing`."""
    rows = list(new)
    if not rows:
        return
    table, fields = rows[0]._meta.db_table, rows[0]._meta.concrete_fields
    for row, id_ in zip(rows, _new_ids(table, len(rows)), strict=True):
        vars(row)["id"], row._state.adding, row._state.db = id_, False, DEFAULT_DB_ALIAS
    names = ", ".join(f'"{field.column}"' for field in fields)
    source = f"SELECT {names} FROM {_records(table)}"
    values = source if on_postgresql() else f"VALUES ({', '.join('?' * len(fields))})"
    _execute(f"INSERT INTO {table} ({names}) {values}", fields, rows)


def insert_for_each(tasks: models.QuerySet[Any], row: models.Model) -> None:
    """Store a copy of a task's row for each of these tasks, without loading them."""
    fields = [f for f in row._meta.concrete_fields if not f.primary_key and f.name != "task"]
    values = {f.column: v for f in fields if (v := getattr(row, f.attname)) is not None}
    names = ", ".join(f'"{name}"' for name in (*values, "task_id"))
    selected = tasks.order_by().values_list(*map(models.Value, values.values()), "id")
    sql, parameters = selected.query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {row._meta.db_table} ({names}) {sql}", parameters)


def update_rows(rows: Sequence[models.Model], names: Collection[str]) -> None:
    """Save some fields of rows of one model."""
    if not rows:
        return
    meta = rows[0]._meta
    table, fields = meta.db_table, [field for field in meta.concrete_fields if field.name in names]
    if on_postgresql():
        changes = ", ".join(f'"{field.column}" = new."{field.column}"' for field in fields)
        ids = [row.pk for row in rows]  # with no bounds, a small table is read whole
        bounds = f"{table}.id BETWEEN {min(ids):d} AND {max(ids):d}"
        where = f"FROM {_records(table)} new WHERE {table}.id = new.id AND {bounds}"
    else:
        changes, where = ", ".join(f'"{field.column}" = ?' for field in fields), "WHERE id = ?"
    _execute(f"UPDATE {table} SET {changes} {where}", [*fields, meta.pk], rows)


def _records(table: str) -> str:
    return f"json_populate_recordset(NULL::{table}, %s::json)"


def _new_ids(table: str, count: int) -> Iterable[int]:
    assert connection.in_atomic_block
    with connection.cursor() as cursor:
        if on_postgresql():
            cursor.execute(f"SELECT nextval('{table}_id_seq') FROM generate_series(1, {count})")
            return [id_ for (id_,) in cursor.fetchall()]
        cursor.execute("SELECT seq FROM sqlite_sequence WHERE name = %s", [table])
        (last,) = cursor.fetchone() or (0,)
        return range(last + 1, last + 1 + count)


def _execute(sql: str, fields: Sequence[Field], rows: Sequence[models.Model]) -> None:
    names = [field.attname for field in fields]
    with connection.wrap_database_errors:
        for start in range(0, len(rows), BATCH):
            values = map(itemgetter(*names), map(vars, rows[start : start + BATCH]))
            encode = _for_postgresql if on_postgresql() else _for_sqlite
            encoded = zip(*map(encode, fields, zip(*values, strict=True)), strict=True)
            if on_postgresql():
                records = to_json([dict(zip(names, each, strict=True)) for each in encoded])
                psycopg.Cursor(connection.connection).execute(sql, [records.decode()])
            else:
                connection.connection.executemany(sql, encoded)


def _for_postgresql(field: Field, column: Sequence[Any]) -> Iterable[Any]:
    if isinstance(field, models.BinaryField):
        return [None if data is None else "\\x" + data.hex() for data in column]
    return map(field.get_prep_value, column) if isinstance(field, ExactJSONField) else column


def _for_sqlite(field: Field, column: Sequence[Any]) -> Iterable[Any]:
    if isinstance(field, models.JSONField | ExactJSONField):
        return [None if each is None else to_json(each).decode() for each in column]
    if isinstance(field, models.DateTimeField):
        texts = {at: str(at.astimezone(UTC).replace(tzinfo=None)) for at in set(column) if at}
        return map(texts.get, column)
    return column
