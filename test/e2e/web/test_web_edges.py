"""The web page with the longest names on a phone, pasted text, and bookmarks that have aged."""

import pytest
from playwright.sync_api import Locator, Page, expect

from browser import browser, card, cells, page, rows
from harness import Sandbox, Server
from showcase import BLOCK, RACK, labelled
from small_site import FOR_EVER, submit
from specs import gang, job, node, node_list

__all__ = ["browser", "page"]

PHONE = 390
POOL = "p" * 63
OTHER_GPU = "accelerators.example.org/gpu"


@pytest.fixture(scope="module")
def site(module_sandbox: Sandbox) -> Server:
    """One job runs, and a gang of two has failed."""
    only = labelled(node("only", POOL), {BLOCK: "b" * 63, RACK: "r"})
    only["status"]["allocatable"][OTHER_GPU] = "4"
    nodes = module_sandbox.write("nodes.json", node_list(only))
    config = module_sandbox.write("config.json", {"scheduling": {"topologyLevels": [BLOCK, RACK]}})
    server = module_sandbox.up("--nodes", nodes, "--config", config)
    members = [job("exit 3", annotations=gang("pair", 2))] * 2
    server.run("wait", *submit(server, *members, job_set="ended"), code=None)
    server.wait_for_state(submit(server, job(FOR_EVER, name="runner"))[0], "running")
    return server


@pytest.fixture
def phone(page: Page) -> Page:
    page.set_viewport_size({"width": PHONE, "height": 800})
    return page


def right_edge(element: Locator) -> float:
    return float(element.evaluate("element => element.getBoundingClientRect().right"))


@pytest.mark.parametrize(
    ("view", "title"), [("queues", f"Pool {POOL}"), ("nodes/topology", f"local / {'b' * 63} / r")]
)
def test_a_long_name_does_not_widen_a_phone(phone: Page, view: str, title: str) -> None:
    phone.goto(f"/ui/{view}")
    expect(card(phone, title)).to_be_visible()
    assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE


def test_a_resources_name_does_not_run_into_its_figures(phone: Page) -> None:
    phone.goto("/ui/clusters")
    cell = phone.locator(f'td[data-title="{OTHER_GPU}"]')
    expect(cell).to_contain_text("0 of 4")
    # The title is drawn by a style, and so has no element to measure.
    wrap = cell.evaluate("cell => getComputedStyle(cell, '::before').whiteSpace")
    assert wrap == "normal"


def test_a_phone_shows_where_a_job_ran_without_scrolling(phone: Page, site: Server) -> None:
    phone.goto(f"/ui/jobs/{site.json('jobs', 'runner')[0]['id']}")
    assert right_edge(cells(phone, "Timeline", 4).filter(has_text="local/only")) <= PHONE


def test_a_node_is_taken_as_a_jobs_page_writes_it(page: Page) -> None:
    page.goto("/ui/jobs?jobSet=web&node=local/only")
    expect(cells(page, "Jobs", 3)).to_have_text(["runner"])
    page.goto("/ui/jobs?jobSet=web&node=local/only&cluster=other")
    expect(page.get_by_text("No job matches")).to_be_visible()


def test_an_id_is_found_as_the_timeline_shortens_it(page: Page, site: Server) -> None:
    job_id = site.json("jobs", "runner")[0]["id"]
    page.goto(f"/ui/jobs?search=…{job_id[-6:]}")
    expect(cells(page, "Jobs", 3)).to_have_text(["runner"])
    page.get_by_label("Find a job").fill(f"…{job_id[-6:]}")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{site.url}/ui/jobs/{job_id}")


def test_a_state_counts_once_in_any_case(page: Page) -> None:
    page.goto("/ui/jobs?jobSet=web&state=RUNNING,Running")
    expect(page.get_by_role("button", name="running 1")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_text("1 job in this filter")).to_be_visible()


@pytest.mark.parametrize(("view", "table"), [("nodes?", "Nodes"), ("jobs?by=queue&", "Groups")])
def test_a_page_past_the_end_leads_back(page: Page, view: str, table: str) -> None:
    page.goto(f"/ui/{view}skip=5000")
    expect(page.get_by_text("This page is past the end")).to_be_visible()
    page.get_by_role("link", name="Previous").click()
    expect(rows(page, table)).to_have_count(1)


def test_the_rerun_of_a_gang_can_be_opened(page: Page, site: Server) -> None:
    def ids() -> set[str]:
        return {each["id"] for each in site.json("jobs", "--job-set", "ended")}

    before = ids()
    page.goto(f"/ui/jobs/{min(before)}")
    page.get_by_role("button", name="Rerun…").click()
    page.get_by_role("button", name="Rerun 2 jobs").click()
    page.get_by_role("link", name="Open the first rerun").click()
    expect(page).to_have_url(f"{site.url}/ui/jobs/{min(ids() - before)}")
