import pytest

from scheduler.actions import catalog
from scheduler.admin import base, resources
from scheduler.catalog import documents
from scheduler.models import Installation, LaunchRule, Node, Package, PackLimit, Resource
from scheduler.models.writing import writing
from scheduler.problems import Refused
from tests.admin.pages import act, errors_of, save, shown, url_of
from tests.conftest import sh

pytestmark = pytest.mark.usefixtures("bench")

NODE = {"resource": "bench", "name": "n2", "cores": 1}
INSTALLED = {"package": "sh", "resource": "bench", "version": "2"}
DOWNTIME = {"resource": "bench", "starts_at": "2030-03-01 8:00", "ends_at": "2030-03-02 8:00"}
BAD_ENTRIES = [
    ("pack_limits", {"package": "a b", "max_cores": 1}, "Use letters"),
    ("pack_limits", {"package": "a", "max_cores": -1}, "greater than or equal to 0"),
    ("pack_limits", {"package": "a", "max_cores": 10**7}, "less than or equal to"),
    ("pack_limits", {"package": "a"}, "required"),
    ("launch_rules", {"name": "r"}, "Say what it does"),
    ("launch_rules", {"name": "r", "ban": True, "cores": 2}, "Choose one of"),
    ("launch_rules", {"name": "r", "ban": True, "parameter": "p"}, "together"),
    ("launch_rules", {"name": "r", "cores": 2, "min_cores": 2}, "goes with"),
    ("launch_rules", {"name": "r", "seconds": "240 / cpus"}, "cpus"),
    ("launch_rules", {"name": "r", "seconds": "1 / 0"}, "must give a number"),
    ("packages", {"name": "p", "command": "ls -l"}, "one entry for each argument"),
    ("packages", {"name": "p", "command": ["{{ params.x }}"]}, "x"),
    ("packages", {"name": "p", "command": ["ls"], "reslts": {}}, "Did you mean"),
    ("packages", {"name": "p", "command": ["ls"], "params": {"n": {"type": "int"}}}, "Schema"),
    ("packages", {"name": "p q", "command": ["ls"]}, "Use letters"),
    ("installations", INSTALLED | {"program": "bin/sh"}, "absolute path"),
    ("installations", INSTALLED | {"env": {"A B": "1"}}, "in this form"),
    ("installations", INSTALLED | {"readable": ["opt"]}, "absolute paths"),
    ("installations", INSTALLED | {"launcher": ["{{ ranks }}"]}, "ranks"),
    ("installations", INSTALLED | {"nodes": ["n9"]}, "no node 'n9'"),
    ("installations", {"package": "sh"}, "required"),
    ("resources", {"name": "r", "provider": "dirct"}, "Did you mean 'direct'"),
    ("resources", {"name": "r", "workdir": "here"}, "absolute path"),
    ("resources", {"name": "r", "settings": {"confin": False}}, "Did you mean 'confine'"),
    ("resources", {"name": "r", "trusted_groups": ["nobody"]}, "no group 'nobody'"),
    ("nodes", NODE | {"cores": 0}, "greater than or equal to 1"),
    ("nodes", NODE | {"memory_mb": 10**30}, "less than or equal to"),
]


def as_typed(section, entry):
    if section == "packages":
        definition = {name: value for name, value in entry.items() if name != "name"}
        return {"name": entry["name"], "definition": documents.dump(definition)}
    model, typed = catalog.SECTIONS[section].Meta.model, dict(entry)
    for name, value in entry.items():
        if related := model._meta.get_field(name).related_model:
            typed[name] = related.objects.get(name=value).pk
        elif isinstance(value, dict):
            typed[name] = documents.dump(value)
    return typed


def add(client, section, entry):
    model = catalog.SECTIONS[section].Meta.model
    return save(client, url_of(model, "add"), as_typed(section, entry))


def change(client, row, changes):
    return save(client, url_of(type(row), "change", row.pk), changes)


