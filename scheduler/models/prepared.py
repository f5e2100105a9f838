"""Queries that every pass makes, built once. The ORM builds one far slower than it is run.

A prepared function gets stand-ins for its arguments, so it can only put them into lookups.
A collection is one of ids, for an `__in`.
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.sql import UpdateQuery

from scheduler.models.writing import on_postgresql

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


def _bound(parameters: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, datetime):
            return connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(value)
        if _is_ids(value):
            return list(value) if on_postgresql() else json.dumps(list(value))
        return value

    return [plain(values[p.position]) if isinstance(p, _Argument) else p for p in parameters]


def selecting(build: Callable[..., QuerySet[M, R]]) -> Callable[..., list[R]]:
    kept: list[Any] = []

    def run(*values: Any) -> list[R]:
        if not kept:
            built = build(*_stand_ins(values))
            first = built.query.get_compiler(DEFAULT_DB_ALIAS)
            kept[:] = built, first, *first.as_sql()
        built, first, sql, parameters = kept
        # Copies, because threads share what is kept. The ORM still makes the rows.
        compiler, query, rows = copy(first), copy(built.query), object.__new__(type(built))
        compiler.connection = connections[DEFAULT_DB_ALIAS]
        compiler.as_sql = lambda: (sql, _bound(parameters, values))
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
            kept[:] = query.get_compiler(DEFAULT_DB_ALIAS).as_sql()
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            cursor.execute(kept[0], _bound(kept[1], values))
            return int(cursor.rowcount)

    return run
