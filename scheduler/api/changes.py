"""The verbs that tasks and workflows share, and what their requests may carry."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from scheduler.actions.request import Name, PriorityName, Shape
from scheduler.actions.submit import check_priority
from scheduler.api.authentication import caller
from scheduler.api.creating import only_once
from scheduler.problems import Conflict, check_storable, parse, refuse

RULES = {
    "cancel": "Only a task that has not ended can be cancelled",
    "start": "Only a manual task whose turn has come can be started",
    "retry": "Only a failed or cancelled task can be retried",
    "rerun": "Only a task that has ended can be run again",
    "priority": "Only a task that has not completed has a priority",
}


def _as_range(numbers: Any) -> Any:
    listed = numbers if isinstance(numbers, list) else [numbers]
    return ",".join(map(str, listed)) if listed else "none"


class Change(Shape):
    step: Name = ""
    numbers: Annotated[str, BeforeValidator(_as_range), Field(min_length=1)] = ""
    params: dict[str, Any] | None = None
    priority: PriorityName | None = None

    @property
    def arguments(self) -> list[Any]:
        """For the action, after what it acts on."""
        return [each for each in (self.params, self.priority) if each is not None]


def change(
    request: Request, verb: str, act: Callable[[Change], Any], now: Callable[[], str]
) -> None:
    """With an `Idempotency-Key`, a repeat changes nothing more. `now` tells the state."""
    if verb not in RULES:
        raise NotFound
    data = request.data if request.content_type.startswith("application/json") else {}
    check_storable(data)
    asked = parse(Change, data or {})
    if asked.params is not None and verb != "start":
        raise refuse("params", "Parameters can be changed only with start/.")
    if (asked.priority is None) == (verb == "priority"):
        raise refuse("priority", "Send it to priority/, and only there.")
    check_priority(caller(request), asked.priority or "")

    def apply() -> None:
        if not act(asked):
            raise Conflict(f"{RULES[verb]}; {now()}.")

    only_once(request, data, lambda: apply)