@pytest.mark.parametrize(("section", "entry", "words"), BAD_ENTRIES)
def test_admin_rest_and_yaml_refuse_alike(admin_client, admin_api, section, entry, words):
    before = catalog.export()
    assert words in " ".join(errors_of(add(admin_client, section, entry)))
    answer = admin_api.post(f"/api/v1/{section.replace('_', '-')}/", entry)
    assert answer.status_code == 400 and words in answer.text
    with pytest.raises(Refused, match=words):
        catalog.apply(documents.load(documents.dump({section: [entry]})))
    assert catalog.export() == before


@pytest.mark.parametrize(
    ("section", "entry"),
    [
        ("packages", {"name": "SH", "command": ["ls"]}),
        ("resources", {"name": "BENCH"}),
        ("nodes", NODE | {"name": "n1"}),
        ("installations", INSTALLED | {"version": ""}),
        ("pack_limits", {"package": "", "max_cores": 2}),
        ("pack_limits", {"package": "SH", "software": "Linux; AVX", "max_cores": 2}),
        ("launch_rules", {"name": "RULE", "ban": True}),
    ],
)
def test_a_key_that_is_taken_in_any_spelling_is_a_form_error(admin_client, section, entry):
    PackLimit.objects.create(package="sh", software="avx linux", max_cores=1)
    LaunchRule.objects.create(name="rule", cores=1)
    assert len(errors_of(add(admin_client, section, entry))) == 1


@pytest.mark.parametrize("section", catalog.SECTIONS)
@pytest.mark.parametrize("junk", ["", "{{ [", "\0", "9" * 30])
def test_junk_in_any_field_never_crashes(admin_client, section, junk, monkeypatch):
    monkeypatch.setattr(resources, "inspect_new", lambda: None)  # junk can be a host's name
    catalog.apply({"downtimes": [DOWNTIME], "fair_shares": [{"group": "lab"}]})
    row = catalog.SECTIONS[section].rows().last()
    address = url_of(type(row), "change", row.pk)
    good = shown(admin_client.get(address))
    for name in good:
        if not name.endswith(("_FORMS", "-id", "-resource")):
            assert admin_client.post(address, good | {name: junk}).status_code in (200, 302)


def test_saving_every_form_untouched_changes_nothing(admin_client):
    installation = {"env": {"A": "1", "B": "x: y"}, "setup": ["a b", "c"], "nodes": ["n1"]}
    catalog.apply({"installations": [INSTALLED | installation], "downtimes": [DOWNTIME]})
    catalog.apply({"fair_shares": [{"group": "lab", "max_cores": 4}]})
    before = documents.dump(catalog.export())
    for kind in catalog.SECTIONS.values():
        for row in kind.rows():
            assert change(admin_client, row, {}).status_code == 302
    assert documents.dump(catalog.export()) == before


def test_a_definition_is_edited_as_yaml_and_keeps_its_order(admin_client):
    package = Package.objects.get(name="sh")
    assert "line 2" in errors_of(change(admin_client, package, {"definition": "a: 1\r\na: 2"}))[0]
    change(admin_client, package, {"definition": "command: [ls]\r\ninputs: {z: {}, a: {}}"})
    assert list(Package.objects.get(name="sh").spec.inputs) == ["z", "a"]


def test_lists_are_typed_one_on_each_line(admin_client):
    change(admin_client, Installation.objects.get(), {"setup": "module load a\r\n\r\n b, c \r\n"})
    assert Installation.objects.get().setup == ["module load a", "b, c"]


def test_the_next_task_obeys_a_pack_limit_changed_in_the_list(admin_client, api, cycle):
    def cores_of_a_new_task():
        return cycle.finish(api.post("/api/v1/tasks/", sh()).json()).attempts.get().cores

    assert cores_of_a_new_task() == 1
    assert save(admin_client, url_of(PackLimit), {"form-0-max_cores": 3}).status_code == 302
    assert cores_of_a_new_task() == 3


def test_the_list_of_pack_limits_refuses_a_bad_number_or_a_row_that_has_gone(admin_client):
    assert errors_of(save(admin_client, url_of(PackLimit), {"form-0-max_cores": 10**7}))
    assert errors_of(save(admin_client, url_of(PackLimit), {"form-0-id": 10**6}))


