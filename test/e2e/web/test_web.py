"""Every view of the web page, in Chromium."""

import re

import pytest
from playwright.sync_api import Browser, Page, Route, expect

from browser import browser, card, cells, open_page, rows
from harness import ROOT, Sandbox, Server
from small_site import FOR_EVER, MARKUP, page, site, submit
from specs import job

__all__ = ["browser", "page", "site"]


def test_pools(page: Page) -> None:
    page.goto("/")
    expect(page).to_have_url("/ui/pools")
    expect(page).to_have_title("Pools · Berth")
    expect(card(page, "gpu")).to_contain_text(
        re.compile("GPU8 of 8100%CPU2 of 326%.*2 running1 wait")
    )
    expect(card(page, "cpu")).to_contain_text("Memory0 of 128 GiB")
    card(page, "cpu").get_by_role("link", name="2 nodes").click()
    expect(cells(page, "Nodes", 1)).to_have_text(["small-1", "small-2 cordoned"])


def test_queues(page: Page) -> None:
    page.goto("/ui/queues")
    expect(rows(page, "Shares of gpu")).to_have_text(["speech25%20%25%", "vision75%80%125%"])
    bar = rows(page, "Shares of gpu").last
    expect(bar.locator(".share")).to_have_attribute("style", "left: 0%; width: 75%;")
    expect(bar.locator(".mark")).to_have_attribute("style", "left: 80%;")
    expect(rows(page, "Queues").last).to_have_text("vision 30 CPUs111")
    page.goto("/ui/queues?pool=cpu")
    expect(page.get_by_text("No shares to chart")).to_be_visible()


def test_clusters_and_nodes(page: Page) -> None:
    page.goto("/ui/clusters")
    expect(page.get_by_role("heading", level=2)).to_contain_text("reporting")
    expect(page.locator("tbody tr").last).to_contain_text("gpu18 of 8100%")
    page.get_by_role("link", name="3 nodes").click()
    expect(page.locator(".node-map div span")).to_have_class(["fill-0", "closed", "fill-3"])
    page.get_by_label("Name contains").press_sequentially("big")
    page.reload()
    expect(cells(page, "Nodes", 1)).to_have_text(["big"])
    page.get_by_role("link", name="big").click()
    expect(cells(page, "Jobs", 4)).to_have_text(["speech", "vision"])


def test_jobs_are_filtered_and_paged(page: Page) -> None:
    def expect_jobs(numbers: range) -> None:
        expect(cells(page, "Jobs", 3)).to_have_text([f"small-{n}" for n in numbers])

    page.goto("/ui/jobs")
    page.get_by_role("textbox", name="Job set").fill("sweep")
    page.keyboard.press("Enter")
    expect_jobs(range(119, 69, -1))
    page.get_by_role("textbox", name="Queue").fill("default")
    page.keyboard.press("Enter")
    expect_jobs(range(119, 69, -1))
    page.get_by_role("link", name="Older").click()
    expect_jobs(range(69, 19, -1))
    page.get_by_role("link", name="Older").click()
    expect_jobs(range(19, -1, -1))
    page.get_by_role("link", name="Newer").click()
    page.reload()
    expect_jobs(range(69, 19, -1))

    page.get_by_role("button", name="failed 20").click()
    expect_jobs(range(114, -1, -6))
    page.get_by_label("Submitted").select_option("Last hour")
    expect_jobs(range(114, -1, -6))
    page.get_by_role("textbox", name="Owner").fill("somebody else")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("textbox", name="Owner")).to_be_empty()
    expect_jobs(range(114, -1, -6))


def test_jobs_are_grouped(page: Page) -> None:
    page.goto("/ui/jobs")
    page.get_by_label("Group by").select_option("Job set")
    expect(cells(page, "Groups", 1)).to_have_text(
        ["default / sweep", "vision / web", "speech / web"]
    )
    expect(rows(page, "Groups").first.locator("td.number")).to_contain_text(
        ["120", "0", "0", "100", "20", "0"]
    )
    rows(page, "Groups").nth(1).get_by_role("link").click()
    expect(cells(page, "Jobs", 2)).to_have_text(["queued", "running"])
    page.get_by_label("Group by").select_option("Pool")
    expect(cells(page, "Groups", 1)).to_have_text(["never placed", "gpu"])


