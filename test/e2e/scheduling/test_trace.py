"""A real cluster's 1,523 nodes and 8,152 jobs, from pool assignment to their end."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest

import alibaba
from harness import Sandbox, Server, eventually, public_data
from metrics import read_samples
from specs import Object


@dataclass
class Files:
    trace: alibaba.Trace
    nodes: Path
    jobs: Path
    pools: list[list[str]]


@pytest.fixture(scope="module")
def files(module_sandbox: Sandbox) -> Files:
    trace = alibaba.Trace(public_data(alibaba.FOLDER))
    assert (len(trace.nodes), len(trace.jobs)) == (1523, 8152)
    nodes = module_sandbox.write("nodes.json", json.dumps(trace.node_file()))
    jobs = module_sandbox.write("jobs.json", json.dumps(trace.job_file()))
    return Files(trace, nodes, jobs, trace.pools())


def check_pools(files: Files, answers: list[Object]) -> None:
    every_pool = {node.pool for node in files.trace.nodes}
    assert len(every_pool) == 8
    for answer, pools in zip(answers, files.pools, strict=True):
        assert answer["pools"] == pools
        assert answer["pool"] == (pools[0] if pools else None)
        assert set(answer["reasons"]) == every_pool - set(pools)


def check_no_node_overfilled(files: Files, jobs: list[Object]) -> None:
    asked = {job.name: job for job in files.trace.jobs}
    nodes = {node.name: node for node in files.trace.nodes}
    changes: dict[alibaba.Node, list[tuple[str, int, tuple[int, int, int]]]] = defaultdict(list)
    for job in jobs:
        wanted, node = asked[job["client_id"]], nodes[job["node"]]
        assert wanted.fits(node) and job["pool"] == node.pool
        changes[node] += [
            (job["started"], +1, wanted.size.parts),
            (job["ended"], -1, wanted.size.parts),
        ]
    for node, history in changes.items():
        held = [0, 0, 0]
        # Times are text of one width. At the same moment, an end comes before a start.
        for moment, sign, parts in sorted(history):
            held = [total + sign * part for total, part in zip(held, parts, strict=True)]
            assert node.size.covers(alibaba.Size(*held)), f"{node} held {held} at {moment}"


def check_outcome(server: Server, files: Files, ids: list[str]) -> None:
    server.run("wait", "--queue", alibaba.QUEUE, code=1)
    jobs = server.json("jobs", "--queue", alibaba.QUEUE)
    assert sorted(job["id"] for job in jobs) == sorted(ids)
    assert Counter(job["state"] for job in jobs) == {"succeeded": 8151, "rejected": 1}

    rejected = next(job for job in jobs if job["state"] == "rejected")
    assert rejected["id"] == ids[files.pools.index([])]
    for pool in {node.pool for node in files.trace.nodes}:
        assert pool in rejected["reason"]
    check_no_node_overfilled(files, [job for job in jobs if job is not rejected])

    lines = server.run("watch", alibaba.QUEUE, alibaba.JOB_SET, "--no-follow", "-o", "json").stdout
    events = [json.loads(line) for line in lines.splitlines()]
    assert Counter(event["job_id"] for event in events if event["final"]) == Counter(ids)


def check_queued_metrics(server: Server, files: Files) -> None:
    expected: dict[tuple[str, str], float] = defaultdict(float)
    for job, pools in zip(files.trace.jobs, files.pools, strict=True):
        for pool in pools:
            role = "primary" if pool == pools[0] else "secondary"
            expected[pool, role] += job.size.cpu_millis / 1000

    def queued_cpus() -> dict[tuple[str, str], float]:
        return {
            (labels["pool"], labels["accounting_role"]): value
            for labels, value in read_samples(server, "armada_queue_resource_queued")
            if labels["resourceType"] == "cpu" and labels["queue"] == alibaba.QUEUE
        }

    eventually(lambda: queued_cpus() == pytest.approx(expected), "the metrics to count all jobs")


def wait_until_midway(server: Server) -> None:
    counts = eventually(lambda: (c := server.json("jobs", "--count")).get("running") and c)
    assert counts.get("succeeded", 0) < 8151


def test_pools_are_right_without_a_server(sandbox: Sandbox, files: Files) -> None:
    check_pools(files, sandbox.berth.json("pools", files.jobs, "--nodes", files.nodes))


def test_all_jobs_but_one_succeed(sandbox: Sandbox, files: Files) -> None:
    server = sandbox.up("--nodes", files.nodes)
    server.run("queue", "create", alibaba.QUEUE)
    check_outcome(server, files, server.submit(files.jobs))


def test_each_job_ends_once_though_all_of_up_is_killed(sandbox: Sandbox, files: Files) -> None:
    server = sandbox.up("--nodes", files.nodes)
    server.run("queue", "create", alibaba.QUEUE)
    ids = server.submit(files.jobs)
    wait_until_midway(server)
    server.process.kill()
    server.restart()
    check_outcome(server, files, ids)


def test_pools_metrics_and_jobs_outlast_a_killed_server(
    sandbox: Sandbox, database: str, files: Files
) -> None:
    server = sandbox.server(database)
    server.run("queue", "create", alibaba.QUEUE)
    executor = server.executor("--backend", "simulated", "--nodes", files.nodes)
    server.wait_for_nodes(1523)

    # With the executor gone, the nodes can come only from Postgres, and all jobs stay queued.
    executor.kill()
    server.process.kill()
    server.restart()
    check_pools(files, server.json("pools", files.jobs))
    ids = server.submit(files.jobs)
    check_queued_metrics(server, files)

    executor.start()
    wait_until_midway(server)
    server.process.kill()
    server.restart()
    check_outcome(server, files, ids)
