"""Turns what ssh said during a login into a message that names the cure."""

import getpass
import re
import shlex

from providers.interface import ProviderError
from providers.transports.ssh.settings import Hop

UNANSWERED = {
    r"Could not resolve hostname|open failed: .*(not known|name resolution|No address)": (
        "the name {host} was not found: correct the host's name, or check the name service"
    ),
    r"Connection refused$": (
        "{where} refused the connection: check the host and port, and that its SSH server runs"
    ),
    r"timed out|No route to host$|is unreachable$|Host is down$": (
        "the connection to {where} timed out or found no route: check that the host is up "
        "and that no firewall is in the way"
    ),
    r"^(Connection (closed|reset)|\w+_exchange_identification:)": (
        "{where} closed the connection before the login ended: check that its SSH server is "
        "well, and that it has not banned the server's address or the account"
    ),
}


def took_more_than_a_key(said: str) -> bool:
    methods = re.findall(
        r'^(?:debug1: Authentication succeeded \(|Authenticated to .* using ")([\w-]+)', said, re.M
    )
    return "with partial success" in said or any(m not in ("publickey", "none") for m in methods)


def diagnose(said: str, route: list[Hop], public_keys: list[str], name: str) -> ProviderError:
    # Each login on the way leaves one such line, so their number tells which host failed.
    *passed, last = re.split(r"^Authenticated to .*$", said, maxsplit=len(route) - 1, flags=re.M)
    hop, public_key = route[len(passed)], public_keys[len(passed)]
    where = f"{'' if hop is route[-1] else 'the jump host '}{hop.host} (port {hop.port})"
    lines = [line for line in last.splitlines() if line and not line.startswith("debug1: ")]

    def says(pattern: str) -> bool:
        return any(re.search(pattern, line) for line in lines)

    if says(r"^Host key verification failed"):
        offered = re.search(r"^debug1: Server host \w+: \S+ ([^\s,]+)", last, re.M)
        unlisted = "has changed" if says("HAS CHANGED") else "is unknown"
        words = (
            f"the host key of {where} {'is not the one given' if hop.host_key else unlisted} "
            f"(it offers {offered[1] if offered else 'another'}): confirm that with the host's "
            "admin, then give its public key line as host_key "
            f"(`ssh-keyscan -p {hop.port} {hop.host}` prints such lines)"
        )
    elif says(r"Permission denied \(|Too many authentication failures"):
        if says("with partial success"):
            words = (
                f"{where} asks for more than a key: set second_factor, "
                f"and run `{connect_command(name)}` on the server"
            )
        else:
            words = (
                f"{where} refused the login of {hop.user or getpass.getuser()}: check the user, "
                f"and add this line to ~/.ssh/authorized_keys there: {public_key}"
            )
    elif says(r"open failed: administratively prohibited"):
        words = f"the jump host does not forward to {where}: ask its admin to allow that"
    elif says(r"^Unable to negotiate"):
        words = f"{where} shares no algorithm with the server's ssh: update the older OpenSSH"
    else:
        for pattern, advice in UNANSWERED.items():
            if says(pattern):
                return ProviderError(advice.format(host=hop.host, where=where))
        reason = lines[-1][:200] if lines else "no reason given"
        return ProviderError(f"the login to {where} did not finish ({reason}): try ssh by hand")
    return ProviderError(words, permanent=True)


def connect_command(name: str) -> str:
    return f"jobferry connect {shlex.quote(name)}"
