import uuid
from pathlib import Path

from django.conf import settings as server
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models.functions import Lower

from providers.batch.settings import BatchSettings
from providers.interface import LOOK, Context, Provider
from providers.problems import NAMEABLE, NAMEABLE_WORDS
from providers.registry import kinds
from providers.runner.sandbox import PROTECTIONS
from providers.transports.ssh import Connection, SshSettings
from scheduler.models.checks import A_MILLION, NAME, checking, typed
from scheduler.models.prepared import selecting
from scheduler.models.writing import on_postgresql
from scheduler.problems import parse, unknown


class Resource(models.Model):
    """A place to run."""

    name = models.CharField(max_length=100, validators=[NAME])
    provider = models.CharField(max_length=50, default="direct")
    description = models.CharField(max_length=300, blank=True)
    enabled = models.BooleanField(default=True, help_text="Off: nothing new starts here.")
    ssh = models.JSONField("SSH", default=dict, blank=True, help_text="Empty: on this machine.")
    workdir = models.CharField(
        max_length=1000,
        blank=True,
        help_text="Where tasks run; all nodes must share it. Empty: in the data folder or, over "
        "SSH, in the account's home.",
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
        help_text="Who may use it while it lacks a protection, or run tasks across a cluster's "
        "nodes, besides superusers. The risk: their tasks may then do all that the account there "
        "can, such as read other people's files or, on this machine, the database and keys.",
    )
    price = models.FloatField(
        default=0,
        validators=[MinValueValidator(0), A_MILLION],
        help_text="Of one core-hour, for quotes, in the lab's own currency.",
    )
    key = models.UUIDField(default=uuid.uuid4, editable=False)
    protections = models.JSONField(default=list, editable=False)
    memory_mb = models.PositiveIntegerField("memory (MB)", default=0, editable=False)
    inspected_at = models.DateTimeField(null=True, editable=False)
    problem = models.TextField(blank=True, editable=False)
    news_at = models.DateTimeField(null=True, editable=False)  # polls slow down after this
    checked = models.JSONField(default=dict, editable=False)  # what its last check found
    delays = models.JSONField(default=dict, editable=False)  # learned: queue waits, copy times
    # The rest is only for batch systems.
    queues = models.JSONField(default=dict, editable=False)  # with each one's longest wall time
    default_queue = models.CharField(max_length=255, blank=True, editable=False)
    flavour = models.TextField(blank=True, editable=False)
    other_nodes = models.JSONField(default=list, editable=False)  # its nodes that were not given
    nodes_lack = models.JSONField(default=list, editable=False)  # protections, as jobs told
    status_at = models.DateTimeField(null=True, editable=False)
    status_errors = models.PositiveIntegerField(default=0, editable=False)  # in a row
    status_problem = models.TextField(blank=True, editable=False)
    put_off_at = models.DateTimeField(null=True, editable=False)
    put_off = models.TextField(blank=True, editable=False)  # why it took no job then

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
        with checking("ssh"):
            given = self.ssh and parse(SshSettings, self.ssh)
            self.ssh = given.model_dump(mode="json", exclude_unset=True) if given else {}
        if self.workdir and not self.workdir.startswith("/"):
            raise ValidationError({"workdir": "Give an absolute path."})
        if self.workdir and self.has_queue and not NAMEABLE.fullmatch(self.workdir):
            raise ValidationError({"workdir": f"On a cluster, give a path with {NAMEABLE_WORDS}"})
        known = list(Group.objects.values_list("name", flat=True))
        for field in ("groups", "trusted_groups"):
            for name in set(typed(self, field, list[str], '["chemistry"]')) - set(known):
                raise ValidationError({field: unknown("group", name, known)})
        place = {"provider": self.provider, "workdir": self.workdir}
        stored = Resource.objects.filter(pk=self.pk, **place).first()
        if stored is None or any(stored.ssh.get(k) != self.ssh.get(k) for k in ("host", "user")):
            if self.busy:
                raise ValidationError(
                    "Tasks are using it. Disable it and let them end, then move it."
                )
            self.inspected_at, self.nodes_lack, self.problem = None, [], ""

    @property
    def busy(self) -> bool:
        return bool(self.pk) and (self.attempts.open().exists() or self.jobs.followed().exists())

    @property
    def is_retired(self) -> bool:
        """Disabled, and with no work left to follow."""
        return not (self.enabled or self.busy)

    @property
    def has_queue(self) -> bool:
        return self.provider in kinds() and kinds()[self.provider].has_queue

    @property
    def is_remote(self) -> bool:
        """Whether it can be slow to answer, and cannot read the server's files."""
        return bool(self.ssh) or self.has_queue

    @property
    def driven_here(self) -> bool:
        return not on_postgresql() or self.host in ("", server.HOST_NAME)

    @property
    def batch_settings(self) -> BatchSettings:
        settings = kinds()[self.provider].settings_type.model_validate(self.settings)
        assert isinstance(settings, BatchSettings)
        return settings

    @property
    def connection(self) -> Connection | None:
        if not self.ssh:
            return None
        settings = SshSettings.model_validate(self.ssh)
        return Connection(settings, Path(server.DATA, "ssh"), self.key.hex[:12], self.name)

    @property
    def missing_protections(self) -> list[str]:
        has = self.protections if self.settings.get("confine", True) is True else []
        return [name for name in PROTECTIONS if name not in has]

    def context(
        self, fence: int = 0, bell: tuple[str, str] | None = None, line: str = LOOK
    ) -> Context:
        secrets = list(server.SECRET_FOLDERS)
        for workdir, key, ssh in _places():
            secrets += [f"{workdir}/{key.hex[:12]}"] if workdir else []
            logins = [ssh, *(each for each in ssh.get("jump", ()) if isinstance(each, dict))]
            secrets += filter(None, (login.get("key_file") for login in logins))
        return Context(
            key=self.key.hex[:12],
            settings=self.settings,
            workdir=self.workdir,
            data=server.DATA,
            secrets=secrets,
            protections=self.protections,
            fence=fence,
            bell=bell,
            ssh=self.connection,
            line=line,
            flavour=self.flavour,
        )

    def connect(
        self, fence: int = 0, bell: tuple[str, str] | None = None, line: str = LOOK
    ) -> Provider:
        return kinds()[self.provider](self.context(fence, bell, line))


_places = selecting(lambda: Resource.objects.values_list("workdir", "key", "ssh"))


class Credential(models.Model):
    """A secret that opens a resource, for one user or for all."""

    resource = models.ForeignKey(Resource, models.CASCADE, related_name="credentials")
    user = models.ForeignKey("scheduler.User", models.CASCADE, null=True, related_name="+")
    kind = models.CharField(max_length=50)
    ciphertext = models.BinaryField()
    expires_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.kind
