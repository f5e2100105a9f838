"""Quotes and forecasts, in words and tables."""

from jobferry.commands.reports import cores_on_nodes
from jobferry.commands.terminal import out_table
from jobferry.connection import Json

UNKNOWN = "no estimate yet"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}".replace(".0 ", " ")
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"


def moment(seconds: float | None) -> str:
    return "" if seconds is None else f"in {duration(seconds)}" if seconds >= 1 else "now"


def expectation(answer: Json) -> str:
    """Empty if nothing is known."""
    start, finish = moment(answer.get("start")), moment(answer.get("finish"))
    start = "" if answer.get("state") == "running" else start
    parts = [start and f"start {start}", finish and f"end {finish}"]
    words = f"It should {' and '.join(filter(None, parts))}." if any(parts) else ""
    verdicts = {True: "Its deadline can be met.", False: "Its deadline cannot be met.", None: ""}
    return f"{words} {verdicts[answer.get('meets_deadline')]}".strip()


def _figures(answer: Json) -> list[str]:
    hours, cost = answer["core_hours"], answer["cost"]
    amounts = ["" if hours is None else f"{hours:,.3g}" if hours < 100 else f"{hours:,.0f}"]
    return [moment(answer["finish"]), *amounts, f"{cost:,.2f}" if cost else ""]


def out_options(answer: Json) -> None:
    header = ("resource", "cores", "version", "run time", "starts", "ends", "core-hours", "cost")
    refused = [
        [e["resource"], *[""] * 3, "never", *[""] * 4, e["reason"]] for e in answer["refused"]
    ]
    out_table((*header, "memory", "note"), [*map(_option, answer["options"]), *refused])


def _option(option: Json) -> list[object]:
    seconds, peak = UNKNOWN, option["peak_memory_mb"]
    if option["seconds"] is not None:
        median, low, high = (duration(option[name]) for name in ("seconds", "low", "high"))
        seconds = f"{median} ({low} to {high})"
    where = [option["resource"], cores_on_nodes(option["allocations"]), option["version"]]
    starts = moment(option["start"]) or "when free"
    return [
        *where,
        seconds,
        starts,
        *_figures(option),
        peak and f"{peak['median']:,} MB",
        option["warning"],
    ]


def out_steps(answer: Json) -> None:
    rows = [
        [each.get("name", "in all"), f"{each['tasks']:,}", moment(each["start"]), *_figures(each)]
        + [UNKNOWN if each["core_hours"] is None else ""]
        for each in (*answer["steps"], answer)
    ]
    out_table(("step", "tasks", "starts", "ends", "core-hours", "cost", "note"), rows)
