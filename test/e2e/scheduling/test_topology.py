"""Gangs on blocks and racks, in the simulator and on a server."""

import csv
import json
from pathlib import Path
from typing import Any

import pytest

from harness import Berth, Sandbox, eventually, public_data
from metrics import read_samples
from specs import Object, gang, job, job_file, node, node_list

BLOCK, RACK, HOST = "example.org/block", "example.org/rack", "kubernetes.io/hostname"
KUEUE = "kueue.x-k8s.io/podset-"


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def check_case(sandbox: Sandbox, case: Object) -> None:
    # Kueue's cases name only the resources that matter, so a member must get no default.
    limits = {"cpu": "0", "memory": "0"} | case["request"]
    member = {
        "annotations": case["annotations"] | gang("g", case["members"]),
        "podSpec": {"containers": [{"name": "c", "image": "i", "resources": {"limits": limits}}]},
    }
    member["annotations"]["berth/simulatedDuration"] = "1m"
    nodes = [
        {
            "metadata": {"name": each["name"], "labels": each["labels"]},
            "status": {"allocatable": each["allocatable"]},
        }
        for each in case["nodes"]
    ]
    files = {
        "nodes": node_list(*nodes),
        "jobs": job_file(*[member] * case["members"]),
        "config": {"scheduling": {"topologyLevels": case["levels"]}},
    }
    flags = [f"--{name}={sandbox.write(f'{name}.json', text)}" for name, text in files.items()]
    runs = sandbox.folder / "runs.csv"
    done = sandbox.berth.run("simulate", *flags, "--runs", runs, code=None)
    if done.returncode != 0:
        assert case["domains"] is None and "annotations[" in done.stderr, done.stderr
        return
    labels = {each["name"]: each["labels"] for each in case["nodes"]}
    by_rank = sorted(rows_of(runs), key=lambda run: int(run["job"]))
    paths = [tuple(labels[run["node"]][level] for level in case["levels"]) for run in by_rank]
    assert len(paths) == (case["members"] if case["domains"] else 0), done.stderr
    asked = {key.removeprefix(KUEUE): value for key, value in case["annotations"].items()}
    if paths and asked.keys() & {"required-topology", "preferred-topology"}:
        for depth, most in enumerate(case["domains"], 1):
            assert len({path[:depth] for path in paths}) <= most
    if paths and "slice-size" in asked:
        size, depth = (
            int(asked["slice-size"]),
            case["levels"].index(asked["slice-required-topology"]),
        )
        for first in range(0, len(paths), size):
            assert len({path[: depth + 1] for path in paths[first : first + size]}) == 1


@pytest.mark.parametrize("line", range(19))
def test_kueues_verdict_in_no_more_domains(sandbox: Sandbox, line: int) -> None:
    cases = public_data("cases/topology.jsonl").read_text().splitlines()
    assert len(cases) == 19
    check_case(sandbox, json.loads(cases[line]))


