"""A real jobferry, started as its users start it. Tests and benchmarks share it."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx
import psutil
import psycopg
import yaml

T = TypeVar("T")
ENDED = ("completed", "failed", "cancelled")


def until(condition: Callable[[], T | None], seconds: float = 60, every: float = 0.02) -> T:
    """Wait for a true value, and give it."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"Still not true after {seconds} s")
        time.sleep(every)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def processes_in(folder: Path) -> list[psutil.Process]:
    """Runners, keepers and tasks: those that work in the folder, or name it."""
    found = []
    for process in psutil.process_iter(["cmdline", "cwd"]):
        words = [process.info["cwd"] or "", *(process.info["cmdline"] or [])]
        if process.pid != os.getpid() and any(w.startswith(f"{folder}/") for w in words):
            found.append(process)
    return found


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


class LiveSite:
    def __init__(self, folder: Path, database_url: str = "") -> None:
        self.data, self.log, self.port = folder / "data", folder / "server.log", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = os.environ | {"JOBFERRY_DATA": str(self.data), "JOBFERRY_URL": self.url}
        self.env["DATABASE_URL"] = database_url
        self.server: subprocess.Popen[bytes] | None = None
        self.api = httpx.Client(base_url=f"{self.url}/api/v1/", timeout=120, trust_env=False)

    def command(self, *arguments: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
        argv = [sys.executable, "-m", "jobferry", *arguments]
        options.setdefault("input", "")
        return subprocess.run(argv, env=self.env, capture_output=True, text=True, **options)

    def token_for(self, name: str, *flags: str) -> str:
        self.command("adduser", name, *flags, check=True)
        return self.command("token", name, check=True).stdout.strip()

    def sign_in_as_admin(self) -> None:
        self.env["JOBFERRY_TOKEN"] = self.token_for("admin", "--admin")
        self.api.headers["Authorization"] = f"Bearer {self.env['JOBFERRY_TOKEN']}"

    def apply(self, catalog: dict[str, Any]) -> None:
        done = self.command("catalog", "apply", "-", input=yaml.safe_dump(catalog, sort_keys=False))
        assert done.returncode == 0, done.stderr

    def start(self, *flags: str, wrapper: Sequence[str] = ()) -> None:
        argv = [sys.executable, "-m", "jobferry", "serve", "--port", str(self.port), *flags]
        with self.log.open("ab") as log:
            self.server = subprocess.Popen([*wrapper, *argv], env=self.env, stdout=log, stderr=log)
        until(self.healthy, 120, 0.1)

    def healthy(self) -> bool:
        assert self.server
        assert self.server.poll() is None, self.log.read_text()
        try:
            return self.api.get(f"{self.url}/healthz").is_success
        except httpx.TransportError:
            return False

    def processes(self) -> list[psutil.Process]:
        """The server and its workers, without the runners."""
        assert self.server
        server = psutil.Process(self.server.pid)
        return [server, *server.children(recursive=True)]

    def crash(self) -> None:
        assert self.server
        kill(self.processes())
        self.server.wait()

    def stop(self) -> int | None:
        if self.server is None:
            return None
        self.server.send_signal(signal.SIGTERM)
        return self.server.wait(30)

    def get(self, path: str) -> Any:
        return self.api.get(path).raise_for_status().json()

    def submit(self, tasks: Any) -> Any:
        response = self.api.post("tasks/", json=tasks)
        assert response.status_code == 201, response.text
        return response.json()

    def wait(self, task: dict[str, Any], *states: str, seconds: float = 120) -> dict[str, Any]:
        """The task once it is in one of the states, or else once it has ended."""

        def arrived() -> Any:
            now = self.get(f"tasks/{task['id']}/")
            return now if now["state"] in (*states, *ENDED) else None

        answer: dict[str, Any] = until(arrived, seconds)
        return answer

    def all_tasks(self) -> list[dict[str, Any]]:
        tasks, path = [], "tasks/?limit=1000"
        while path:
            page = self.get(path)
            tasks, path = [*tasks, *page["results"]], page["next"]
        return tasks

    def is_idle(self) -> bool:
        return not self.get("tasks/?state=queued,scheduled,running&limit=1")["results"]


@contextmanager
def new_database(server_url: str) -> Iterator[str]:
    """The URL of an empty database on a PostgreSQL server; with no server, "" for SQLite."""
    if not server_url.startswith("postgres"):
        yield ""
        return
    name = f"jobferry_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def live_site(folder: Path, server_url: str | None = None) -> Iterator[LiveSite]:
    """A new site that is not started yet, on the database server of DATABASE_URL by default."""
    with new_database(
        os.environ.get("DATABASE_URL", "") if server_url is None else server_url
    ) as url:
        site = LiveSite(folder, url)
        try:
            yield site
        finally:
            site.stop()
            site.api.close()
            kill(processes_in(site.data))
