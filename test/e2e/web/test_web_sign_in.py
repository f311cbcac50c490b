"""The web page has the login and the permissions of every other client."""

from collections.abc import Iterator
from contextlib import closing

import pytest
from playwright.sync_api import Browser, Page, expect

from browser import browser, card, open_page
from harness import Postgres, Sandbox, Server
from identity_provider import AUDIENCE, IdentityProvider

__all__ = ["browser"]

PASSWORD = "pässwörd: ✓"


@pytest.fixture(scope="module")
def provider() -> Iterator[IdentityProvider]:
    with closing(IdentityProvider()) as made:
        yield made


@pytest.fixture(scope="module")
def server(module_sandbox: Sandbox, postgres: Postgres, provider: IdentityProvider) -> Server:
    users = {name: {"password": PASSWORD, "groups": [name]} for name in ("owner", "stranger")}
    auth = {
        "basicAuth": {"users": users},
        "openIdAuth": {"providerUrl": provider.url, "clientId": AUDIENCE},
        "permissionGroupMapping": {"create_queue": ["owner"]},
    }
    config = module_sandbox.write("config.json", {"auth": auth})
    return module_sandbox.server(postgres.new_database(), "--config", config)


@pytest.fixture(scope="module")
def job_id(server: Server) -> str:
    owner = server.with_env(BERTH_USER="owner", BERTH_PASSWORD=PASSWORD)
    owner.run("queue", "create", "default")
    return owner.run("run", "--detach", "--env", "KEY=private", "--", "true").stdout.strip()


@pytest.fixture
def page(browser: Browser, server: Server, provider: IdentityProvider) -> Iterator[Page]:
    with open_page(browser, server.url, provider.url) as opened:
        yield opened


def sign_in(page: Page, user: str, password: str = PASSWORD) -> None:
    page.get_by_label("User").fill(user)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def test_a_password_leads_to_the_view_that_was_asked_for(page: Page, job_id: str) -> None:
    page.goto(f"/ui/jobs/{job_id}")
    sign_in(page, "owner", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("password")
    sign_in(page, "owner")
    expect(card(page, "Spec")).to_contain_text("private")
    page.reload()
    expect(page.get_by_role("banner")).to_contain_text("owner")

    page.get_by_role("button", name="Sign out").click()
    expect(card(page, "Spec")).to_be_hidden()
    page.reload()
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_a_stranger_sees_the_summary_and_can_change_nothing(page: Page, job_id: str) -> None:
    page.goto(f"/ui/jobs/{job_id}")
    sign_in(page, "stranger")
    expect(card(page, "Summary")).to_contain_text("Ownerowner")
    expect(page.get_by_text("closed to you")).to_be_visible()
    assert "private" not in page.content()
    page.get_by_role("button", name="Cancel…").click()
    page.get_by_role("button", name="Cancel the job").click()
    expect(page.get_by_role("alert")).to_contain_text("needs the verb cancel")

    page.goto("/ui/where")
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_text("Only the pools are checked")).to_contain_text("needs the verb submit")


def test_single_sign_on_returns_to_the_view(page: Page) -> None:
    page.goto("/ui/jobs?by=queue")
    page.get_by_role("button", name="Use single sign-on").click()
    expect(page.get_by_role("banner")).to_contain_text("member")
    expect(page).to_have_url("/ui/jobs?by=queue")


def test_an_answer_that_nobody_asked_for_is_refused(page: Page) -> None:
    page.goto("/ui/signed-in?code=a&state=b")
    expect(page.get_by_role("main")).to_contain_text("not begun in this tab")


def test_a_lapsed_login_leads_back_to_the_form(page: Page, provider: IdentityProvider) -> None:
    page.goto("/ui/queues")
    page.get_by_label("Bearer token").fill(provider.token())
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Queues")

    # As if hours had passed: the server now gets a token whose time is over.
    expired = {"authorization": f"Bearer {provider.token(exp=1_000_000_000)}"}
    page.route("**/berth/v1/**", lambda route: route.continue_(headers=expired))
    expect(page.get_by_text("Your sign-in has expired")).to_be_visible()
    page.unroute_all()
    sign_in(page, "stranger")
    expect(page.get_by_role("heading", level=1)).to_have_text("Queues")
