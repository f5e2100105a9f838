"""What a new site starts with: the bundled catalog, this machine, and the programs found on it."""

import os
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db.models import Model

from scheduler.actions.catalog import SECTIONS, label
from scheduler.actions.entries import Entry
from scheduler.actions.inspect import inspect_new
from scheduler.catalog import detection, documents
from scheduler.models import Installation, Package, Pass, Resource, Seed
from scheduler.models.packages import digest_of
from scheduler.models.passes import OF_THE_SITE
from scheduler.models.writing import on_postgresql, writing

LOCAL = "local"


def seed_catalog() -> None:
    """Add each bundled entry once. An upgrade renews those that no admin has changed."""
    with writing():
        Pass.objects.bulk_create(map(Pass, OF_THE_SITE), ignore_conflicts=True)
        seeds = dict(Seed.objects.values_list("key", "digest"))
        for document in documents.bundled():
            for section, kind in SECTIONS.items():
                for data in document.get(section, []):
                    key, shipped = f"{section}: {label(kind, data)}".lower(), digest_of(data)
                    if seeds.get(key, "").startswith(shipped):
                        continue
                    values = kind.values(data)
                    row = kind.find(values)
                    untouched = row and seeds.get(key, "").endswith(_digest(kind, row))
                    if untouched or not (row or key in seeds):
                        values |= {name: getattr(row, name) for name in kind.of_the_site if row}
                        written = _digest(kind, kind.write(values, row))
                        Seed(key, shipped + written).save()
                    elif key not in seeds:
                        Seed(key, shipped).save()


def _digest(kind: type[Entry], row: Model) -> str:
    return digest_of({k: v for k, v in kind.export(row).items() if k not in kind.of_the_site})


def register_local() -> None:
    """Make this machine the resource `local`, once."""
    with writing():
        if Seed.objects.get_or_create(key=f"resources: {LOCAL}")[1]:
            Resource.objects.get_or_create(
                name__iexact=LOCAL,
                defaults={"name": LOCAL, "host": settings.HOST_NAME if on_postgresql() else ""},
            )
    inspect_new()


def install_found_programs() -> list[Installation]:
    """Install on `local` the packages whose programs have turned up."""
    local = Resource.objects.filter(name__iexact=LOCAL, provider="direct").first()
    if local is None or local.is_remote or not local.driven_here:
        return []
    packages = [package for package in Package.objects.all() if _to_look_for(package, local)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(detection.find, [package.spec for package in packages]))
    installed = []
    with writing():
        for package, found in zip(packages, answers, strict=True):
            if found:
                local.installations.filter(package=package).delete()
                installed.append(local.installations.create(package=package, **vars(found)))
                Seed(_found_key(package), digest_of(found.program)).save()
    return installed


def _found_key(package: Package) -> str:
    return f"found: {package.name}".lower()


def _to_look_for(package: Package, local: Resource) -> bool:
    """Look until it is found, and again if the program that we found has gone."""
    seed = Seed.objects.filter(key=_found_key(package)).first()
    programs = list(local.installations.filter(package=package).values_list("program", flat=True))
    if seed is None:
        return not programs
    return [digest_of(p) for p in programs] == [seed.digest] and not os.path.exists(programs[0])
