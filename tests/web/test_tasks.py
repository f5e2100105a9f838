import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from scheduler.actions import catalog
from scheduler.actions.submit import Submission
from scheduler.models import File, State, Task
from scheduler.web import logs, task_list
from scheduler.web.task import PAGE_FILES
from tests.conftest import sh

pytestmark = pytest.mark.usefixtures("bench")


def submit(user, *tasks):
    submission = Submission(user)
    submission.add_all(tasks)
    return submission.store()


def page_of(browser, task, query=""):
    return browser.get(f"/tasks/{task.pk}/{query}")


def listed(page):
    return [task for task, _ in page.context["rows"]]


def test_an_empty_list_says_where_to_begin(browser):
    assert "No tasks yet" in browser.get("/").text
    assert "no failed tasks" in browser.get("/?state=failed").text


def test_the_list_shows_my_tasks_newest_first_in_pages(browser, user, admin_user):
    mine = submit(user, *[sh()] * (task_list.PAGE_ROWS + 2))
    submit(admin_user, sh())
    first = browser.get("/?state=queued")
    second = browser.get("/" + html.unescape(re.search(r'href="([^"]*)">Older', first.text)[1]))
    assert listed(first) + listed(second) == mine[::-1]
    assert second.context["state"] == "queued" and "Older" not in second.text


def test_the_list_filters_by_state_and_ignores_a_wrong_filter(browser, user):
    held, _ = submit(user, sh(launch="manual"), sh())
    assert listed(browser.get("/?state=defined")) == [held]
    for query in ("state=%00&before=x", "before=" + "9" * 30):
        assert len(listed(browser.get(f"/?{query}"))) == 2


def test_the_list_takes_as_many_queries_for_many_tasks_and_counts_none(browser, user):
    def queries():
        with CaptureQueriesContext(connection) as made:
            browser.get("/")
        return [query["sql"] for query in made]

    submit(user, sh())
    few = queries()
    submit(user, *[sh(memory_mb=n + 1) for n in range(20)])
    assert len(queries()) == len(few) and "COUNT(" not in " ".join(few)


def test_pages_poll_only_until_the_task_has_ended(browser, user, cycle):
    [task] = submit(user, sh("echo answer 42.5"))
    assert "hx-trigger" in browser.get("/").text and "hx-trigger" in page_of(browser, task).text
    cycle.finish(task)
    for page in (browser.get("/"), page_of(browser, task)):
        assert "hx-trigger" not in page.text and "42.5" in page.text and "eV" in page.text


def test_a_running_task_shows_its_output_and_can_be_cancelled_and_retried(browser, user, cycle):
    [task] = submit(user, sh("echo $((6 * 7))out; echo $((6 * 7))err >&2; sleep 600"))
    cycle.finish(task, State.RUNNING)
    cycle.until(lambda: "42err" in page_of(browser, task).text)
    page = page_of(browser, task)
    assert "42out" in page.text and page.context["verbs"] == ["cancel"]
    browser.post(f"/tasks/{task.pk}/cancel/")
    assert cycle.finish(task).state == State.CANCELLED
    assert page_of(browser, task).context["verbs"] == ["retry"]
    browser.post(f"/tasks/{task.pk}/retry/")
    cycle.finish(task, State.RUNNING)
    assert "stdout?attempt=1" in page_of(browser, task).text


def test_a_held_task_says_why_and_can_be_started_once(browser, user):
    [task] = submit(user, sh(launch="manual"))
    page = page_of(browser, task)
    assert "Held until" in page.text and page.context["verbs"] == ["start", "cancel"]
    assert browser.get(f"/tasks/{task.pk}/start/").status_code == 405
    browser.post(f"/tasks/{task.pk}/start/")
    again = browser.post(f"/tasks/{task.pk}/start/", follow=True)
    assert "nothing to start: the task is queued" in again.text


def test_a_huge_log_shows_only_its_end(browser, user, cycle):
    code = "echo $((6 * 7))first; dd bs=1 seek=1073741824 count=0 of=../stdout; "
    [task] = submit(user, sh(code + "printf '\\n%slast' $((6 * 7)) >> /dev/stdout; sleep 600"))
    cycle.until(lambda: "42last" in page_of(browser, task).text)
    page = page_of(browser, task)
    assert "42first" not in page.text and "The end of 1.0\xa0GB" in page.text
    assert len(page.content) < 2 * logs.TAIL_BYTES


def test_what_users_and_programs_wrote_stays_text(browser, user, cycle):
    code = r"""echo '<i>out'; printf '<i>\377\0' >&2; touch '<i>"'; exit 3"""
    data = {"name": "<i>", "text": "x"}
    [task] = submit(user, sh(code, name="<i>name", inputs={"data": data}))
    cycle.finish(task)
    page = page_of(browser, task)
    assert "&lt;i&gt;out" in page.text and "exit code 3" in page.text
    assert "<i>" not in page.text + browser.get("/").text


def test_the_links_download_inputs_and_files_with_odd_names(browser, user, cycle):
    code = "mkdir d; echo x > 'd/a b#?%é'"
    [task] = submit(user, sh(code, inputs={"data": {"name": "in", "text": "x\n"}}))
    cycle.finish(task)
    links = re.findall(r'href="(/api/v1/[^"]*files/[^"]+)"', page_of(browser, task).text)
    assert [browser.get(link).getvalue() for link in links] == [b"x\n", b"x\n"]


def test_ten_thousand_files_are_shown_a_page_at_a_time(browser, user, cycle):
    [task] = submit(user, sh())
    attempt = cycle.finish(task).attempts.get()
    rows = (File(attempt=attempt, name=f"work/f{n:04}", size=0) for n in range(10_000))
    File.objects.bulk_create(rows)
    page = page_of(browser, task)
    assert page.text.count("/files/f") == PAGE_FILES and "of 10000" in page.text
    assert "f9999" in page_of(browser, task, "?files=999999").text


def test_an_attempt_shows_its_command_and_rewritten_lines_but_no_set_up(browser, user, cycle):
    size = {"sets": "cores", "pattern": r"nprocs (\d+)", "replace": "nprocs {{ cores }}"}
    package = {"inputs": {"deck": {"sizes": [size]}}, "command": ["cat", "{{ inputs.deck }}"]}
    installation = {"package": "sized", "resource": "bench", "setup": ["export KEY=hunter2"]}
    catalog.apply({"packages": [{"name": "sized", **package}], "installations": [installation]})
    deck = {"name": "a b", "text": "nprocs 16\n"}
    [task] = submit(user, {"package": "sized", "inputs": {"deck": deck}})
    cycle.finish(task)
    text = html.unescape(page_of(browser, task).text)
    assert "nprocs 16</del>" in text and "nprocs 1</ins>" in text and "1 core on n1" in text
    assert "cat 'a b'" in text and "hunter2" not in text


def test_another_persons_task_is_not_found_unless_it_is_in_my_project(browser, admin_user):
    theirs, shared = submit(admin_user, sh(), sh(project="lab"))
    assert page_of(browser, theirs).status_code == 404
    assert browser.post(f"/tasks/{theirs.pk}/cancel/").status_code == 404
    assert page_of(browser, shared).status_code == 200
    assert not Task.objects.filter(state=State.CANCELLED).exists()


def test_giving_up_is_not_a_button_for_users(browser, user):
    [task] = submit(user, sh())
    assert browser.post(f"/tasks/{task.pk}/give_up/").status_code == 404
