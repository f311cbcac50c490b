"""A job's logs on the web page, in Chromium."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

from browser import browser, card, page
from harness import ROOT, Postgres, Process, Sandbox, Server, eventually
from small_site import FOR_EVER, submit
from specs import gang, job

__all__ = ["browser", "page"]


class Site:
    def __init__(self, sandbox: Sandbox, database: str) -> None:
        config = {"scheduling": {"retryBackoff": "10ms", "retryPolicy": {"enabled": True}}}
        self.folder = sandbox.folder
        self.server: Server = sandbox.server(database, "--config", sandbox.write("c.json", config))
        self.url = self.server.url
        self.server.run("retry-policy", "create", "-f", ROOT / "examples/retry-policy.yaml")
        self.server.run("queue", "create", "default")
        self.server.run("queue", "create", "patient", "--retry-policies", "patient")
        flags = ["--data", self.folder / "runs", "--stop-runs-on-exit"]
        self.executor: Process = self.server.executor("--backend", "process", *flags)

    def gate(self, name: str) -> tuple[Path, str]:
        """A file, and a command that waits for it."""
        return self.folder / name, f"until [ -e {self.folder / name} ]; do sleep 0.05; done"

    def watch(self, page: Page, script: str) -> str:
        [job_id] = submit(self.server, job(script))
        page.goto(f"/ui/jobs/{job_id}")
        return job_id


@pytest.fixture(scope="module")
def site(module_sandbox: Sandbox, postgres: Postgres) -> Site:
    return Site(module_sandbox, postgres.new_database())


def expect_lines(page: Page, *lines: str) -> None:
    expect(page.get_by_role("log")).to_have_js_property("textContent", "\n".join(lines) + "\n")


def download(page: Page) -> bytes:
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download").click()
    return Path(saved.value.path()).read_bytes()


def test_the_lines_stay_when_the_executor_is_gone(page: Page, site: Site) -> None:
    go_on, wait = site.gate("after-the-outage")
    job_id = site.watch(page, f"echo one; echo two; {wait}; echo three; : > printed; {FOR_EVER}")
    expect_lines(page, "one", "two")
    site.executor.kill()
    try:
        expect(card(page, "Logs")).to_contain_text("cannot be read for now")
        go_on.touch()
        eventually(lambda: list(site.folder.glob("runs/**/printed")), "the last line")
        site.server.run("cancel", job_id)
        expect(card(page, "Logs")).to_contain_text(re.compile("end may be missing.*has not sent"))
        expect_lines(page, "one", "two")
        assert download(page) == b"one\ntwo\n"
        expect(page.get_by_role("alert")).to_contain_text("only the lines of this page")

        newcomer = page.context.new_page()
        newcomer.goto(page.url)
        expect(card(newcomer, "Logs")).to_contain_text("No output is stored")
        assert "has not sent" in site.server.run("logs", job_id).stderr
    finally:
        site.executor.start()
    expect_lines(page, "one", "two", "three")
    expect(card(page, "Logs")).not_to_contain_text("may be missing")


def test_a_progress_bar_is_live_and_ends_as_one_line(page: Page, site: Site) -> None:
    (half, until_half), (done, until_done) = site.gate("half"), site.gate("done")
    # The first piece ends within a character, and the second within a code.
    pieces = [r"start\n\r 10%% \342\226", r"\210\r 50%% █\033[3", r"2m\r100%%\033[K\033[0m ok\n"]
    first, second, third = (f"printf '{piece}'" for piece in pieces)
    job_id = site.watch(page, f"{first}; {until_half}; {second}; {until_done}; {third}")
    expect_lines(page, "start", " 10% ")
    follower = site.server.start("logs", "--follow", job_id)
    half.touch()
    expect_lines(page, "start", " 50% █")
    follower.wait_for_text("50%")
    page.reload()
    expect_lines(page, "start", " 50% █")

    done.touch()
    expect_lines(page, "start", "100% ok")
    expect(page.locator(".log-green")).to_have_text("100%")
    printed = "start\n\r 10% █\r 50% █\x1b[32m\r100%\x1b[K\x1b[0m ok\n".encode()
    assert follower.wait() == 0
    assert follower.out_path.read_bytes() == printed == download(page)


def test_a_terminals_codes_move_and_erase_but_are_never_shown(page: Page, site: Site) -> None:
    printed = [
        r"outer 1\ninner 1\n\033[2A\router 2\033[2B\r",
        r"windows\r\n\n",
        r"abc\b\bX\033]0;title\007\033[?25l\033(B\n",
        r"gone\033[2K\033[1Gkept\n",
        r"\033[1;38;5;196mbold red\033[m\033[38;2;0;200;0m green\033[39m\033[2J\n",
    ]
    site.watch(page, f"printf '{''.join(printed)}'")
    expect_lines(page, "outer 2", "inner 1", "windows", "", "aXc", "kept", "bold red green")
    expect(page.locator(".log-bold.log-red")).to_have_text("bold red")
    expect(page.locator(".log-green")).to_have_text(" green")


def test_only_a_very_long_log_shrinks_in_a_restart_and_says_so(page: Page, site: Site) -> None:
    ordinary, long, silent = submit(
        site.server,
        job("seq -f 'epoch %g: the loss has fallen a little, and the rate is as it was' 3000"),
        job("seq 100000"),
        job("true"),
    )
    site.server.run("wait", ordinary, long, silent)
    site.executor.stop()
    site.server.process.stop()
    site.server.restart()
    try:
        page.goto(f"/ui/jobs/{ordinary}")
        expect(page.get_by_role("log")).to_contain_text("epoch 3000:")
        assert len(page.get_by_role("log").inner_text().split("epoch")) == 3001
        expect(card(page, "Logs").locator(".notice")).to_have_count(0)

        page.goto(f"/ui/jobs/{long}")
        expect(card(page, "Logs")).to_contain_text(re.compile("no longer kept|only the latest"))
        kept = download(page).split()
        assert 50_000 < len(kept) < 100_000
        assert kept == [b"%d" % line for line in range(100_001 - len(kept), 100_001)]

        page.goto(f"/ui/jobs/{silent}")
        expect(card(page, "Logs")).to_contain_text("The run printed nothing")
    finally:
        site.executor.start()


def test_a_long_log_stands_still_while_it_is_read(page: Page, site: Site) -> None:
    more, wait = site.gate("more")
    site.watch(page, f"seq -f 'line %g' 6000; {wait}; seq -f 'line %g' 6001 70000")
    log = page.get_by_role("log")
    expect(log).to_contain_text("line 6000")
    log.evaluate("(box) => (box.scrollTop = 3000)")
    expect(page.get_by_role("button", name="Go to the end")).to_be_visible()
    position = "(box) => [box.scrollTop, box.textContent.slice(0, 10_000)]"
    before = log.evaluate(position)

    more.touch()
    expect(card(page, "Logs")).to_contain_text("only the latest lines")
    assert log.evaluate(position) == before
    page.get_by_role("button", name="Go to the end").click()
    expect(log).to_contain_text("line 70000")
    assert log.evaluate("(box) => box.scrollHeight - box.scrollTop - box.clientHeight") < 4
    page.get_by_role("button", name="Earlier lines").click()
    expect(log).to_contain_text("line 61000")


def test_search_finds_lines_that_are_not_drawn(page: Page, site: Site) -> None:
    site.watch(page, "echo 'Loss (a+b) first'; seq 12000; echo 'loss (a+b) last'")
    expect(page.get_by_role("log")).to_contain_text("last")
    expect(page.get_by_role("log")).not_to_contain_text("first")
    search, found = page.get_by_label("Search the log"), page.locator(".log-found")
    search.press_sequentially("LOSS (a+")
    expect(found).to_have_text("Loss (a+b) first")
    expect(card(page, "Logs")).to_contain_text("1 of 2 lines")
    search.press("Enter")
    expect(found).to_have_text("loss (a+b) last")
    expect(found.locator("mark")).to_be_in_viewport()
    page.reload()
    expect(found).to_have_text("Loss (a+b) first")
    search.fill("gain")
    expect(card(page, "Logs")).to_contain_text("No match")


def test_each_attempt_has_its_log(page: Page, site: Site) -> None:
    [job_id] = submit(site.server, job("echo $BERTH_RUN_ID; exit 3"), queue="patient")
    site.server.run("wait", job_id, code=1)
    runs = [run["id"] for run in site.server.json("describe", job_id)["runs"]]
    page.goto(f"/ui/jobs/{job_id}")
    expect_lines(page, runs[2])
    page.get_by_label("Attempt").select_option("1")
    expect_lines(page, runs[0])
    page.reload()
    expect_lines(page, runs[0])


def test_a_rank_and_a_container_are_chosen_in_the_url(page: Page, site: Site) -> None:
    member = job("echo rank $BERTH_GANG_RANK", annotations=gang("trio", 3))
    containers = member["podSpec"]["containers"]
    containers.append(containers[0] | {"name": "helper"})
    ids = submit(site.server, *[member] * 3)
    site.server.run("wait", *ids)
    page.goto(f"/ui/jobs/{ids[1]}")
    expect(page.get_by_label("Rank")).to_have_value("1")
    expect(page.get_by_role("log")).to_contain_text("rank 1")
    page.get_by_label("Rank").select_option("2")
    expect(page.get_by_role("log")).to_contain_text("rank 2")
    page.get_by_label("Container").select_option("helper")
    expect(page).to_have_url(f"/ui/jobs/{ids[1]}?rank=2&container=helper")
    expect(page.get_by_role("alert")).to_contain_text("main")
    page.goto(f"/ui/jobs/{ids[1]}?rank=3")
    expect(page.get_by_role("alert")).to_have_text("The job has no rank 3.")
