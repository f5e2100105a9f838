"""One installed version of each package for a whole workflow."""

from collections.abc import Collection
from dataclasses import replace

from scheduler.actions.snapshot import version_order
from scheduler.actions.submit import Submission
from scheduler.planning.site import UNNUMBERED, Demand
from scheduler.problems import refuse


def pin(submission: Submission, demands: Collection[Demand]) -> dict[Demand, str]:
    """The version for each of one package's demands. Each of them is possible as it is."""
    package = next(iter(demands)).package
    named = {demand.version for demand in demands} - {""}
    if len(named) > 1:
        words = f"A workflow keeps to one version of {package}, not {' and '.join(sorted(named))}."
        raise refuse("version", words, "two_versions")
    installations = (each for at in submission.site.resources for each in at.installations)
    installed = {each.version or UNNUMBERED for each in installations if each.package == package}

    def fits(demand: Demand, version: str) -> bool:
        return submission.prospects(replace(demand, version=version)).possible

    def merit(version: str) -> tuple[object, ...]:
        own = [submission.prospects(replace(demand, version=version)) for demand in demands]
        served = all(fits(demand, version) or fits(demand, UNNUMBERED) for demand in demands)
        cores = sum(each.capacity for each in own)
        return served, all(each.possible for each in own), cores, version_order(version)

    best = max(named or installed, key=merit)
    if not merit(best)[0]:
        words = (
            f"A workflow keeps to one version of {package}, and none can run all its steps. "
            "Give them resources that have the same version."
        )
        raise refuse("version", words, "two_versions")
    return {demand: best if fits(demand, best) else UNNUMBERED for demand in demands}
