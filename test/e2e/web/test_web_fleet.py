"""Pools, clusters, nodes and timelines in Chromium, against sums that the tests make themselves."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import pytest
from playwright.sync_api import Browser, Locator, Page, expect

from browser import browser, card, cells, open_page, page, rows, sign_in
from harness import Postgres, Sandbox, Server, eventually
from scripted import StreamingExecutor, quantities
from showcase import GPU, OPERATOR, PASSWORD, acting_as, configuration, labelled
from small_site import FOR_EVER, submit
from specs import Object, gang, job, node, node_list
from wire import Api, basic

__all__ = ["browser", "page"]

LONG_NAME = "gke-research-europe-west4-a100-spot-pool-7c1f09ab-2kqd"
BULK_NODES = 5100


@dataclass
class Machine:
    """A node of 8 GPUs as the test knows it. `jobs` has the GPUs of each, which run for an hour."""

    cluster: str
    name: str
    rack: str
    pool: str = "gpu"
    jobs: list[float] = field(default_factory=list)
    foreign: int = 0
    closed_by: str = ""

    @property
    def free(self) -> float:
        return 0 if self.closed_by else 8 - sum(self.jobs) - self.foreign


MACHINES = [
    Machine("east", "idle", "r1"),
    Machine("east", "busy", "r1", jobs=[6]),
    Machine("east", "shared", "r1", jobs=[0.25, 0.5, 2]),
    Machine("east", "busy-cordoned", "r2", jobs=[6], closed_by="cordoned"),
    Machine("east", LONG_NAME, "r2", closed_by="cordoned"),
    Machine("east", "serviced", "r2", closed_by="maintenance"),
    Machine("east", "unlisted", "r2", pool="spare", closed_by="pool_unused"),
    Machine("lent", "lodger", "r1", foreign=3),
    Machine("lent", "ill", "r1", closed_by="sick"),
    Machine("lent", "not-ready", "r1", foreign=1, closed_by="unschedulable"),
    Machine("mute", "unheard", "r1", closed_by="cluster_silent"),
    Machine("shut", "behind", "r1", closed_by="cluster_cordoned"),
]


def machines(**traits: str) -> list[Machine]:
    return [m for m in MACHINES if all(getattr(m, key) == traits[key] for key in traits)]


def figures(some: list[Machine]) -> re.Pattern[str]:
    """What a bar of GPUs must say of these nodes."""
    held, free = sum(sum(m.jobs) for m in some), sum(m.free for m in some)
    shown = [re.escape(f"{amount:g}") for amount in (held, free)]
    return re.compile(rf"^(GPU)?{shown[0]} of {8 * len(some)}(\d+%)?{shown[1]} free$")


def gpu_bar(within: Locator) -> Locator:
    return within.locator(".fill").first


def reported(machine: Machine) -> Object:
    return {
        "name": machine.name,
        "pool": machine.pool,
        "labels": {"rack": machine.rack},
        "total_resources": quantities(cpu=32, memory="64Gi", **{GPU: 8}),
        "non_armada_allocated_resources": {
            "0": {"resources": quantities(**{GPU: machine.foreign})}
        },
        "unschedulable": machine.closed_by == "unschedulable",
    }


def simulate(server: Server, cluster: str, nodes: Iterable[Object], *flags: object) -> None:
    file = server.sandbox.write(f"{cluster}.json", node_list(*nodes))
    server.executor("--backend", "simulated", "--name", cluster, "--nodes", file, *flags)


def racked(name: str, rack: str, pool: str = "gpu") -> Object:
    return labelled(node(name, pool, 32, gpus=8), {"rack": rack})


def timed_job(gpus: float, hours: int, on: str = "", **item: Any) -> Object:
    pod: Object = {"activeDeadlineSeconds": 3600 * hours}
    if on:
        pod["nodeSelector"] = {"kubernetes.io/hostname": on}
    if gpus < 1:
        return job(FOR_EVER, pod=pod, annotations={"gpu-fraction": str(gpus)})
    return job(FOR_EVER, gpus=gpus, pod=pod, **item)


def add_silent_cluster(server: Server, postgres: Postgres, database: str, name: str) -> None:
    """Its last word is backdated: a timeout short enough to wait for could silence others too."""
    executor = StreamingExecutor(Api(server), *map(reported, machines(cluster=name)), name=name)
    eventually(lambda: postgres.sql(database, "SELECT name FROM executor_status") == [name])
    executor.close()
    server.process.stop()
    postgres.sql(database, "UPDATE executor_status SET last_heard = now() - interval '15 minutes'")
    server.restart()


@pytest.fixture(scope="module")
def site(module_sandbox: Sandbox, postgres: Postgres) -> Iterator[Server]:
    """MACHINES, and a pool of many small nodes whose CPUs are all but taken by foreign pods."""
    pools = [{"name": "gpu"}, {"name": "bulk"}, {"name": "tight"}]
    settings = {"pools": pools, "topologyLevels": ["rack"]}
    config = module_sandbox.write("config.json", {"scheduling": settings})
    database = postgres.new_database()
    server = module_sandbox.server(database, "--config", config)
    add_silent_cluster(server, postgres, database, "mute")
    server.run("queue", "create", "default")
    # Its streams must last for all of the module.
    api = Api(server, patience=3600)
    small = {"pool": "bulk", "total_resources": quantities(cpu=1, memory="1Gi")}
    bulk = [{"name": f"small-{number:04}", **small} for number in range(BULK_NODES)]
    lent = StreamingExecutor(api, *map(reported, machines(cluster="lent")), *bulk, name="lent")
    problems = {"ill": {"messages": {"KernelDeadlock": "task hung for 120 seconds"}}}
    [ill] = machines(name="ill")
    lent.requests.put({"nodes": {"changed": [reported(ill)], "problems": problems}})
    stop = threading.Event()

    def keep_reporting() -> None:
        while not stop.wait(0.5):
            lent.list_runs()

    threading.Thread(target=keep_reporting, daemon=True).start()
    for cluster in ("east", "shut"):
        nodes = [racked(m.name, m.rack, m.pool) for m in machines(cluster=cluster)]
        simulate(server, cluster, nodes + [node("most", "tight", 1000)] * (cluster == "east"))
    eventually(lambda: len(server.json("clusters")) == 4, "all clusters")

    jobs = [timed_job(gpus, 1, m.name) for m in MACHINES for gpus in m.jobs]
    jobs.append(job(FOR_EVER, 998))
    for job_id in submit(server, *jobs):
        server.wait_for_state(job_id, "running")
    server.run("cordon", *(m.name for m in machines(closed_by="cordoned")), "--reason", "bad fan")
    server.run("cordon", "--cluster", "shut")
    server.run("cordon", "serviced", "--until", "3h", "--name", "firmware")
    eventually(lambda: server.json("nodes", "unheard")[0]["cluster_silent"], "silence")
    yield server
    stop.set()
    lent.close()


def test_the_api_and_the_command_line_sum_what_is_free_node_by_node(site: Server) -> None:
    def nodes_agree() -> bool:
        listed = [n for pool in ("gpu", "spare") for n in site.json("nodes", "--pool", pool)]
        closures = {node["name"]: ",".join(node["closed_by"]) for node in listed}
        return closures == {m.name: m.closed_by for m in MACHINES}

    def free_gpus() -> dict[str, float]:
        pools = json.loads(site.get("/berth/v1/pools"))["pools"]
        return {p["name"]: p["resources"].get(GPU, {}).get("free", 0) for p in pools}

    free = sum(m.free for m in MACHINES)
    eventually(nodes_agree, "each node to say why it is closed")
    eventually(lambda: free_gpus() == {"gpu": free, "bulk": 0, "tight": 0, "spare": 0})
    eventually(lambda: site.json("pools")[0]["free"].get(GPU) == f"{free * 1000:.0f}m")
    assert re.search("spare .* 0/8 +gets no work", site.run("pools").stdout)
    assert "its pool gets no work" in site.run("nodes", "unlisted").stdout
    assert "JOBS is missing" in site.error("pools", "--reasons")


def test_pools_say_what_is_free(page: Page) -> None:
    page.goto("/")
    expect(page).to_have_title("Pools · Berth")
    for pool in ("gpu", "spare"):
        expect(gpu_bar(card(page, pool))).to_have_text(figures(machines(pool=pool)))
    expect(card(page, "gpu")).to_contain_text("Of the free: 0.25 in parts of shared GPUs")
    expect(card(page, "spare")).to_contain_text("This pool gets no work")
    total = sum(m.free for m in MACHINES)
    expect(page.get_by_role("group", name="GPU free")).to_contain_text(f"{total:g}of 96")
    expect(card(page, "tight")).to_contain_text("CPU998 of 1,000>99%2 free")
    expect(card(page, "tight")).to_contain_text("Memory64 MiB of 64 GiB<1%")

    closed = sorted((m.cluster, m.name) for m in machines(pool="gpu") if m.closed_by)
    card(page, "gpu").get_by_role("link", name=f"{len(closed)} closed").click()
    expect(cells(page, "Nodes", 1).get_by_role("link")).to_have_text([name for _, name in closed])


def test_clusters_and_nodes_say_what_is_free(page: Page) -> None:
    page.goto("/ui/clusters")
    for cluster in ("east", "lent", "mute", "shut"):
        row = rows(page, f"Pools of {cluster}").filter(has=page.get_by_role("link", name="gpu"))
        expect(gpu_bar(row)).to_have_text(figures(machines(cluster=cluster, pool="gpu")))
    expect(card(page, "mute").get_by_role("heading")).to_have_text("mute silent")

    page.goto("/ui/nodes?pool=gpu")
    for machine in machines(pool="gpu"):
        row = rows(page, "Nodes").filter(has=page.get_by_text(machine.name, exact=True))
        expect(gpu_bar(row)).to_have_text(figures([machine]))
    closed = [m for m in machines(pool="gpu") if m.closed_by]
    expect(page.locator(".squares .shade-closed")).to_have_count(len(closed))
    page.get_by_role("button", name="sick 1").click()
    expect(cells(page, "Nodes", 1)).to_have_text([re.compile("ill set aside .*task hung")])


def test_topology_sums_each_domain(page: Page) -> None:
    page.goto("/ui/nodes/topology?pool=gpu&order=free")
    domains = {
        (m.cluster, m.rack): machines(cluster=m.cluster, rack=m.rack, pool="gpu") for m in MACHINES
    }
    for (cluster, rack), members in domains.items():
        expect(gpu_bar(card(page, f"{cluster} / {rack}"))).to_have_text(figures(members))
    expect(page.locator(".domains .aside")).to_have_text(["east", "lent", "east", "mute", "shut"])
    card(page, "east / r1").get_by_role("link", name="1 idle").click()
    expect(cells(page, "Nodes", 1)).to_have_text(["idle"])

    page.goto("/ui/nodes/topology?pool=bulk")
    expect(card(page, "lent / no rack")).to_contain_text(f"Empty: {BULK_NODES:,}")
    page.get_by_role("link", name=f"{BULK_NODES:,} nodes").click()
    expect(page.get_by_role("navigation", name="Pages")).to_contain_text(f"50 of {BULK_NODES:,}")


def test_search_finds_any_node_however_it_is_typed(page: Page) -> None:
    last = f"small-{BULK_NODES - 1}"
    page.goto("/ui/nodes")
    searches = {last: [last], " EAST / Idle ": ["idle"], "lent/idle": [], " LODG": ["lodger"]}
    for typed, found in searches.items():
        page.get_by_label("Name contains").fill(typed)
        expect(page.get_by_role("button", name=f"all {len(found)}", exact=True)).to_be_visible()
        expect(cells(page, "Nodes", 1)).to_have_text(found)
    page.reload()
    expect(cells(page, "Nodes", 1)).to_have_text(["lodger"])


def test_a_long_name_leaves_its_badge_in_sight(page: Page) -> None:
    page.set_viewport_size({"width": 390, "height": 1400})
    page.goto("/ui/nodes?name=gke")
    expect(page.get_by_title(LONG_NAME, exact=True)).to_be_in_viewport(ratio=1)
    expect(rows(page, "Nodes").get_by_text("cordoned")).to_be_in_viewport(ratio=1)


def test_a_node_shows_who_has_each_gpu(page: Page, site: Server) -> None:
    page.goto("/ui/nodes?name=shared")
    page.get_by_role("link", name="shared").click()
    gpus = site.json("nodes", "shared")[0]["gpus"]
    assert sorted(len(gpu["jobs"]) for gpu in gpus) == [1, 1, 2]
    for gpu in gpus:
        shown = page.get_by_role("listitem", name=f"GPU {gpu['index']}")
        expect(shown).to_contain_text(f"{gpu['allocated']:g} held")
        assert sorted(shown.get_by_role("link").all_inner_texts()) == sorted(gpu["jobs"])
    expect(card(page, "GPUs").get_by_text("no job")).to_have_count(5)
    page.get_by_role("link", name="All its jobs").click()
    expect(rows(page, "Jobs")).to_have_count(3)


def test_the_timeline_counts_no_gpu_twice(page: Page) -> None:
    def step(running: float, free: float) -> list[str]:
        closed = 8 * len(machines(pool="gpu")) - running - free
        return [f"{amount:g}" for amount in (running, 0, 0, free, closed)]

    page.goto("/ui/timeline?pool=gpu&view=table&span=6h")
    held, free = sum(sum(m.jobs) for m in MACHINES), sum(m.free for m in MACHINES)
    expect(rows(page, "Steps").first.locator(".number")).to_have_text(step(held, free))
    # The jobs end, of which those on a cordoned node free nothing. Then the window ends.
    free += sum(sum(m.jobs) for m in machines(closed_by=""))
    expect(rows(page, "Steps").nth(-2).locator(".number")).to_have_text(step(0, free))
    expect(rows(page, "Steps").last.locator(".number")).to_have_text(step(0, free + 8))
    expect(rows(page, "Maintenance")).to_contain_text(["firmware 1 node8Closed since"])

    # In the chart, the jobs end after one of the six hours, and the window after three.
    page.get_by_label("Show as").select_option("Chart")
    plot = page.locator(".outlook-plot")
    for hour, figure in ((0.25, sum(m.free for m in MACHINES)), (2, free), (4, free + 8)):
        plot.hover(position={"x": plot.evaluate("it => it.clientWidth") * hour / 6, "y": 9})
        expect(page.locator(".outlook-figures dl div").nth(1)).to_have_text(f"Free{figure:g}")


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("nodes?state=ill", "is no state of a node; give one of"),
        ("nodes/topology?level=row", "is not in scheduling.topologyLevels"),
        ("nodes/east/absent", 'cluster east has no node "absent"'),
        ("timeline?pool=tpu", 'there is no pool "tpu"'),
        ("timeline?pool=bulk&resource=fpga", "give one of cpu, memory"),
    ],
)
def test_a_wrong_url_says_so(page: Page, path: str, said: str) -> None:
    page.goto(f"/ui/{path}")
    expect(page.get_by_role("alert")).to_contain_text(said)


@pytest.mark.parametrize(
    ("fields", "label", "choice"),
    [
        ("pool=tpu", "Pool", "gpu"),
        ("resource=fpga", "Pool", "bulk"),
        ("pool=bulk&resource=fpga", "Resource", "cpu"),
    ],
)
def test_a_wrong_timeline_offers_the_right_ones(
    page: Page, fields: str, label: str, choice: str
) -> None:
    page.goto(f"/ui/timeline?{fields}")
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_role("combobox", name=label).select_option(choice)
    expect(card(page, "Outlook")).to_be_visible()


def test_topology_offers_to_uncordon_only_where_a_node_has_a_cordon(page: Page) -> None:
    page.goto("/ui/nodes/topology")
    uncordon = page.get_by_role("button", name="Uncordon…")
    expect(card(page, "east / r2").locator(uncordon)).to_be_visible()
    expect(uncordon).to_have_count(1)


@dataclass
class Site:
    standby: Server
    running: list[str]
    waiting: list[str]


@pytest.fixture
def guarded(sandbox: Sandbox, database: str) -> Site:
    """A gang fills two racks of one node for two hours. Another waits, and then a single job."""
    config: Object = configuration() | {"scheduling": {"topologyLevels": ["rack"]}}
    config["auth"]["jobsNeedWatch"] = True
    file = sandbox.write("config.json", config)
    leader, standby = (sandbox.server(database, "--config", file) for _ in range(2))
    leader.env = acting_as(leader, "campus").env
    simulate(leader, "campus", [racked("a", "r1"), racked("b", "r2")])
    leader.env = standby.env = acting_as(leader, OPERATOR).env
    leader.run("queue", "create", "default")
    leader.wait_for_nodes(2)
    running = submit(leader, *[timed_job(8, 2, annotations=gang("first", 2))] * 2)
    for job_id in running:
        leader.wait_for_state(job_id, "running")
    second = [timed_job(8, 1, annotations=gang("second", 2))] * 2
    waiting = submit(leader, *second) + submit(leader, timed_job(4, 3), job_set="later")
    return Site(standby, running, waiting)


def test_the_timeline_agrees_with_why_and_hides_what_is_not_the_callers(
    browser: Browser, guarded: Site
) -> None:
    api = Api(guarded.standby)

    def ask(user: str, method: str, **request: str) -> Any:
        return api.rest(f"berth.v1.{method}", request, basic(user, PASSWORD)).reply

    def line_with_starts() -> list[Object] | None:
        line = ask(OPERATOR, "Timelines.GetTimeline", pool="gpu").get("waiting", [])
        return line if len(line) == 2 and line[0].get("isPromise") else None

    waiting = eventually(line_with_starts, "a reservation")
    assert [row["jobId"] for row in waiting] == [guarded.waiting[0], guarded.waiting[2]]
    for row in waiting:
        [why] = ask(OPERATOR, "Jobs.ExplainJob", jobId=row["jobId"])["pools"]
        assert (row["code"], row["reason"]) == (why["code"], why["reason"])
        assert row["starts"] == why["estimatedStart"]
    names = [*guarded.running, *guarded.waiting, "default", "first", "second", "later"]
    for method, request in {
        "Timelines.GetTimeline": {"pool": "gpu"},
        "Nodes.DescribeNode": {"cluster": "campus", "node": "a"},
        "Nodes.SurveyNodes": {},
        "Clusters.ListNodes": {},
    }.items():
        shown, hidden = (json.dumps(ask(user, method, **request)) for user in (OPERATOR, "ada"))
        assert any(job_id in shown for job_id in guarded.running), method
        assert '"gpu"' in hidden and not [name for name in names if f'"{name}"' in hidden], method

    with open_page(browser, guarded.standby.url) as page:
        page.goto("/ui/timeline")
        sign_in(page, "ada", PASSWORD)
        clock = [f"{datetime.fromtimestamp(row['starts']['seconds']):%H:%M}" for row in waiting]
        expect(cells(page, "Waiting", 3)).to_have_text(
            [
                re.compile(f"Should start by .*{clock[0]} .* 2 nodes reserved"),
                re.compile(f"Would start about .*{clock[1]}"),
            ]
        )
        expect(cells(page, "Running", 1)).to_have_text(["Not yours to see 2 jobs"])
        page.get_by_role("link", name="Clusters").click()
        expect(card(page, "campus")).to_contain_text("0 free")
        expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)


def confirm(page: Page, label: str, said: str, within: Locator | None = None, **typed: str) -> None:
    (within or page).get_by_role("button", name=f"{label}…", exact=True).click()
    dialog = page.get_by_role("dialog")
    for name, text in typed.items():
        dialog.get_by_label(name.replace("_", " ")).first.fill(text)
    expect(dialog).to_contain_text(said)
    dialog.get_by_role("button").last.click()
    expect(dialog).to_be_hidden()


def test_an_operator_takes_nodes_out_of_service(browser: Browser, guarded: Site) -> None:
    server = guarded.standby

    def windows() -> list[Object]:
        answer = Api(server).rest("berth.v1.Maintenance.ListWindows", {}, basic("ada", PASSWORD))
        return [status["window"] for status in answer.reply.get("windows", [])]

    with open_page(browser, server.url) as page:
        page.goto("/ui/nodes")
        sign_in(page, OPERATOR, PASSWORD)
        page.get_by_label("Select this page").check()
        confirm(page, "Cordon", "start on 2 nodes. 2 running jobs will carry on", Reason="<b>fans")
        expect(cells(page, "Nodes", 1)).to_have_text([f"{name} cordoned <b>fans" for name in "ab"])
        confirm(page, "Uncordon", "the cordon of 2 nodes")
        expect(cells(page, "Nodes", 1)).to_have_text(["a", "b"])

        page.get_by_role("link", name="Maintenance").click()
        soon = (datetime.now() + timedelta(hours=1)).replace(second=0, microsecond=0)
        starts, ends = (f"{time:%Y-%m-%dT%H:%M}" for time in (soon, soon + timedelta(hours=4)))
        said = "1 node now, with 1 running job. Time limits leave 1 of those"
        confirm(page, "Book maintenance", said, Label_selector="rack=r2", Starts=starts)
        expect(card(page, "window-1")).to_contain_text("1 job that no time limit ends in time")
        confirm(page, "Change", said, Ends=ends)
        [window] = windows()
        assert window["starts"] == {"seconds": soon.timestamp()}
        assert window["ends"] == {"seconds": soon.timestamp() + 4 * 3600}
        confirm(page, "Withdraw", "off its 1 node")
        assert windows() == []

        page.get_by_role("link", name="Topology").click()
        said = "cordons 1 node and stops 2 jobs now, 1 of them elsewhere"
        confirm(page, "Drain", said, card(page, "campus / r1"))
        assert [server.state(job_id) for job_id in guarded.running] == ["queued"] * 2
        assert [each["cordoned"] for each in server.json("nodes")] == [True, False]


def test_a_clusters_window_is_changed_and_its_way_cleared(browser: Browser, guarded: Site) -> None:
    server = guarded.standby
    booked = {"name": "power", "scope": {"places": [{"cluster": "campus"}]}}
    Api(server).rest("berth.v1.Maintenance.CreateWindow", booked, basic(OPERATOR, PASSWORD))
    with open_page(browser, server.url) as page:
        page.goto("/ui/nodes/maintenance")
        sign_in(page, OPERATOR, PASSWORD)
        confirm(page, "Change", "It covers 2 nodes now", Reason="new cables")
        expect(card(page, "power")).to_contain_text("new cables")
        confirm(page, "Clear the way", "This stops 2 jobs now")
        assert [server.state(job_id) for job_id in guarded.running] == ["queued"] * 2
