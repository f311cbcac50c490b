"""Finding jobs in the web page, and a job's own page."""

import re

from playwright.sync_api import Browser, Page, Route, expect

from browser import browser, card, cells, open_page, page, rows
from harness import Sandbox, Server
from small_site import FOR_EVER, MARKUP, site, submit
from specs import job

__all__ = ["browser", "page", "site"]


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
        ["120", "0", "0", "100", "20"]
    )
    rows(page, "Groups").nth(1).get_by_role("link").click()
    expect(cells(page, "Jobs", 2)).to_have_text(["queued", "running"])
    page.get_by_label("Group by").select_option("Pool")
    expect(cells(page, "Groups", 1)).to_have_text(["never placed", "gpu"])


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
        expect(page.locator("p.notice").first).to_have_text(
            re.compile(f"Cancelled by .*: {re.escape(MARKUP)}")
        )
        expect(page.get_by_role("button", name="Cancel…")).to_be_hidden()
        expect(page.locator("main img, main script")).to_have_count(0)
    assert server.state(job_id) == "cancelled"


def test_a_job_set_alone_covers_all_queues(page: Page) -> None:
    page.goto("/ui/jobs?jobSet=web")
    expect(cells(page, "Jobs", 4)).to_have_text(["vision", "speech", "vision"])
    expect(page.get_by_role("button", name="all 3")).to_be_visible()
    # Their client ids are ones that the command line made up.
    expect(cells(page, "Jobs", 3)).to_have_text([""] * 3)


def test_a_dialog_names_the_filter_in_force_and_not_what_is_only_typed(page: Page) -> None:
    for query, said in {
        "": "all queues, with no filter",
        "?jobSet=web&state=queued,running": "the filter (job set “web”, queued or running)",
    }.items():
        page.goto(f"/ui/jobs{query}")
        page.get_by_role("textbox", name="Queue").fill("speech")
        page.get_by_role("button", name="Cancel…").click()
        expect(page.get_by_role("dialog")).to_contain_text(said)


def test_typed_filters_outlast_other_choices(page: Page) -> None:
    page.goto("/ui/jobs")
    page.get_by_role("textbox", name="Queue").fill(" vision ")
    page.get_by_role("button", name="running").click()
    expect(cells(page, "Jobs", 4)).to_have_text(["vision"])
    page.get_by_role("textbox", name="Job set").fill("web")
    page.get_by_label("Submitted").select_option("Last day")
    page.get_by_role("textbox", name="Pool").fill("gpu")
    page.get_by_label("Group by").select_option("Node")
    expect(cells(page, "Groups", 1)).to_have_text(["local / big"])
    for name, text in (("Queue", "vision"), ("Job set", "web"), ("Pool", "gpu")):
        expect(page.get_by_role("textbox", name=name)).to_have_value(text)


def test_search_takes_an_id_its_end_or_a_client_id(page: Page, site: Server) -> None:
    job_id = next(each["id"] for each in site.json("jobs", "--state", "failed", "--limit", 1))
    box = page.get_by_role("search").get_by_role("textbox")
    page.goto("/ui/jobs")
    for text in (job_id, f" {job_id[-7:].upper()} ", "small-114"):
        box.fill(text)
        box.press("Enter")
        expect(page).to_have_url(f"/ui/jobs/{job_id}")
        page.go_back()
    box.fill("small")
    box.press("Enter")
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.get_by_role("textbox", name="Id, name or client id").fill("small-7")
    page.keyboard.press("Enter")
    expect(cells(page, "Jobs", 3)).to_have_text(["small-7"])


def test_a_slow_search_gives_way_to_the_next(page: Page) -> None:
    page.goto("/ui/pools")
    held: list[Route] = []
    page.route("**/jobs/list", lambda route: held.append(route), times=1)
    box = page.get_by_role("search").get_by_role("textbox")
    for text in ("small-1", "small-2"):
        box.fill(text)
        with page.expect_request("**/jobs/list"):
            box.press("Enter")
    expect(card(page, "Summary")).to_contain_text("small-2")
    address = page.url
    with page.expect_request_finished(lambda request: request == held[0].request):
        held[0].continue_()
    expect(page).to_have_url(address)
