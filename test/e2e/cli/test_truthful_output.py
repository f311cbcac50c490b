"""Commands say what they did, and nothing else."""

import pytest

from harness import Sandbox, Server, eventually
from specs import gang, job, job_file, node, node_list

FOREVER = "sleep 3600"


@pytest.fixture
def server(sandbox: Sandbox, database: str) -> Server:
    made = sandbox.server(
        database,
        "--config",
        sandbox.write("config.json", {"scheduling": {"executorTimeout": "5s"}}),
    )
    made.run("queue", "create", "default")
    nodes = sandbox.write("nodes.json", node_list(node("n", cpu=4)))
    made.executor("--backend", "simulated", "--name", "east", "--nodes", nodes)
    made.wait_for_nodes(1)
    return made


def test_submit_counts_the_jobs_that_existed_already(server: Server) -> None:
    def file(job_set: str, count: int) -> object:
        jobs = [job(clientId=f"trial-{number}") for number in range(count)]
        return server.sandbox.write("jobs.json", job_file(*jobs, job_set=job_set))

    server.run("submit", file("first", 2))
    assert (
        "2 of 3 jobs already exist" in server.run("submit", file("second", 3), "--dry-run").stderr
    )
    assert server.run("submit", file("second", 3)).stderr == (
        "Submitted 1 job to queue default, job set second. "
        "2 jobs already existed under the same client ids, in job set first.\n"
    )
    listed = server.json("submit", file("third", 4))
    assert [(one["job_set"], one["existed"]) for one in listed] == [
        ("first", True),
        ("first", True),
        ("second", True),
        ("third", False),
    ]


def test_cancelling_a_member_counts_its_gang_and_tells_the_others_why(server: Server) -> None:
    jobs = job_file(*[job(FOREVER, annotations=gang("g", 3))] * 3)
    named, *others = server.submit(server.sandbox.write("jobs.json", jobs))
    said = server.run("cancel", named, "--reason", "wrong data").stdout
    assert said == "Cancelled 3 jobs: 1 named, and 2 in the same gang.\n"
    for other in others:
        server.wait_for_state(other, "cancelled")
        assert f"{named} was cancelled: wrong data" in server.json("describe", other)["reason"]


def test_replacing_a_queue_keeps_its_cordon_and_lists_what_changes(server: Server) -> None:
    server.run("queue", "update", "default", "--limit", "cpu=2")
    server.run("queue", "cordon", "default")
    queue = {
        "apiVersion": "armadaproject.io/v1beta1",
        "kind": "Queue",
        "name": "default",
        "priorityFactor": 3,
    }
    said = server.run("queue", "create", "-f", server.sandbox.write("queue.json", queue)).stdout
    assert "limits: removed" in said and "changed from 1" in said and "stays cordoned" in said
    assert server.json("queue", "get", "default")["cordoned"]


def test_a_mistyped_annotation_does_not_pass_strict(server: Server) -> None:
    file = server.sandbox.write("jobs.json", job_file(job(annotations={"berth/pool": "default"})))
    assert "did you mean berth/pools?" in server.error("submit", "--strict", file)


def test_a_job_that_never_preempts_waits_and_says_so(sandbox: Sandbox) -> None:
    classes = {"low": {"priority": 1, "preemptible": True}, "high": {"priority": 2}}
    config = sandbox.write("config.json", {"scheduling": {"priorityClasses": classes}})
    up = sandbox.up(
        "--config", config, "--nodes", sandbox.write("nodes.json", node_list(node("n", cpu=4)))
    )

    def submit(**pod: str) -> str:
        return up.submit(sandbox.write("jobs.json", job_file(job(FOREVER, cpu=4, pod=pod))))[0]

    low = submit(priorityClassName="low")
    up.wait_for_state(low, "running")
    polite = submit(priorityClassName="high", preemptionPolicy="Never")
    assert "preemptionPolicy is Never" in up.run("why", polite).stdout
    assert up.state(low) == "running"
    up.run("cancel", polite)
    submit(priorityClassName="high")
    up.wait_for_state(low, "preempted")


def test_nodes_show_why_they_take_no_work(server: Server) -> None:
    server.run("cordon", "n", "--reason", "bad fan")
    assert "cordoned: bad fan" in server.run("nodes").stdout
    server.run("uncordon", "n")
    server.run("cordon", "--cluster", "east", "--reason", "upgrade")
    said = server.run("nodes").stdout
    assert "cluster cordoned: upgrade" in said and "ready" not in said
    server.sandbox.processes[-1].kill()
    eventually(lambda: "cluster silent" in server.run("nodes").stdout)


def test_a_preempted_run_says_so(server: Server) -> None:
    command = server.start("run", "--priority-class", "armada-preemptible", "--", "sleep", 3600)
    [running] = eventually(lambda: server.json("jobs", "--state", "running"))
    server.run("preempt", running["id"], "--reason", "needed elsewhere")
    command.wait_for_text("needed elsewhere")
    assert "preempted" in command.stderr
