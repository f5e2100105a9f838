"""Hosts and queues, as qhost and qconf tell of them."""

import re
from collections.abc import Mapping
from typing import Literal

from providers.batch.clock import clock_seconds
from providers.found import FoundNode
from providers.interface import ProviderError
from providers.kinds.gridengine.formats import count, elements, megabytes, records
from providers.kinds.gridengine.site import Site

SYSTEMS = {"lx": "linux", "ulx": "linux", "darwin": "macos", "sol": "solaris", "fbsd": "freebsd"}
BUSY = set("aASP")  # a queue in one of these states takes jobs again when its host has room
CLOSED = {
    "u": "unreachable",
    "E": "in error",
    "d": "disabled",
    "D": "disabled by its calendar",
    "s": "suspended",
    "C": "suspended by its calendar",
    "c": "configured ambiguously",
    "o": "orphaned",
}


def having(xml: str, resource: str) -> list[str]:
    hosts = elements(xml, "host")
    return [name for name, host in hosts if name != "global" and resource in _resources(host)]


def read_hosts(xml: str, capacities: str, site: Site) -> list[FoundNode]:
    """Read `qhost -xml -q -F`, and `qconf -se` of the hosts that have GPUs."""
    if "</qhost>" not in xml:
        raise ProviderError("qhost gave a listing that is cut short, or is not XML")
    gpus = {
        host["hostname"]: _resource(site.gpu, host.get("complex_values", ""))
        for host in records(capacities, "hostname")
    }
    hosts = elements(xml, "host")
    return [_node(name, host, gpus.get(name, 0), site) for name, host in hosts if _queues(host)]


def _resource(name: str, values: str) -> int:
    return count(dict(re.findall(r"([^,=\s]+)=([^,\s]*)", values)).get(name, ""))


def _resources(host: str, dominance: str = "h.") -> dict[str, str]:
    """The host's own values: `hf` is fixed, `hc` what is left of a consumable, `hl` a load."""
    pattern = rf"<resourcevalue name=.([^'\"]+). dominance=.{dominance}.>([^<]*)"
    return dict(re.findall(pattern, host))


def _queues(host: str) -> dict[str, dict[str, str]]:
    return {name: dict(elements(queue, "queuevalue")) for name, queue in elements(host, "queue")}


def _node(name: str, host: str, gpus: int, site: Site) -> FoundNode:
    values, queues = dict(elements(host, "hostvalue")), _queues(host)
    fixed, left = _resources(host, "hf"), _resources(host, "hc")
    used = sum(count(queue.get("slots_used", "")) for queue in queues.values())
    # A host's queues nearly always share its cores.
    cores = max(count(queue.get("slots", "")) for queue in queues.values())
    if "slots" in left:
        cores = min(cores, used + count(left["slots"]))
    if site.exclusive in left and not count(left[site.exclusive]):
        used = cores
    letters = {name: queue.get("state_string", "?").strip() for name, queue in queues.items()}
    memory = megabytes(_resources(host).get("mem_total") or values.get("mem_total", ""))
    system = re.match(r"[a-z]*", values.get("arch_string", ""))
    software = [SYSTEMS[system[0]]] if system and system[0] in SYSTEMS else []
    software += [key for key, value in fixed.items() if value in ("1.000000", "true", "TRUE")]
    return FoundNode(
        name,
        cores,
        memory_mb=max(int(memory) - 1, 0),  # it is printed rounded, perhaps up
        gpus=gpus or count(_resources(host).get(site.gpu, "")),
        software=tuple(word for word in software if word not in ("rack", site.gpu)),
        sockets=count(values.get("m_socket", "")) or 1,
        rack=fixed.get("rack", "").removesuffix(".000000"),
        queues=tuple(queues),
        state=_state(letters),
        raw_state="; ".join(_in_words(name, own) for name, own in letters.items() if own),
        used_cores=min(used, cores),
    )


def _state(letters: Mapping[str, str]) -> Literal["up", "down", "unknown"]:
    states = [set(own) for own in letters.values()]
    if any(state <= BUSY for state in states):
        return "up"
    return "down" if all(state & CLOSED.keys() for state in states) else "unknown"


def _in_words(queue: str, letters: str) -> str:
    words = ", ".join(CLOSED[letter] for letter in letters if letter in CLOSED)
    return f"{queue}: {letters} ({words})" if words else f"{queue}: {letters}"


def read_queues(output: str, xml: str) -> dict[str, float | None]:
    """Each queue's longest wall time, from `qconf -sq`. Those that only qhost names have none."""
    queues: dict[str, float | None] = {
        name: None for _, host in elements(xml, "host") for name in _queues(host)
    }
    for queue in records(output, "qname"):
        limits = (_longest(queue.get(key, "")) for key in ("h_rt", "s_rt"))
        queues[queue["qname"]] = min((limit for limit in limits if limit), default=None)
    return queues


def _longest(limit: str) -> float | None:
    """A limit can differ by host: `1:00:00,[@long=48:00:00]`."""
    times = [clock_seconds(part.rpartition("=")[2].strip("] ")) for part in limit.split(",")]
    return None if None in times else max(time or 0 for time in times)
