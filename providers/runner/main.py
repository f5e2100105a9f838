"""The zipapp's command line."""

from __future__ import annotations

import argparse
import json
import resource
import sys

from . import daemon, machine


def main() -> None:
    parser = argparse.ArgumentParser(description="Starts and watches programs for jobferry.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("describe", help="print this machine's size and protections")
    commands.add_parser("start", help="start a runner in the background").add_argument("folder")
    arguments = parser.parse_args()
    if arguments.command == "describe":
        print(json.dumps(machine.describe()))
        return
    # A crash must not leave a core file of gigabytes among a task's outputs.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        daemon.start(arguments.folder)
    except OSError as error:
        sys.exit(error.strerror)
