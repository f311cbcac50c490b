"""Acting on jobs in the web page, and the views of arrays and pipelines."""

import re
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import Browser, Locator, Page, Route, expect

from browser import browser, card, cells, open_page, rows, sign_in
from harness import Postgres, Sandbox, Server, eventually
from showcase import PASSWORD, acting_as
from small_site import FOR_EVER
from specs import Object, gang, job, job_file, node, node_list

__all__ = ["browser"]


class Lab:
    """`admin` may do all. `ann` and `bob` may submit to the queue `lab`, and act on their own."""

    def __init__(self, sandbox: Sandbox, database: str) -> None:
        users = {name: {"password": PASSWORD, "groups": [name]} for name in ("admin", "ann", "bob")}
        granted = {"create_queue": ["admin"], "execute_jobs": ["admin"]}
        config = {"auth": {"basicAuth": {"users": users}, "permissionGroupMapping": granted}}
        self.server: Server = sandbox.server(database, "--config", sandbox.write("c.json", config))
        self.admin = acting_as(self.server, "admin")
        grant = {
            "subjects": [{"kind": "User", "name": name} for name in ("ann", "bob")],
            "verbs": ["submit", "cancel_own", "reprioritize_own"],
        }
        self.admin.run("queue", "create", "school")
        queue = {"kind": "Queue", "name": "lab", "parent": "school", "permissions": [grant]}
        self.admin.run("queue", "create", "-f", sandbox.write("lab.json", queue))
        self.admin.run("queue", "create", "other")
        nodes = sandbox.write("nodes.json", node_list(node("n", cpu=64, gpus=1)))
        self.admin.start("executor", "--backend", "simulated", "--name", "admin", "--nodes", nodes)
        # Every other job that asks for a GPU waits for this one.
        blocker = job(FOR_EVER, gpus=1, pod={"activeDeadlineSeconds": 3000})
        self.admin.wait_for_state(self.submit("blocker", blocker)[0], "running")

    def submit(
        self, job_set: str, *jobs: Object, user: str = "admin", queue: str = "lab"
    ) -> list[str]:
        file = self.server.sandbox.write("jobs.json", job_file(*jobs, queue=queue, job_set=job_set))
        return acting_as(self.server, user).submit(file)

    def states(self, *ids: str) -> list[str]:
        return [self.admin.state(each) for each in ids]


def waiting(**ties: str) -> Object:
    return job(gpus=1, annotations={f"berth/{key}": value for key, value in ties.items()})


def step(script: str, **ties: str) -> Object:
    return job(script, annotations={f"berth/{key}": value for key, value in ties.items()})


@pytest.fixture(scope="module")
def lab(module_sandbox: Sandbox, postgres: Postgres) -> Lab:
    return Lab(module_sandbox, postgres.new_database())


def enter(page: Page, user: str) -> None:
    page.goto("/ui/nowhere")
    sign_in(page, user, PASSWORD)
    expect(page.get_by_role("banner")).to_contain_text(user)


@pytest.fixture(scope="module")
def page(browser: Browser, lab: Lab) -> Iterator[Page]:
    with open_page(browser, lab.server.url) as opened:
        enter(opened, "admin")
        yield opened


def ask(page: Page, action: str, confirmation: str) -> Locator:
    """Opens the dialog, and gives its button once that has the count."""
    page.get_by_role("button", name=f"{action}…").click()
    button = page.get_by_role("dialog").get_by_role("button", name=confirmation, exact=True)
    expect(button).to_have_attribute("aria-disabled", "false")
    return button


def report(page: Page) -> Locator:
    return page.locator(".action-report")


def test_cancelling_a_member_says_what_goes_with_it_and_who_did_it(page: Page, lab: Lab) -> None:
    member = job(FOR_EVER, annotations=gang("trio", 3))
    members = lab.submit("gang", member, member, member, user="ann")
    [child] = lab.submit("gang", step("true", after=members[0]), user="ann")
    page.goto(f"/ui/jobs/{members[1]}")
    button = ask(page, "Cancel", "Cancel 3 jobs")
    expect(page.get_by_role("dialog")).to_contain_text(
        re.compile("one member ends the whole gang: 3 jobs.*needs them to succeed is cancelled too")
    )
    page.get_by_label("Reason").fill("wrong data")
    button.click()
    expect(report(page)).to_have_text("3 jobs cancelled.")
    expect(report(page)).to_be_focused()
    expect(page.locator("p.notice").first).to_have_text("Cancelled by admin: wrong data")
    lab.admin.wait_for_state(child, "cancelled")
    assert lab.states(*members) == ["cancelled"] * 3


