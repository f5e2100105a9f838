"""What several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jobferry.client import Client
from jobferry.commands.terminal import note, one_line
from jobferry.errors import ClientError


def connect() -> Client:
    return Client(notify=note)


def _recent(incomplete: str) -> list[tuple[str, str]]:
    try:
        found = Client(patience=0).ls(limit=50)
    except ClientError:
        return []
    words = {work.ref: one_line(f"{work.name} {work.state}".strip()) for work in found}
    # Bash would split any other name, and might expand it.
    plain = [work for work in found if work.name.replace("-", "_").isidentifier()]
    words |= {work.name: f"{work.ref} {work.state}" for work in reversed(plain)}
    return [(word, about) for word, about in words.items() if word.startswith(incomplete)]


WORK = Argument(help="A task as 123, a workflow as w12, or a name.", autocompletion=_recent)
WorkName = Annotated[str, WORK]
AsJson = Annotated[bool, Option("--json", help="Print only JSON on stdout.")]
StepName = Annotated[str | None, Option(help="A step of the workflow.")]
Number = Annotated[int | None, Option("--number", "-n", min=1, help="A task's number in its step.")]
Numbers = Annotated[str | None, Option("--numbers", "-n", help="Tasks by number, such as 3,7-9.")]
Params = Annotated[
    list[str] | None, Option("--param", "-p", metavar="KEY=VALUE", help="A parameter.")
]
Files = Annotated[list[Path] | None, Argument(help="They fill the input slots in order.")]
Cores = Annotated[int | None, Option(help="Left out: by the pack limits.")]
WallTime = Annotated[float | None, Option(help="In seconds.")]
Timeout = Annotated[float | None, Option(min=0, help="Stop waiting after this many seconds.")]
Detach = Annotated[bool, Option("--detach", "-d", help="Print its id, and do not wait.")]
Again = Annotated[bool, Option("--again", help="Submit anew, though the name is taken.")]
Name = Annotated[str | None, Option(help="The same command with this name attaches to the work.")]
