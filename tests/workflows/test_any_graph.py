"""Random graphs, failures and commands. The tasks are ended by the test, and never run."""

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scheduler.actions.workflows import control
from scheduler.actions.workflows.advancing import advance, advance_slowly
from scheduler.actions.workflows.submit import WorkflowSubmission
from scheduler.actions.workflows.summary import summaries
from scheduler.models import State
from scheduler.models.transitions import moving
from scheduler.models.writing import writing
from tests.workflows.conftest import step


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
        ]
        after = draw(st.lists(st.sampled_from(names), max_size=2)) if names else []
        launch = draw(st.sampled_from(["auto", "auto", "auto", "manual"]))
        steps.append(
            step(f"s{number}", after=after, launch=launch, **draw(st.sampled_from(shapes)))
        )
    return steps


def settle():
    while True:
        with writing():
            more = advance()
        if not (advance_slowly() or more):
            return


def end_one(workflow, steps, state, pick):
    queued = list(workflow.tasks.filter(state=State.QUEUED).order_by("id"))
    if not queued:
        return
    task = queued[pick % len(queued)]
    others = workflow.tasks.exclude(step=task.step)
    if task.step.final:
        assert not others.filter(state=State.QUEUED).exists() or task.step.again
    else:
        own = next(each for each in steps if each["name"] == task.step.name)
        needed = others.filter(step__name__in=own["after"])
        if "each" in own:
            needed |= others.filter(step__name=own["each"]["task"], index=task.origin)
        assert not needed.exclude(state=State.COMPLETED).exists()
        assert task.approved or own["launch"] == "auto"
    with writing(), moving() as move:
        for each in (State.SCHEDULED, State.RUNNING, state):
            move(task, each)


@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(
    graphs(),
    st.lists(
        st.tuples(
            st.sampled_from(["completed", "completed", "failed", "cancel", "retry", "start"]),
            st.integers(0, 5),
            st.booleans(),
        ),
        max_size=10,
    ),
)
@pytest.mark.usefixtures("bench")
def test_no_task_starts_early_and_retries_always_bring_a_workflow_to_its_end(user, steps, acts):
    with transaction.atomic():
        final = step("end", after_failures=True, collect=[])
        workflow = WorkflowSubmission(user, {"tasks": steps, "final": final}).store()
        for act, pick, workers_run in acts:
            if act in State.values:
                end_one(workflow, steps, State(act), pick)
            else:
                getattr(control, act)(control.Part(workflow))
            if workers_run:
                settle()
        control.retry(control.Part(workflow))
        for _ in range(25):
            settle()
            if summaries([workflow])[workflow.pk].state == "completed":
                break
            control.start(control.Part(workflow))
            end_one(workflow, steps, State.COMPLETED, 0)
        workflow.refresh_from_db()
        assert workflow.state == "completed"
        assert workflow.tasks.order_by("finished_at").last().name == "end"
        transaction.set_rollback(True)
