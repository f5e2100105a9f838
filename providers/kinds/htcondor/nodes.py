"""Machines, put together from the slots that condor_status lists."""

from collections.abc import Sequence
from typing import Literal

from providers.found import FoundNode
from providers.kinds.htcondor.ads import Ad

ATTRIBUTES = (
    *("Name", "Machine", "State", "Activity", "Start", "Offline", "DrainReason", "Draining"),
    *("Cpus", "Memory", "GPUs", "TotalCpus", "TotalMemory", "TotalGPUs", "DynamicSlot"),
    *("BackfillSlot", "OpSys", "OpSysAndVer", "Rack"),
)
FIRST_SLOTS = "SlotID == 1 && DynamicSlot =!= true"
BUSY = {"Claimed", "Matched", "Preempting"}
OPEN = {"Unclaimed", "Backfill", *BUSY}
CLOSED = {"Owner", "Drained", "Shutdown", "Delete"}
SYSTEMS = {"osx": "macos"}
# What HTCondor says of its own abilities, which is no feature of a node.
OWN = (
    *("filetransfer", "ioproxy", "jic", "job", "mpi", "perfile", "reconnect"),
    *("selfcheckpoint", "tdp", "transferinput", "vm", "commonfiles", "remotesyscalls"),
    *("checkpointing", "diskenforcement", "rotational", "sshd", "startd"),
)


def read(slots: Sequence[Ad], whole: Sequence[Ad]) -> list[FoundNode]:
    """`whole` has every attribute, for one slot of each machine."""
    machines: dict[str, list[Ad]] = {}
    for slot in slots:
        # A backfill slot offers the same cores a second time.
        if slot.text("Machine") and not slot.number("BackfillSlot"):
            machines.setdefault(slot.text("Machine"), []).append(slot)
    features = {ad.text("Machine"): _features(ad) for ad in whole}
    return [_node(name, own, features.get(name, [])) for name, own in machines.items()]


def _features(ad: Ad) -> list[str]:
    """HasDocker is `docker`, and has_avx2 is `avx2`."""
    names = (name for name, value in ad.values.items() if name.startswith("has") and value is True)
    words = (name.removeprefix("has").strip("_") for name in names)
    return sorted(word for word in words if word and not word.startswith(OWN))


def _node(name: str, slots: Sequence[Ad], features: Sequence[str]) -> FoundNode:
    def total(resource: str) -> int:
        # A partitionable slot tells what it has left. Its children's ads can lag behind it.
        stated = max(slot.number(f"Total{resource}") for slot in slots)
        return stated or sum(slot.number(resource) for slot in slots)

    first, cores = slots[0], total("Cpus")
    fixed = [slot for slot in slots if not slot.number("DynamicSlot")] or slots
    free = sum(
        slot.number("Cpus")
        for slot in fixed
        if _state(slot) == "up" and slot.text("State") not in BUSY
    )
    states = {_state(slot) for slot in fixed}
    state: Literal["up", "down", "unknown"] = (
        "up" if "up" in states else "unknown" if "unknown" in states else "down"
    )
    busy = sum(slot.number("Cpus") for slot in slots if slot.text("State") in BUSY)
    system = first.text("OpSys").lower()
    systems = (SYSTEMS.get(system, system), first.text("OpSysAndVer").lower())
    return FoundNode(
        name,
        cores,
        memory_mb=total("Memory"),
        gpus=total("GPUs"),
        software=tuple(dict.fromkeys(word for word in (*systems, *features) if word)),
        rack=first.text("Rack") or str(first.number("Rack") or ""),
        state=state,
        raw_state="; ".join(dict.fromkeys(_in_words(slot) for slot in slots)),
        used_cores=max(cores - free, 0) if state == "up" else min(busy, cores),
    )


def _state(slot: Ad) -> Literal["up", "down", "unknown"]:
    state = slot.text("State")
    refuses = slot.values.get("start") is False and state not in BUSY
    if refuses or state in CLOSED or slot.number("Offline") or slot.number("Draining"):
        return "down"
    return "up" if state in OPEN else "unknown"


def _in_words(slot: Ad) -> str:
    words = "Offline" if slot.number("Offline") else f"{slot.text('State')}/{slot.text('Activity')}"
    return f"{words} ({reason})" if (reason := slot.text("DrainReason")) else words
