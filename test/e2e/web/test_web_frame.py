"""What all views have in common: the notice, the clock, addresses, names, scrolling and focus."""

import re
import signal
import time

import pytest
from playwright.sync_api import Page, expect

from browser import browser, card, page, rows
from harness import Server, eventually
from small_site import FOR_EVER, site, submit
from specs import job

__all__ = ["browser", "page", "site"]

SWEEP = "/ui/jobs?queue=default&jobSet=sweep"


def open_sweep(page: Page) -> None:
    page.goto(SWEEP)
    expect(rows(page, "Jobs")).to_have_count(50)


def open_with_a_stopped_clock(page: Page, path: str) -> None:
    """The page's timers run only as far as the test lets them, and no call is under way."""
    page.clock.install(time=time.time() - 3600)
    page.clock.pause_at(time.time())
    finished: list[str] = []
    page.on("requestfinished", lambda request: finished.append(request.url.split("/")[-1]))
    page.goto(path)
    expect(page.locator(".card table, .card .fill").first).to_be_visible()
    # Once for the ways to sign in, and once to see that the server is there.
    eventually(lambda: page.title() and finished.count("sign-in.json") == 2, "the first calls")


def let_pass(page: Page, seconds: int) -> None:
    for _ in range(seconds):
        page.clock.run_for(1000)


def test_a_hanging_server_is_noticed_in_seconds_wherever_one_has_scrolled(
    page: Page, site: Server
) -> None:
    open_with_a_stopped_clock(page, SWEEP)
    rows(page, "Jobs").last.scroll_into_view_if_needed()
    site.process.popen.send_signal(signal.SIGSTOP)
    try:
        let_pass(page, 6)
        expect(page.get_by_role("alert")).to_contain_text("may be out of date")
        expect(page.get_by_role("alert")).to_be_in_viewport()
        expect(rows(page, "Jobs")).to_have_count(50)
    finally:
        site.process.popen.send_signal(signal.SIGCONT)
    let_pass(page, 2)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_calls_that_were_lost_are_not_waited_for_once_the_server_is_back(page: Page) -> None:
    open_with_a_stopped_clock(page, "/ui/pools")
    losing = True
    page.route("**/*", lambda route: None if losing else route.continue_())
    let_pass(page, 6)
    expect(page.get_by_role("alert")).to_be_visible()
    losing = False
    with page.expect_response("**/berth/v1/pools"):
        let_pass(page, 2)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_view_whose_own_call_hangs_says_so(page: Page) -> None:
    open_with_a_stopped_clock(page, "/ui/pools")
    page.route("**/berth/v1/pools", lambda _: None)
    with page.expect_request_finished(lambda request: request.url.endswith("/sign-in.json")):
        let_pass(page, 2)
    page.clock.fast_forward(8000)
    expect(page.get_by_role("alert")).to_contain_text("slow to answer")


def test_a_cluster_is_late_only_if_the_server_had_not_heard_it(page: Page) -> None:
    open_with_a_stopped_clock(page, "/ui/clusters")
    page.context.set_offline(True)
    page.clock.fast_forward(150_000)
    expect(card(page, "local")).to_contain_text("heard 2 min ago")
    expect(page.get_by_role("heading", level=2)).to_have_text("local reporting")

    page.context.set_offline(False)
    unheard = {"name": "local", "lastHeard": {"seconds": int(time.time()) - 90}}
    page.route("**/berth/v1/clusters", lambda route: route.fulfill(json={"clusters": [unheard]}))
    page.reload()
    expect(page.get_by_role("heading", level=2)).to_have_text("local late")


@pytest.mark.parametrize("hours", [-5, 5])
def test_times_are_by_the_servers_clock(page: Page, hours: int) -> None:
    page.clock.install(time=time.time() + hours * 3600)
    page.goto("/ui/clusters")
    expect(page.get_by_role("heading", level=2)).to_contain_text("reporting")
    open_sweep(page)
    expect(rows(page, "Jobs").last.locator("time")).to_have_text(re.compile(r"^\d+ (s|min) ago"))