def test_failed_means_the_same_in_chips_and_groups(page: Page, lab: Lab) -> None:
    ids = lab.submit("mixed", job("exit 1"), job(cpu=999), job(cpu=999))
    eventually(lambda: lab.states(*ids) == ["failed", "rejected", "rejected"], "the ends")
    page.goto("/ui/jobs?jobSet=mixed&by=queue")
    expect(rows(page, "Groups")).to_have_count(1)
    titles = page.get_by_role("columnheader").all_inner_texts()
    for state, jobs in (("failed", 1), ("rejected", 2)):
        expect(page.get_by_role("button", name=f"{state} {jobs}")).to_be_visible()
        expect(cells(page, "Groups", titles.index(state.title()) + 1)).to_have_text(str(jobs))


def test_an_estimate_is_in_local_time(browser: Browser, lab: Lab) -> None:
    [job_id] = lab.submit("estimate", waiting())
    with open_page(browser, lab.server.url) as page:
        zone = {"timezoneId": "Asia/Kathmandu"}
        page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", zone)
        page.goto(f"/ui/jobs/{job_id}")
        with page.expect_response("**/why") as answer:
            sign_in(page, "ann", PASSWORD)
        [said, *_] = re.findall(r"\d{4}-\S+Z", answer.value.json()["summary"])
        local = datetime.fromisoformat(said).astimezone(ZoneInfo(zone["timezoneId"]))
        expect(card(page, "Why it waits")).to_contain_text(f"{local:%Y-%m-%d %H:%M:%S}")
        expect(card(page, "Why it waits")).not_to_contain_text(said)


def test_a_selection_is_held_released_moved_and_rerun(page: Page, lab: Lab) -> None:
    first, second, third, ended = lab.submit("some", *[waiting()] * 3, job("exit 1"))
    lab.admin.wait_for_state(ended, "failed")
    page.goto("/ui/jobs?jobSet=some")
    for each in (first, third, ended):
        page.get_by_label(f"Select {each}").check()
    expect(page.get_by_role("button", name="Release…")).to_be_hidden()
    ask(page, "Hold", "Hold 2 jobs").click()
    expect(cells(page, "Jobs", 2)).to_have_text(
        ["failed", "queued, held", "queued", "queued, held"]
    )

    button = ask(page, "Release", "Release 2 jobs")
    lab.admin.run("release", first)
    button.click()
    expect(report(page)).to_have_text("2 jobs no longer held.")
    expect(cells(page, "Jobs", 2)).to_have_text(["failed", "queued", "queued", "queued"])

    page.get_by_label(f"Select {second}").check()
    ask(page, "Move to front", "Move 1 job to the front").click()
    expect(report(page)).to_have_text("1 job moved to the front.")
    assert "It is behind" in lab.admin.run("why", first).stdout
    assert "It is behind" not in lab.admin.run("why", second).stdout

    page.get_by_label("Select page").check()
    ask(page, "Rerun", "Rerun 1 job").click()
    page.get_by_role("link", name="Open the rerun").click()
    expect(card(page, "Labels")).to_contain_text(ended)


def test_a_rerun_in_doubt_is_repeated_without_duplicates(page: Page, lab: Lab) -> None:
    ids = lab.submit("doubt", job("exit 1"), job("exit 1"))
    eventually(lambda: lab.states(*ids) == ["failed"] * 2, "the ends")

    def lose_the_answer(route: Route) -> None:
        assert route.fetch().ok
        route.abort()

    page.goto("/ui/jobs?jobSet=doubt")
    page.route("**/jobs/rerun", lose_the_answer, times=1)
    ask(page, "Rerun", "Rerun 2 jobs").click()
    expect(report(page)).to_contain_text("2 may or may not have been.")
    # The reruns now match the filter too.
    expect(cells(page, "Jobs", 2)).to_have_text(["failed"] * 4)
    ask(page, "Try again", "Rerun 2 jobs").click()
    expect(report(page)).to_have_text("2 jobs submitted again. Open the first rerun")
    page.reload()
    expect(cells(page, "Jobs", 2)).to_have_text(["failed"] * 4)

    ask(page, "Rerun", "Rerun 4 jobs").click()
    expect(rows(page, "Jobs")).to_have_count(8)


def test_a_whole_filter_is_only_what_was_counted_and_allowed(browser: Browser, lab: Lab) -> None:
    own = lab.submit("shared", *[waiting()] * 60, user="ann")
    others = lab.submit("shared", waiting(), user="bob") + lab.submit(
        "shared", waiting(), queue="other"
    )
    with open_page(browser, lab.server.url) as page:
        enter(page, "ann")
        # She has no rights on `school` itself.
        page.goto("/ui/jobs?jobSet=shared&queue=school")
        ask(page, "Move to front", "Move 60 jobs to the front").click()
        expect(report(page)).to_have_text("60 jobs moved to the front.")
        assert "It is behind" in lab.admin.run("why", others[0]).stdout
        ask(page, "Hold", "Hold 60 jobs").click()
        expect(report(page)).to_have_text("60 jobs now held.")
        expect(cells(page, "Jobs", 2)).to_have_text(["queued"] + ["queued, held"] * 49)

        page.goto("/ui/jobs?jobSet=shared")
        button = ask(page, "Cancel", "Cancel 60 jobs")
        expect(page.get_by_role("dialog")).to_contain_text(
            "Left out: 2 jobs that you may not cancel"
        )
        late = lab.submit("shared", waiting(), user="ann")
        lab.admin.run("cancel", own[0])
        button.click()
        expect(report(page)).to_have_text("59 of 60 jobs cancelled. 1 had ended meanwhile.")
        expect(page.get_by_role("button", name="cancelled 60")).to_be_visible()
        assert lab.states(*others, *late) == ["queued"] * 3

        page.get_by_label(f"Select {others[0]}").check()
        expect(page.get_by_role("group", name="Actions").get_by_role("button")).to_have_count(0)

        page.get_by_label(f"Select {others[0]}").uncheck()
        ask(page, "Rerun", "Rerun 60 jobs").click()
        expect(page.get_by_role("button", name="queued 63")).to_be_visible()


