import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from scheduler.actions import catalog
from scheduler.models import File, Package, Task
from scheduler.storage import files

URL = "/packages/calc/"
SAMPLE = {"name": "water.xyz", "text": "answer 1.5\n"}
CALC = {
    "name": "calc",
    "methods": ["fast", "exact"],
    "default_method": "fast",
    "params": {
        "charge": {"type": "integer", "default": 0, "maximum": 5, "description": "Net charge."},
        "kelvin": {"type": "number", "default": 298.15},
        "level": {"enum": [1, "2", False], "default": 1},
        "relax": {"type": "boolean", "default": True},
        "note": {"type": "string", "default": "none"},
        "grid": {"type": "array", "default": [1, 2]},
    },
    "inputs": {"geometry": {"format": "text", "sample": SAMPLE}},
    "command": ["{{ program }}", "{{ inputs.geometry }}"],
    "results": {"energy": {"pattern": r"^answer (\S+)", "unit": "eV"}},
}


@pytest.fixture(autouse=True)
def _calc(bench):
    installation = {"package": "calc", "resource": "bench", "program": "/bin/cat"}
    catalog.apply({"packages": [CALC], "installations": [installation]})


def upload(name="ethanol.xyz", content=b"answer -309.9\n"):
    return SimpleUploadedFile(name, content)


def shown(page):
    """What a browser would send for the form as it stands."""
    values = {field.name: field.value() for field in page.context["form"]}
    return {name: value for name, value in values.items() if value is not None}


def send(browser, changes):
    return browser.post(URL, shown(browser.get(URL)) | changes)


def inputs():
    entries = Task.objects.get().inputs.all()
    return {entry.path: files.head_of(entry.file, 100) for entry in entries}


def test_an_upload_runs_on_the_cores_that_jobferry_picks_and_shows_its_result(browser, cycle):
    catalog.apply({"pack_limits": [{"package": "calc", "max_cores": 3}]})
    assert "up to 3 cores on bench" in browser.get(URL).text
    address = send(browser, {"inputs.geometry": upload()}).url
    cycle.finish(Task.objects.get())
    page = browser.get(address)
    assert page.context["results"] == [("energy", "-309.9", "eV")]
    assert "3 cores on bench" in page.text


def test_an_untouched_form_submits_the_defaults(browser):
    assert "Net charge." in browser.get(URL).text
    send(browser, {"inputs.geometry:source": "sample"})
    task = Task.objects.get()
    assert task.params == {name: schema["default"] for name, schema in CALC["params"].items()}
    assert task.method == "fast" and inputs() == {"water.xyz": b"answer 1.5\n"}


def test_parameters_and_options_arrive_with_their_types(browser):
    typed = {"charge": "-1", "kelvin": "300", "level": '"2"', "relax": "", "note": "", "grid": "[]"}
    options = {"name": "mine", "cores": "1", "memory_mb": "100", "wall_time": "1.5"}
    options |= {"method": "exact", "resource": "bench", "priority": "low", "project": "lab"}
    send(
        browser,
        {f"params.{k}": v for k, v in typed.items()} | options | {"inputs.geometry": upload()},
    )
    task = Task.objects.get()
    wanted = {"charge": -1, "kelvin": 300, "level": "2", "relax": False, "note": "", "grid": []}
    assert task.params == wanted and type(task.params["kelvin"]) is int
    assert (task.name, task.max_cores, task.memory_mb, task.wall_time) == ("mine", 1, 100, 90)
    assert (task.method, task.resource, task.priority) == ("exact", "bench", "low")
    assert task.project.name == "lab"


