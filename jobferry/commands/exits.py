"""Exit codes, and how each way to go wrong becomes one."""

import os
import sys
from collections.abc import Callable
from enum import IntEnum
from functools import wraps
from typing import ParamSpec

from jobferry.commands.terminal import note, out_json
from jobferry.errors import ClientError, TimedOut
from jobferry.work import Work

P = ParamSpec("P")


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    REFUSED = 2
    BLOCKED = 3
    TIMED_OUT = 4
    OUR_FAULT = 5
    INTERRUPTED = 130
    CLOSED_PIPE = 141


def exit_of(work: Work) -> Exit:
    return Exit.DONE if work.completed else Exit.BLOCKED if work.blocked else Exit.FAILED


def with_exit_code(command: Callable[P, Exit | None]) -> Callable[P, None]:
    @wraps(command)
    def guarded(*arguments: P.args, **options: P.kwargs) -> None:
        try:
            code = _run(lambda: command(*arguments, **options), bool(options.get("as_json")))
            sys.stdout.flush()
        except BrokenPipeError:
            for stream in (sys.stdout, sys.stderr):  # Python would flush them again, and complain
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            code = Exit.CLOSED_PIPE
        sys.exit(int(code))

    return guarded


def _run(command: Callable[[], Exit | None], as_json: bool) -> Exit:
    try:
        code = command() or Exit.DONE
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        raise
    except KeyboardInterrupt as interrupt:
        code, error = Exit.INTERRUPTED, ClientError(str(interrupt) or "Interrupted.")
    except ClientError as refusal:
        code, error = Exit.TIMED_OUT if isinstance(refusal, TimedOut) else Exit.REFUSED, refusal
    except OSError as fault:
        words = f"{fault.filename}: {fault.strerror}." if fault.filename else str(fault)
        code, error = Exit.REFUSED, ClientError(words)
    except Exception as fault:  # Python's own exit code would say that the work failed
        sys.excepthook(type(fault), fault, fault.__traceback__)
        code, error = Exit.OUR_FAULT, ClientError("This is a fault in jobferry. Please report it.")
    note(error)
    if as_json:
        out_json({"error": str(error), "status": error.status or None, "errors": error.errors})
    return code
