from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef, Q

from scheduler.models.accounts import User
from scheduler.models.attempts import Attempt
from scheduler.models.rows import Row
from scheduler.models.tasks import Task, visibility


class Form(models.TextChoices):
    BINARY = "binary"
    TEXT = "text"
    WINDOWS_TEXT = "windows_text"  # it has carriage returns or a byte-order mark


class FileSet(models.QuerySet["File"]):
    def visible_to(self, user: User) -> Self:
        if user.is_superuser:
            return self
        used = TaskInput.objects.filter(visibility(user, "task__"), file=OuterRef("pk"))
        return self.filter(Q(owner=user) | visibility(user, "attempt__task__") | Exists(used))


class File(Row):
    """Bytes that never change. Small ones are in `data`; others are on disk before this row."""

    owner = models.ForeignKey(User, models.PROTECT, null=True, db_index=False, related_name="+")
    attempt = models.ForeignKey(Attempt, models.CASCADE, null=True, related_name="files")
    name = models.TextField(help_text="For an output, its path in the attempt's folder.")
    size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64)
    form = models.CharField(max_length=12, choices=Form)
    data = models.BinaryField(null=True)

    objects = FileSet.as_manager()

    class Meta:
        indexes = [models.Index("sha256", condition=Q(owner__isnull=False), name="uploads")]

    def __str__(self) -> str:
        return self.name


class TaskInput(Row):
    """A file that a task gets. Until a URL is fetched, it has no file."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="inputs")
    slot = models.CharField(max_length=100, blank=True)
    path = models.TextField()
    url = models.TextField(blank=True)
    file = models.ForeignKey(File, models.PROTECT, null=True, related_name="+")
    working = models.ForeignKey(
        File, models.PROTECT, null=True, related_name="+", help_text="With Unix line ends."
    )
    fill = models.BooleanField(default=False, help_text="It has placeholders to fill.")
    taken = models.BooleanField(default=False, help_text="From an earlier step.")
    folders = models.JSONField(default=list, help_text="If it is a zip to unpack: those in it.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.path
