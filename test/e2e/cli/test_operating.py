"""Queues, retry policies, clusters and nodes, as an operator handles them."""

import re

import pytest

from harness import ROOT, Sandbox, Server, eventually
from scripted import Client, PollingExecutor, StreamingExecutor, wire_job, wire_node
from specs import job, job_file, node, node_list


@pytest.fixture
def up(sandbox: Sandbox) -> Server:
    nodes = node_list(node("a", "gpu", cpu=64, gpus=6), node("b", "gpu", cpu=64, gpus=6))
    return sandbox.up("--nodes", sandbox.write("nodes.json", nodes))


def hold(up: Server, *flags: object) -> list[str]:
    return up.run("run", "--detach", *flags, "--", "sleep", 3600).stdout.split()


def node_of(up: Server, job_id: str) -> str:
    up.wait_for_state(job_id, "running")
    return str(up.json("describe", job_id)["node"])


def test_two_queues_converge_on_their_shares(up: Server) -> None:
    up.run("queue", "create", "first", "--priority-factor", 2)
    up.run("queue", "create", "second")
    wanted = [job("sleep 3600", gpus=1, pod={"priorityClassName": "armada-preemptible"})] * 24

    def running() -> list[int]:
        return [up.json("queue", "get", name)["running_jobs"] for name in ("first", "second")]

    up.submit(up.sandbox.write("first.json", job_file(*wanted, queue="first")))
    eventually(lambda: running() == [12, 0], "the first queue to take the idle pool")
    up.submit(up.sandbox.write("second.json", job_file(*wanted, queue="second")))
    eventually(lambda: running() == [4, 8], "shares of one to two")

    table = up.run("queue").stdout
    assert re.search(r"first +2 +gpu +4 +12 +33% +33% +133%", table)
    assert re.search(r"second +1 +gpu +8 +16 +67% +67% +200%", table)


def test_a_gang_waits_whole_says_why_and_starts_together(up: Server) -> None:
    [holder] = hold(up, "--gpus", 4, "--time", "1h")
    up.wait_for_state(holder, "running")
    members = hold(up, "--gpus", 3, "--gang", 4)

    why = up.json("why", members[0])
    assert why["state"] == "queued"
    assert "GPUs" in why["summary"]
    assert why["estimated_start"] is not None
    assert up.json("jobs", *members, "--count") == {"queued": 4}

    up.run("cancel", holder)
    assert sorted(node_of(up, member) for member in members) == ["a", "a", "b", "b"]
    assert len({up.json("describe", member)["runs"][0]["leased"] for member in members}) == 1


def test_a_limit_holds_jobs_back_until_it_is_lifted(up: Server) -> None:
    up.run("queue", "update", "default", "--limit", "nvidia.com/gpu=2", "--pool", "gpu")
    [first], [second] = hold(up, "--gpus", 2), hold(up, "--gpus", 1)
    up.wait_for_state(first, "running")
    assert "2 GPUs" in up.run("why", second).stdout
    assert "nvidia.com/gpu=2 in gpu" in up.run("queue").stdout

    assert "--pool" in up.error("queue", "update", "default", "--limit", "nvidia.com/gpu=none")
    up.run("queue", "update", "default", "--limit", "nvidia.com/gpu=none", "--pool", "gpu")
    up.wait_for_state(second, "running")


def test_a_queues_life(up: Server) -> None:
    up.run("queue", "create", "q", "--label", "team=a", "--group-owner", "lab", "--limit", "cpu=8")
    assert "exists" in up.error("queue", "create", "q")
    assert "priority" in up.error("queue", "update", "q", "--priority-factor", 0).lower()
    assert "nvidia.com/gup" in up.error("queue", "update", "q", "--limit", "nvidia.com/gup=1")
    up.run("queue", "update", "q", "--default-namespace", "lab", "--allowed-namespaces", "lab,x")

    queue = up.json("queue", "get", "q")
    assert (queue["labels"], queue["allowed_namespaces"]) == ({"team": "a"}, ["lab", "x"])
    assert queue["limits"] == [{"resource": "cpu", "amount": "8", "pool": None}]
    assert "group lab may submit" in up.run("queue", "get", "q").stdout

    up.run("queue", "cordon", "q")
    [waiting] = hold(up, "--queue", "q")
    assert "cordoned" in up.run("why", waiting).stdout
    up.run("queue", "uncordon", "q")
    up.wait_for_state(waiting, "running")

    assert "1 unfinished job" in up.error("queue", "delete", "q")
    up.run("cancel", "--queue", "q", "--all")
    up.run("queue", "delete", "q")
    assert "there is no queue" in up.error("queue", "get", "q")