def test_a_change_is_saved_inside_writing(admin_client, monkeypatch):
    entered = []
    monkeypatch.setattr(base, "writing", lambda: entered.append(True) or writing())
    admin_client.get(url_of(PackLimit))
    assert not entered
    save(admin_client, url_of(PackLimit), {"form-0-max_cores": 3})
    assert entered


def test_a_new_resource_has_its_nodes_at_once(admin_client):
    add(admin_client, "resources", {"name": "new"})
    assert Node.objects.get(resource__name="new").discovered


def test_a_resource_whose_nodes_are_all_deleted_discovers_them(admin_client):
    change(admin_client, Resource.objects.get(), {"nodes-0-DELETE": "on"})
    assert Node.objects.get().discovered


def inline_nodes(*names, first=0):
    rows = {"nodes-TOTAL_FORMS": first + len(names)}
    for index, name in enumerate(names, first):
        node = {"name": name, "cores": 2, "memory_mb": 0, "gpus": 0}
        rows |= {f"nodes-{index}-{field}": value for field, value in node.items()}
    return rows


def test_two_inline_nodes_with_one_name_are_a_form_error(admin_client):
    twins = {"name": "new"} | inline_nodes("a", "a")
    assert errors_of(save(admin_client, url_of(Resource, "add"), twins))
    assert errors_of(change(admin_client, Resource.objects.get(), inline_nodes("n1", first=1)))


def test_nodes_that_swap_names_change_nothing_and_say_so(admin_client):
    catalog.apply({"nodes": [NODE]})
    answer = change(admin_client, Resource.objects.get(), inline_nodes("n2", "n1"))
    assert "Rename one at a time" in admin_client.get(answer.url).text
    assert [node.name for node in Node.objects.all()] == ["n1", "n2"]


def test_a_resource_tells_what_it_lacks_and_the_risk_of_trusting_a_group(admin_client):
    Resource.objects.update(settings={"confine": False}, problem="its disk is full")
    page = admin_client.get(url_of(Resource, "change", Resource.objects.get().pk)).text
    assert "files, mounts, signals, sockets (so only" in page and "its disk is full" in page
    assert "The risk" in page and 'name="trusted_groups" value="lab"' in page


def test_a_deleted_group_does_not_open_its_resource_to_everyone(admin_client):
    Resource.objects.update(groups=["gone"])
    assert "no group 'gone'" in errors_of(change(admin_client, Resource.objects.get(), {}))[0]


def test_a_busy_resource_is_not_deleted(admin_client, api, cycle):
    cycle.finish(api.post("/api/v1/tasks/", sh("sleep 600")).json(), "running")
    resource = Resource.objects.get()
    alone = admin_client.post(url_of(Resource, "delete", resource.pk), {"post": "yes"}, follow=True)
    in_bulk = act(admin_client, Resource, "delete_selected", [resource], post="yes")
    assert "Tasks are using bench" in alone.text and "Tasks are using bench" in in_bulk.text
    assert Node.objects.exists()


def test_an_idle_resource_is_deleted_and_its_tasks_stay_readable(admin_client, api, cycle):
    task = cycle.finish(api.post("/api/v1/tasks/", sh()).json())
    admin_client.post(url_of(Resource, "delete", Resource.objects.get().pk), {"post": "yes"})
    assert not Resource.objects.exists()
    assert "on bench" in admin_client.get(f"/tasks/{task.pk}/").text


def test_staff_neither_read_nor_lose_the_secrets_of_an_entry(staff_client):
    Installation.objects.update(env={"KEY": "hunter2"})
    Resource.objects.update(settings={"readable": ["/hunter2"]})
    before = catalog.export()
    for row in (Installation.objects.get(), Resource.objects.get()):
        assert "hunter2" not in staff_client.get(url_of(type(row), "change", row.pk)).text
        assert change(staff_client, row, {}).status_code == 302
    assert catalog.export() == before


def test_a_fault_in_a_field_that_staff_cannot_see_is_a_form_error(staff_client):
    Resource.objects.update(workdir="relative")
    assert errors_of(change(staff_client, Resource.objects.get(), {})) == ["Give an absolute path."]
