"""The zipapp's command line."""

from __future__ import annotations

import argparse
import json
import resource
import sys

from . import daemon, job, machine


def main() -> None:
    parser = argparse.ArgumentParser(description="Starts and watches programs for jobferry.")
    commands = parser.add_subparsers(dest="command", required=True)
    describe = commands.add_parser("describe", help="print this machine's size and protections")
    describe.add_argument("--load", action="store_true", help="measure other programs' use")
    commands.add_parser("start", help="start a runner in the background").add_argument("folder")
    commands.add_parser("job", help="be the runner of a batch job").add_argument("folder")
    commands.add_parser("gateway", help="answer a server on stdin").add_argument("folder")
    arguments = parser.parse_args()
    if arguments.command == "describe":
        print(json.dumps(machine.describe(arguments.load)))
    elif arguments.command == "gateway":
        from . import gateway  # each job would pay for compiling it

        gateway.serve(arguments.folder)
    else:
        # A crash must not leave a core file of gigabytes among a task's outputs.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            (job.run if arguments.command == "job" else daemon.start)(arguments.folder)
        except OSError as error:
            sys.exit(f"its work folder cannot be written ({error.strerror})")
