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
_failed() {{ trap - EXIT; printf '\n%s\n' "{SETUP_FAILED}" >&2; exit 1; }}
_depth=${{#BASH_SOURCE[@]}}
trap '[ ${{#BASH_SOURCE[@]}} -gt $_depth ] || _failed' ERR
trap _failed EXIT
"""
# Bash quotes a line that it cannot parse, and the line may hold a secret. A script that is
# sourced must not take the program's arguments for its own, nor its input.
_RUN = r"""
_arguments=("$@"); set --
if (shopt -s extglob; eval "_parsed() { $_lines"$'\n}') 2>/dev/null
then eval "$_lines" </dev/null
else echo "bash cannot parse the lines: look for an open quote or bracket" >&2; false
fi
trap - ERR EXIT
set -- ${_arguments[@]+"${_arguments[@]}"}; unset _lines _arguments
"""
_PYTHONS = (
    "python3 python3.{14..9} python /usr/bin/python3 /usr/libexec/platform-python "
    "{~/,/opt/}{miniforge3,miniconda3,anaconda3,conda}/bin/python3"
)
_NEW_ENOUGH = (
    "import sys, ctypes; "
    'sys.exit(sys.version_info < (3, 9) and "it is %d.%d, not 3.9 or newer" % sys.version_info[:2])'
)


def set_up(lines: Sequence[str], strict: bool = True) -> str:
    """With `strict`, the first line that fails ends the script with SETUP_FAILED."""
    if not lines:
        return ":"
    modules = _MODULES if any(re.search(r"\b(module|ml)\b", line) for line in lines) else ""
    text = shlex.quote("\n".join([*lines, "", ":"]))
    parts = [modules, f"_lines={text}", _STRICT if strict else "", _RUN]
    return "\n".join(part.strip("\n") for part in parts if part)


def try_python(python: str) -> str:
    """Fails, and says why, unless that Python can be the runner's."""
    return _try(_path(python))


def run_python(first_choice: str, arguments: Sequence[str]) -> str:
    """Become the first Python that is new enough for the runner, or else end with NO_PYTHON."""
    return f"""
for _python in {_path(first_choice)} {_PYTHONS}; do
  {_try('"$_python"')} >/dev/null 2>&1 &&
    exec "$_python" -I -S {shlex.join(arguments)}
done
_found=$(python3 -V 2>&1) || _found="not there"
echo "{NO_PYTHON} 3.9 or newer was found on $(uname -n) (python3 is $_found)" >&2
exit 1
"""


def _try(word: str) -> str:
    return f"{word} -I -S -c '{_NEW_ENOUGH}' </dev/null"


def _path(path: str) -> str:
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
