import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scheduler.actions.submit import Submission
from scheduler.models import State, Task
from scheduler.models.transitions import NEXT, moving
from scheduler.models.writing import writing
from tests.conftest import sh


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(State), max_size=12), st.sampled_from(["auto", "manual"]))
@pytest.mark.usefixtures("bench")
def test_any_moves_leave_an_allowed_path_with_one_event_each(user, targets, launch):
    with transaction.atomic():
        submission = Submission(user)
        submission.add(sh(launch=launch))
        (task,) = submission.store()
        path = [task.state]
        for target in targets:
            with writing(), moving() as move:
                allowed = target in NEXT[path[-1]]
                assert move(Task.objects.get(pk=task.pk), target) == allowed
            path += [target] if allowed else []
        task.refresh_from_db()
        assert list(task.events.order_by("id").values_list("state", flat=True)) == path
        assert (task.state, task.finished_at is not None) == (path[-1], task.ended)
        assert State.COMPLETED not in path[:-1]
        assert not task.ended or task.time_measurements.exists()
        transaction.set_rollback(True)
