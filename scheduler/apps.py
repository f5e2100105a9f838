from typing import Any

from django.apps import AppConfig
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate


def unapplied_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _seed(**_: Any) -> None:
    from scheduler.actions.seed import seed_catalog

    if not unapplied_migrations():
        seed_catalog()


class SchedulerConfig(AppConfig):
    name = "scheduler"
    verbose_name = "jobferry"

    def ready(self) -> None:
        post_migrate.connect(_seed, sender=self)
