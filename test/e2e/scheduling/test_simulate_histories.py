"""`berth simulate` on the histories that sites have, and on several configurations at once."""

import csv
import gzip
import random
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import Berth, Sandbox
from specs import Object, gang, job, job_file, node, node_list

SACCT = """\
JobID|User|Account|Partition|State|Submit|Elapsed|Timelimit|AllocTRES
7|ada|lab|gpu|COMPLETED|2025-03-01T09:00:00|00:10:00|01:00:00|cpu=8,gres/gpu=8,mem=16G,node=2
7.batch||lab||COMPLETED|2025-03-01T09:00:00|00:10:00||cpu=4,gres/gpu=4,mem=8G,node=1
8_1|bo|shop|gpu|FAILED|2025-03-01T09:01:00|00:05:00|01:00:00|cpu=1,gres/gpu=1,mem=1G,node=1
9|bo|shop|cpu|CANCELLED by 0|2025-03-01T09:02:00|00:01:00|UNLIMITED|cpu=2,mem=1G,node=1
10|bo|shop|cpu|RUNNING|2025-03-01T09:03:00|02:00:00|UNLIMITED|cpu=2,mem=1G,node=1
"""


def swf(*jobs: tuple[int, int, int]) -> str:
    """Each job is its arrival, its run time, which is also its limit, and its processors."""
    return "".join(
        f"{number} {arrival} -1 {length} -1 -1 -1 {size} {length} -1 1 1 1 -1 -1 -1 -1 -1\n"
        for number, (arrival, length, size) in enumerate(jobs, 1)
    )


def runs_of(sandbox: Sandbox, *flags: object) -> list[tuple[int, str, float, float]]:
    sandbox.berth.json("simulate", *flags, "--runs", "runs.csv")
    rows = csv.DictReader((sandbox.folder / "runs.csv").read_text().splitlines())
    return [(int(row["job"]), row["node"], float(row["start"]), float(row["end"])) for row in rows]


def test_sacct_is_replayed_on_the_sites_nodes_in_its_partitions(sandbox: Sandbox) -> None:
    nodes = node_list(node("c", "cpu"), node("g1", "gpu", gpus=4), node("g2", "gpu", gpus=4))
    flags = ["--jobs", sandbox.write("s.txt", SACCT), "--nodes", sandbox.write("n.json", nodes)]
    assert sorted(runs_of(sandbox, *flags)) == [
        (0, "g1", 0, 600),
        (0, "g2", 0, 600),
        (1, "g1", 600, 900),
        (2, "c", 120, 180),
    ]
    figures = sandbox.berth.json("simulate", *flags, "--queue-by", "account")
    finished = {name: queue["jobs_finished"] for name, queue in figures["queues"].items()}
    assert finished == {"lab": 1, "shop": 2}
    assert (figures["rows_dropped"], figures["jobs_of_unknown_length"]) == (1, 1)


def test_sacct_says_what_it_assumed_and_left_out(berth: Berth) -> None:
    done = berth.run("simulate", "--jobs", "-", "--node-count", 2, stdin=SACCT)
    assert done.stdout.startswith("3 of 3 jobs finished in 15m of simulated time, on 2 nodes")
    assert "each node is taken to have 4 CPUs, 8Gi of memory, 4 GPUs" in done.stderr
    assert ":6: cannot tell how long a job lasts that is still running" in done.stderr


def test_berths_own_history_is_replayed_as_it_ran(sandbox: Sandbox, database: str) -> None:
    fast = node("fast", cpu=2)
    fast["metadata"]["labels"]["speed"] = "high"
    nodes = sandbox.write("n.json", node_list(node("slow", cpu=2), fast))
    server = sandbox.server(database)
    server.run("queue", "create", "lab")
    server.executor("--backend", "simulated", "--nodes", nodes)
    server.wait_for_nodes(2)
    member = job("sleep 0.3", cpu=2, annotations=gang("g", 2))
    picky: Object = {"nodeSelector": {"speed": "high"}, "activeDeadlineSeconds": 90}
    jobs = [member, member, job("sleep 0.1; exit 3", cpu=2, pod=picky), job(cpu=64)]
    ids = server.submit(sandbox.write("j.json", job_file(*jobs, queue="lab")))
    server.run("wait", *ids, code=1)

    exported = server.json("jobs")
    place = {each["id"]: index for index, each in enumerate(exported)}
    third = exported[place[ids[2]]]
    assert (third["time_limit_seconds"], third["node_selector"]) == (90, {"speed": "high"})
    flags = ["--jobs", sandbox.write("history.json", exported), "--nodes", nodes]
    runs = {run[0]: run[1:] for run in runs_of(sandbox, *flags)}
    assert set(runs) == {place[each] for each in ids[:3]}
    for number, (_, start, end) in runs.items():
        assert end - start == pytest.approx(exported[number]["run_seconds"])
    first, second, last = (runs[place[each]] for each in ids[:3])
    assert first[1] == second[1] == 0
    assert last[:2] == ("fast", (first if first[0] == "fast" else second)[2])

    figures = server.json("simulate", *flags)
    assert list(figures["queues"]) == ["lab"]
    assert (figures["gangs"]["jobs_finished"], figures["rows_dropped"]) == (2, 1)


