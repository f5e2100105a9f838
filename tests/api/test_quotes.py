"""The lab's own limits and rules, as quotes show them."""

import pytest

from scheduler.actions import catalog
from scheduler.models import File, Lane, Task

PACKAGES = ["ORCA", "SEMP", "Plasmon", "MD_KMC", "Unlisted"]
RESOURCES = {"big": ["linux"], "named": ["linux"], "pc": "Windows; office"}


@pytest.fixture
def quote(admin_api):
    package = {"command": ["true"], "methods": ["DFT", "TDDFT", "MCSCF+MR-CI"]}
    package["params"] = {"mode": {"type": "string", "default": "full"}}
    catalog.apply(
        {
            "resources": [
                {"name": name, "nodes": [{"name": "n", "cores": 6, "software": software}]}
                for name, software in RESOURCES.items()
            ],
            "packages": [{"name": name, **package} for name in PACKAGES],
            "installations": [{"package": p, "resource": r} for p in PACKAGES for r in RESOURCES],
        }
    )

    def quote(package, field="cores", **task):
        answer = admin_api.post("/api/v1/quotes/", {"package": package, **task}).json()
        outcomes = {option["resource"]: option[field] for option in answer["options"]}
        return outcomes | {each["resource"]: each["reason"] for each in answer["refused"]}

    return quote


def add(section, *entries):
    catalog.apply({section: list(entries)})


def test_the_labs_table_is_there_from_the_start(quote):
    assert list(quote("orca").items()) == [("big", 6), ("named", 6), ("pc", 1)]
    assert quote("SEMP") == quote("Unlisted") == dict.fromkeys(RESOURCES, 1)
    assert (
        quote("MD_KMC")["pc"]
        == "the pack limit for MD_KMC on windows (0 cores, 0 nodes) forbids it"
    )
    assert set(quote("ORCA", "seconds").values()) == {None}


@pytest.mark.parametrize("method", ["TDDFT", "mcscf+mr-ci"])
def test_orcas_excited_states_take_all_free_cores_and_240_over_cores_seconds(
    quote, admin_api, cycle, method
):
    assert quote("ORCA", "seconds", method=method) == {"big": 40, "named": 40, "pc": 240}
    admin_api.post("/api/v1/tasks/", {"package": "ORCA", "resource": "big", "cores": 2})
    cycle.run("plan")
    assert list(quote("ORCA", method=method).items()) == [("named", 6), ("big", 4), ("pc", 1)]


def test_on_one_named_cluster_semp_takes_one_core_and_orca_four(quote):
    add("pack_limits", {"package": "SEMP", "max_cores": 2})
    rules = [
        {"name": p, "package": p, "resource": "named", "cores": n}
        for p, n in (("SEMP", 1), ("ORCA", 4))
    ]
    add("launch_rules", *rules)
    assert (quote("SEMP")["named"], quote("SEMP")["big"], quote("ORCA")["named"]) == (1, 2, 4)


def test_any_package_on_a_windows_pc_takes_one_core(quote):
    add("pack_limits", {"package": "", "max_cores": 4})
    add("launch_rules", {"name": "PCs", "software": "WINDOWS", "cores": 1})
    assert quote("Unlisted") == {"big": 4, "named": 4, "pc": 1}


def test_plasmon_with_grd_takes_one_core(quote):
    add("pack_limits", {"package": "plasmon", "max_cores": 4})
    rule = {"name": "grd", "package": "Plasmon", "parameter": "mode", "value": "grd", "cores": 1}
    add("launch_rules", rule)
    assert (quote("Plasmon", params={"mode": "grd"})["big"], quote("Plasmon")["big"]) == (1, 4)


def test_a_package_is_banned_from_a_resource(quote):
    add("launch_rules", {"name": "licence", "package": "ORCA", "resource": "big", "ban": True})
    assert quote("ORCA") == {"named": 6, "pc": 1, "big": "the launch rule 'licence' bans it"}


def test_a_full_resource_is_still_quoted_but_last(quote, admin_api, cycle):
    admin_api.post("/api/v1/tasks/", {"package": "ORCA", "resource": "big"})
    cycle.run("plan")
    assert list(quote("ORCA", "free_now").items()) == [
        ("named", True),
        ("pc", True),
        ("big", False),
    ]


def test_the_newest_version_is_chosen_unless_the_task_names_one(quote):
    add(
        "installations",
        *({"package": "SEMP", "resource": "big", "version": v} for v in ("6.10", "6.9")),
    )
    assert quote("SEMP", "version")["big"] == "6.10"
    assert quote("SEMP", "version", version="6.9")["big"] == "6.9"


def test_a_quote_stores_nothing(quote):
    assert quote("SEMP", files=[{"name": "a", "text": "b"}])
    assert not any(model.objects.exists() for model in (Task, File, Lane))
