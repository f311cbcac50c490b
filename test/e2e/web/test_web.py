"""Every view of the web page, in Chromium."""

import re

import pytest
from playwright.sync_api import Browser, Page, expect

from browser import browser, card, cells, open_page, page
from harness import ROOT, Sandbox, Server
from small_site import site, submit
from specs import job

__all__ = ["browser", "page", "site"]


def test_the_keyboard_reaches_a_job(page: Page, site: Server) -> None:
    page.goto("/ui/pools")
    expect(card(page, "gpu")).to_be_visible()
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Queues")
    expect(page.get_by_role("main")).to_be_focused()

    [waiting] = site.json("jobs", "--state", "queued")
    page.keyboard.press("/")
    page.keyboard.type(waiting["id"] + "\n")
    expect(card(page, "Why it waits")).to_contain_text("needs 4 GPUs")
    expect(card(page, "Logs")).to_contain_text("The job has not run")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Control+a")
    page.keyboard.type("7\n")
    expect(card(page, "Summary")).to_contain_text("Priority7")
    expect(page.get_by_role("button", name="Reprioritize")).to_be_focused()


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("/ui/nowhere", "There is no such page"),
        ("/ui/jobs/42", "is not a job id"),
        ("/ui/jobs/01jq3x5v8k2m9c4t7w6y0zr1ab", "there is no job"),
        ("/ui/jobs?after=x", "is not one that ListJobs gave out"),
        ("/ui/jobs?state=done", "DONE"),
        ("/ui/jobs?by=queue&skip=900", "This page is past the end"),
        ("/ui/nodes?pool=tpu", "No node matches"),
    ],
)
def test_a_wrong_url_says_so(page: Page, path: str, said: str) -> None:
    page.goto(path)
    expect(page.get_by_role("main")).to_contain_text(said)


def test_the_policy_forbids_markup_from_text(page: Page) -> None:
    # In a tab of its own, since the browser reports the refusal as a fault.
    tab = page.context.new_page()
    response = tab.goto("/ui/pools")
    assert response and "default-src 'none'" in response.headers["content-security-policy"]
    attempt = (
        "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
    )
    assert tab.evaluate(attempt) == "TypeError"


def test_a_new_site_fills_and_outlasts_a_restart(browser: Browser, sandbox: Sandbox) -> None:
    server = sandbox.up("--no-executor")
    server.run("queue", "delete", "default")
    with open_page(browser, server.url) as page:
        for view in ("jobs", "queues", "nodes", "clusters", "pools"):
            page.goto(f"/ui/{view}")
            expect(page.locator(".empty")).to_contain_text(re.compile("yet.*berth "))

        server.executor("--backend", "simulated", "--nodes", ROOT / "examples/nodes.yaml")
        expect(card(page, "gpu")).to_contain_text("0 of 16")
        server.process.stop()
        expect(page.get_by_role("alert")).to_contain_text("may be out of date")
        expect(card(page, "gpu")).to_be_visible()
        server.restart()
        expect(page.get_by_role("alert")).to_be_hidden()


def test_each_attempt_has_its_steps(browser: Browser, sandbox: Sandbox) -> None:
    config = {"scheduling": {"retryBackoff": "10ms", "retryPolicy": {"enabled": True}}}
    server = sandbox.up("--config", sandbox.write("config.json", config))
    server.run("retry-policy", "create", "-f", ROOT / "examples/retry-policy.yaml")
    server.run("queue", "update", "default", "--retry-policies", "patient")
    [job_id] = submit(server, job("exit 3"))
    server.run("wait", job_id, code=1)
    with open_page(browser, server.url) as page:
        page.goto(f"/ui/jobs/{job_id}")
        expect(cells(page, "Timeline", 1)).to_contain_text(["queued", "running", "failed"] * 3)
        expect(cells(page, "Timeline", 4).last).to_contain_text("code 3")
