"""Dependencies: from one file, on earlier jobs, and across a crash."""

from pathlib import Path

import pytest

from harness import Sandbox, Server
from specs import Object, gang, job, job_file, node, node_list


@pytest.fixture(scope="module")
def up(module_sandbox: Sandbox) -> Server:
    return module_sandbox.up()


def write(up: Server, *jobs: Object, **names: str) -> Path:
    return up.sandbox.write("pipeline.json", job_file(*jobs, **names))


def test_a_failure_cancels_what_follows_and_a_rerun_brings_it_back(up: Server) -> None:
    note = f"echo {{}} >> {up.sandbox.folder}/order".format
    up.submit(
        write(
            up,
            job(note("report"), name="report", after=["train"]),
            job(note("train"), name="train", after=["prepare"], array="0-1%1"),
            job(note("clean"), name="clean", afterFailure=["prepare"]),
            job(f"{note('prepare')}; test -e {up.sandbox.folder}/mended", name="prepare"),
        )
    )
    up.run("wait", "--job-set", "test", code=1)
    [report] = up.json("jobs", "report")
    assert report["state"] == "cancelled" and "did not succeed" in report["reason"]

    up.sandbox.write("mended", "")
    up.run("rerun", "prepare", "--dependants")
    up.run("wait", "report")
    order = (up.sandbox.folder / "order").read_text().split()
    assert order == ["prepare", "clean", "prepare", "train", "train", "report"]


def test_dependants_come_back_once_after_several_reruns(up: Server) -> None:
    needs = f"test -e {up.sandbox.folder}/{{}}".format
    steps = (
        job(needs("left"), name="left"),
        job(needs("right"), name="right"),
        job(name="join", after=["left", "right"]),
        job(name="last", after=["join"]),
    )
    up.run("submit", write(up, *steps, job_set="twice"), "--wait", code=1)
    up.run("rerun", "left")
    up.run("wait", "left", code=1)
    for name in ("left", "right"):
        up.sandbox.write(name, "")
        reruns = up.json("rerun", "--dependants", name)
        assert sorted(each["name"] for each in reruns) == sorted([name, "join", "last"])
        up.run("wait", "--job-set", "twice", code=1)
    assert up.state("last") == "succeeded"


def test_rerunning_a_job_sets_failures_does_each_once(up: Server) -> None:
    steps = (
        job(name="fine"),
        job(name="unneeded", afterFailure=["fine"]),
        job(after=["unneeded"]),
        job(f"test -e {up.sandbox.folder}/repaired", name="flaky", after=["fine"]),
    )
    up.run("submit", write(up, *steps, job_set="again"), "--wait", code=1)
    again = ("rerun", "--failed", "--job-set", "again")
    assert [each["name"] for each in up.json(*again)] == ["flaky"]
    up.run("wait", "flaky", code=1)
    up.sandbox.write("repaired", "")
    assert [each["name"] for each in up.json(*again)] == ["flaky"]
    up.run("wait", "flaky")
    assert "failed" in up.error(*again)


def test_a_child_waits_for_a_whole_gang_in_another_queue(up: Server) -> None:
    up.run("queue", "create", "other")
    wait_for_go = "test $RANK = 0 || until test -e go; do sleep 0.05; done"
    first, _ = up.run(
        "run", "-d", "--gang", 2, "--name", "pair", "--", "sh", "-c", wait_for_go
    ).stdout.split()
    up.run("run", "-d", "-q", "other", "--name", "next", "--after", "pair", "--", "true")
    up.wait_for_state(first, "succeeded")
    assert "waits for the gang" in up.run("why", "next").stdout
    up.sandbox.write("go", "")
    up.run("wait", "next")
    assert up.run("run", "--after", "pair", "--", "echo", "late").stdout == "late\n"


@pytest.mark.parametrize(
    ("jobs", "words"),
    [
        ([job(name="a", after=["b"]), job(name="b", afterAny=["a"])], "cycle"),
        ([job(), job(after=["nowhere"])], "nowhere"),
        ([job(name="a"), job(name="a"), job(after=["a"])], '"a"'),
        ([job(array="5-1")], "5-1"),
        ([job(clientId="c", after=["b"]), job(clientId="c", name="b")], "clientId"),
        ([job(name="a"), job(array="0-1", afterSameIndex=["a"])], "array"),
        ([job(array="0-1", annotations=gang("g", 2))] * 2, "gang"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(up: Server, jobs: list[Object], words: str) -> None:
    error = up.error("submit", write(up, *jobs, job_set="faulty"))
    assert "pipeline.json:" in error and words in error
    assert all(each["job_set"] != "faulty" for each in up.json("jobs"))


def test_the_steps_of_a_pipeline_cannot_all_get_one_name(up: Server) -> None:
    file = write(up, job(name="prepare"), job(after=["prepare"]))
    assert "--job-set" in up.error("submit", file, "--name", "both")


def test_a_dry_run_and_the_simulator_know_who_waits(up: Server) -> None:
    hour = {"berth/simulatedDuration": "1h"}
    file = write(
        up,
        job(name="first", array="0-5%2", annotations=hour),
        job(after=["first"], annotations=hour),
        job_set="tried",
    )
    first, second = up.json("submit", file, "--dry-run")
    assert first["would_start"] and not second["would_start"]
    nodes = up.sandbox.write("nodes.json", node_list(node("n")))
    assert up.json("simulate", "--nodes", nodes, "--jobs", file)["simulated_seconds"] == 4 * 3600


def test_ties_outlast_a_crash(sandbox: Sandbox, database: str) -> None:
    server = sandbox.server(database)
    server.run("queue", "create", "default")
    server.executor("--backend", "simulated", "--nodes", sandbox.write("n", node_list(node("n"))))
    jobs = (
        job(name="done"),
        job(name="gate", hold=True),
        job(name="tasks", array="0-5%2", after=["gate", "done"]),
        job(name="twins", array="0-5", afterSameIndex=["tasks"]),
    )
    file = write(server, *jobs)
    ids = server.submit(file, "--key", "once")
    server.run("wait", "done")
    server.process.kill()
    server.restart()
    assert server.submit(file, "--key", "once") == ids
    assert len(server.json("jobs", "--state", "queued")) == 13
    server.run("release", "gate")
    server.run("wait", "--job-set", "test")
