"""A batch system as a provider: each job is a runner, and its folder is the way to it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from providers import bundle, shell
from providers.base import WithRunner
from providers.batch.dialect import Answer, Dialect
from providers.batch.jobs import JobOrder, JobView, QueueReport
from providers.batch.settings import BatchSettings
from providers.found import FoundJob, Inspection
from providers.interface import ProviderError
from providers.problems import NAMEABLE, NAMEABLE_WORDS, cannot_write
from providers.runner.protocol import COMMAND_SECONDS, Hold, Offer, Terms, encode


class Batch(WithRunner):
    has_queue = True
    dialect_type: ClassVar[type[Dialect]]
    settings: BatchSettings
    _jobs_of: Mapping[str, str] = {}  # the job of each attempt, as last polled

    @classmethod
    def speaking(cls, dialect: type[Dialect]) -> type["Batch"]:
        fields = {"dialect_type": dialect, "settings_type": dialect.settings_type}
        return type(dialect.__name__, (cls,), fields)

    @cached_property
    def dialect(self) -> Dialect:
        return self.dialect_type(
            self.settings, self.transport.facts()["user"], self.context.flavour
        )

    def _run(self, argv: Sequence[str]) -> Answer:
        env = dict(self.dialect.environment)
        return Answer(**self._call("command", seconds=COMMAND_SECONDS, argv=list(argv), env=env))

    def inspect(self) -> Inspection:
        """The protections are the login node's, until a job tells those of its own."""
        found = self.dialect.inspect(self._run)
        has = self._call("describe", load=False)["protections"] if self.settings.confine else []
        return replace(found, protections=has)

    def jobs(self, everyone: bool = False) -> list[FoundJob]:
        return self.dialect.jobs(self._run, everyone)

    def past_jobs(self, ids: Sequence[str], days: int) -> list[FoundJob]:
        return self.dialect.past_jobs(self._run, ids, days)

    def cancel_jobs(self, ids: Sequence[str]) -> str:
        """Gives the system's complaint, if it has one. A later listing confirms."""
        answer = self._run(self.dialect.cancel_command(ids))
        return answer.words if answer.code != 0 else ""

    def poll(self) -> QueueReport:
        """Reads the jobs' folders, and asks the batch system nothing."""
        answer = self._call("look", fence=self.context.fence)
        jobs = {name: self._view(seen) for name, seen in answer["jobs"].items()}
        self._jobs_of = {name: job for job, view in jobs.items() for name in view.attempts}
        return QueueReport(
            journal=answer["id"],
            now=answer["now"],
            problem=cannot_write(answer["problem"]) if answer["problem"] else self._bad_home(),
            waiting=frozenset(name for view in jobs.values() for name in view.waiting),
            running={k: v for view in jobs.values() for k, v in view.running.items()},
            ended={k: v for view in jobs.values() for k, v in view.ended.items()},
            jobs=jobs,
        )

    def _view(self, seen: dict[str, Any]) -> JobView:
        facts, hello = seen["facts"], seen["facts"].get("hello")
        nodes = hello and self.dialect.allocation(hello["variables"], hello["host_file"])
        outdated = bool(hello) and hello["build"] != bundle.name()
        return JobView(
            waiting=seen["waiting"],
            running=seen["running"],
            ended=seen["ended"],
            submission=seen["answer"] and self.dialect.read_submission(Answer(**seen["answer"])),
            started=bool(hello),
            claim=seen["claim"],
            rerun=seen["rerun"],
            closing=outdated or "closing" in facts,
            left=facts.get("left", ""),
            host=hello["host"] if hello else "",
            nodes=nodes or [],
            protections=hello["protections"] if hello else [],
            log=seen["log"],
        )

    def script(self, order: JobOrder) -> str:
        folder = self._folder(order.request.name)
        return self.dialect.script(order.request, f"{folder}/start", f"{folder}/log")

    def _bad_home(self) -> str:
        if NAMEABLE.fullmatch(self.transport.facts()["home"]):
            return ""
        cure = f"give it a `workdir` with {NAMEABLE_WORDS}"
        return f"a job cannot name its work folder; an admin must {cure}"

    def _folder(self, job: str) -> str:
        if problem := self._bad_home():
            raise ProviderError(problem, permanent=True)
        return f"{self.transport.facts()['home']}/jobs/{job}"

    def submit(self, orders: Sequence[JobOrder]) -> None:
        """Later polls tell the answers. It stops at the first job that is not accepted."""
        for order in orders:
            name, facts = order.request.name, self.transport.facts()
            folder = self._folder(name)
            # The login node's set-up may be needed for Python, or may not work on a node at all.
            start = shell.set_up(self.settings.setup, strict=False)
            start += shell.run_python(facts["python"], [facts["app"], "job", folder])
            files = {
                "script": self.script(order),
                "start": start,
                "terms": encode(self._terms(order)).decode(),
            }
            first = self._order(order.offers, [], confine=not order.spread)
            first["site"]["scratch"] *= not order.spread  # its ranks need a shared folder
            answer = self._call(
                "submit",
                seconds=COMMAND_SECONDS,
                fence=self.context.fence,
                name=name,
                files=files,
                orders=[first] if order.offers else [],
                argv=list(self.dialect.submit_command(f"{folder}/script")),
                env=dict(self.dialect.environment),
            )
            if self.dialect.read_submission(Answer(**answer)).verdict != "accepted":
                return

    def _terms(self, order: JobOrder) -> Terms:
        return {
            "size": order.size,
            "wall_time": order.request.wall_time,
            "idle_seconds": order.idle_seconds,
            "spread": order.spread,
            "variables": [*self.dialect.variables, "MODULEPATH", "MODULESHOME"],
            "host_file": self.dialect.host_file,
        }

    def launch(self, offers: Sequence[Offer], nodes: Sequence[Hold]) -> None:
        """Hand attempts to the pilots that they name."""
        by_job: dict[str, list[Offer]] = defaultdict(list)
        for offer in offers:
            own = dict.fromkeys(self.dialect.core_counts, str(offer["holds"][0]["cores"]))
            by_job[offer["job"]].append({**offer, "env": own | offer["env"]})
        self._post({job: self._order(each, []) for job, each in by_job.items()})

    def withdraw(self, names: Sequence[str]) -> None:
        self._tell("withdraw", names)

    def cancel(self, names: Sequence[str]) -> None:
        self._tell("cancel", names)

    def release(self, names: Sequence[str]) -> None:
        self._tell("release", names)

    def _tell(self, call: str, names: Sequence[str]) -> None:
        orders: dict[str, dict[str, Any]] = defaultdict(lambda: {"call": call, "names": []})
        for name in names:
            if name in self._jobs_of:
                orders[self._jobs_of[name]]["names"].append(name)
        self._post(orders)

    def limit(self, wall_times: Mapping[str, float]) -> None:
        """Tell jobs' runners the wall times that their batch system gave them."""
        self._post({job: {"call": "limit", "seconds": s} for job, s in wall_times.items()})

    def _post(self, orders: Mapping[str, dict[str, Any]]) -> None:
        if orders:
            self._call("post", fence=self.context.fence, orders=orders)

    def seal(self, jobs: Sequence[str]) -> None:
        """Keep jobs from ever starting an attempt. A later poll tells if that was in time."""
        self._call("seal", fence=self.context.fence, names=jobs)

    def remove(self, jobs: Sequence[str]) -> None:
        """Remove jobs' folders, with those of their attempts."""
        self._call("remove", fence=self.context.fence, names=jobs)
