"""The packages that a person can choose from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from scheduler.actions.submit import Submission
from scheduler.catalog.package import Package as Spec
from scheduler.models import Package, User
from scheduler.planning.site import Demand
from scheduler.web.access import signed_in
from scheduler.web.task_form import new_key


@dataclass(frozen=True)
class Listing:
    spec: Spec
    installed: bool
    refusal: str  # why no resource would run it for this person

    @property
    def sample(self) -> str:
        """The name of a sample that runs with nothing more to fill in."""
        slots, params = self.spec.inputs.values(), self.spec.params.values()
        whole = all(s.sample or not s.required for s in slots) and all(
            "default" in p for p in params
        )
        return sample_task(self.spec)["name"] if whole else ""


def sample_task(spec: Spec) -> dict[str, Any]:
    samples = {name: slot.sample.model_dump() for name, slot in spec.inputs.items() if slot.sample}
    name = next((sample["name"] for sample in samples.values()), "")
    return {"package": spec.name, "name": name, "inputs": samples}


def listings(submission: Submission, packages: Iterable[Package]) -> Iterator[Listing]:
    installed = {each.package for at in submission.site.resources for each in at.installations}
    for package in packages:
        if package.spec.needs_program:  # the form cannot send one
            continue
        if submission.user.is_superuser or not package.spec.superusers_only:
            name = package.name.lower()
            prospects = submission.prospects(Demand(package=name))
            refusal = "" if prospects.possible else prospects.why_refused()
            yield Listing(package.spec, name in installed, refusal)


@signed_in
def index(request: HttpRequest, user: User) -> HttpResponse:
    found = list(listings(Submission(user), Package.objects.all()))
    ready = [each for each in found if not each.refusal]
    context = {
        "ready": sorted(ready, key=lambda each: each.spec.superusers_only),
        "others": [each for each in found if each.refusal],
        "key": new_key(),
    }
    return render(request, "web/packages.html", context)
