"""Nodes, partitions and racks, from `scontrol --oneliner show`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from providers.batch.clock import clock_seconds
from providers.found import FoundNode
from providers.kinds.slurm.hostlist import expand

WORKING = {"IDLE", "MIXED", "ALLOCATED", "COMPLETING", "RESERVED", "PLANNED", "BLOCKED"}
OUT = re.compile(r"DOWN|DRAIN\w*|FAIL\w*|MAINT\w*|FUTURE|ERROR|INVAL\w*|REBOOT(_ISSUED)?")
RACK = re.compile(r"(rack|cabinet)([-_:=].+|[a-z]?\d+\w*)", re.IGNORECASE)


@dataclass(frozen=True)
class Partition:
    wall_time: float | None
    default: bool
    up: bool
    least_nodes: int
    most_nodes: int  # 0 while it has none, as a cloud partition may

    def admits(self, nodes: int) -> bool:
        return self.least_nodes <= nodes <= (self.most_nodes or nodes)


def count(text: str | None) -> int:
    """0 for all that is no number. squeue and sacct write large ones as `2K` or `1.50K`."""
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?)(K?)", text or "")
    return round(float(match[1]) * (1024 if match[2] else 1)) if match else 0


def _records(text: str, *keys: str) -> dict[str, dict[str, str]]:
    """Each line that begins with one of `keys`, by its name."""
    records: dict[str, dict[str, str]] = {}
    for line in text.split("\n"):
        if first := re.match(rf"(?:{'|'.join(keys)})=(\S+)", line):
            # Free text comes last and may look like fields, so the first of each name counts.
            fields = dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", line)))
            if reason := re.search(r" Reason=(.*?)(?: Comment=| Extra=| Instance\w+=|$)", line):
                fields["Reason"] = reason[1].strip()
            records.setdefault(first[1], fields)
    return records


def read_partitions(text: str) -> dict[str, Partition]:
    partitions = {}
    for name, fields in _records(text, "PartitionName").items():
        bounds = [count(fields.get("MaxNodes")), count(fields.get("TotalNodes"))]
        partitions[name] = Partition(
            wall_time=clock_seconds(fields.get("MaxTime", "")),
            default=fields.get("Default") == "YES",
            up=fields.get("State") == "UP",
            least_nodes=count(fields.get("MinNodes")),
            most_nodes=min(filter(None, bounds), default=0),
        )
    return partitions


def read_racks(text: str) -> dict[str, str]:
    """Each node's leaf switch, or its block."""
    racks: dict[str, str] = {}
    for name, fields in _records(text, "SwitchName", "BlockName").items():
        if fields.get("Level", "0") == "0":
            for node in expand(fields.get("Nodes", "")):
                racks.setdefault(node, name)
    return racks


def read_nodes(text: str, racks: Mapping[str, str]) -> list[FoundNode]:
    return [
        _node(name, fields, racks.get(name, ""))
        for name, fields in _records(text, "NodeName").items()
    ]


def _node(name: str, fields: Mapping[str, str], switch: str) -> FoundNode:
    features = _items(fields.get("AvailableFeatures", ""))
    memory = count(fields.get("RealMemory"))  # 1 where the site has not set it
    cores = count(fields.get("CPUEfctv") or fields.get("CPUTot"))
    state, reason = fields.get("State", ""), fields.get("Reason")
    return FoundNode(
        name=name,
        cores=cores,
        memory_mb=max(0, memory - count(fields.get("MemSpecLimit"))) if memory > 1 else 0,
        gpus=_gpus(fields.get("Gres", "")),
        software=tuple(dict.fromkeys(["linux", *features])),
        sockets=count(fields.get("Sockets")) or 1,
        rack=switch or next(filter(RACK.fullmatch, features), ""),
        queues=_items(fields.get("Partitions", "")),
        state=_state(state) if cores and "CPUAlloc" in fields else "unknown",
        raw_state=f"{state}: {reason}" if reason else state,
        used_cores=min(cores, count(fields.get("CPUAlloc"))),
    )


def _items(text: str) -> tuple[str, ...]:
    return tuple(item for item in text.split(",") if item not in ("", "(null)"))


def _gpus(gres: str) -> int:
    """From `gpu:a100:2(S:0,1),gpu:1,mps:200`."""
    kinds = (item.split(":") for item in _items(re.sub(r"\([^)]*\)", "", gres)))
    return sum(
        count(kind[-1]) if kind[-1].isdigit() and len(kind) > 1 else 1
        for kind in kinds
        if kind[0] == "gpu"
    )


def _state(raw: str) -> Literal["up", "down", "unknown"]:
    """Old versions mark with signs (`IDLE*`) what new ones spell out (`IDLE+NOT_RESPONDING`)."""
    words = set(re.findall(r"[A-Z_]+", raw))
    if "$" in raw or "^" in raw or any(map(OUT.fullmatch, words)):
        return "down"
    # A node that saves power does not answer either, but Slurm wakes it for a job.
    asleep = re.search(r"POWER|[~#%]", raw)
    if ("*" in raw or "NOT_RESPONDING" in words) and not asleep:
        return "down"
    return "up" if words & WORKING else "unknown"
