"""The bash that runs before a program of ours: an admin's set-up lines, and finding Python."""

import re
import shlex
from collections.abc import Sequence

SETUP_FAILED = "jobferry: a set-up line failed"
NO_PYTHON = "jobferry: no Python"

# Only login shells have `module`, and older ones report an error with the status 0.
_MODULES = r"""
_profile() { for _file in /etc/profile.d/*.sh; do . "$_file"; done; }
type module >/dev/null 2>&1 || _profile </dev/null >/dev/null 2>&1
for _file in "$MODULESHOME" /usr/share/{modules,Modules,lmod/lmod}; do
  type module >/dev/null 2>&1 || . "$_file/init/bash" 2>/dev/null
done
if _file=$(declare -f module); then
  eval "_plain_$_file"
  module() {
    local said status=0
    said=$(mktemp) || { _plain_module "$@"; return; }
    _plain_module "$@" 2>"$said" || status=$?
    if grep -q ERROR "$said"; then status=1; fi
    cat "$said" >&2; rm -f "$said"; return $status
  }
fi
"""
# A vendor's script may fail here and there inside; only its own status counts.
_STRICT = rf"""
_depth=${{#BASH_SOURCE[@]}}
trap '[ ${{#BASH_SOURCE[@]}} -gt $_depth ] || {{ echo "{SETUP_FAILED}" >&2; exit 1; }}' ERR
"""
_PYTHONS = (
    "python3 python3.{14..9} python /usr/bin/python3 /usr/libexec/platform-python "
    "{~/,/opt/}{miniforge3,miniconda3,anaconda3,conda}/bin/python3"
)


def set_up(lines: Sequence[str], strict: bool = True) -> str:
    """With `strict`, the first line that fails ends the script with SETUP_FAILED."""
    modules = _MODULES if any(re.search(r"\b(module|ml)\b", line) for line in lines) else ""
    parts = [modules, _STRICT if strict else "", *lines, "trap - ERR"]
    return "\n".join(part.strip("\n") for part in parts if part)


def run_python(first_choice: str, arguments: Sequence[str]) -> str:
    """Become the first Python that is new enough for the runner, or else end with NO_PYTHON."""
    test = "import sys, ctypes; sys.exit(sys.version_info < (3, 9))"
    return f"""
for _python in {shlex.quote(first_choice)} {_PYTHONS}; do
  "$_python" -I -S -c '{test}' </dev/null >/dev/null 2>&1 &&
    exec "$_python" -I -S {shlex.join(arguments)}
done
_found=$(python3 -V 2>&1) || _found="not there"
echo "{NO_PYTHON} 3.9 or newer was found on $(uname -n) (python3 is $_found)" >&2
exit 1
"""
