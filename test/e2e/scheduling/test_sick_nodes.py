"""Nodes that fail every job, from the executor to the command line."""

from collections import Counter

import pytest

from harness import Sandbox, Server, eventually
from specs import Object, job, job_file, node, node_list


def start(sandbox: Sandbox, database: str, *flags: object, faulty: str = "") -> Server:
    nodes = [node(f"n{number}", cpu=4) for number in range(1, 5)]
    for each in nodes:
        if each["metadata"]["name"] == faulty:
            each["metadata"]["labels"]["berth/simulatedFault"] = "true"
    server = sandbox.server(database, *flags)
    server.run("queue", "create", "default", code=None)
    path = sandbox.write("nodes.json", node_list(*nodes))
    server.executor("--backend", "simulated", "--nodes", path)
    server.wait_for_nodes(4)
    return server


def submit(server: Server, *jobs: Object) -> list[str]:
    return server.submit(server.sandbox.write("jobs.json", job_file(*jobs)))


def final_states(server: Server) -> Counter[str]:
    def count() -> Counter[str] | None:
        states = Counter(each["state"] for each in server.json("jobs", "--all"))
        return states if states.keys() <= {"succeeded", "failed"} else None

    return eventually(count, "all jobs to end")


def sick(server: Server) -> dict[str, Object]:
    return {each["name"]: each["sickness"] for each in server.json("nodes") if each["sickness"]}


@pytest.mark.parametrize("as_array", [False, True])
def test_a_faulty_node_is_set_aside_and_its_jobs_are_rerun(
    sandbox: Sandbox, database: str, as_array: bool
) -> None:
    server = start(sandbox, database, faulty="n2")
    if as_array:
        submit(server, job("sleep 0.05", cpu=1, annotations={"berth/array": "1-120"}))
    else:
        submit(server, *[job("sleep 0.05", cpu=1)] * 120)
    failed = final_states(server)["failed"]
    assert 5 <= failed <= 20
    assert [(name, each["treatment"]) for name, each in sick(server).items()] == [
        ("n2", "set_aside")
    ]
    assert "in a row whose like did well on other nodes" in server.run("nodes", "n2").stdout
    metric = 'node="n2",pool="default",reason="failures",treatment="set_aside"} 1'
    assert metric in server.get("/metrics")

    assert "add --failed" in server.error("rerun", "--node", "n2")
    assert "only narrow --node" in server.error("rerun", "--mine", "--job-set", "test")
    assert "no job has failed on node n1" in server.error("rerun", "--failed", "--node", "n1")
    assert 'no node named "nope" is known' in server.error("rerun", "--failed", "--node", "nope")
    assert f"Submitted {failed} jobs" in server.run("rerun", "--failed", "--node", "n2").stderr
    assert final_states(server) == {"succeeded": 120, "failed": failed}
    assert "not been rerun" in server.error("rerun", "--failed", "--node", "n2")

    [pinned] = submit(server, job(pod={"nodeSelector": {"kubernetes.io/hostname": "n2"}}))
    assert "set aside for failing jobs" in server.run("why", pinned).stdout
    assert "Uncordoned nothing" in server.run("uncordon", "--selector", "!spot").stdout
    for many in (("--selector", "!spot"), ("--all",)):
        server.run("cordon", "n2")
        server.run("uncordon", *many)
        assert list(sick(server)) == ["n2"]
    server.run("uncordon", "n2")
    assert not sick(server)
    server.wait_for_state(pinned, "failed")


def test_a_node_stays_aside_through_a_reload_and_a_restart(sandbox: Sandbox, database: str) -> None:
    server = start(sandbox, database, "--config", sandbox.write("config.json", {}), faulty="n2")
    submit(server, *[job("sleep 0.05", cpu=1)] * 40)
    final_states(server)
    before = eventually(lambda: sick(server), "a node to be set aside")

    sandbox.write("config.json", {"scheduling": {"maxRetries": 7}})
    server.process.wait_for_text("loaded the jobs for new scheduling settings")
    assert sick(server) == before
    server.process.kill()
    server.restart()
    assert sick(server) == before

    server.run("uncordon", "n2", "n3")
    server.process.kill()
    server.restart()
    assert not sick(server)


def test_tasks_of_a_live_array_are_rerun_once(sandbox: Sandbox, database: str) -> None:
    server = start(sandbox, database, faulty="n4")
    submit(server, job("sleep 600", cpu=1, annotations={"berth/array": "1-120"}))
    eventually(lambda: sick(server), "a node to be set aside although nothing has succeeded")
    failed = len(server.json("jobs", "--state", "failed", "--node", "n4"))
    assert 5 <= failed <= 20
    assert [each["tasks"] for each in server.json("rerun", "--failed", "--node", "n4")] == [failed]
    assert "not been rerun" in server.error("rerun", "--failed", "--node", "n4")


def test_jobs_that_fail_everywhere_cost_no_node(sandbox: Sandbox, database: str) -> None:
    server = start(sandbox, database)
    submit(server, *[job("exit 1", cpu=1)] * 120)
    assert final_states(server) == {"failed": 120}
    assert not sick(server)
    assert "berth_node_sick{" not in server.get("/metrics")
