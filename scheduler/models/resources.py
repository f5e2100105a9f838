import uuid

from django.conf import settings as server
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models.functions import Lower

from providers.interface import Context, Provider, kinds
from providers.runner.sandbox import PROTECTIONS
from scheduler.models.checks import A_MILLION, NAME, checking, typed
from scheduler.models.fields import SoftwareField
from scheduler.problems import parse, unknown


class Resource(models.Model):
    """A place to run."""

    name = models.CharField(max_length=100, validators=[NAME])
    provider = models.CharField(max_length=50, default="direct")
    description = models.CharField(max_length=300, blank=True)
    enabled = models.BooleanField(default=True, help_text="Off: nothing new starts here.")
    workdir = models.CharField(
        max_length=1000, blank=True, help_text="Where tasks run. Empty: in the data folder."
    )
    settings = models.JSONField(default=dict, blank=True)
    host = models.CharField(
        max_length=255,
        blank=True,
        help_text="With PostgreSQL, the host whose workers drive it. Empty: the first that tries.",
    )
    groups = models.JSONField(
        default=list, blank=True, help_text="Only these groups may use it. Empty: everyone."
    )
    trusted_groups = models.JSONField(
        default=list,
        blank=True,
        help_text="Who may use it while it lacks a protection, besides superusers. The risk: "
        "their tasks may then read or change other people's files, and the server's database "
        "and keys, as the server's own account.",
    )
    key = models.UUIDField(default=uuid.uuid4, editable=False)
    protections = models.JSONField(default=list, editable=False)
    memory_mb = models.PositiveIntegerField("memory (MB)", default=0, editable=False)
    inspected_at = models.DateTimeField(null=True, editable=False)
    problem = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="one_resource_for_each_name",
                violation_error_message="A resource with this name exists.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.provider = self.provider.lower()
        if self.provider not in kinds():
            raise ValidationError({"provider": unknown("provider", self.provider, kinds())})
        with checking("settings"):
            self.settings = self.settings or {}
            checked = parse(kinds()[self.provider].settings_type, self.settings)
            self.settings = checked.model_dump(mode="json", exclude_unset=True)
        if self.workdir and not self.workdir.startswith("/"):
            raise ValidationError({"workdir": "Give an absolute path."})
        known = list(Group.objects.values_list("name", flat=True))
        for field in ("groups", "trusted_groups"):
            for name in set(typed(self, field, list[str], '["chemistry"]')) - set(known):
                raise ValidationError({field: unknown("group", name, known)})
        place = {"provider": self.provider, "workdir": self.workdir}
        if self.busy and not Resource.objects.filter(pk=self.pk, **place).exists():
            raise ValidationError("Tasks are using it. Disable it and let them end, then move it.")

    @property
    def busy(self) -> bool:
        return self.pk is not None and self.attempts.open().exists()

    @property
    def missing_protections(self) -> list[str]:
        has = self.protections if self.settings.get("confine", True) is True else []
        return [name for name in PROTECTIONS if name not in has]

    def connect(self, fence: int = 0, bell: tuple[str, str] | None = None) -> Provider:
        others = Resource.objects.exclude(workdir="").values_list("workdir", "key")
        context = Context(
            key=self.key.hex[:12],
            settings=self.settings,
            workdir=self.workdir,
            data=server.DATA,
            secrets=[*server.SECRET_FOLDERS, *(f"{path}/{key.hex[:12]}" for path, key in others)],
            protections=self.protections,
            fence=fence,
            bell=bell,
        )
        return kinds()[self.provider](context)


class Node(models.Model):
    """One machine of a resource."""

    resource = models.ForeignKey(Resource, models.CASCADE, related_name="nodes")
    name = models.CharField(max_length=100, validators=[NAME])
    cores = models.PositiveIntegerField(validators=[MinValueValidator(1), A_MILLION])
    memory_mb = models.PositiveIntegerField(
        "memory (MB)", default=0, help_text="0: that of the machine."
    )
    gpus = models.PositiveIntegerField("GPUs", default=0, validators=[A_MILLION])
    software = SoftwareField(max_length=2000, blank=True, help_text="Such as: linux, avx512")
    rack = models.CharField(max_length=100, blank=True)
    cloud = models.BooleanField(default=False, help_text="Off: on premises.")
    enabled = models.BooleanField(default=True, help_text="Off: nothing new starts here.")
    discovered = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["resource", "name"],
                name="one_node_for_each_name",
                violation_error_message="The resource has a node with this name.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        # Only a person's edit comes through here, and discovery must not undo it.
        size = {f: getattr(self, f) for f in ("name", "cores", "memory_mb", "gpus", "software")}
        self.discovered = self.discovered and Node.objects.filter(pk=self.pk, **size).exists()


class Job(models.Model):
    """An entry in a resource's own queue, ours or not. `direct` has no queue, and so no jobs."""

    resource = models.ForeignKey(Resource, models.CASCADE, db_index=False, related_name="jobs")
    native_id = models.CharField(max_length=255)
    submitted_at = models.DateTimeField()
    owner = models.CharField(max_length=255, blank=True)
    state = models.CharField(max_length=50)
    pilot = models.BooleanField(default=False)

    class Meta:
        constraints = [
            # A batch system uses an id again.
            models.UniqueConstraint("resource", "native_id", "submitted_at", name="one_job")
        ]

    def __str__(self) -> str:
        return self.native_id


class Credential(models.Model):
    """A secret that opens a resource, for one user or for all. `direct` needs none."""

    resource = models.ForeignKey(Resource, models.CASCADE, related_name="credentials")
    user = models.ForeignKey("scheduler.User", models.CASCADE, null=True, related_name="+")
    kind = models.CharField(max_length=50)
    ciphertext = models.BinaryField()
    expires_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.kind
