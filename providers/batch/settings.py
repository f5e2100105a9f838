"""The settings of every batch system."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from providers.interface import Settings


def _word(text: str) -> str:
    """A word cannot end, or add to, the directive that it stands in."""
    if not re.fullmatch(r"([A-Za-z0-9_][A-Za-z0-9_.@:+/-]{0,199})?", text):
        raise ValueError("Give one name, of letters, digits and _ . @ : + / -")
    return text


Word = Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_word)]
Line = Annotated[str, Field(pattern=r"^[^\r\n]*$")]
Seconds = Annotated[float, Field(gt=0, le=365 * 86400)]


class Template(BaseModel):
    """What a job asks for, unless its task says otherwise."""

    model_config = ConfigDict(extra="forbid")

    queue: Word = Field("", description="The queue or partition. Empty: the site's default.")
    account: Word = Field("", description="The account or project to charge.")
    wall_time: Seconds | None = Field(
        None, description="Seconds, for tasks that give none. Empty: the site's default."
    )
    directives: list[Line] = Field(
        [], description="More options for each job, such as --qos=long, without their #PREFIX."
    )


class Packing(BaseModel):
    """How short tasks share pilots."""

    model_config = ConfigDict(extra="forbid")

    unit: Literal["cores", "sockets", "nodes"] = "cores"
    min: int = Field(0, ge=0)
    max: int | None = Field(None, ge=0)
    short_seconds: Seconds = 60
    idle_seconds: Seconds = 30
    wall_time: Seconds | None = None

    @property
    def most(self) -> int:
        usual = 64 if self.unit == "cores" else 2
        return max(self.min, usual if self.max is None else self.max)

    @model_validator(mode="after")
    def _raise_the_maximum(self) -> Self:
        if self.max is not None:
            self.max = self.most
        return self


class BatchSettings(Template, Settings):
    poll_seconds: float = Field(
        15, ge=0.1, le=3600, description="The least time between status queries."
    )
    grace_seconds: float = Field(
        120,
        ge=0,
        le=86400,
        description="How long a job or a file may be missing before it is lost.",
    )
    max_waiting: int = Field(20, ge=1, description="The most jobs that wait in the site's queue.")
    templates: dict[Word, Template] = Field(
        {}, description="Named sets of queue, account, wall_time and directives."
    )
    packing: Packing = Field(
        Packing(),
        description="For short tasks: unit (cores, sockets or nodes), min, max (0: no pilots), "
        "short_seconds, idle_seconds and wall_time.",
    )
