"""The sources of an estimate: a package's runs, the person's own, or a launch rule's formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scheduler.estimation.runs import Case, Traits
from scheduler.estimation.traits import traits_of
from scheduler.planning.estimate import Estimate
from scheduler.planning.site import Way

if TYPE_CHECKING:  # numpy is loaded with the first model
    from scheduler.estimation.habits import Habits
    from scheduler.estimation.model import Model

FORMULA_SPREAD = 2.0  # a formula's range runs from half of it to twice it
LONGEST_SECONDS = 10 * 365 * 86400.0  # of a formula, so that its range and costs stay finite
UNSURE_SPREAD = 10.0  # a model whose range spans more has found little to go by


@dataclass(frozen=True)
class Subject:
    """A task, as far as its run time goes."""

    method: str
    params: Mapping[str, Any]
    features: Mapping[str, Any]
    person: int | None = None
    wall_time: float | None = None

    @cached_property
    def traits(self) -> Traits:
        return traits_of(self.method, self.params, self.features)

    def case(self, way: Way) -> Case:
        formula = way.rule and way.rule.seconds
        if not formula:
            return Case(self.traits, way.cores, way.resource)
        given = {
            "method": self.method,
            "params": self.params,
            "cores": way.cores,
            "nodes": way.nodes,
        }
        seconds = formula({"input_bytes": 0, **self.features, **given})
        return Case(self.traits, way.cores, way.resource, seconds and min(seconds, LONGEST_SECONDS))


@dataclass(frozen=True)
class Learned:
    """From one package's samples."""

    model: "Model | None" = None
    habits: "Habits | None" = None

    def estimates(self, asked: Sequence[tuple[Subject, Way]], now: float) -> list[Estimate | None]:
        cases = [subject.case(way) for subject, way in asked]
        found = self.model.predict(cases) if self.model else [None] * len(cases)
        return [
            self._chosen(*each, case, estimate, now)
            for each, case, estimate in zip(asked, cases, found, strict=True)
        ]

    def _chosen(
        self, subject: Subject, way: Way, case: Case, estimate: Estimate | None, now: float
    ) -> Estimate | None:
        rule, seconds = way.rule, case.formula
        if estimate is None and rule and seconds is not None:
            low, high = seconds / FORMULA_SPREAD, seconds * FORMULA_SPREAD
            return Estimate(seconds, low, high, f"launch rule {rule.name!r}")
        unsure = estimate is None or estimate.high > estimate.low * UNSURE_SPREAD
        # A person's habits say nothing of cores or machines, nor of a task unlike the others.
        if unsure and self.habits and subject.person is not None and subject.wall_time:
            estimate = (
                self.habits.predict(subject.person, way.cores, subject.wall_time, now) or estimate
            )
        if estimate and seconds is None and (failure := formula_failure(way, case)):
            return replace(estimate, source=f"{estimate.source}; {failure}")
        return estimate

    def memory(self, asked: Sequence[tuple[Subject, Way]]) -> Sequence[Estimate | None]:
        """The peak, in MB."""
        if self.model is None:
            return [None] * len(asked)
        return self.model.memory([subject.case(way) for subject, way in asked])


def formula_failure(way: Way, case: Case) -> str:
    if way.rule and way.rule.seconds and case.formula is None:
        return f"the formula of the launch rule {way.rule.name!r} fails for this task"
    return ""
