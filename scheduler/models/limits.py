import re
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models.functions import Lower

from scheduler.catalog import templates
from scheduler.models.checks import A_MILLION, NAME, checking, typed
from scheduler.models.fields import SoftwareField
from scheduler.models.packages import Package
from scheduler.models.resources import Resource
from scheduler.planning.terms import count
from scheduler.problems import unknown

_CORES = [MinValueValidator(1), A_MILLION]


class PackLimit(models.Model):
    """The most cores and nodes that a package may take, given a node's software."""

    package = models.CharField(
        max_length=100, blank=True, default="", validators=[NAME], help_text="Empty: the default."
    )
    software = SoftwareField(
        max_length=500, blank=True, default="", help_text="It fits nodes that have all of this."
    )
    max_cores = models.PositiveIntegerField(
        validators=[A_MILLION], help_text="The task's total. 0 forbids the node."
    )
    max_nodes = models.PositiveIntegerField(default=1, validators=[A_MILLION])

    class Meta:
        ordering = [Lower("package"), "software"]
        constraints = [
            models.UniqueConstraint(
                Lower("package"),
                "software",
                name="one_limit_for_each_software",
                violation_error_message="This package has a limit for this software.",
            )
        ]

    def __str__(self) -> str:
        name = f"pack limit for {self.package}" if self.package else "default pack limit"
        where = f" on {self.software}" if self.software else ""
        return f"{name}{where} ({count(self.max_cores, 'core')}, {count(self.max_nodes, 'node')})"


class LaunchRule(models.Model):
    """What matching tasks get. A condition that is left empty matches everything."""

    name = models.CharField(max_length=200)
    order = models.IntegerField(default=100, help_text="A ban wins, then the lowest order.")
    package = models.CharField(max_length=100, blank=True, validators=[NAME])
    methods = models.JSONField(default=list, blank=True, help_text="Any of these.")
    parameter = models.CharField(max_length=100, blank=True)
    value = models.CharField(max_length=500, blank=True, help_text="What the parameter equals.")
    resource = models.ForeignKey(
        Resource, models.CASCADE, null=True, blank=True, related_name="launch_rules"
    )
    provider = models.CharField(max_length=50, blank=True)
    software = SoftwareField(max_length=500, blank=True, help_text="Nodes that have all of this.")
    ban = models.BooleanField(default=False)
    cores = models.PositiveIntegerField(null=True, blank=True, validators=_CORES)
    all_free_cores = models.BooleanField(default=False)
    min_cores = models.PositiveIntegerField(
        default=1, validators=_CORES, help_text="With all free cores: wait for this many."
    )
    seconds = models.CharField(
        max_length=500,
        blank=True,
        help_text="The run time until it is learned, from cores, nodes, params and the package's "
        "features: 240 / cores",
    )

    class Meta:
        ordering = ["order", "id"]
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="one_rule_for_each_name",
                violation_error_message="A launch rule with this name exists.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.methods = (
            [self.methods] if isinstance(self.methods, str) and self.methods else self.methods
        )
        typed(self, "methods", list[str], '["TDDFT"]')
        if bool(self.parameter) != bool(self.value):
            raise ValidationError("Give `parameter` and `value` together.")
        choices = sum(map(bool, (self.ban, self.cores, self.all_free_cores)))
        if choices > 1 or (self.ban and self.seconds):
            raise ValidationError("Choose one of `ban`, `cores` and `all_free_cores`.")
        if not choices and not self.seconds:
            raise ValidationError(
                "Say what it does: `ban`, `cores`, `all_free_cores` or `seconds`."
            )
        if self.min_cores != 1 and not self.all_free_cores:
            raise ValidationError({"min_cores": "This goes with `all_free_cores`."})
        self._check_names()
        if self.seconds:
            with checking("seconds"):
                self._check_formula()

    def _check_formula(self) -> None:
        package = Package.objects.filter(name__iexact=self.package).first()
        known: dict[str, Any] = dict.fromkeys(["cores", "nodes", "method", "params", "input_bytes"])
        if package:
            known |= dict.fromkeys(package.spec.features) | {"params": package.spec.params}
        templates.check_expression(self.seconds, known)
        of_the_task = set(re.findall(r"\w+", self.seconds)) & (known.keys() - {"cores", "nodes"})
        if not of_the_task and all(
            self.estimate({"cores": n, "nodes": 1}) is None for n in (1, 2, 64)
        ):
            raise ValueError("The formula must give a number of zero or more.")

    def _check_names(self) -> None:
        """A mistyped rule would never match. One that only its package has left behind may stay."""
        package = Package.objects.filter(name__iexact=self.package).first()
        names = {"package": self.package, "methods": self.methods, "parameter": self.parameter}
        if package is None or LaunchRule.objects.filter(pk=self.pk, **names).exists():
            return
        spec = package.spec
        for method in self.methods:
            if method.lower() not in map(str.lower, spec.methods):
                raise ValidationError({"methods": unknown("method", method, spec.methods)})
        if self.parameter and self.parameter not in spec.params:
            raise ValidationError({"parameter": unknown("parameter", self.parameter, spec.params)})

    def estimate(self, variables: templates.Values) -> float | None:
        """A formula that fails gives no estimate; it never stops a task."""
        try:
            return templates.number(self.seconds, variables)
        except templates.TemplateFailed:
            return None
