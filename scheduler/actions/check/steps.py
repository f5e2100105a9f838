"""The steps of a check, in the order in which a task depends on them."""

import fcntl
import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from django.conf import settings

from providers import shell
from providers.interface import ProviderError
from providers.problems import cannot_write
from providers.runner.sandbox import PROTECTIONS
from providers.transports.opening import NotOpened
from scheduler.actions import survey
from scheduler.actions.check import probes, queued
from scheduler.actions.check.findings import Finding, sentence
from scheduler.actions.check.trial import Trial
from scheduler.actions.check.visit import Visit
from scheduler.models import Resource
from scheduler.models.passes import DRIVE, PLAN, pass_name, wake
from scheduler.models.writing import writing
from scheduler.problems import unknown

WAIT_SECONDS = 120.0
_STEP_OF = {"setup": "Set-up lines", "python": "Python", "workdir": "Work folder"}
_TRY_FOLDER = 'umask 077; mkdir -p -- "$1" && echo x >"$1/written" && df -Pk -- "$1"'
_NEEDS = {
    "files": "Landlock, from Linux 5.13",
    "mounts": "Landlock and user namespaces",
    "signals": "Linux 6.12",
    "sockets": "Linux 7.1",
}


def run_check(
    resource: Resource, tell: Callable[[Finding], None], wait: float = WAIT_SECONDS
) -> None:
    """`wait` is how long its jobs may stand in a queue."""
    with Path(settings.DATA, f"check-{resource.key.hex[:12]}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the checks of a resource share one home
        _Check(resource, tell, wait).run()


class _Check:
    def __init__(self, resource: Resource, tell: Callable[[Finding], None], wait: float) -> None:
        self.resource, self.tell, self.wait = resource, tell, wait
        self.visit = Visit(resource)
        self.what = "Connection"
        self.at_the_end = ExitStack()
        self.reported: list[set[str]] = []  # the protections of each job's runner

    def run(self) -> None:
        with self.at_the_end:
            try:
                self._connection()
                if self.visit.has_gateway:
                    self._python()
                    self._work_folder()
                self._survey()
                self._probes()
                self._protections()
            except (ProviderError, OSError) as error:
                what = _STEP_OF[error.about] if isinstance(error, NotOpened) else self.what
                self.tell(Finding(what, False, sentence(error)))
                self.tell(Finding("The rest", None, "Not tested. Mend that, and check again."))

    def _say(self, ok: bool | None, words: str) -> None:
        self.tell(Finding(self.what, ok, words))

    def _connection(self) -> None:
        connection = self.resource.connection
        if connection is None:
            self._say(True, "It is on the server's own machine.")
            return
        connection.open(now=True)
        where = f"{connection.settings.host} (port {connection.settings.port})"
        self._say(True, f"Logged in to {where}. Its pinned key is {connection.fingerprint()}.")

    def _python(self) -> None:
        self.what = "Python"
        visit, own = self.visit, self.visit.provider.settings
        visit.hang_up()  # what the set-up lines read may have changed
        self.at_the_end.callback(visit.hang_up)
        found = f"{visit.facts['python']}, version {visit.facts['version']}"
        self.at_the_end.callback(self._clear_up, self._remove_home)
        if own.python and (tried := visit.shell(shell.try_python(own.python))).code != 0:
            self._say(
                False,
                f"Its setting `python` names {own.python}, which will not do: {tried.words}. "
                f"Correct the setting, or empty it. Meanwhile it uses {found}.",
            )
        elif (own.python or own.setup) and not self.resource.is_remote:
            self._say(None, f"{found}: the server's own. Here `python` and `setup` do nothing.")
        else:
            self._say(True, f"{found}.")

    def _work_folder(self) -> None:
        self.what = "Work folder"
        home = self.visit.facts["home"]
        tried = self.visit.shell(_TRY_FOLDER, home)
        if tried.code != 0:
            why = tried.words.rpartition(": ")[2]
            raise ProviderError(cannot_write(f"{os.path.dirname(home)}: {why}"))
        if problem := self.visit.connect(scratch="").poll().problem:  # the job tries that
            raise ProviderError(problem)
        sizes = [int(word) for word in tried.out.splitlines()[-1].split()[1:] if word.isdigit()]
        room = f", and has {sizes[2] / 2**20:,.1f} GB free" if len(sizes) > 2 else ""
        self._say(True, f"{os.path.dirname(home)} can be written{room}.")

    def _survey(self) -> None:
        resource, visit = self.resource, self.visit
        self.what = "Batch system" if resource.has_queue else "Machine"
        self.found = survey.take(visit.provider)
        with writing():
            survey.record(resource, self.found)
            wake(pass_name(DRIVE, resource.pk))  # its problem may have been mended
        visit.provider = visit.connect()  # now with its flavour
        nodes = self.found.inspection.nodes
        cores = sum(node.cores for node in nodes)
        if not resource.has_queue:
            self._say(True, f"{nodes[0].name} has {cores} cores and {nodes[0].memory_mb:,} MB.")
            return
        self.status = queued.Status(visit.provider)
        queued.cancel_leftovers(visit.provider, self.status, self.found.jobs)
        up = sum(node.state == "up" for node in nodes)
        self._say(
            up > 0,
            f"{resource.provider} answers. Nodes up: {up} of {len(nodes)}. Cores: {cores}. "
            f"Queues: {', '.join(resource.queues) or 'none'}."
            + ("" if up else " No job can run: ask the cluster's admin."),
        )
        self._queues()

    def _queues(self) -> None:
        own, queues = self.resource.batch_settings, self.resource.queues
        named = {"its setting `queue`": own.queue}
        named |= {f"the template {name}": each.queue for name, each in own.templates.items()}
        for where, queue in named.items():
            if queue and queues and queue not in queues:
                words = f"{unknown('queue', queue, queues)} Correct {where}."
                if queue == own.queue:
                    self.what = "Queue"
                    raise ProviderError(words)
                self.tell(Finding("Queue", False, words))

    def _probes(self) -> None:
        self.what = probes.JOB
        jobs: dict[object, list[probes.Probe]] = defaultdict(list)
        for each in probes.plan(self.resource):
            if isinstance(each, Finding):
                self.tell(each)
            else:
                jobs[each.spread, each.nodes].append(each)
        give_up = time.monotonic() + self.wait
        for own in jobs.values():
            if self.resource.has_queue:
                left = max(round(give_up - time.monotonic()), 0)
                self._try(queued.QueuedTrial(self.visit, own, self.status, left))
            else:
                self._try(Trial(self.visit, own))

    def _try(self, trial: Trial) -> None:
        try:
            for finding in trial.findings():
                self.tell(finding)
        finally:
            self._clear_up(trial.clear)
        if isinstance(trial, queued.QueuedTrial) and trial.view.started:
            self.reported.append(set(trial.view.protections))

    def _protections(self) -> None:
        self.what, resource = "Protections", self.resource
        confined = self.visit.provider.settings.confine
        if self.reported and confined:
            has = [name for name in PROTECTIONS if all(name in each for each in self.reported)]
            lack = [name for name in self.found.inspection.protections if name not in has]
            with writing():
                Resource.objects.filter(pk=resource.pk).update(protections=has, nodes_lack=lack)
                wake(PLAN)
            resource.protections, resource.nodes_lack = has, lack
        missing = resource.missing_protections
        words = f"Tasks get: {', '.join(n for n in PROTECTIONS if n not in missing) or 'none'}."
        if not confined:
            words += " Its setting `confine` is off."
        elif missing:
            words += f" Missing: {'; '.join(f'{n} (needs {_NEEDS[n]})' for n in missing)}."
        guessed = confined and resource.has_queue and not self.reported
        if guessed:
            words = f"Not tested on a node, since no job ran. As last seen: {words}"
        self._say(None if missing or guessed else True, words)
        self.tell(Finding("Who may use it", None, _who(resource)))

    def _remove_home(self) -> str:
        tried = self.visit.remove_home()
        return "" if tried.code == 0 else f"Remove {self.visit.facts['home']}: {tried.words}."

    def _clear_up(self, step: Callable[[], str]) -> None:
        try:
            left = step()
        except (ProviderError, OSError) as error:
            left = f"{sentence(error)} The next check removes what this one has left."
        if left:
            self.tell(Finding("Clearing up", None, left))


def _who(resource: Resource) -> str:
    if not resource.enabled:
        return "Nobody, until an admin enables it."
    groups = f"members of {', '.join(resource.groups)}" if resource.groups else ""
    if not resource.missing_protections:
        return f"Superusers, and {groups}." if groups else "Everyone."
    if not resource.trusted_groups:
        return (
            "Only superusers, since it lacks a protection. To let others in, name their groups in "
            "its `trusted_groups`: their tasks may then do all that the account there can."
        )
    trusted = f"its trusted groups ({', '.join(resource.trusted_groups)})"
    also = f", if they are also {groups}" if groups else ""
    return f"Since it lacks a protection, only superusers and members of {trusted}{also}."
