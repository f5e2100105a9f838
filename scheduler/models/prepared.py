"""Queries that every pass makes, built once. The ORM builds one far slower than it is run.

A prepared function gets stand-ins for its arguments, so it can only put them into lookups.
A collection is one of ids, for an `__in`.
"""

import json
import secrets
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.sql import UpdateQuery

from scheduler.models.writing import on_postgresql

PLAN_SECONDS = 2.0  # a plan that was made for a small table must not outlive a large sweep

R = TypeVar("R")
M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class _Argument:
    position: int


def _is_ids(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)


def _stand_ins(values: Sequence[Any]) -> list[RawSQL]:
    ids = "SELECT unnest(%s::bigint[])" if on_postgresql() else "SELECT value FROM json_each(%s)"
    return [RawSQL(ids if _is_ids(v) else "%s", [_Argument(n)]) for n, v in enumerate(values)]


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    if _is_ids(value):
        return list(value) if on_postgresql() else json.dumps(list(value))
    return value


@dataclass
class _Session:
    """What one connection to PostgreSQL has prepared."""

    names: set[str] = field(default_factory=set)
    planned_at: float = 0


_sessions: WeakKeyDictionary[Any, _Session] = WeakKeyDictionary()


def _upkeep(sql: str, constants: Sequence[Any]) -> None:
    """Past Django's log of queries, whose count must not depend on the clock."""
    with connection.wrap_database_errors:
        connection.connection.execute(sql, constants)


class _Statement:
    def __init__(self, sql: str, parameters: Sequence[Any]) -> None:
        self.sql, self.parameters, self.name = sql, parameters, f"jobferry_{secrets.token_hex(6)}"

    def bound(self, values: Sequence[Any]) -> tuple[str, list[Any]]:
        plain = list(map(_plain, values))
        if not on_postgresql():
            own = (plain[p.position] if isinstance(p, _Argument) else p for p in self.parameters)
            return self.sql, list(own)
        self._prepare()
        return f"EXECUTE {self.name}" + f"({', '.join(['%s'] * len(plain))})" * bool(plain), plain

    def _prepare(self) -> None:
        """PostgreSQL, too, takes longer to plan these than to run them."""
        connection.ensure_connection()
        session = _sessions.get(connection.connection) or _Session()
        _sessions[connection.connection] = session
        if self.name not in session.names:
            marks = (
                f"${p.position + 1}" if isinstance(p, _Argument) else "%s" for p in self.parameters
            )
            constants = [p for p in self.parameters if not isinstance(p, _Argument)]
            _upkeep(f"PREPARE {self.name} AS {self.sql % tuple(marks)}", constants)
            session.names.add(self.name)
        if time.monotonic() - session.planned_at > PLAN_SECONDS:
            _upkeep("DISCARD PLANS", [])
            session.planned_at = time.monotonic()


def selecting(build: Callable[..., QuerySet[M, R]]) -> Callable[..., list[R]]:
    kept: list[Any] = []

    def run(*values: Any) -> list[R]:
        if not kept:
            built = build(*_stand_ins(values))
            first = built.query.get_compiler(DEFAULT_DB_ALIAS)
            kept[:] = built, first, _Statement(*first.as_sql())
        built, first, statement = kept
        # Copies, because threads share what is kept. The ORM still makes the rows.
        compiler, query, rows = copy(first), copy(built.query), object.__new__(type(built))
        compiler.connection = connections[DEFAULT_DB_ALIAS]
        compiler.as_sql = lambda: statement.bound(values)
        query.get_compiler = lambda *_, **__: compiler
        vars(rows).update(vars(built), _query=query)
        return list(rows)

    return run


def updating(build: Callable[..., tuple[QuerySet[Any], Mapping[str, Any]]]) -> Callable[..., int]:
    """`build` gives the rows and their new values. The function gives the number changed."""
    kept: list[Any] = []

    def run(*values: Any) -> int:
        if not kept:
            rows, changes = build(*_stand_ins(values))
            query: Any = rows.query.chain(UpdateQuery)
            query.add_update_values(changes)
            kept[:] = [_Statement(*query.get_compiler(DEFAULT_DB_ALIAS).as_sql())]
        with connection.cursor() as cursor:
            cursor.execute(*kept[0].bound(values))
            return int(cursor.rowcount)

    return run
