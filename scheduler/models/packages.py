import hashlib
import json
from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Lower

from scheduler.catalog import commands, package, templates
from scheduler.models.checks import A_MILLION, NAME, checking, typed
from scheduler.models.fields import ExactJSONField
from scheduler.models.nodes import check_node_names
from scheduler.models.resources import Resource
from scheduler.problems import parse


def digest_of(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:32]


_parsed: dict[str, package.Package] = {}


class Definition(models.Model):
    """A package as it was when a task was submitted. It never changes."""

    digest = models.CharField(max_length=32, primary_key=True)
    body = ExactJSONField()

    def __str__(self) -> str:
        return f"{self.body['name']} {self.digest[:8]}"

    @property
    def spec(self) -> package.Package:
        if self.digest not in _parsed:
            _parsed[self.digest] = parse(package.Package, self.body)
        return _parsed[self.digest]

    @classmethod
    def spec_of(cls, digest: str) -> package.Package:
        return _parsed.get(digest) or cls.objects.get(digest=digest).spec


class Package(models.Model):
    """A program as the lab uses it."""

    name = models.CharField(max_length=100, validators=[NAME])
    definition = ExactJSONField()
    seats = models.PositiveIntegerField(
        "licence seats",
        null=True,
        blank=True,
        validators=[A_MILLION],
        help_text="The most tasks at one time, over all resources. Empty: any number.",
    )

    class Meta:
        ordering = [Lower("name")]
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="one_package_for_each_name",
                violation_error_message="A package with this name exists.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        with checking("definition"):
            if not isinstance(self.definition, dict):
                raise ValueError("Give a mapping with at least a `command`.")
            self.definition = {k: v for k, v in self.definition.items() if k != "name"}
            parse(package.Package, {"name": self.name, **self.definition})

    @cached_property
    def snapshot(self) -> Definition:
        body = {"name": self.name, **self.definition}
        return Definition(digest=digest_of(body), body=body)

    @property
    def spec(self) -> package.Package:
        return self.snapshot.spec


class Installation(models.Model):
    """One version of a package on a resource."""

    package = models.ForeignKey(Package, models.CASCADE, related_name="installations")
    resource = models.ForeignKey(Resource, models.CASCADE, related_name="installations")
    version = models.CharField(max_length=100, blank=True, default="")
    program = models.CharField(max_length=1000, blank=True, help_text="Its absolute path.")
    env = models.JSONField("environment", default=dict, blank=True)
    setup = models.JSONField(
        "set-up lines", default=list, blank=True, help_text="Bash lines, run before each command."
    )
    launcher = models.JSONField(
        default=list, blank=True, help_text="Goes in front of the commands of an MPI package."
    )
    readable = models.JSONField(default=list, blank=True, help_text="More paths that it reads.")
    nodes = models.JSONField(default=list, blank=True, help_text="Empty: all nodes.")

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["package", "resource", "version"],
                name="one_installation_for_each_version",
                violation_error_message="This version is installed on the resource already.",
            )
        ]

    def __str__(self) -> str:
        return " ".join(filter(None, [str(self.package), self.version, f"on {self.resource}"]))

    def clean(self) -> None:
        if "/" in self.program and not self.program.startswith("/"):
            raise ValidationError({"program": "Give an absolute path."})
        typed(self, "env", dict[package.Variable, package.Text], '{"NAME": "value"}')
        typed(self, "setup", list[str], '["source /opt/program/env.sh"]')
        for word in typed(self, "launcher", list[str], '["mpirun", "-np", "{{ cores }}"]'):
            with checking("launcher"):
                templates.check(word, commands.LAUNCHER_VARIABLES)
        if any(path[:1] != "/" for path in typed(self, "readable", list[str], '["/opt/basis"]')):
            raise ValidationError({"readable": "Give absolute paths."})
        check_node_names(self)

    @cached_property
    def installed(self) -> commands.Installed:
        return commands.Installed(self.program, self.env, self.setup, self.launcher)


class Seed(models.Model):
    """Something that jobferry put in the catalog once. If an admin deletes it, it stays away."""

    key = models.CharField(max_length=300, primary_key=True)
    digest = models.CharField(
        max_length=64, blank=True, help_text="Of it as shipped and as stored."
    )

    def __str__(self) -> str:
        return self.key
