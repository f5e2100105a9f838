import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from scheduler.models import Fit, Package, Pass, Sample
from scheduler.models.passes import FIT
from tests.admin.pages import act, url_of

pytestmark = pytest.mark.usefixtures("bench")

RUNS = b"package,cores,machine,seconds\nORCA,1,bench,5\nxtb,1,bench,6\n"


def upload(client, content=RUNS):
    file = SimpleUploadedFile("runs.csv", content)
    return client.post(url_of(Sample, "import"), {"file": file}, follow=True)


def test_a_superuser_uploads_past_runs(admin_client):
    assert "row 4, column seconds" in upload(admin_client, RUNS + b"xtb,1,bench,soon").text
    assert "Imported 2 runs." in upload(admin_client).text


def test_staff_neither_import_nor_delete(staff_client, admin_client):
    assert upload(staff_client).status_code == 403
    upload(admin_client)
    address = url_of(Sample, "delete", Sample.objects.first().pk)
    assert staff_client.post(address, {"post": "yes"}).status_code == 403


@pytest.mark.parametrize("from_the_list", [True, False])
def test_deleting_a_sample_has_its_package_fitted_anew(admin_client, from_the_list):
    upload(admin_client)
    for package in Package.objects.filter(name__in=["ORCA", "xtb"]):
        Fit.objects.create(package=package, last_sample=2, runs=1, took=0, at=timezone.now())
    Pass.objects.update_or_create(name=FIT, defaults={"due_at": 1e12})
    wild = Sample.objects.get(package="orca")
    if from_the_list:
        act(admin_client, Sample, "delete_selected", [wild], post="yes")
    else:
        admin_client.post(url_of(Sample, "delete", wild.pk), {"post": "yes"})
    assert (Sample.objects.get().package, Fit.objects.get().package.name) == ("xtb", "xtb")
    assert Pass.objects.get(name=FIT).due_at == 0


def test_a_large_import_is_undone_after_one_question(admin_client):
    upload(admin_client, RUNS + b"xtb,1,bench,6\n" * 1100)
    address = url_of(Sample) + "?q=xtb"
    chosen = {"action": "delete_selected", "select_across": 1, "_selected_action": 1, "index": 0}
    question = admin_client.post(address, chosen)
    assert "Delete 1101 samples?" in question.text and Sample.objects.count() == 1102
    admin_client.post(address, dict(question.context["given"], post="Delete"))
    assert Sample.objects.get().package == "orca"