def test_a_large_array_and_an_action_that_is_cut_off(page: Page, lab: Lab) -> None:
    [array] = lab.submit("large", waiting(array="1-20500", hold="true"), queue="other")
    lab.admin.run("hold", array)
    page.goto(f"/ui/arrays/{array}")
    expect(card(page, "Tasks").locator("a.task")).to_have_count(205)
    card(page, "Tasks").get_by_role("link", name="Tasks 301–400: 100 queued").click()
    expect(card(page, "Tasks").get_by_role("link", name="Task 400: queued")).to_be_visible()

    batches = []

    def lose_the_second(route: Route) -> None:
        batches.append(route)
        route.continue_() if len(batches) == 1 else route.abort()

    page.route("**/jobs/act", lose_the_second)
    ask(page, "Cancel", "Cancel 20,500 jobs").click()
    expect(report(page)).to_contain_text(
        "10,000 of 20,500 jobs cancelled. 10,000 may or may not have been. "
        "Stopped with 500 untouched."
    )
    page.unroute_all()
    ask(page, "Cancel", "Cancel 10,500 jobs").click()
    expect(card(page, "Progress")).to_contain_text("20,500 cancelled")


def test_an_array_is_one_row_and_a_grid(page: Page, lab: Lab) -> None:
    [array] = lab.submit("sweep", step("true", array="0-118:2", name="sweep", hold="true"))
    lab.admin.run("cancel", f"{array}_4")
    lab.admin.run("release", array)
    lab.admin.run("wait", array, code=1)
    page.goto("/ui/jobs?jobSet=sweep")
    expect(rows(page, "Jobs")).to_have_text(
        [re.compile("59 succeeded, 1 cancelledsweep array of 60")]
    )
    page.get_by_role("search").get_by_role("textbox").fill("sweep")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"/ui/arrays/{array}")
    tasks = card(page, "Tasks").get_by_role("link")
    expect(tasks).to_have_text(["✓", "✓", "–", *["✓"] * 57])
    tasks.first.focus()
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(card(page, "Summary")).to_contain_text("Array index4")
    page.goto(f"/ui/jobs/{array}")
    card(page, "Progress").get_by_role("link", name="1 cancelled").click()
    expect(cells(page, "Jobs", 3)).to_have_text(["sweep task 4"])


def test_a_pipeline_is_a_graph_in_both_directions(page: Page, lab: Lab) -> None:
    member = job(annotations=gang("pair", 2) | {"berth/name": "train", "berth/after": "shards"})
    ids = lab.submit(
        "pipeline",
        step(FOR_EVER, name="fetch"),
        step("true", name="shards", array="1-30", after="fetch"),
        member,
        member,
    )
    lab.submit("later", step("true", name="alert", afterFailure=ids[2], afterAny=ids[0]))
    page.goto(f"/ui/jobs/{ids[3]}")
    boxes = card(page, "Pipeline").get_by_role("link")
    expect(boxes).to_have_text(
        ["fetchrunning", "shardsarray of 3030 queued", "traingang of 22 queued", "alertqueued"]
    )
    expect(boxes.nth(2)).to_have_attribute("aria-current", "true")
    expect(boxes.last).to_have_accessible_description(
        re.compile(r"Follows .*train \(after failure\)")
    )
    lefts = [box.bounding_box()["x"] for box in boxes.all()]  # type: ignore[index]
    assert lefts == sorted(set(lefts))
    boxes.nth(1).click()
    expect(page).to_have_url(f"/ui/arrays/{ids[1]}")
    expect(boxes).to_have_count(4)


def test_a_large_pipeline_is_cut_short_and_says_so(page: Page, lab: Lab) -> None:
    root, *_ = lab.submit("fan", waiting(name="root"), *[waiting(after="root")] * 250)
    page.goto(f"/ui/jobs/{root}")
    expect(card(page, "Pipeline").get_by_role("link")).to_have_count(200)
    expect(card(page, "Pipeline")).to_contain_text("Only the nearest 200 steps")