def test_queues_and_policies_move_to_another_server(up: Server, database: str) -> None:
    up.run("retry-policy", "create", "-f", ROOT / "examples/retry-policy.yaml")
    up.run("queue", "create", "q", "--priority-factor", 2.5, "--limit", "memory=1Ti")
    up.run("queue", "update", "q", "--retry-policies", "patient", "--label", "on=yes")
    exported = up.run("queue", "export").stdout

    other = up.sandbox.server(database)
    assert "Created queue q." in other.run("queue", "create", "-f", "-", stdin=exported).stdout
    assert "Replaced queue q." in other.run("queue", "create", "-f", "-", stdin=exported).stdout
    assert other.run("queue", "export").stdout == exported

    assert other.json("retry-policy") == [up.json("retry-policy", "get", "patient")]
    assert "queue q uses" in other.error("retry-policy", "delete", "patient")
    other.run("queue", "update", "q", "--retry-policies", "")
    other.run("retry-policy", "delete", "patient")
    assert "patient" in other.error("retry-policy", "get", "patient")


def test_clusters_and_nodes_show_what_is_held(up: Server) -> None:
    name = node_of(up, hold(up, "--gpus", 2, "--cpu", 4, "--memory", "8Gi")[0])
    assert re.search(r"local +gpu +2 +4/128 +8Gi/128Gi +2/12 .* ready", up.run("clusters").stdout)
    assert re.search(rf"local +{name} +gpu +1 +4/64 +8Gi/64Gi +2/6 +ready", up.run("nodes").stdout)
    assert up.json("nodes", name)[0]["allocated"]["nvidia.com/gpu"] == "2"
    assert up.json("nodes", "--pool", "cpu") == []


def test_cordons_keep_jobs_off_a_node_or_a_cluster(up: Server) -> None:
    assert "no node or cluster" in up.error("cordon", "c")
    assert up.run("cordon", "a").stdout == "Cordoned node local/a.\n"
    assert node_of(up, hold(up, "--gpus", 6)[0]) == "b"

    up.run("cordon", "local", "--reason", "power cut")
    up.run("uncordon", "local/a")
    [waiting] = hold(up, "--gpus", 6)
    assert "cordoned" in up.run("why", waiting).stdout
    assert "cordoned: power cut" in up.run("clusters").stdout
    up.run("uncordon", "--cluster", "local")
    assert node_of(up, waiting) == "a"


def test_drain_waits_and_with_now_moves_the_jobs(up: Server) -> None:
    [job_id] = hold(up, "--gpus", 1)
    first = node_of(up, job_id)
    up.run("drain", first, "--timeout", "100ms", code=124)

    drained = up.json("drain", first, "--now")
    assert (drained["requeued_jobs"], drained["runs"]) == (1, 0)
    assert node_of(up, job_id) != first

    drain = up.start("drain", "local")
    drain.wait_for_text("Cordoned cluster local.")
    up.run("cancel", job_id)
    assert drain.wait() == 0


def test_drain_now_frees_the_jobs_of_a_silent_cluster(sandbox: Sandbox) -> None:
    config = sandbox.write("config.json", {"scheduling": {"executorTimeout": "6s"}})
    up = sandbox.up("--no-executor", "--config", config)
    nodes = sandbox.write("nodes.json", node_list(node("a")))
    executor = up.executor("--backend", "simulated", "--name", "east", "--nodes", nodes)
    [job_id] = hold(up)
    up.wait_for_state(job_id, "running")
    executor.kill()

    assert "--now" in up.error("drain", "east")
    assert "silent" in up.run("drain", "east", "--now").stderr
    assert up.state(job_id) == "queued"


def test_a_node_is_named_as_lists_print_it(sandbox: Sandbox, database: str) -> None:
    server = sandbox.server(database)
    client = Client(server)
    StreamingExecutor(client, wire_node("n"), name="west").send_batch()
    # Only Armada's executor takes such a name.
    east = PollingExecutor(client, name="eu/east")
    east.poll()
    server.wait_for_nodes(2)
    [job_id] = client.submit(wire_job(annotations={"berth/clusters": "eu/east"}))
    east.leases()

    assert [each["id"] for each in server.json("jobs", "--node", "eu/east/n")] == [job_id]
    assert server.json("jobs", "--node", "west/n") == []
    server.run("cordon", "eu/east/n")
    for name, cordoned in (("eu/east/n", [True]), ("west/n", [False]), ("n", [True, False])):
        assert [each["cordoned"] for each in server.json("nodes", name)] == cordoned
