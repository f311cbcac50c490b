"""Chromium on the web page. A test fails if it throws, breaks its policy or calls elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from harness import PATIENCE, require_program

expect.set_options(timeout=PATIENCE * 1000)


# For a module at a time, since Playwright keeps an event loop running on the tests' thread.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    program = require_program("chromium")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
        yield playwright.chromium.launch(
            executable_path=program,
            args=flags,
            # People's browsers keep a page that they leave, with all that it has in memory.
            ignore_default_args=["--disable-back-forward-cache"],
        )


@contextmanager
def open_page(browser: Browser, *origins: str) -> Iterator[Page]:
    """Paths are relative to the first of the origins that the page may call."""
    faults: list[str] = []
    with browser.new_context(base_url=origins[0], viewport={"width": 1440, "height": 900}) as tabs:
        tabs.set_default_timeout(PATIENCE * 1000)
        page = tabs.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: faults.append(f"a dialog: {dialog.message}"))
        page.on("request", lambda r: None if r.url.startswith(origins) else faults.append(r.url))
        page.on("console", lambda line: faults.append(line.text) if "Policy" in line.text else None)
        yield page
    assert not faults


class Served(Protocol):
    @property
    def url(self) -> str: ...


@pytest.fixture
def page(browser: Browser, site: Served) -> Iterator[Page]:
    """On the `site` of the module that imports it."""
    with open_page(browser, site.url) as opened:
        yield opened


def sign_in(page: Page, user: str, password: str) -> None:
    page.get_by_label("User").fill(user)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def card(page: Page, title: str) -> Locator:
    return page.get_by_role("region", name=title, exact=True)


def rows(page: Page, table: str) -> Locator:
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def cells(page: Page, table: str, column: int) -> Locator:
    """Columns count from 1."""
    return rows(page, table).locator(f"td:nth-child({column})")