@pytest.mark.parametrize(
    ("path", "view"),
    [
        ("/ui/", "/ui/pools"),
        ("/ui/queues/", "/ui/queues"),
        ("/ui/jobs/?by=pool", "/ui/jobs?by=pool"),
    ],
)
def test_a_trailing_slash_is_ignored(page: Page, path: str, view: str) -> None:
    page.goto(path)
    expect(page).to_have_url(view)
    expect(page.get_by_role("heading", level=1)).to_have_text(view[4:].split("?")[0].title())


def test_back_and_a_reload_return_to_where_one_had_scrolled(page: Page) -> None:
    def expect_at(position: float) -> None:
        eventually(lambda: page.evaluate("scrollY") == position, f"scrollY to be {position}")

    open_sweep(page)
    link = rows(page, "Jobs").nth(45).get_by_role("link").first
    link.scroll_into_view_if_needed()
    position = page.evaluate("scrollY")
    assert position > 500
    link.click()
    expect(card(page, "Summary")).to_be_visible()
    expect_at(0)
    page.go_back()
    expect_at(position)
    page.reload()
    expect_at(position)


def test_long_names_are_shown_whole(page: Page, site: Server) -> None:
    stem = "imagenet-resnet-learning-rate-sweep-with-warm-up-"
    names = [f"{stem}{seed}-{stem}" for seed in ("a", "b")]
    for name in names:
        submit(site, job(), queue="speech", job_set=name)
    page.goto("/ui/jobs?queue=speech")
    for name in names:
        cell = page.get_by_role("cell", name=name)
        sizes = cell.evaluate("cell => [cell.scrollWidth, cell.clientWidth]")
        assert sizes[0] <= sizes[1] < 400


def test_a_phone_shows_every_tab(page: Page) -> None:
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto("/ui/pools")
    tabs = page.get_by_role("navigation", name="Views").get_by_role("link")
    expect(tabs.last).to_have_text("Where would this run?")
    for tab in tabs.all():
        expect(tab).to_be_in_viewport(ratio=1)


def test_a_phone_shows_all_of_a_job_in_the_list(page: Page) -> None:
    page.set_viewport_size({"width": 390, "height": 844})
    open_sweep(page)
    row = rows(page, "Jobs").first
    row.evaluate("row => row.scrollIntoView()")
    for text in ("small-119", "default", "sweep", "64 MiB", "ago"):
        expect(row.get_by_text(text)).to_be_in_viewport(ratio=1)


def test_the_keyboard_passes_a_table_by_one_row_and_keeps_its_place(page: Page) -> None:
    def tab_to_older() -> None:
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == "Older":
                return
        pytest.fail('20 presses of Tab did not reach "Older"')

    open_sweep(page)
    links = [rows(page, "Jobs").nth(row).get_by_role("link").first for row in (0, 1, 49)]
    links[0].focus()
    page.keyboard.press("ArrowDown")
    expect(links[1]).to_be_focused()
    page.keyboard.press("End")
    expect(links[2]).to_be_focused()
    for first in ("small-69", "small-19"):
        tab_to_older()
        page.keyboard.press("Enter")
        expect(rows(page, "Jobs").first).to_contain_text(first)
        expect(page.locator(".card:focus table")).to_be_in_viewport()


def test_the_focus_returns_from_a_dialog_even_if_its_button_goes(page: Page, site: Server) -> None:
    [job_id] = submit(site, job(FOR_EVER))
    page.goto(f"/ui/jobs/{job_id}")
    cancel = page.get_by_role("button", name="Cancel…")
    cancel.press("Enter")
    expect(page.get_by_role("dialog").locator(":focus")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(cancel).to_be_focused()

    cancel.press("Enter")
    page.get_by_role("dialog").locator("button.danger").press("Enter")
    expect(cancel).to_be_hidden()
    expect(page.locator("main :focus")).to_have_count(1)
