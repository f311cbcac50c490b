"""Queues in the web page: their shares, their tree, and operators' changes."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import Browser, Locator, Page, expect

from browser import browser, card, cells, open_page, page, rows, sign_in
from harness import Postgres, Sandbox, Server, eventually
from past_use import Use, store_past_use
from showcase import PASSWORD, acting_as
from small_site import FOR_EVER, MARKUP, submit
from specs import Object, job, node, node_list
from wire import Api

__all__ = ["browser", "page"]

GPU = "nvidia.com/gpu"
PREEMPTIBLE = {"priorityClassName": "armada-preemptible"}
GUARANTEES = {"research": 12, "vision": 8, "teaching": 4}
HELD = {"vision": 2, "language": 3, "courses": 6, "guest": 1}
GPUS_PER_NODE = 4
NODES = 4
SMALL_QUEUES = [f"small-{number}" for number in range(10)]


def queue(name: str, parent: str = "", **settings: object) -> Object:
    return {"queue": {"name": name, "priorityFactor": 1}, "parent": parent, **settings}


def define(server: Server, *queues: Object) -> None:
    answer = Api(server).http("POST", "/berth/v1/definitions", {"queues": queues})
    assert answer.status == 200, answer.text


def definition_of(server: Server, name: str) -> Object:
    [status] = Api(server).http("GET", f"/berth/v1/queues?name={name}").json()["queues"]
    return dict(status["definition"])


def gpus(amount: int) -> list[Object]:
    return [{"resource": GPU, "amount": str(amount)}]


@pytest.fixture(scope="module")
def site(module_sandbox: Sandbox, postgres: Postgres) -> Server:
    """The lab's queues hold `HELD` GPUs. One queue holds most CPUs, and ten want them."""
    database = postgres.new_database()
    server = module_sandbox.server(database)
    define(
        server,
        *(
            queue(name, parent, guarantees=gpus(GUARANTEES[name]))
            for name, parent in (("vision", "research"), ("teaching", ""))
        ),
        queue("research", guarantees=gpus(GUARANTEES["research"]), limits=gpus(14)),
        queue("language", "research", limits=gpus(3)),
        queue("courses", "teaching"),
        queue("guest"),
        queue("small"),
        *(queue(name, "small") for name in SMALL_QUEUES),
        {"queue": {"name": "whale", "priorityFactor": 100}},
    )
    nodes = [node(f"gpu-{n}", "gpu", gpus=GPUS_PER_NODE) for n in range(NODES)]
    file = module_sandbox.write("nodes.json", node_list(*nodes, node("cpu", "cpu", cpu=100)))
    server.executor("--backend", "simulated", "--nodes", file)
    server.wait_for_nodes(NODES + 1)

    def on_cpus(cpus: int) -> Object:
        return job(FOR_EVER, cpus, annotations={"berth/pools": "cpu"})

    server.wait_for_state(submit(server, on_cpus(80), queue="whale")[0], "running")
    for name in SMALL_QUEUES:
        submit(server, on_cpus(2), on_cpus(30), queue=name)
    for name, held in HELD.items():
        submit(server, *[job(FOR_EVER, gpus=1, pod=PREEMPTIBLE)] * held, queue=name)
    running = sum(HELD.values()) + len(SMALL_QUEUES) + 1
    eventually(lambda: len(server.json("jobs", "--state", "running")) == running, "all to start")
    return server


def row_of(page: Page, name: str) -> Locator:
    return rows(page, "Queues").filter(has=page.get_by_role("link", name=name, exact=True))


def names_in_tree(page: Page) -> Locator:
    return cells(page, "Queues", 1).get_by_role("link")


def test_the_overview_keeps_the_queue_that_holds_the_pool_and_sums_the_rest(page: Page) -> None:
    page.goto("/ui/queues")
    expect(cells(page, "Shares of cpu", 1)).to_have_text([*SMALL_QUEUES[:6], "whale", "4 others"])
    expect(cells(page, "Shares of cpu", 3)).to_have_text([*["2%"] * 6, "80%", f"{4 * 2}%"])
    expect(cells(page, "Shares of cpu", 5).last).to_have_text(f"{4 * 32}%")
    whale = rows(page, "Shares of cpu").nth(6)
    expect(whale.locator(".share")).to_have_attribute("style", "left: 0%; width: 80%;")
    expect(whale.locator(".mark")).to_have_attribute("style", re.compile(r"left: 0\.\d+%"))

    page.get_by_role("link", name="All 11 queues").click()
    expect(cells(page, "Shares of cpu", 1)).to_have_text(["whale", *SMALL_QUEUES])
    expect(card(page, "Pool gpu")).to_be_hidden()
    page.goto("/ui/queues?pool=tpu")
    expect(page.get_by_text("No shares to chart")).to_be_visible()


