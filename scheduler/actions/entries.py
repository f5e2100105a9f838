"""Catalog entries as REST and YAML spell them. The checks themselves are the models' own."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, cast

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models
from rest_framework import serializers

from scheduler.catalog.package import Package as Spec
from scheduler.catalog.templates import as_text
from scheduler.models import (
    Downtime,
    FairShare,
    Installation,
    LaunchRule,
    Node,
    Package,
    PackLimit,
    Resource,
    User,
)
from scheduler.planning.limits import software_tags
from scheduler.problems import Problem, Refused, parse, refuse, unknown, within


class Named(serializers.SlugRelatedField[Any]):
    """Users and groups can differ in letter case alone, so the exact spelling goes first."""

    def __init__(self, by: str = "name", **options: Any) -> None:
        super().__init__(**{**options, "slug_field": by})

    def to_internal_value(self, data: Any) -> Any:
        rows: Any = self.get_queryset()
        by = str(self.slug_field)
        if alike := list(rows.filter(**{f"{by}__iexact": str(data)})):
            return next((row for row in alike if getattr(row, by) == str(data)), alike[0])
        known = rows.values_list(by, flat=True)
        raise serializers.ValidationError(unknown(str(self.field_name), str(data), known))


class Software(serializers.Field[str, Any, Any, Any]):
    """Typed as text or as a list."""

    def __init__(self, as_list: bool = False) -> None:
        super().__init__(required=False)
        self.as_list = as_list

    def to_internal_value(self, data: Any) -> str:
        return " ".join(software_tags(map(as_text, data if isinstance(data, list) else [data])))

    def to_representation(self, value: str) -> Any:
        return value.split() if self.as_list else value


class Moment(serializers.DateTimeField):
    """A date and a time of day, year first. Without a zone it is the server's."""

    default_error_messages = {"invalid": "Give a date and a time, such as 2030-03-01 08:00."}

    def to_internal_value(self, value: Any) -> Any:
        if isinstance(value, str):
            value = re.sub(r" ?(UTC|GMT)$", "Z", value.strip().upper().replace("/", "-"))
            if ":" not in value:  # a day alone could mean its start or its end
                self.fail("invalid")
        return super().to_internal_value(value)


