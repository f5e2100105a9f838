"""What each Grid Engine site names for itself, and how it counts it."""

import re
from dataclasses import asdict, dataclass, fields, replace
from typing import Annotated, Self

from pydantic import Field

from providers.batch.settings import BatchSettings, Word
from providers.kinds.gridengine.formats import records

Environment = Annotated[str, Field(pattern=r"^([A-Za-z0-9_.*+-]|\{cores\}){0,100}$")]

# Limits on address space come last: they break programs that map much more than they use.
MEMORY = ("m_mem_free", "mem_free", "h_rss", "mem", "memory", "virtual_free", "h_data", "h_vmem")
GPUS = ("gpu", "gpus", "ngpus", "gpu_card", "cuda", "nvidia_gpu")
THREADS = ("smp", "threads", "threaded", "openmp", "omp", "shared", "sharedmem")
RANKS = ("mpi", "orte", "openmpi", "ompi", "mpich")


class GridEngineSettings(BatchSettings):
    threads_pe: Environment = Field(
        "",
        description="The parallel environment for several cores of one node. "
        "Empty: one whose allocation rule is $pe_slots, such as smp.",
    )
    ranks_pe: Environment = Field(
        "",
        description="The parallel environment for jobs across nodes; {cores} stands for the cores "
        "on each. Empty: one whose rule is $fill_up or $round_robin, such as mpi.",
    )
    memory_complex: Word = Field(
        "",
        description="The complex that asks for memory. Empty: the one that the site counts, "
        "such as m_mem_free or h_vmem, or else mem_total, which reserves nothing.",
    )
    gpu_complex: Word = Field(
        "", description="The complex that asks for GPUs. Empty: gpu, or another usual name."
    )
    exclusive_complex: Word = Field(
        "", description="The complex that asks for whole nodes. Empty: the one of relation EXCL."
    )


@dataclass(frozen=True)
class Site:
    """An amount is asked per `slot`, per `node`, per slot and `whole`, or is only a `load`."""

    threads: str = "smp"
    ranks: str = "mpi"
    memory: str = "mem_total"
    memory_per: str = "node"
    gpu: str = "gpu"
    gpu_per: str = "slot"
    exclusive: str = "exclusive"

    @property
    def flavour(self) -> str:
        usual = asdict(Site())
        return " ".join(f"{key}={word}" for key, word in asdict(self).items() if word != usual[key])

    @classmethod
    def recall(cls, flavour: str, settings: GridEngineSettings) -> Self:
        """What was found, unless the settings have said otherwise since."""
        known = {field.name for field in fields(cls)}
        found = cls(**{k: v for k, v in re.findall(r"(\w+)=(\S+)", flavour) if k in known})
        memory, gpu = settings.memory_complex or found.memory, settings.gpu_complex or found.gpu
        return replace(
            found,
            threads=settings.threads_pe or found.threads,
            ranks=settings.ranks_pe or found.ranks,
            memory=memory,
            memory_per=found.memory_per if memory == found.memory else _guess(memory),
            gpu=gpu,
            gpu_per=found.gpu_per if gpu == found.gpu else _guess(gpu),
            exclusive=settings.exclusive_complex or found.exclusive,
        )


@dataclass(frozen=True)
class Complex:
    name: str
    shortcut: str
    type: str
    relation: str
    requestable: str
    consumable: str

    @property
    def per(self) -> str:
        if self.consumable in ("JOB", "HOST") or self.name == "mem_total":
            return "node"
        # A queue's limits are multiplied by the slots even where they are not counted.
        if self.consumable == "YES" or self.name.startswith(("h_", "s_")):
            return "whole" if self.type == "RSMAP" else "slot"
        return "load" if self.name.endswith("_free") else "node"


def discover(settings: GridEngineSettings, complexes: str, environments: str) -> Site:
    """Read `qconf -sc` and `qconf -sp`. A name in the settings wins."""
    rows = [line.split() for line in complexes.splitlines() if not line.startswith("#")]
    known = [Complex(*row[:6]) for row in rows if len(row) >= 6 and row[4] != "NO"]
    by_name = {name: each for each in known for name in (each.shortcut, each.name)}
    rules = {pe["pe_name"]: pe.get("allocation_rule") for pe in records(environments, "pe_name")}

    def counted(names: tuple[str, ...]) -> str:
        there = [by_name[name] for name in names if name in by_name]
        there.sort(key=lambda each: each.requestable != "FORCED")
        wanted = (each for each in there if each.consumable != "NO" or each.requestable == "FORCED")
        return next((each.name for each in wanted), "")

    def environment(usual: tuple[str, ...], *wanted: str) -> str:
        return next((name for name in (*usual, *rules) if rules.get(name) in wanted), usual[0])

    memory = settings.memory_complex or counted(MEMORY) or Site.memory
    gpu = settings.gpu_complex or counted(GPUS) or Site.gpu
    return Site(
        threads=environment(THREADS, "$pe_slots"),
        ranks=environment(RANKS, "$fill_up", "$round_robin"),
        memory=memory,
        memory_per=by_name[memory].per if memory in by_name else _guess(memory),
        gpu=gpu,
        gpu_per=by_name[gpu].per if gpu in by_name else _guess(gpu),
        exclusive=next((each.name for each in known if each.relation == "EXCL"), Site.exclusive),
    )


def _guess(name: str) -> str:
    """How a complex is counted when its definition has not been seen."""
    return "node" if name == "mem_total" else "slot"