def test_what_is_borrowed_is_what_is_lent(page: Page, site: Server) -> None:
    page.goto("/ui/queues")
    research = HELD["vision"] + HELD["language"]
    free = NODES * GPUS_PER_NODE - sum(HELD.values())
    beyond = HELD["courses"] - GUARANTEES["teaching"]
    lent = beyond + HELD["guest"]
    for name, said in {
        "research": f"{research} of 12 GPUs · lends {lent} · {free} idle",
        "vision": f"2 of 8 GPUs · lends {8 - HELD['vision'] - free} · {free} idle",
        "language": "",
        "teaching": f"{HELD['courses']} of 4 GPUs · borrows {beyond}",
        "guest": "borrows 1 GPU",
    }.items():
        expect(row_of(page, name).get_by_role("cell").nth(1)).to_have_text(said)
    expect(row_of(page, "research").get_by_role("cell").nth(2)).to_have_text("5 of 14 GPUs")
    expect(row_of(page, "language").get_by_role("cell").nth(2)).to_have_text("3 of 3 GPUs reached")

    # With 32 GPUs promised of 16, each guarantee is halved.
    site.run("queue", "update", "guest", "--guarantee", f"{GPU}=16")
    for name, stated in GUARANTEES.items():
        expect(row_of(page, name)).to_contain_text(
            re.compile(f"of {stated // 2} GPUs.* shrunk from {stated}")
        )
    define(site, queue("guest"))


def test_a_queues_own_view_has_what_holds_for_it_from_above(page: Page) -> None:
    page.goto("/ui/queues")
    row_of(page, "language").get_by_role("link", name="language").click()
    expect(page).to_have_title("Queue language · Berth")
    expect(card(page, "Limits")).to_contain_text("3 of 3 GPUs reachedFor all of research5 of 14")
    expect(card(page, "Guarantees")).to_contain_text("For all of research5 of 12 GPUs")
    expect(rows(page, "Shares")).to_contain_text(["3 GPUs"])
    card(page, "Summary").get_by_role("link", name="research").click()
    expect(names_in_tree(page)).to_have_text(["language", "vision"])
    card(page, "Summary").get_by_role("link", name="5", exact=True).click()
    expect(rows(page, "Jobs")).to_have_count(5)
    page.goto("/ui/queues/details?name=absent")
    expect(page.get_by_text("There is no such queue")).to_be_visible()


def test_an_edit_keeps_hidden_fields_and_anothers_change(page: Page, site: Server) -> None:
    hidden = {
        "labels": {"cost-centre": "7"},
        "resourceLimits": {"cpu": 0.5, GPU: 0},
        "resourceLimitsByPriorityClassName": {
            "armada-default": {"maximumResourceFraction": {"cpu": 0.25}}
        },
        "permissions": [{"subjects": [{"kind": "Group", "name": "a, b"}], "verbs": ["watch"]}],
    }
    define(site, {"queue": {"name": "edited", "priorityFactor": 1, **hidden}, "limits": gpus(1)})
    page.goto("/ui/queues/details?name=edited")
    page.get_by_role("button", name="Edit…").click()
    site.run("queue", "update", "edited", "--priority-factor", 4, "--share-by-user")
    site.run("queue", "cordon", "edited")
    meanwhile = definition_of(site, "edited")
    expect(page.locator("h1")).to_contain_text("cordoned")

    page.get_by_role("button", name="Remove limit 1").click()
    page.get_by_role("button", name="Add a budget").click()
    page.get_by_label("Budget 1: Hours").fill("many")
    page.get_by_label("Budget 1: Per").select_option("week")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("hours")
    page.get_by_label("Budget 1: Hours").fill("12.5")
    page.keyboard.press("Enter")
    expect(card(page, "Budgets")).to_contain_text("0 of 12.5 GPU hours this week")
    expect(page.get_by_role("button", name="Edit…")).to_be_focused()
    del meanwhile["limits"]
    budgets = [{"resource": GPU, "hours": 12.5, "per": "week"}]
    assert definition_of(site, "edited") == meanwhile | {"budgets": budgets}

    page.get_by_role("button", name="Edit…").click()
    site.run("queue", "update", "edited", "--priority-factor", 5)
    page.get_by_label("Priority factor").fill("6")
    page.get_by_label("Default namespace").fill("ours")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("priorityFactor: somebody has changed it")
    stored = definition_of(site, "edited")
    assert stored["queue"]["priorityFactor"] == 5 and "defaultNamespace" not in stored

    site.run("queue", "delete", "edited")
    expect(page.get_by_text("There is no such queue")).to_be_visible()


def test_anothers_cordon_does_not_turn_an_open_dialog_round(page: Page, site: Server) -> None:
    define(site, queue("contested"))
    page.goto("/ui/queues/details?name=contested")
    page.get_by_role("button", name="Cordon…").click()
    site.run("queue", "cordon", "contested")
    expect(page.locator("h1")).to_contain_text("cordoned")
    page.get_by_role("button", name="Cordon the queue", exact=True).click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert definition_of(site, "contested")["queue"]["cordoned"]
    site.run("queue", "delete", "contested")


