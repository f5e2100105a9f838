import copy

import pytest

from scheduler.actions import catalog, seed
from scheduler.catalog import documents
from scheduler.models import Node, Package, PackLimit, Resource
from scheduler.problems import Refused
from tests.conftest import bench_catalog

pytestmark = pytest.mark.usefixtures("bench")


@pytest.mark.parametrize(
    ("section", "entry", "message"),
    [
        ("limits", {}, "limits: There is no section 'limits'. Did you mean 'pack_limits'?"),
        ("packages", "x", "packages[entry 1]: Give a mapping"),
        ("packages", {"name": "x"}, "packages[x]: Give a `command`"),
        ("packages", {"name": "x", "command": ["{{ core }}"]}, "Did you mean 'cores'?"),
        ("packages", {"name": "a b", "command": ["x"]}, "packages[a b].name: Use letters"),
        ("resources", {"name": "x", "provider": "slurn"}, "resources[x].provider: There is no"),
        ("resources", {"name": "x", "settings": {"confined": 0}}, "Did you mean 'confine'?"),
        ("resources", {"name": "x", "nodes": [{"name": "n"}]}, "resources[x].nodes.0.cores"),
        ("resources", {"name": "x", "groups": ["labs"]}, "Did you mean 'lab'?"),
        ("packages", {"name": "x", "command": ["x"], "seats": -1}, "packages[x].seats"),
        ("resources", {"name": "x", "price": -1}, "resources[x].price"),
        ("resources", {"name": "x", "price": "nan"}, "resources[x].price"),
        ("fair_shares", {"user": "nobody"}, "fair_shares[nobody].user: There is no user"),
        ("fair_shares", {"group": "lab", "weight": 0}, "fair_shares[lab].weight"),
        ("fair_shares", {"weight": "nan"}, ".weight"),
        ("installations", {"package": "sh", "resource": "no"}, "installations[sh, no].resource"),
        ("installations", {"package": "sh", "resource": "bench", "env": []}, ".env: Give it in"),
        ("installations", {"package": "sh", "resource": "bench", "nodes": ["n7"]}, "no node 'n7'"),
        ("pack_limits", {"package": "x", "max_cores": -1}, "pack_limits[x].max_cores"),
        ("pack_limits", {"package": "x", "max_core": 1}, "Did you mean 'max_cores'?"),
        ("launch_rules", {"name": "x", "package": "sh", "methods": "a", "ban": True}, "no method"),
        ("launch_rules", {"name": "x"}, "launch_rules[x]: Say what it does"),
        ("launch_rules", {"name": "x", "ban": True, "cores": 1}, "Choose one"),
        ("launch_rules", {"name": "x", "seconds": "240 /"}, "launch_rules[x].seconds"),
    ],
)
def test_a_broken_file_changes_nothing_and_names_the_entry(section, entry, message):
    before = catalog.export()
    document = {"resources": [{"name": "fine", "nodes": [{"name": "n", "cores": 1}]}]}
    document[section] = [*document.get(section, []), entry]
    with pytest.raises(Refused) as refusal:
        catalog.apply(document)
    assert message in str(refusal.value)
    assert catalog.export() == before


def test_an_entry_replaces_the_one_with_the_same_key():
    rows = PackLimit.objects.count()
    catalog.apply(
        {"pack_limits": [{"package": "x", "software": "A, b", "max_cores": 2, "max_nodes": 2}]}
    )
    catalog.apply({"pack_limits": [{"package": "X", "software": ["b;a"], "max_cores": 3}]})
    assert PackLimit.objects.count() == rows + 1
    assert PackLimit.objects.filter(software="a b", max_cores=3, max_nodes=1).exists()


def test_two_entries_with_one_key_are_refused():
    with pytest.raises(Refused, match="given twice"):
        catalog.apply({"pack_limits": [{"package": p, "max_cores": 1} for p in "xX"]})


def test_an_export_applies_without_changing_anything():
    catalog.apply({"resources": [{"name": "found"}]})
    before = catalog.export()
    catalog.apply(documents.load(documents.dump(before)))
    assert catalog.export() == before
    assert Node.objects.get(resource__name="found").discovered


