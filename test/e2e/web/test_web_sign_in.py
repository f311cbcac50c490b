"""The web page has the login and the permissions of every other client."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import Browser, Page, Route, expect

from browser import browser, card, open_page, sign_in
from harness import Postgres, Sandbox, Server, eventually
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


def test_a_password_leads_to_the_view_that_was_asked_for(page: Page, job_id: str) -> None:
    page.goto(f"/ui/jobs/{job_id}")
    sign_in(page, "owner", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("password")
    sign_in(page, "owner", PASSWORD)
    expect(card(page, "Spec")).to_contain_text("private")
    page.reload()
    expect(page.get_by_role("banner")).to_contain_text("owner")

    page.get_by_role("button", name="Sign out").click()
    expect(card(page, "Spec")).to_be_hidden()
    page.reload()
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def sign_out(page: Page) -> None:
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def leave_in_the_cache(page: Page, job_id: str) -> None:
    """Signs in as the owner on the job's page, and loads another view from the address bar."""
    page.goto(f"/ui/jobs/{job_id}")
    sign_in(page, "owner", PASSWORD)
    expect(card(page, "Spec")).to_contain_text("private")
    page.evaluate("addEventListener('pageshow', (event) => (window.restored = event.persisted))")
    page.goto("/ui/queues")


def restore_from_the_cache(page: Page) -> Callable[[], str]:
    """Presses Back, and gives a way to read the page. Playwright's own lose track of it."""
    tab = page.context.new_cdp_session(page)

    def evaluate(expression: str) -> Any:
        return tab.send("Runtime.evaluate", {"expression": expression})["result"].get("value")

    evaluate("history.back()")
    eventually(lambda: evaluate("window.restored"), "the page to come back from the cache")
    return lambda: str(evaluate("document.body.innerText"))


def test_back_does_not_undo_a_sign_out(page: Page, job_id: str) -> None:
    leave_in_the_cache(page, job_id)
    sign_out(page)
    text = restore_from_the_cache(page)
    eventually(lambda: "Password" in text(), "the sign-in form")
    assert "private" not in text()


def test_back_shows_the_next_user_nothing_of_the_last(page: Page, job_id: str) -> None:
    leave_in_the_cache(page, job_id)
    sign_out(page)
    sign_in(page, "stranger", PASSWORD)
    expect(page.get_by_role("banner")).to_contain_text("stranger")
    text = restore_from_the_cache(page)
    eventually(lambda: "closed to you" in text(), "the stranger's view")
    assert "private" not in text()


def test_back_keeps_a_session_that_goes_on(page: Page, job_id: str) -> None:
    leave_in_the_cache(page, job_id)
    text = restore_from_the_cache(page)
    assert "private" in text()


def test_a_sign_out_reaches_the_tabs_with_a_copy_of_the_session(
    page: Page, provider: IdentityProvider
) -> None:
    def open_copy() -> Page:
        with page.expect_popup() as opening:
            page.evaluate("void open('/ui/queues')")
        expect(opening.value.get_by_role("banner")).to_contain_text("owner")
        return opening.value

    page.goto("/ui/queues")
    sign_in(page, "owner", PASSWORD)
    expect(page.get_by_role("banner")).to_contain_text("owner")
    present, away, separate = open_copy(), open_copy(), page.context.new_page()
    away.goto(f"{provider.url}/keys")
    separate.goto("/ui/queues")
    sign_in(separate, "stranger", PASSWORD)
    expect(separate.get_by_role("banner")).to_contain_text("stranger")

    sign_out(page)
    expect(present.get_by_role("heading", level=1)).to_have_text("Sign in")
    away.goto("/ui/queues")
    expect(away.get_by_role("heading", level=1)).to_have_text("Sign in")
    separate.reload()
    expect(separate.get_by_role("banner")).to_contain_text("stranger")


def test_a_stranger_sees_only_the_summary(page: Page, job_id: str) -> None:
    page.goto(f"/ui/jobs/{job_id}")
    sign_in(page, "stranger", PASSWORD)
    expect(card(page, "Summary")).to_contain_text("Ownerowner")
    expect(page.get_by_text("closed to you")).to_be_visible()
    assert "private" not in page.content()

    page.goto("/ui/where")
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_text("Only the pools are checked")).to_contain_text("needs the verb submit")


def test_single_sign_on_returns_to_the_view(page: Page) -> None:
    page.goto("/ui/jobs?by=queue")
    page.get_by_role("button", name="Use single sign-on").click()
    expect(page.get_by_role("banner")).to_contain_text("member")
    expect(page).to_have_url("/ui/jobs?by=queue")


def test_a_hanging_provider_leaves_the_password_form_working(
    page: Page, provider: IdentityProvider
) -> None:
    page.route(f"{provider.url}/**", lambda _: None)
    page.goto("/ui/queues")
    with page.expect_request(f"{provider.url}/**"):
        page.get_by_role("button", name="Use single sign-on").click()
    sign_in(page, "owner", PASSWORD)
    expect(page.get_by_role("heading", level=1)).to_have_text("Queues")


@pytest.mark.parametrize("stalled", ["/.well-known/openid-configuration", "/token"])
def test_a_hanging_provider_is_given_up(
    page: Page, provider: IdentityProvider, stalled: str
) -> None:
    page.clock.install()
    page.route(provider.url + stalled, lambda _: None)
    page.goto("/ui/jobs?by=queue")
    with page.expect_request(provider.url + stalled):
        page.get_by_role("button", name="Use single sign-on").click()
    expect(page.get_by_label("Password")).to_be_visible()
    page.clock.fast_forward(10_000)
    expect(page.get_by_role("main")).to_contain_text(f"{stalled} does not answer")
    expect(page).to_have_url("/ui/jobs?by=queue")


def test_a_refused_sign_on_keeps_the_view(page: Page, provider: IdentityProvider) -> None:
    def refuse(route: Route) -> None:
        asked = dict(parse_qsl(urlsplit(route.request.url).query))
        back = f"{asked['redirect_uri']}?error=access_denied&state={asked['state']}"
        route.fulfill(status=302, headers={"Location": back})

    page.route(f"{provider.url}/authorize?*", refuse)
    page.goto("/ui/jobs?by=queue")
    page.get_by_role("button", name="Use single sign-on").click()
    expect(page.get_by_role("main")).to_contain_text("refused: access_denied")
    sign_in(page, "owner", PASSWORD)
    expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
    expect(page).to_have_url("/ui/jobs?by=queue")


def test_the_providers_page_again_neither_ends_a_session_nor_revives_one(
    page: Page, provider: IdentityProvider
) -> None:
    page.goto("/ui/jobs?by=queue")
    with page.expect_request(f"{provider.url}/authorize?*") as visit:
        page.get_by_role("button", name="Use single sign-on").click()
    expect(page.get_by_role("banner")).to_contain_text("member")

    # As after Back: the provider knows the person by now, and answers the old request at once.
    page.goto(visit.value.url)
    expect(page.get_by_role("banner")).to_contain_text("member")
    expect(page).to_have_url("/ui/jobs?by=queue")
    sign_out(page)
    page.goto(visit.value.url)
    expect(page.get_by_role("main")).to_contain_text("has been used already")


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
    sign_in(page, "stranger", PASSWORD)
    expect(page.get_by_role("heading", level=1)).to_have_text("Queues")