def test_a_log_may_be_gzipped_but_not_cut_off(berth: Berth, tmp_path: Path) -> None:
    parts = [
        gzip.compress(text.encode()) for text in ("; MaxProcs: 4\n", swf((0, 9, 4), (1, 9, 4)))
    ]
    path = tmp_path / "log.swf.gz"
    path.write_bytes(b"".join(parts))
    assert berth.json("simulate", "--jobs", path)["max_wait_seconds"] == 8
    path.write_bytes(b"".join(parts)[:-4])
    assert "log.swf.gz: the gzip data is damaged or cut short" in berth.error(
        "simulate", "--jobs", path
    )


def test_a_job_of_77000_processors_is_one_job_and_one_gang(sandbox: Sandbox) -> None:
    log = "; MaxProcs: 80000\n" + swf((0, 100, 77_000), (1, 100, 77_000), (2, 50, 1))
    figures = sandbox.berth.json("simulate", "--jobs", sandbox.write("log.swf", log))
    assert (figures["jobs_finished"], figures["gangs"]["jobs_finished"]) == (3, 2)
    assert (figures["capacity"], figures["max_wait_seconds"]) == (80_000, 99)


@pytest.mark.parametrize("levels", [[], ["kubernetes.io/hostname"]], ids=["merged", "in racks"])
def test_processors_fill_real_nodes_exactly(sandbox: Sandbox, levels: list[str]) -> None:
    nodes = node_list(node("a", cpu="4500m"), node("b", cpu=6), node("c", cpu=2), node("d", cpu=8))
    nodes["items"][3]["spec"] = {"unschedulable": True}
    draw = random.Random(1)
    jobs = [(5 * i, draw.randint(5, 40), 2 * draw.randint(1, 6)) for i in range(60)]
    runs = runs_of(
        sandbox,
        *("--jobs", sandbox.write("log.swf", swf(*jobs))),
        *("--nodes", sandbox.write("n.json", nodes)),
        *("--config", sandbox.write("c.json", {"scheduling": {"topologyLevels": levels}})),
    )
    assert Counter(run[0] for run in runs) == {i: size for i, (_, _, size) in enumerate(jobs)}
    most: Counter[str] = Counter()
    for moment in {start for _, _, start, _ in runs}:
        most |= Counter(name for _, name, start, end in runs if start <= moment < end)
    assert most == {"a": 4, "b": 6, "c": 2}


def test_a_length_that_cannot_be_told_is_named(sandbox: Sandbox) -> None:
    jobs = job_file(job("sleep 5"), job("sleep $((40 + RANDOM % 20))"), job("python train.py"))
    flags = ["--nodes", sandbox.write("n.json", node_list(node("n"))), "--jobs"]
    done = sandbox.berth.run("simulate", *flags, sandbox.write("j.json", jobs), "-o", "json")
    assert "cannot tell how long job 2 lasts" in done.stderr
    assert "for 1 more; give them the annotation berth/simulatedDuration" in done.stderr
    assert '"jobs_of_unknown_length": 2' in done.stdout
    known = sandbox.write("j.json", job_file(job("sleep 5")))
    assert sandbox.berth.run("simulate", *flags, known).stderr == ""


def test_configurations_are_compared_in_one_table_document_and_plot(sandbox: Sandbox) -> None:
    berth = sandbox.berth
    log = "; MaxProcs: 4\n" + swf((0, 100, 3), (10, 100, 4), (20, 200, 1))
    sandbox.write("a&b.yaml", "scheduling: {reservations: false}")
    names = ["/dev/null", "a&b.yaml"]
    flags = ["--jobs", sandbox.write("log.swf", log)]
    both = [word for name in names for word in ("--config", name)]
    alone = [{"config": name, **berth.json("simulate", *flags, "--config", name)} for name in names]
    assert berth.json("simulate", *flags, *both) == {"configurations": alone}

    table = berth.run("simulate", "--jobs", "-", *both, "--plot", "p.svg", stdin=log).stdout
    assert [line.split()[:4] for line in table.splitlines()[-2:]] == [
        ["/dev/null", "3", "1m30s", "3m"],
        ["a&b.yaml", "3", "1m10s", "3m30s"],
    ]
    plot = ElementTree.parse(sandbox.folder / "p.svg")
    assert {*names, "1m30s", "1m10s"} <= {each.text for each in plot.iterfind("{*}text")}
    assert len({each.get("points") for each in plot.iterfind("{*}polyline")}) == 4

    assert "--runs is for one" in berth.error("simulate", *flags, *both, "--runs", "r.csv")
    assert "none.yaml" in berth.error("simulate", *flags, *both, "--config", "none.yaml")
