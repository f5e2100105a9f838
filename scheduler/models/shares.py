from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce

from scheduler.models.accounts import User
from scheduler.models.checks import A_MILLION


class FairShare(models.Model):
    """The part of the site that a user or a group is due. With neither, each other user's."""

    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="+")
    group = models.ForeignKey(Group, models.CASCADE, null=True, blank=True, related_name="+")
    weight = models.FloatField(
        default=1,
        validators=[MinValueValidator(0.001), MaxValueValidator(1000)],
        help_text="Twice the weight is due twice the core-hours.",
    )
    max_cores = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), A_MILLION],
        help_text="Held at one time, over all resources. Empty: no cap.",
    )

    class Meta:
        ordering = ["id"]
        constraints = [
            models.CheckConstraint(condition=Q(user=None) | Q(group=None), name="user_or_group"),
            models.UniqueConstraint(
                Coalesce("user", 0),
                Coalesce("group", 0),
                name="one_share_for_each",
                violation_error_message="This user or group has a fair share already.",
            ),
        ]

    def __str__(self) -> str:
        whose = self.user or self.group
        return f"fair share of {whose}" if whose else "default fair share"

    def clean(self) -> None:
        if self.user_id and self.group_id:
            raise ValidationError("Give `user` or `group`, not both.")


class Usage(models.Model):
    """The core-seconds that a user has had for a project. They fade from the moment `at`."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    project = models.ForeignKey(Group, models.CASCADE, null=True, related_name="+")
    core_seconds = models.FloatField()
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"usage of {self.user}"


class Reckoning(models.Model):
    """One row: how far `Usage` has been reckoned, and the site's pace up to there."""

    last_measurement = models.BigIntegerField(default=0)
    pace = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"up to {self.last_measurement}"
