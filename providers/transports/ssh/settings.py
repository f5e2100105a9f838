"""How to reach a host. No value that passes here can become an option or a config line."""

import base64
import hashlib
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator


def _shaped(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not (value.isprintable() and re.fullmatch(pattern, value, re.ASCII)):
            raise ValueError(f"must be {advice}")
        return value

    return AfterValidator(check)


def _public_key(line: str) -> str:
    """The type and the key, without a host name before them or a comment after them."""
    if not (line := line.strip()):
        return ""
    found = re.fullmatch(r"(?:\S+ +)?((?:ssh|ecdsa|sk)-[\w@.-]+) +([\w+/]+=*)(?: .*)?", line)
    try:
        if found and base64.b64decode(found[2], validate=True)[4:].startswith(found[1].encode()):
            return f"{found[1]} {found[2]}"
    except ValueError:
        pass
    raise ValueError("must be one public key line, such as 'ssh-ed25519 AAAA...'")


Host = Annotated[
    str, _shaped(r"\w[\w.-]*|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]+", "a host name or an address")
]
User = Annotated[str, _shaped(r"(\w[\w.@-]*)?", "a user name of letters, digits and . _ @ -")]
File = Annotated[
    str, _shaped(r"""(/[^%$"'\\]+)?""", "an absolute path without %, $, quotes or backslashes")
]
PublicKey = Annotated[str, AfterValidator(_public_key)]


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


class Hop(BaseModel):
    """A host on the way, or the one at the end."""

    model_config = ConfigDict(extra="forbid")

    host: Host = Field(description="The host's name or address.")
    port: int = Field(22, ge=1, le=65535, description="The port of its SSH server.")
    user: User = Field("", description="The account there. Empty: the server's own user name.")
    key_file: File = Field(
        "", description="The private key, on the server. Empty: a key that jobferry makes."
    )
    host_key: PublicKey = Field(
        "",
        description="The host's public key line, as `ssh-keyscan HOST` prints it. "
        "Empty: the first key seen is pinned.",
    )

    @property
    def address(self) -> str:
        """As a known-hosts file spells it."""
        return self.host.lower() if self.port == 22 else f"[{self.host.lower()}]:{self.port}"


class SshSettings(Hop):
    known_hosts_file: File = Field(
        "", description="A file on the server that lists the keys of the host and its jump hosts."
    )
    jump: list[Hop] = Field([], description="Jump hosts in order, each as user@host:port.")
    second_factor: bool = Field(
        False, description="Only a person logs in, with `jobferry connect`."
    )

    @field_validator("jump", mode="before")
    @classmethod
    def _spelled_out(cls, hops: Any) -> Any:
        if isinstance(hops, str):
            hops = [hop.strip(" ") for hop in hops.split(",")] if hops else []
        if not isinstance(hops, list | tuple):
            return hops
        return [_parts(hop) if isinstance(hop, str) else hop for hop in hops]

    @property
    def route(self) -> list[Hop]:
        """Every host in the order of the logins. A jump host's key defaults to the last one's."""
        jumps = [h.model_copy(update={"key_file": h.key_file or self.key_file}) for h in self.jump]
        return [*jumps, self]


def _parts(hop: str) -> dict[str, str]:
    found = re.fullmatch(r"(?:(.+)@)?(?:\[(.+)\]|([^:]+))(?::(\d+))?", hop)
    if not found:
        raise ValueError("a jump host must be user@host:port, where user and port are optional")
    return {"user": found[1] or "", "host": found[2] or found[3], "port": found[4] or "22"}
