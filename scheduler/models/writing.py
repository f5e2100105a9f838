"""Writing to the database: one writer at a time, and many rows at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import DEFAULT_DB_ALIAS, connection, connections, models, transaction

_WRITE_LOCK = 0x6A6F6266  # any number that is ours


def on_postgresql() -> bool:
    return connection.vendor == "postgresql"


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that no other writer overlaps, on either database.

    What it reads stays true until it commits, writers cannot deadlock, and event numbers follow
    commit order. SQLite's IMMEDIATE gives this; PostgreSQL needs the lock.
    """
    with transaction.atomic():
        if on_postgresql():
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_WRITE_LOCK])
        yield


@contextmanager
def reading() -> Iterator[None]:
    """Several queries that see one state of the database, and hold up no writer."""
    if connection.in_atomic_block:
        yield
        return
    # `atomic` would begin IMMEDIATE on SQLite, and so wait for the writer.
    with connection.cursor() as cursor:
        cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ" if on_postgresql() else "BEGIN")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def update_rows(rows: Sequence[models.Model], names: Sequence[str]) -> None:
    """Save some fields of many rows, in a tenth of the time of `bulk_update`."""
    if not rows:
        return
    database, meta = connections[DEFAULT_DB_ALIAS], rows[0]._meta
    quote = database.ops.quote_name
    fields = [field for field in meta.concrete_fields if field.name in names]
    columns = ", ".join(f"{quote(str(field.column))} = %s" for field in fields)
    values = [
        [*(f.get_db_prep_save(getattr(row, f.attname), database) for f in fields), row.pk]
        for row in rows
    ]
    with database.cursor() as cursor:
        cursor.executemany(f"UPDATE {quote(meta.db_table)} SET {columns} WHERE id = %s", values)
