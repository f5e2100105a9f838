"""Clusters for the tests of the doors: one that is only rows, and one that answers."""

from contextlib import contextmanager

from django.utils import timezone

from providers.runner.sandbox import PROTECTIONS
from scheduler.actions import catalog
from scheduler.models import Job, Node, Package, Resource
from tests.live import kill, processes_in


def stored_cluster(name="far", nodes=2, provider="slurm", **fields):
    """It counts as inspected, so nothing asks it."""
    known = {"inspected_at": timezone.now(), "protections": list(PROTECTIONS)}
    queues = {"queues": {"low": None, "high": 3600}, "default_queue": "low"}
    resource = Resource.objects.create(name=name, provider=provider, **known | queues | fields)
    usual = {"resource": resource, "cores": 8, "discovered": True, "queues": ["low", "high"]}
    Node.objects.bulk_create(
        Node(name=f"c{n}", rack=f"r{n % 2}", **usual) for n in range(1, nodes + 1)
    )
    resource.installations.create(package=Package.objects.get(name="sh"), program="/bin/sh")
    return resource


def stored_job(resource, native_id, **fields):
    fields = {"resource_name": resource.name, "state": "running"} | fields
    return Job.objects.create(resource=resource, native_id=native_id, **fields)


@contextmanager
def real_cluster(place, folder):
    """`far`, with `sh`. Programs in `folder`/bin go before the batch system's own."""
    (folder / "bin").mkdir()
    setup = [*place.setup, f"PATH={folder}/bin:$PATH"]
    entry = place.resource(folder / "work", setup=setup, poll_seconds=0.3, packing={"max": 0})
    installation = {"package": "sh", "resource": "far", "program": "/bin/sh"}
    catalog.apply(
        {"resources": [entry | {"trusted_groups": ["lab"]}], "installations": [installation]}
    )
    resource = Resource.objects.get(name="far")
    try:
        yield resource
    finally:
        if resource.connection:
            resource.connection.close()
        place.clear()
        kill(processes_in(folder))


def break_command(folder, name, words):
    program = folder / "bin" / name
    program.write_text(f"#!/bin/sh\necho '{words}' >&2\nexit 1\n")
    program.chmod(0o755)


def start_by_hand(place):
    return place.shell("sbatch --parsable -J relax -w n1 -c 3 -o /dev/null --wrap 'sleep 600'")
