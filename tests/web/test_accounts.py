import pytest
from django.template.loader import render_to_string
from django.test import Client
from django.urls import reverse

from scheduler.accounts import first_admin
from scheduler.models import User

ACCOUNT = {"username": "ada", "password1": "a long passphrase", "password2": "a long passphrase"}


@pytest.fixture
def link(db):
    return reverse("first_admin", args=[first_admin.issue_key()])


def test_the_link_creates_a_superuser_and_signs_them_in(client, link):
    page = client.post(link, ACCOUNT, follow=True)
    assert page.redirect_chain == [("/packages/", 302)]
    assert User.objects.get().is_superuser
    assert client.get("/admin/").status_code == 200


def test_a_used_link_creates_nobody_and_says_what_to_do(client, link):
    client.post(link, ACCOUNT)
    page = Client().post(link, ACCOUNT | {"username": "bob"})
    assert page.status_code == 404 and "jobferry adduser" in page.text
    assert User.objects.count() == 1


def test_a_wrong_link_creates_nobody_and_says_what_to_do(client, link):
    assert "prints a new link" in client.post("/first-admin/wröng/", ACCOUNT).text
    assert not User.objects.exists()


def test_a_weak_password_does_not_spend_the_link(client, link):
    assert "too short" in client.post(link, ACCOUNT | {"password1": "a", "password2": "a"}).text
    assert client.post(link, ACCOUNT).status_code == 302


def test_sign_in_points_to_the_link_only_while_there_is_no_admin(client, link):
    assert "one-time link" in client.get("/sign-in/").text
    User.objects.create_superuser("ada")
    assert "one-time link" not in client.get("/sign-in/").text


def test_signing_in_leads_back_to_the_page_and_signing_out_closes_it(client, user):
    gate = client.get("/packages/").url
    assert "correct username" in client.post(gate, {"username": "user", "password": "no"}).text
    assert client.post(gate, {"username": "user", "password": "secret"}).url == "/packages/"
    client.post("/sign-out/")
    assert client.get("/packages/").url == gate


def test_a_poll_after_the_session_has_ended_reloads_the_page(client, db):
    assert client.get("/", headers={"HX-Request": "true"})["HX-Refresh"] == "true"


def test_a_form_without_its_token_gets_a_plain_page(db):
    page = Client(enforce_csrf_checks=True).post("/sign-in/")
    assert page.status_code == 403 and "The form has expired" in page.text


@pytest.mark.parametrize("status", [400, 403, 404, 500])
def test_error_pages_need_no_request_and_no_database(status):
    assert "Go to my tasks" in render_to_string(f"{status}.html")