def test_a_new_queue_replaces_none(page: Page, site: Server) -> None:
    page.goto("/ui/queues/details?name=teaching")
    page.get_by_role("button", name="New queue below it…").click()
    form = page.get_by_role("dialog")
    form.get_by_label("Name", exact=True).fill("vision")
    page.keyboard.press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("queue vision exists")

    name = f"../{MARKUP}?a=b#c"
    form.get_by_label("Name", exact=True).fill(name)
    form.get_by_role("button", name="Add a guarantee").click()
    form.get_by_label("Guarantee 1: Amount").fill("5")
    page.keyboard.press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("come to 5 GPUs, and its own is 4 GPUs")
    form.get_by_role("button", name="Remove guarantee 1").click()
    form.get_by_label("Owning groups").fill("tutors, staff ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Queue {name}")
    page.reload()
    expect(card(page, "Summary")).to_contain_text(re.compile("Inteaching.*tutors, group staff"))
    site.run("queue", "delete", name)


def test_an_edit_neither_renames_a_queue_nor_brings_one_back(site: Server) -> None:
    for before, after, said in (
        ("guest", "vision", "cannot be renamed"),
        ("gone", "gone", "does not exist"),
    ):
        edit = {"before": queue(before), "after": queue(after, shareByUser=True)}
        assert said in Api(site).http("POST", "/berth/v1/queues/edit", edit).text


def test_a_thousand_queues_and_their_budgets(
    browser: Browser, sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    server = sandbox.server(database)
    departments = [f"dept,{number}" for number in range(10)]
    teams = {name: [f"team-{name[-1]}-{n:02}" for n in range(99)] for name in departments}
    budgets = {"dept,0": 1000, "dept,1": 110, "dept,2": 100}
    define(
        server,
        *(queue(team, name) for name in departments for team in teams[name]),
        *(queue(name) for name in departments if name not in budgets),
        *(
            queue(name, budgets=[{"resource": GPU, "hours": hours, "per": "month"}])
            for name, hours in budgets.items()
        ),
    )
    server.process.stop()
    month = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    spent = [(month, 60), (month, 40), (month - timedelta(hours=1), 500)]
    uses = [
        Use(hour, teams[name][index], "ada", "gpu", hours, 0, 1, 1)
        for name in budgets
        for index, (hour, hours) in enumerate(spent)
    ]
    store_past_use(postgres, database, uses)
    server.restart()

    with open_page(browser, server.url) as page:
        page.goto("/ui/queues")
        expect(names_in_tree(page)).to_have_text(departments)
        expect(row_of(page, "dept,9")).to_contain_text("99 below")
        page.get_by_role("button", name="Queues in dept,1").press("Enter")
        expect(names_in_tree(page)).to_have_text([*departments[:2], *teams["dept,1"][:48]])
        expect(page.get_by_role("button", name="Queues in dept,1", expanded=True)).to_be_focused()
        page.get_by_role("link", name="Next").click()
        page.reload()
        expect(names_in_tree(page)).to_have_text(["dept,1", *teams["dept,1"][48:98]])
        page.get_by_role("button", name="Queues in dept,1").click()
        expect(names_in_tree(page)).to_have_text(departments)
        page.get_by_role("button", name="Open all").click()
        expect(page.get_by_text("1–50 of 1,000")).to_be_visible()

        page.get_by_label("Name contains").press_sequentially(" TEAM-7-42")
        expect(names_in_tree(page)).to_have_text(["dept,7", "team-7-42"])
        page.get_by_label("Name contains").clear()
        page.get_by_role("combobox", name="Show").select_option("With budgets")
        expect(cells(page, "Queues", 4)).to_have_text(
            [
                f"{60 + 40} of {hours:,} GPU hours this month {badge}"
                for hours, badge in zip(
                    budgets.values(), ["", "nearly spent", "spent"], strict=True
                )
            ]
        )


def test_each_change_is_offered_only_to_who_may_make_it(
    browser: Browser, sandbox: Sandbox, database: str
) -> None:
    offers = {"admin": ["Edit…", "New queue below it…"], "reader": [], "warden": ["Cordon…"]}
    users = {name: {"password": PASSWORD, "groups": [name]} for name in offers}
    granted = {"create_queue": ["admin"], "cordon_queue": ["warden"]}
    config = {"auth": {"basicAuth": {"users": users}, "permissionGroupMapping": granted}}
    server = sandbox.server(database, "--config", sandbox.write("config.json", config))
    acting_as(server, "admin").run("queue", "create", "lab")
    with open_page(browser, server.url) as page:
        page.goto("/ui/queues/details?name=lab")
        for user, labels in offers.items():
            if user != "admin":
                page.get_by_role("button", name="Sign out").click()
            with page.expect_response(lambda it: it.ok and it.url.endswith("/caller/rights")):
                sign_in(page, user, PASSWORD)
            expect(card(page, "Summary")).to_be_visible()
            expect(page.get_by_role("main").get_by_role("button")).to_have_text(labels)
        for verb, heading in (("Cordon", "Queue lab cordoned"), ("Uncordon", "Queue lab")):
            page.get_by_role("button", name=f"{verb}…", exact=True).click()
            page.get_by_role("button", name=f"{verb} the queue").click()
            expect(page.get_by_role("heading", level=1)).to_have_text(heading)
