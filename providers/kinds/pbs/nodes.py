"""The nodes and queues in the answers of pbsnodes and qstat."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from providers.batch.clock import clock_seconds
from providers.found import FoundNode, Inspection
from providers.kinds.pbs.records import Record, read_records
from providers.kinds.pbs.values import count, megabytes, node_name, slots, tag

FULL = {"job-busy", "job-exclusive", "resv-exclusive", "busy", "reserve"}
UP = {"free", "job-sharing", *FULL}
DOWN = {
    *("down", "offline", "offline_by_mom", "stale", "unresolvable", "maintenance", "sleep"),
    *("provisioning", "wait-provisioning", "initializing", "mom-list-not-sent"),
}
HAS = "resources_available."


def read_site(server: str, queues: str, nodes: str, flavour: str) -> Inspection:
    settings = next(iter(read_records(server, "Server: ").values()), {})
    by_name = read_records(queues, "Queue: ")
    # With no word before a node's name, a stray line can pass for one. It has no attributes.
    records = {name: node for name, node in read_records(nodes, "").items() if node}
    found = _torque_nodes(records, by_name) if flavour == "torque" else _pro_nodes(records, by_name)
    return Inspection(
        nodes=[node for node in found if node.name],
        queues={name: _longest(queue) or _longest(settings) for name, queue in by_name.items()},
        default_queue=settings.get("default_queue", ""),
        flavour=flavour,
    )


def _longest(record: Record) -> float | None:
    return clock_seconds(record.get("resources_max.walltime", "")) or None


def _torque_nodes(nodes: Mapping[str, Record], queues: Mapping[str, Record]) -> list[FoundNode]:
    needs = {name: queue.get("resources_default.neednodes") for name, queue in queues.items()}
    found = []
    for name, node in nodes.items():
        status = dict(part.partition("=")[::2] for part in node.get("status", "").split(","))
        properties = node.get("properties", "").split(",")
        cores = count(node.get("np", ""))
        found.append(
            FoundNode(
                name=node_name(name, torque=True),
                cores=cores,
                memory_mb=megabytes(status.get("physmem", "")),
                gpus=count(node.get("gpus", "")),
                software=_tags([status.get("opsys", ""), *properties]),
                sockets=count(node.get("total_sockets", "")) or 1,
                rack=next((each for each in properties if re.match(r"rack[-_\d]", each)), ""),
                queues=[queue for queue, need in needs.items() if not need or need in properties],
                state=_state(node),
                raw_state=_raw_state(node),
                used_cores=_used(node, cores, slots(node.get("jobs", ""))),
            )
        )
    return found


def _pro_nodes(vnodes: Mapping[str, Record], queues: Mapping[str, Record]) -> list[FoundNode]:
    hosts = defaultdict(list)
    for name, vnode in vnodes.items():
        host = vnode.get(f"{HAS}host") or name.partition("[")[0]
        hosts[node_name(host, torque=False)].append(vnode)
    # A queue that has vnodes of its own runs only there, and they run nothing else.
    own = {vnode.get("queue") for vnode in vnodes.values()}
    routing = {name for name, queue in queues.items() if queue.get("queue_type") == "Route"}
    found = []
    for name, parts in hosts.items():
        # A host that is split keeps a vnode with no cores, which runs nothing.
        working = [part for part in parts if count(part.get(f"{HAS}ncpus", ""))] or parts
        served = {part.get("queue", "") for part in working}
        served |= set(queues) - own if "" in served else routing
        host_node = _host(name, parts, working)
        found.append(replace(host_node, queues=[queue for queue in queues if queue in served]))
    return found


def _host(name: str, parts: Sequence[Record], working: Sequence[Record]) -> FoundNode:
    states = {_state(part) for part in working}
    cores = used = 0
    for part in working:
        own = count(part.get(f"{HAS}ncpus", ""))
        assigned = count(part.get("resources_assigned.ncpus", ""))
        cores += own
        # What is out of service on a host that is up must not look free.
        used += own if "up" in states and _state(part) != "up" else _used(part, own, assigned)
    has = [(k.removeprefix(HAS), v) for part in parts for k, v in part.items() if k.startswith(HAS)]
    return FoundNode(
        name=name,
        cores=cores,
        memory_mb=sum(megabytes(value) for key, value in has if key == "mem"),
        gpus=sum(count(value) for key, value in has if key == "ngpus"),
        software=_tags(
            [value for key, value in has if key == "arch"]
            + [key for key, value in has if value == "True"]
        ),
        rack=next((value for key, value in has if key == "rack"), ""),
        state="up" if "up" in states else "down" if "down" in states else "unknown",
        raw_state="; ".join(dict.fromkeys(map(_raw_state, working))),
        used_cores=used,
    )


def _flags(node: Record) -> set[str]:
    return {flag.strip() for flag in node.get("state", "").lower().split(",")}


def _state(node: Record) -> Literal["up", "down", "unknown"]:
    if _flags(node) & DOWN or node.get("power_state", "Running") != "Running":
        return "down"
    return "up" if _flags(node) <= UP else "unknown"


def _raw_state(node: Record) -> str:
    return ": ".join(filter(None, [node.get("state"), node.get("comment") or node.get("note")]))


def _used(node: Record, cores: int, assigned: int) -> int:
    return cores if _flags(node) & FULL else min(assigned, cores)


def _tags(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(tag, words))))