def test_where_would_this_run(page: Page) -> None:
    page.goto("/ui/where")
    page.get_by_role("button", name="Check").click()
    expect(card(page, "Job 1 (train)")).to_contain_text("would wait")
    expect(rows(page, "Verdicts")).to_have_text(["gpufits", re.compile("cpuno.*needs")])

    file = page.get_by_label("Job file")
    file.fill((ROOT / "examples/jobs.yaml").read_text().replace("clientId: big", "clientid_: big"))
    file.press("Control+Enter")
    expect(card(page, "Job 1 (preprocess)")).to_contain_text("would start now")
    expect(card(page, "Job 4 (pretrain)")).to_contain_text("would be rejected")
    expect(page.get_by_text("clientid_").last).to_contain_text("job file:")

    file.fill("#!/bin/sh\n#SBATCH --job-name=scan --array=1-3 --mail-type=END\ntrue\n")
    file.press("Control+Enter")
    expect(card(page, "Job 1 (scan)")).to_contain_text("would start now")
    expect(page.get_by_text("--mail-type").last).to_contain_text("job file:2")

    file.fill("jobs:\n- podSpec:\n    containers: 7\n")
    file.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("job file:3")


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
        ("/ui/jobs?by=queue&skip=900", "No job matches"),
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


def test_a_job_full_of_markup_from_start_to_cancel(browser: Browser, sandbox: Sandbox) -> None:
    server = sandbox.up("--no-executor")
    go_on = sandbox.folder / "go-on"
    script = f"echo '{MARKUP}'; until [ -e {go_on} ]; do sleep 0.1; done; echo žluť; {FOR_EVER}"
    item = job(script, clientId=MARKUP, annotations={"note": MARKUP})
    [job_id] = submit(server, item, job_set=MARKUP)

    # The server refuses such a label, so it is added on the way to the page.
    def add_label(route: Route) -> None:
        described = route.fetch().json()
        described["spec"]["labels"] = {MARKUP: MARKUP}
        route.fulfill(json=described)

    with open_page(browser, server.url) as page:
        page.route(f"**/berth/v1/jobs/{job_id}", add_label)
        for view in ("jobs?by=jobSet", "jobs"):
            page.goto(f"/ui/{view}")
            expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
        page.get_by_role("link", name=job_id).click()
        expect(card(page, "Why it waits")).to_contain_text("No executor has reported")

        flags = ["--data", sandbox.folder / "runs", "--usage-interval=1s", "--stop-runs-on-exit"]
        server.executor("--backend", "process", *flags)
        expect(page.get_by_role("log")).to_have_text(MARKUP)
        go_on.touch()
        expect(page.get_by_role("log")).to_have_text(f"{MARKUP}\nžluť")
        for title in ("Summary", "Labels", "Annotations", "Spec"):
            expect(card(page, title)).to_contain_text(MARKUP)
        page.unroute_all(behavior="wait")
        expect(card(page, "Usage")).to_contain_text(
            re.compile("Memorymean .*iB, peak .* of 64 MiB")
        )

        page.get_by_role("link", name="Pools").click()
        expect(card(page, "default")).to_contain_text(
            re.compile(r"iB in use, .*% of what measured")
        )
        page.go_back()
        page.get_by_role("button", name="Cancel…").click()
        page.get_by_label("Reason").fill(MARKUP)
        page.get_by_role("button", name="Cancel the job").click()
        expect(cells(page, "Timeline", 1)).to_contain_text(
            ["queued", "leased", "running", "cancelled"]
        )
        expect(page.locator(".notice")).to_have_text(MARKUP)
        expect(page.get_by_role("button", name="Cancel…")).to_be_hidden()
        expect(page.locator("main img, main script")).to_have_count(0)
    assert server.state(job_id) == "cancelled"


def test_each_attempt_has_its_steps_and_its_log(browser: Browser, sandbox: Sandbox) -> None:
    config = {"scheduling": {"retryBackoff": "10ms", "retryPolicy": {"enabled": True}}}
    server = sandbox.up("--config", sandbox.write("config.json", config))
    server.run("retry-policy", "create", "-f", ROOT / "examples/retry-policy.yaml")
    server.run("queue", "update", "default", "--retry-policies", "patient")
    [job_id] = submit(server, job("echo $BERTH_RUN_ID; exit 3"))
    server.run("wait", job_id, code=1)
    runs = [run["id"] for run in server.json("describe", job_id)["runs"]]
    with open_page(browser, server.url) as page:
        page.goto(f"/ui/jobs/{job_id}")
        expect(cells(page, "Timeline", 1)).to_contain_text(["queued", "running", "failed"] * 3)
        expect(cells(page, "Timeline", 4).last).to_contain_text("code 3")
        expect(page.get_by_role("log")).to_have_text(runs[2])
        page.get_by_label("Attempt").select_option("1")
        expect(page.get_by_role("log")).to_have_text(runs[0])
