"""Writing to the database: one writer at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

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