def test_pasted_text_gets_unix_lines_and_the_suffix_of_the_sample(browser):
    send(browser, {"inputs.geometry:source": "text", "inputs.geometry:text": "\r\n a\r\n"})
    assert inputs() == {"geometry.xyz": b"\n a\n"}


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("params.charge", "9", "maximum of 5"),
        ("params.charge", "1.5", "integer"),
        ("params.kelvin", "nan", "Enter a number"),
        ("params.grid", "[" * 100_000, "Give JSON"),
        ("params.grid", "[NaN]", "finite"),
        ("params.note", "a\0", "Null characters"),
        ("method", "fats", "Did you mean"),
        ("cores", "64", "pack limit"),
        ("cores", "0", "1 or more"),
        ("wall_time", "0", "greater than 0"),
        ("memory_mb", "9" * 30, "less than"),
        ("priority", "urgent", "admin grants"),
        ("project", "others", "no project"),
        ("inputs.geometry", "", "needs the input"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_refusal_marks_its_field_and_submits_nothing(browser, field, value, words):
    page = send(browser, {"inputs.geometry": upload(), field: value})
    assert list(page.context["form"].errors) == [field]
    assert words in page.text and "is-invalid" in page.text
    assert not Task.objects.exists()


def test_a_refused_form_keeps_what_was_typed_and_uploaded(browser):
    sent = {"inputs.geometry": upload(), "files": [upload("a", b"1"), upload("b", b"")]}
    page = send(browser, sent | {"cores": "64", "params.note": "<b>"})
    assert "Keep ethanol.xyz" in page.text and 'value="&lt;b&gt;"' in page.text
    assert page.context["form"].options_open()
    browser.post(URL, shown(page) | {"cores": "1", "files": [upload("a", b"2")]})
    assert inputs() == {"ethanol.xyz": b"answer -309.9\n", "a": b"2", "b": b""}
    assert Task.objects.get().params["note"] == "<b>"


def test_a_new_upload_replaces_the_refused_one(browser):
    page = send(browser, {"inputs.geometry": upload("a.docx", b"\0\1")})
    assert "not plain text" in page.text
    browser.post(URL, shown(page) | {"inputs.geometry": upload()})
    assert list(inputs()) == ["ethanol.xyz"]


def test_another_persons_upload_cannot_be_kept(browser, admin_user):
    theirs = File.objects.create(owner=admin_user, name="secret.xyz", size=1, data=b"x")
    page = send(browser, {"inputs.geometry:kept": [theirs.pk, "x", "9" * 30]})
    assert "secret.xyz" not in page.text and not Task.objects.exists()


def test_a_double_click_submits_once_and_a_changed_form_submits_again(browser):
    form = shown(browser.get(URL))
    first, second = (browser.post(URL, form | {"inputs.geometry": upload()}) for _ in range(2))
    assert first.url == second.url and Task.objects.count() == 1
    assert browser.post(URL, form | {"inputs.geometry": upload(content=b"2")}).url != first.url


def test_the_sample_runs_in_one_click_and_once_for_two(browser):
    page = browser.get("/packages/")
    assert page.text.count("Run the sample") == 1
    for _ in range(2):
        browser.post(f"{URL}sample/", {"key": page.context["key"]})
    assert inputs() == {"water.xyz": b"answer 1.5\n"}


def test_a_sample_that_cannot_run_leads_to_the_form_with_the_reason(browser):
    catalog.apply({"pack_limits": [{"package": "calc", "max_cores": 0}]})
    assert "forbids it" in browser.post(f"{URL}sample/", follow=True).text


def test_packages_that_can_run_come_first_and_the_others_are_marked(browser):
    catalog.apply({"packages": [{"name": "aaa", "command": ["true"], "untested": True}]})
    page = browser.get("/packages/")
    assert [each.spec.name for each in page.context["ready"]] == ["calc", "sh"]
    assert "aaa" in [each.spec.name for each in page.context["others"]]
    form = browser.get("/packages/AAA/").text
    assert "Not installed" in form and "Not yet run against the program" in form


def test_a_package_for_superusers_is_hidden_from_others(browser, admin_client):
    assert "/packages/script/" in admin_client.get("/packages/").text
    assert "/packages/script/" not in browser.get("/packages/").text
    assert browser.get("/packages/script/").status_code == 404


@pytest.mark.parametrize("name", ["nothing", "a%00"])
def test_an_unknown_package_is_not_found(browser, name):
    assert browser.get(f"/packages/{name}/").status_code == 404


def test_every_package_has_a_form_that_refuses_in_words(admin_client):
    for package in Package.objects.exclude(name="program"):
        address = f"/packages/{package}/"
        page = admin_client.post(address, shown(admin_client.get(address)) | {"cores": "0"})
        assert list(page.context["form"].errors) == ["cores"]
