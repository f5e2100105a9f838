"""Writes many rows in one statement, several times faster than `bulk_create` and `bulk_update`.

The ORM prepares each value on its own, which was most of the server's work for a short task.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from django.db import connection, models

from scheduler.models.writing import on_postgresql

BATCH = 2000

Field = models.Field[Any, Any]


def insert_rows(new: Iterable[models.Model]) -> None:
    """Store rows of one model and set their ids. Call it inside `writing`."""
    rows = list(new)
    if not rows:
        return
    table, fields = rows[0]._meta.db_table, rows[0]._meta.concrete_fields
    for row, id_ in zip(rows, _new_ids(table, len(rows)), strict=True):
        vars(row)["id"], row._state.adding = id_, False
    names = ", ".join(f'"{field.column}"' for field in fields)
    source = f"SELECT {names} FROM {_records(table)}"
    values = source if on_postgresql() else f"VALUES ({', '.join('?' * len(fields))})"
    _execute(f"INSERT INTO {table} ({names}) {values}", fields, rows)


def update_rows(rows: Sequence[models.Model], names: Collection[str]) -> None:
    """Save some fields of rows of one model."""
    if not rows:
        return
    meta = rows[0]._meta
    table, fields = meta.db_table, [field for field in meta.concrete_fields if field.name in names]
    if on_postgresql():
        changes = ", ".join(f'"{field.column}" = new."{field.column}"' for field in fields)
        where = f"FROM {_records(table)} new WHERE {table}.id = new.id"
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
            if on_postgresql():
                records = [dict(zip(names, each, strict=True)) for each in values]
                text = json.dumps(records, default=_for_postgresql)
                connection.connection.execute(sql, [text])
            else:
                columns = map(_for_sqlite, fields, zip(*values, strict=True))
                connection.connection.executemany(sql, zip(*columns, strict=True))


def _for_postgresql(value: datetime | bytes) -> str:
    return value.isoformat() if isinstance(value, datetime) else "\\x" + value.hex()


def _for_sqlite(field: Field, column: Iterable[Any]) -> Iterable[Any]:
    if isinstance(field, models.JSONField):
        return ["{}" if value == {} else json.dumps(value) for value in column]
    if isinstance(field, models.DateTimeField):
        texts = {at: str(at.astimezone(UTC).replace(tzinfo=None)) for at in set(column) if at}
        return map(texts.get, column)
    return column
