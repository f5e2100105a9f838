"""Check: try a resource, when an admin has asked for that."""

from scheduler.actions.check import Finding, run_check, store
from scheduler.cycle.lease import Lease
from scheduler.models import Resource

IDLE_SECONDS = 1800.0


def check(lease: Lease, resource: Resource) -> float:
    # One that is still "running" has lost its worker.
    if resource.checked.get("state") not in ("waiting", "running"):
        return IDLE_SECONDS
    findings: list[Finding] = []
    running = Resource.objects.filter(pk=resource.pk, checked__state="running")

    def note(finding: Finding | None) -> None:
        findings.extend([finding] if finding else [])
        with lease.writing():
            if running.exists():  # or else it was asked for again, and this pass will run again
                store(resource, "running" if finding else "done", findings)

    with lease.writing():
        store(resource, "running")
    try:
        run_check(resource, note)
    except Exception:
        note(Finding("Check", False, "It broke off. The server's log says why."))
        raise
    finally:
        note(None)
    return IDLE_SECONDS
