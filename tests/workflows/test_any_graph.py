"""Random graphs, failures and commands. The tasks are ended by the test, and never run."""

from contextlib import contextmanager

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scheduler.actions import control as task_control
from scheduler.actions.workflows import control
from scheduler.actions.workflows.submit import WorkflowSubmission
from scheduler.actions.workflows.summary import summaries
from scheduler.models import Event, State, Task
from scheduler.models.tasks import ENDED
from scheduler.models.transitions import moving
from scheduler.models.writing import writing
from tests.workflows.conftest import settle, step

ALIVE = {"queued", "running"}
ACTS = [
    *["completed"] * 8,
    *("failed", "failed", "cancel", "retry", "start", "start"),
    *("cancel step", "retry step", "rerun step", "cancel task", "retry task", "rerun task"),
]


@st.composite
def graphs(draw):
    steps = []
    for number in range(draw(st.integers(1, 5))):
        names = [each["name"] for each in steps]
        many = [each["name"] for each in steps if "sweep" in each or "each" in each]
        shapes = [
            {},
            {"sweep": {"over": {"cores": [1, 1]}}},
            *({"each": {"task": n}} for n in many),
            *({"each": {"task": n, "best": 1, "by": "answer"}} for n in many),
        ]
        after = draw(st.lists(st.sampled_from(names), max_size=2)) if names else []
        launch = draw(st.sampled_from(["auto", "auto", "auto", "manual"]))
        fields = {"after": after, "launch": launch, "after_failures": draw(st.booleans())}
        steps.append(step(f"s{number}", **fields, **draw(st.sampled_from(shapes))))
    return steps


def check_turn(task, steps):
    """Of a task that is being queued."""
    others = task.workflow.tasks.exclude(step=task.step)
    if task.step.final:
        assert not others.filter(state=State.QUEUED).exists()
        assert not others.filter(reason_code__in=["dependency", "manual_start"]).exists()
        return
    own = next(each for each in steps if each["name"] == task.step.name)
    needed = others.filter(step__name__in=own["after"])
    if "each" in own:
        needed |= others.filter(step__name=own["each"]["task"], index=task.origin)
    if own["after_failures"]:
        needed = needed.exclude(state__in=ENDED).exclude(reason_code="dependency_failed")
    assert not needed.exclude(state=State.COMPLETED).exists()
    assert task.approved or own["launch"] == "auto"


def end_one(workflow, state, pick):
    if queued := list(workflow.tasks.filter(state=State.QUEUED).order_by("id")):
        task = queued[pick % len(queued)]
        if task.step.final:
            check_turn(task, [])
        with writing(), moving() as move:
            for each in (State.SCHEDULED, State.RUNNING, state):
                move(task, each)
            task.results = {"answer": pick}


def command(workflow, act, pick):
    verb, _, what = act.partition(" ")
    tasks, steps = list(workflow.tasks.order_by("id")), list(workflow.steps.order_by("id"))
    if what == "task":
        getattr(task_control, verb)(Task.objects.filter(pk=tasks[pick % len(tasks)].pk))
    else:
        getattr(control, verb)(control.Part(workflow, steps[pick % len(steps)].name * bool(what)))


@contextmanager
def checking(workflow, steps):
    """Each task that is queued meanwhile."""
    last = Event.objects.latest("id").pk
    yield
    for task in workflow.tasks.filter(events__id__gt=last, state=State.QUEUED):
        check_turn(task, steps)


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(
    graphs(),
    st.lists(
        st.tuples(
            st.sampled_from(ACTS),
            st.integers(0, 5),
            st.booleans(),
        ),
        min_size=5,
        max_size=20,
    ),
)
@pytest.mark.usefixtures("bench")
def test_no_task_starts_early_and_retries_always_bring_a_workflow_to_its_end(user, steps, acts):
    with transaction.atomic():
        final = step("end", after_failures=True, collect=[])
        workflow = WorkflowSubmission(user, {"tasks": steps, "final": final}).store()
        for act, pick, workers_run in acts:
            with checking(workflow, steps):
                if act in State.values:
                    end_one(workflow, State(act), pick)
                else:
                    command(workflow, act, pick)
                if workers_run:
                    settle()
                    workflow.refresh_from_db()
                    state = summaries([workflow])[workflow.pk].state
                    assert workflow.state == state or {workflow.state, state} <= ALIVE
        settle()
        control.retry(control.Part(workflow))
        for _ in range(40):
            with checking(workflow, steps):
                settle()
                control.start(control.Part(workflow))
            if summaries([workflow])[workflow.pk].state == "completed":
                break
            end_one(workflow, State.COMPLETED, 0)
        workflow.refresh_from_db()
        assert workflow.state == "completed"
        assert workflow.tasks.order_by("finished_at").last().name == "end"
        transaction.set_rollback(True)