def test_nodes_are_as_given_and_in_that_order_or_else_discovered():
    def nodes(*names):
        given = {"nodes": [{"name": name, "cores": 99} for name in names]} if names else {}
        catalog.apply({"resources": [{"name": "bench", **given}]})
        return [(node.name, node.discovered) for node in Node.objects.all()]

    assert nodes("n2", "n1") == [("n2", False), ("n1", False)]
    assert [discovered for _, discovered in nodes()] == [True]
    assert nodes("n3") == [("n3", False)]


def test_slots_keep_their_order_in_either_database():
    slots = {"zebra": {}, "a": {}, "middle": {}}
    catalog.apply({"packages": [bench_catalog()["packages"][0] | {"inputs": slots}]})
    assert list(Package.objects.get(name="sh").spec.inputs) == list(slots)


def test_what_an_admin_deleted_stays_away():
    seed.register_local()
    Resource.objects.filter(name="local").delete()
    PackLimit.objects.filter(package="SWAN").delete()
    seed.seed_catalog()
    seed.register_local()
    assert not PackLimit.objects.filter(package="SWAN").exists()
    assert not Resource.objects.filter(name="local").exists()


def test_an_upgrade_renews_only_the_entries_that_no_admin_changed(monkeypatch):
    PackLimit.objects.filter(package="SWAN").update(max_cores=5)
    newer = copy.deepcopy(documents.bundled())
    for row in (row for document in newer for row in document.get("pack_limits", [])):
        row["max_cores"] = 7
    monkeypatch.setattr(documents, "bundled", lambda: newer)
    seed.seed_catalog()
    assert [PackLimit.objects.get(package=p).max_cores for p in ("SWAN", "NAEN")] == [5, 7]


def test_what_is_typed_without_quotes_keeps_its_spelling():
    words = ["010", "1.10", "on", "12:30", "1_000", "0x1F", "1e-6", "True", "2027-01-01"]
    typed = f"command: [{', '.join(words)}]\nenv: {{A: 1.10}}\nenum: [NO, CO]\ndefault: 1e-6\n"
    read = {"command": words, "env": {"A": "1.10"}, "enum": ["NO", "CO"], "default": 1e-6}
    assert documents.load(typed) == read
    assert documents.load(documents.dump({"any": words} | read)) == {"any": words} | read


def test_a_template_without_quotes_says_so():
    with pytest.raises(Refused, match="line 1: .* put quotes around a template"):
        documents.load("command: [{{ program }}]")


def test_a_node_without_memory_has_that_of_the_machine(admin_api):
    catalog.apply({"resources": [{"name": "bench", "nodes": [{"name": "n1", "cores": 1}]}]})
    answers = [
        admin_api.post("/api/v1/tasks/", {"package": "sh", "memory_mb": n}) for n in (9, 10**8)
    ]
    assert [answer.status_code for answer in answers] == [201, 400]


def test_an_upgrade_renews_a_package_and_keeps_its_seats(monkeypatch):
    Package.objects.filter(name="ORCA").update(seats=3)
    newer = copy.deepcopy(documents.bundled())
    monkeypatch.setattr(documents, "bundled", lambda: newer)
    (orca,) = (p for each in newer for p in each.get("packages", []) if p["name"] == "ORCA")
    for title in ("Newer", "Newest"):
        orca["title"] = title
        seed.seed_catalog()
        package = Package.objects.get(name="ORCA")
        assert (package.spec.title, package.seats) == (title, 3)


def test_shares_seats_and_prices_are_exported_as_they_were_applied(user):
    shares = [{"weight": 1}, {"user": "user", "weight": 2}, {"group": "lab", "weight": 3}]
    document = bench_catalog() | {"fair_shares": shares}
    document["packages"][0]["seats"], document["resources"][0]["price"] = 0, 0.05
    catalog.apply(document)
    catalog.apply({"fair_shares": [{"user": "USER", "weight": 2}, {}]})
    exported = catalog.export()
    assert exported["fair_shares"] == shares
    assert document["packages"][0] in exported["packages"]
    assert exported["resources"][0]["price"] == 0.05
    assert "seats" not in Package.objects.get(name="sh").definition
    with pytest.raises(Refused, match="not both"):
        catalog.apply({"fair_shares": [{"user": "user", "group": "lab"}]})
