from django.contrib.auth.models import Group

from scheduler.models import Token, User
from tests.admin.pages import errors_of, save, url_of
from tests.conftest import sh

PASSWORD = {"password1": "a long passphrase", "password2": "a long passphrase"}


def test_the_index_is_ours_and_leaves_out_django_q(admin_client):
    page = admin_client.get("/admin/")
    assert page.context["site_header"] == "jobferry" and "django_q" not in page.text


def test_an_admin_adds_a_person_who_can_then_sign_in(admin_client, client):
    assert errors_of(save(admin_client, url_of(User, "add"), {"username": "ADMIN"} | PASSWORD))
    save(admin_client, url_of(User, "add"), {"username": "ada"} | PASSWORD)
    assert client.login(username="ada", password=PASSWORD["password1"])


def test_an_admin_sets_a_password(admin_client, client, user):
    admin_client.post(f"{url_of(User)}{user.pk}/password/", PASSWORD)
    assert client.login(username="user", password=PASSWORD["password1"])


def test_an_admin_adds_a_group(admin_client):
    save(admin_client, url_of(Group, "add"), {"name": "chemistry"})
    assert Group.objects.filter(name="chemistry").exists()


def test_a_person_with_tasks_is_not_deleted(admin_client, bench, api, user):
    api.post("/api/v1/tasks/", sh())
    page = admin_client.post(url_of(User, "delete", user.pk), {"post": "yes"})
    assert "Cannot delete user" in page.text and User.objects.filter(pk=user.pk).exists()


def test_a_token_can_only_be_listed_and_revoked(admin_client, api):
    token = Token.objects.get()
    assert token.prefix in admin_client.get(url_of(Token)).text
    assert admin_client.get(url_of(Token, "add")).status_code == 403
    assert admin_client.post(url_of(Token, "change", token.pk)).status_code == 403
    admin_client.post(url_of(Token, "delete", token.pk), {"post": "yes"})
    assert api.get("/api/v1/tasks/").status_code == 401