class Entry(serializers.ModelSerializer[Any]):
    serializer_related_field = Named
    key: ClassVar[tuple[str, ...]] = ("name",)
    secret: ClassVar[tuple[str, ...]] = ()  # fields that only admins may read
    kept: ClassVar[tuple[str, ...]] = ()  # fields that a replacement leaves, unless it gives them
    of_the_site: ClassVar[tuple[str, ...]] = ()  # fields that are no edit of a bundled entry

    def get_validators(self) -> list[Any]:
        return []

    def get_uniqueness_extra_kwargs(self, *_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return {}, {}

    @classmethod
    def rows(cls) -> models.QuerySet[Any]:
        model: Any = cls.Meta.model
        return cast(models.QuerySet[Any], model.objects.all())

    @classmethod
    def visible_to(cls, user: User) -> models.QuerySet[Any]:
        return cls.rows()

    @classmethod
    def values(cls, data: Any, partial: bool = False) -> dict[str, Any]:
        """The model's field values for an entry. What is empty is left to its default."""
        if not isinstance(data, dict):
            raise refuse("", "Give a mapping of fields to values.")
        entry = cls(data={}, partial=partial)
        writable = [name for name, field in entry.fields.items() if not field.read_only]
        for name in set(data) - set(entry.fields):
            raise refuse(name, unknown("field", name, writable), "unknown_field")
        entry.initial_data = {
            name: as_text(value) if name == "value" else value
            for name, value in data.items()
            if value is not None or entry.fields[name].allow_null
        }
        if not entry.is_valid():
            errors = entry.errors.items()
            raise Refused(*(Problem(name, str(e), e.code) for name, each in errors for e in each))
        return dict(entry.validated_data)

    @classmethod
    def find(cls, values: Mapping[str, Any]) -> Any:
        """The stored row with the same key, or None."""
        terms = {name: values.get(name, "") for name in cls.key}
        lookups = {
            f"{name}__iexact" if isinstance(value, str) and name != "version" else name: value
            for name, value in terms.items()
        }
        return cls.rows().filter(**lookups).first()

    @classmethod
    def write(cls, values: Mapping[str, Any], row: Any = None, partial: bool = False) -> Any:
        """Check and save. Unless `partial`, fields that are not given go back to their defaults."""
        row = row or cls.rows().model()
        for field in row._meta.concrete_fields:
            if field.name in values:
                setattr(row, field.name, values[field.name])
            elif field.editable and not (partial or field.primary_key or field.name in cls.kept):
                setattr(row, field.attname, field.get_default())
        with _as_refusal():
            row.full_clean()
        row.save()
        return row

    @classmethod
    def export(cls, row: models.Model) -> dict[str, Any]:
        """The entry without what was measured, and without defaults."""
        entry = cls(row)
        defaults = {field.name: field.get_default() for field in row._meta.concrete_fields}
        return {
            name: value
            for name, value in entry.data.items()
            if not entry.fields[name].read_only and value not in (defaults.get(name), [])
        }


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise Refused(
            *(
                Problem("" if field == NON_FIELD_ERRORS else field, message)
                for field, messages in error.message_dict.items()
                for message in messages
            )
        ) from None


class PackageEntry(Entry):
    """A package's definition stands beside its name and its seats."""

    of_the_site = ("seats",)

    class Meta:
        model = Package
        fields = ["id", "name", "seats"]

    def to_representation(self, instance: Package) -> dict[str, Any]:
        own = {"id": instance.pk, "name": instance.name, "seats": instance.seats}
        return {**own, **instance.definition}

    @classmethod
    def values(cls, data: Any, partial: bool = False) -> dict[str, Any]:
        if not isinstance(data, dict):
            return super().values(data)
        own = {name: data[name] for name in cls.Meta.fields if name in data}
        definition = {name: value for name, value in data.items() if name not in own}
        return super().values(own, partial) | {"definition": definition}

    @classmethod
    def write(cls, values: Mapping[str, Any], row: Any = None, partial: bool = False) -> Any:
        merged = (row.definition if partial else {}) | values["definition"]
        definition = {name: value for name, value in merged.items() if value is not None}
        # The model would find the same faults, but could only name `definition` as their field.
        parse(Spec, {"name": "", **definition})
        return super().write({**values, "definition": definition}, row, partial)

    @classmethod
    def export(cls, row: Any) -> dict[str, Any]:
        seats = {} if row.seats is None else {"seats": row.seats}
        return {"name": row.name, **seats, **row.definition}


class NodeEntry(Entry):
    key = ("resource", "name")
    software = Software(as_list=True)

    class Meta:
        model = Node
        fields = "__all__"


class ResourceEntry(Entry):
    """It carries its nodes. Where they are left out, they are discovered."""

    secret = ("settings", "ssh", "workdir", "host", "checked")
    kept = ("host",)
    nodes = NodeEntry(many=True, read_only=True)
    missing_protections = serializers.ListField(read_only=True)

    class Meta:
        model = Resource
        fields = [
            *("id", "name", "provider", "description", "enabled", "ssh", "workdir", "settings"),
            *("host", "groups", "trusted_groups", "price", "nodes"),
            *("protections", "missing_protections"),
            *("memory_mb", "queues", "default_queue", "inspected_at", "problem", "checked"),
        ]

    @classmethod
    def values(cls, data: Any, partial: bool = False) -> dict[str, Any]:
        values = super().values(data, partial)
        if not isinstance(data.get("nodes") or [], list):
            raise refuse("nodes", "Give a list, such as [{name: n1, cores: 8}].")
        return values | ({"nodes": data["nodes"] or []} if "nodes" in data else {})

    @classmethod
    def write(cls, values: Mapping[str, Any], row: Any = None, partial: bool = False) -> Any:
        resource = super().write(values, row, partial)
        if "nodes" in values or not partial:
            cls._replace_nodes(resource, values.get("nodes", []))
        return resource

    @staticmethod
    def _replace_nodes(resource: Resource, entries: list[Any]) -> None:
        given: list[int] = []
        for index, data in enumerate(entries):
            with within("nodes", index):
                own = {**data, "resource": resource.name} if isinstance(data, dict) else data
                values = NodeEntry.values(own)
                node = NodeEntry.find(values)
                if node and node.pk in given:
                    raise refuse("name", f"The node {node} is given twice.")
                given.append(NodeEntry.write(values, node).pk)
        stale = resource.nodes.exclude(pk__in=given)
        (stale if given else stale.filter(discovered=False)).delete()
        if given != sorted(given):  # nodes are filled in the order of their ids
            nodes = resource.nodes.in_bulk()
            resource.nodes.all().delete()
            for node in map(nodes.__getitem__, given):
                node.pk = None
                node.save()
        if not resource.nodes.exists():
            Resource.objects.filter(pk=resource.pk).update(inspected_at=None)

    @classmethod
    def export(cls, row: Any) -> dict[str, Any]:
        nodes = list(row.nodes.all())
        given = [{k: v for k, v in NodeEntry.export(n).items() if k != "resource"} for n in nodes]
        # To list a cluster's nodes for one that is drained would end their discovery elsewhere.
        plain = all(n.discovered and (n.enabled or row.has_queue) and not n.cloud for n in nodes)
        entry = {"name": row.name, "provider": row.provider} | super().export(row)
        return entry if plain else entry | {"nodes": given}


class DowntimeEntry(Entry):
    key = ("resource", "nodes", "starts_at")
    starts_at = Moment()
    ends_at = Moment()

    class Meta:
        model = Downtime
        fields = ["id", "resource", "nodes", "starts_at", "ends_at", "reason"]

    @classmethod
    def find(cls, values: Mapping[str, Any]) -> Any:
        return super().find({**values, "nodes": sorted(values.get("nodes") or [], key=str)})


class InstallationEntry(Entry):
    key = ("package", "resource", "version")
    secret = ("env", "setup")

    class Meta:
        model = Installation
        fields = ["id", "package", "resource", "version", "program"]
        fields += ["env", "setup", "launcher", "readable", "nodes"]


class PackLimitEntry(Entry):
    key = ("package", "software")
    software = Software()

    class Meta:
        model = PackLimit
        fields = ["id", "package", "software", "max_cores", "max_nodes"]

    @classmethod
    def export(cls, row: Any) -> dict[str, Any]:
        return {name: getattr(row, name) for name in cls.Meta.fields[1:]}


class LaunchRuleEntry(Entry):
    software = Software()

    class Meta:
        model = LaunchRule
        fields = "__all__"


class FairShareEntry(Entry):
    key = ("user", "group")
    user = Named("username", queryset=User.objects.all(), required=False, allow_null=True)

    class Meta:
        model = FairShare
        fields = ["id", "user", "group", "weight", "max_cores"]

    @classmethod
    def visible_to(cls, user: User) -> models.QuerySet[Any]:
        if user.is_superuser:
            return cls.rows()
        default = models.Q(user=None, group=None)
        return cls.rows().filter(
            default | models.Q(user=user) | models.Q(group__in=user.groups.all())
        )

    @classmethod
    def find(cls, values: Mapping[str, Any]) -> Any:
        return super().find(dict.fromkeys(cls.key) | dict(values))

    @classmethod
    def export(cls, row: Any) -> dict[str, Any]:
        return super().export(row) | {"weight": row.weight}
