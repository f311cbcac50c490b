"""Every view and dialog, light and dark, on a desktop and a phone: axe checks each, and none is
wider than its screen. BERTH_PICTURES names a folder in which to leave a picture of each."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import pytest
from playwright.sync_api import Browser, Page, expect

from browser import browser, card, open_page, sign_in
from harness import ROOT, Postgres, Sandbox, missing
from showcase import OPERATOR, PASSWORD, SICK_NODE, Showcase, set_up

__all__ = ["browser"]

AXE = ROOT / "server/web/node_modules/axe-core/axe.min.js"
SCREENS = {"desktop": (1440, 900), "phone": (390, 844)}
# Each view's path under /ui. Braces name one of the showcase's jobs. Views whose names begin with
# the same word have the same dialogs, which are opened once.
VIEWS = {
    "pools": "pools",
    "queues": "queues",
    "queue": "queues/details?name=research",
    "reports": "reports",
    "reports-table": "reports?view=table",
    "clusters": "clusters",
    "timeline": "timeline",
    "timeline-table": "timeline?view=table",
    "nodes": "nodes",
    "nodes-topology": "nodes/topology",
    "nodes-one": "nodes/campus/h100-b2-4",
    "nodes-shared": "nodes/cloud/gke-research-europe-west4-l4-spot-pool-7c1f09ab-2kqd",
    "nodes-sick": f"nodes/campus/{SICK_NODE}",
    "maintenance": "nodes/maintenance",
    "jobs": "jobs",
    "jobs-grouped": "jobs?by=jobSet",
    "job-running": "jobs/{logging}",
    "job-waiting": "jobs/{waiting}",
    "job-failed": "jobs/{failed}",
    "job-pipeline": "jobs/{step}",
    "array": "arrays/{array}",
    "where": "where",
    "not-found": "nowhere",
}
# What to press once a view has loaded, so that it shows more.
PRESSES = {"where": "Check"}

# Only these of axe's rules depend on the colours, so the others run once.
SCHEMES: dict[Literal["dark", "light"], list[str] | None] = {
    "dark": ["color-contrast", "link-in-text-block"],
    "light": None,
}
FIND_FAULTS = """async (runOnly) => {
  const shown = document.querySelector("dialog[open]") ?? document;
  const options = { resultTypes: ["violations"], preload: false, ...(runOnly && { runOnly }) };
  const { violations } = await axe.run(shown, options);
  const faults = violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes: [first] }) => `${id} at ${first.html}: ${first.failureSummary}`);
  for (const box of [document.documentElement, ...document.querySelectorAll("dialog[open]")]) {
    if (box.scrollWidth > box.clientWidth) faults.push(`${box.tagName} is ${box.scrollWidth} wide`);
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def showcase(module_sandbox: Sandbox, postgres: Postgres) -> Showcase:
    return set_up(module_sandbox, postgres)


@contextmanager
def open_with_axe(browser: Browser, showcase: Showcase, password: str) -> Iterator[Page]:
    if not AXE.exists():
        missing(f"{AXE} (scripts/test installs it)")
    with open_page(browser, showcase.server.url) as opened:
        # The page's policy does not cover what the debugger runs, so it can stay on.
        opened.add_init_script(path=AXE)
        opened.goto("/ui/nowhere")
        sign_in(opened, OPERATOR, password)
        yield opened


@pytest.fixture(scope="module")
def page(browser: Browser, showcase: Showcase) -> Iterator[Page]:
    with open_with_axe(browser, showcase, PASSWORD) as opened:
        expect(opened.get_by_role("banner")).to_contain_text(OPERATOR)
        yield opened


def inspect(page: Page, name: str) -> list[str]:
    """The faults of what the page shows now."""
    expect(page.locator(".loading")).to_have_count(0)
    faults = []
    for screen, (width, height) in SCREENS.items():
        page.set_viewport_size({"width": width, "height": height})
        for scheme, rules in SCHEMES.items():
            page.emulate_media(color_scheme=scheme)
            found = page.evaluate(FIND_FAULTS, rules)
            faults += [f"{name}, {screen}, {scheme}: {each}" for each in found]
            if folder := os.environ.get("BERTH_PICTURES"):
                whole = page.get_by_role("dialog").count() == 0
                page.screenshot(path=Path(folder, f"{name}-{screen}-{scheme}.png"), full_page=whole)
    return faults


@pytest.fixture(scope="module")
def seen_dialogs() -> set[str]:
    return set()


@pytest.mark.parametrize("name", VIEWS)
def test_view(page: Page, showcase: Showcase, name: str, seen_dialogs: set[str]) -> None:
    with page.expect_response("**/caller/rights"):
        page.goto("/ui/" + VIEWS[name].format(**showcase.jobs))
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    if name in PRESSES:
        page.get_by_role("button", name=PRESSES[name]).click()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    faults = inspect(page, name)
    expect(page.get_by_role("alert")).to_have_count(0)

    openers = page.locator("button[aria-haspopup=dialog]:visible")
    for label in dict.fromkeys(openers.all_inner_texts()):
        dialog = re.sub(r"\W+", "-", f"{name.split('-')[0]} {label}")
        if dialog not in seen_dialogs:
            seen_dialogs.add(dialog)
            openers.get_by_text(label, exact=True).first.click()
            expect(page.get_by_role("dialog")).to_be_visible()
            faults += inspect(page, dialog.strip("-").lower())
            page.keyboard.press("Escape")
    assert not faults, "\n".join(faults)


def test_the_sign_in_form_with_an_error(browser: Browser, showcase: Showcase) -> None:
    with open_with_axe(browser, showcase, "wrong") as page:
        expect(page.get_by_role("alert")).to_be_visible()
        assert not inspect(page, "sign-in")


def test_the_notice_that_the_server_is_away(page: Page) -> None:
    page.goto("/ui/pools")
    expect(card(page, "h100")).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_be_visible()
    faults = inspect(page, "server-away")
    page.context.set_offline(False)
    assert not faults


def test_the_tour_takes_in_every_tab(page: Page) -> None:
    tabs = page.get_by_role("navigation", name="Views").get_by_role("link")
    expect(tabs.first).to_be_visible()
    toured = {f"/ui/{path.split('?')[0]}" for path in VIEWS.values()}
    assert {tab.get_attribute("href") for tab in tabs.all()} <= toured