def test_a_server_keeps_gangs_together_or_apart_and_shows_its_levels(
    sandbox: Sandbox, database: str
) -> None:
    nodes = [node(f"n{number}", gpus=8) for number in range(6)]
    for each, block in zip(nodes, "ababb", strict=False):
        each["metadata"]["labels"] |= {BLOCK: block, RACK: "r"}
    config = {"scheduling": {"topologyLevels": [BLOCK, RACK]}}
    server = sandbox.server(database, "--config", sandbox.write("config.json", config))
    server.run("queue", "create", "default")
    server.executor("--backend", "simulated", "--nodes", sandbox.write("n.json", node_list(*nodes)))
    server.wait_for_nodes(6)
    assert [each["topology"] for each in server.json("nodes")][4:] == [["b", "r"], [None, None]]
    assert "b/r" in server.run("nodes").stdout
    blocks = {"name": BLOCK, "domains": 2, "most_idle_nodes": 3, "most_free_gpus": 24}
    assert server.json("clusters")[0]["pools"][0]["levels"][0] == blocks
    assert [BLOCK, "2", "3", "24"] in [
        row.split()[2:] for row in server.run("clusters").stdout.splitlines()
    ]
    assert [value for _, value in read_samples(server, "berth_topology_most_free_gpus")] == [24, 24]

    def nodes_of(ids: list[str]) -> set[str]:
        for each in ids:
            server.wait_for_state(each, "running")
        return {each["node"] for each in server.json("jobs", *ids)}

    def run_in_a_block() -> list[str]:
        flags = ("-d", "--gang", 3, "--gpus", 8, "--within", "block")
        return [each["id"] for each in server.json("run", *flags, "--", "sleep", 3600)]

    first = run_in_a_block()
    assert nodes_of(first) == {"n1", "n3", "n4"}
    # Three nodes are idle, but not in one block. A restart must not forget that.
    second = run_in_a_block()
    server.process.stop()
    server.restart()
    eventually(lambda: "in one block" in server.run("why", second[0]).stdout, "the reason")
    assert server.state(second[0]) == "queued"
    server.run("cancel", *first)
    assert nodes_of(second) == {"n1", "n3", "n4"}
    server.run("cancel", *second)

    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "apart"}}}
    pod = {
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    }
    member = job("sleep 3600", pod=pod, labels={"app": "apart"}, annotations=gang("apart", 4))
    submitted = server.run(
        "submit", sandbox.write("apart.json", job_file(*[member] * 4)), "-o", "json"
    )
    assert "warning" not in submitted.stderr
    assert len(nodes_of([each["id"] for each in json.loads(submitted.stdout)])) == 4

    assert f"use one of: {BLOCK}, {RACK}" in server.error("run", "--near", "row", "--", "true")


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--gpus 1.5", "give 2, or less than 1"),
        ("--gpus 0.5 --gpu-memory 8Gi", "keep one"),
        ("--gpu-memory 8192", "such as 8Gi"),
        ("--within a,b", "such as block"),
        ("--near-wait 1h", "needs --near"),
        ("--gang 4 --segment 2", "as in rack:4"),
        ("--gang 4 --segment rack:3", "give a size that does"),
    ],
)
def test_run_refuses_faulty_flags_before_it_calls(berth: Berth, flags: str, remedy: str) -> None:
    assert remedy in berth.error("run", *flags.split(), "--", "true")


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [
        ({"placementScore": "worstFit"}, "give keepGpusUsable or bestFit"),
        ({"topologyLevels": [BLOCK, BLOCK]}, "is listed twice"),
        ({"topologyLevels": ["a b"]}, "is not a label's key"),
        ({"topologyLevels": list("abcdefghi")}, "give at most 8"),
        ({"topologyLevels": [HOST, BLOCK]}, "list the coarsest first"),
    ],
)
def test_faulty_settings_are_refused(sandbox: Sandbox, setting: Object, remedy: str) -> None:
    config = sandbox.write("config.json", {"scheduling": setting})
    checked = sandbox.berth.run("config", "check", config, code=1)
    assert remedy in checked.stdout + checked.stderr


@pytest.fixture
def trace(sandbox: Sandbox) -> list[object]:
    """On two blocks of three nodes, two gangs of two leave a third gang a node in each."""
    rows = "submission_time,duration,num_gpu\n0,100,16\n1,199,16\n10,50,16\n"
    return ["simulate", "--jobs", sandbox.write("t.csv", rows), "--node-count=6", "--block-size=3"]


@pytest.mark.parametrize(
    ("flags", "longest_wait", "in_one"),
    [("--near block", 0, 2), ("--near block --near-wait 30s", 30, 2), ("--within block", 90, 3)],
)
def test_a_traces_gangs_wait_for_a_block_as_told(
    berth: Berth, trace: list[object], flags: str, longest_wait: int, in_one: int
) -> None:
    figures: Any = berth.json(*trace, *flags.split())
    assert figures["gangs"]["max_wait_seconds"] == longest_wait
    [level] = figures["levels"]
    assert (level["gang_starts"], level["gang_starts_in_one_domain"]) == (3, in_one)
    assert level["mean_domains_per_gang"] == pytest.approx((6 - in_one) / 3)


def test_the_room_is_written_and_drawn(berth: Berth, trace: list[object], tmp_path: Path) -> None:
    room, plot = tmp_path / "room.csv", tmp_path / "plot.svg"
    printed = berth.run(*trace, "--within=block", "--room", room, "--plot", plot).stdout
    assert "berth/block" in printed and "in one block" in plot.read_text()
    at = {
        row["time"]: (row["free_gpus"], row["most_idle_nodes:berth/block"]) for row in rows_of(room)
    }
    assert [at[time] for time in ("0", "50", "170", "200")] == [
        ("32", "3"),
        ("16", "1"),
        ("32", "3"),
        ("48", "3"),
    ]
    assert "use one of: berth/block" in berth.error(*trace, "--within=rack")
    assert "--block-size" in berth.error(*trace[:-1], "--within=block")
    assert "needs --near" in berth.error(*trace, "--near-wait=1h")
