"""Queue trees as an operator and their users meet them. test/scheduler has how they are shared."""

import json
from typing import Any

import pytest

from harness import Berth, Sandbox, Server, eventually
from metrics import read_samples
from specs import job, job_file, node, node_list
from wire import Api

GPU = "nvidia.com/gpu"


def queue_file(sandbox: Sandbox, *queues: dict[str, Any]) -> object:
    return sandbox.write(
        "queues.yaml", "".join(f"---\n{json.dumps({'kind': 'Queue'} | q)}\n" for q in queues)
    )


def gpus(amount: int) -> list[dict[str, str]]:
    return [{"resource": GPU, "amount": str(amount)}]


@pytest.fixture
def up(sandbox: Sandbox) -> Server:
    return sandbox.up("--nodes", sandbox.write("nodes.json", node_list(node("n", cpu=64, gpus=8))))


def test_a_file_is_applied_whole_or_not_at_all_in_any_order(up: Server, sandbox: Sandbox) -> None:
    team: dict[str, Any] = {"name": "team", "parent": "lab", "guarantees": gpus(4)}
    lab: dict[str, Any] = {"name": "lab"}
    before = up.run("queue", "export").stdout
    for queues, refusal in [
        ([{"name": "fine"}, team], 'queue team: its parent "lab" does not exist'),
        ([team, lab | {"parent": "team"}], "cycle, lab in team in lab"),
        ([team, lab | {"guarantees": gpus(2)}], "queue lab: the guarantees of the queues below it"),
        ([team, lab | {"allowedClasses": ["urgnt"]}], "queue lab: allowedClasses"),
    ]:
        assert refusal in up.error("queue", "create", "-f", queue_file(sandbox, *queues))
        assert up.run("queue", "export").stdout == before

    up.run("queue", "create", "-f", queue_file(sandbox, team, lab))
    assert "lab has children, so it takes no jobs" in up.error("run", "-q", "lab", "--", "true")
    assert "lab has children, such as team" in up.error("queue", "delete", "lab")
    up.run("run", "-d", "--", "sleep", 600)
    assert "default has 1 unfinished job" in up.error("queue", "create", "x", "--parent", "default")
    up.run("queue", "update", "default", "--parent", "lab")
    eventually(lambda: up.json("queue", "get", "lab")["running_jobs"] == 1, "the moved job")

    exported = up.run("queue", "export").stdout
    assert (
        Api(up).grpc("api.Submit.UpdateQueue", {"name": "team", "priorityFactor": 2}).code == "OK"
    )
    kept = up.json("queue", "get", "team")
    assert (kept["parent"], kept["priority_factor"], kept["guarantees"][0]["amount"]) == (
        "lab",
        2,
        "4",
    )
    up.run("queue", "create", "--strict", "-f", "-", stdin=exported)
    assert up.run("queue", "export").stdout == exported


def test_a_budget_warns_then_holds_jobs_back_and_outlasts_a_crash(up: Server) -> None:
    up.run("queue", "create", "lab", "--budget", f"{GPU}=0.002/month")
    up.run("queue", "update", "default", "--parent", "lab")
    assert "budget" not in up.run("run", "--gpus", 8, "--", "sleep", 1).stderr
    up.process.kill()
    up.restart()

    [(labels, spent)] = read_samples(up, "berth_queue_budget_spent_hours")
    assert labels["queue"] == "lab" and spent == pytest.approx(up.json("report")[0]["gpu_hours"])
    waiting = up.run("run", "-d", "--gpus", 1, "--", "true")
    assert "queue lab has used 0.002" in waiting.stderr
    assert up.json("why", waiting.stdout.strip())["pools"][0]["code"] == "budget"
    assert "budget" not in up.run("run", "--", "true").stderr
    up.run("queue", "update", "lab", "--budget", f"{GPU}=none")
    up.run("wait", waiting.stdout.strip())


def test_a_parent_has_the_jobs_and_hours_of_its_teams_also_once_they_are_deleted(
    up: Server,
) -> None:
    up.run("queue", "create", "lab", "--budget", f"{GPU}=100/month")
    up.run("queue", "create", "team", "--parent", "lab")
    up.run("run", "-q", "team", "--gpus", 8, "--", "sleep", 0.2)
    up.run("run", "-d", "-q", "team", "--gpus", 1, "--hold", "--", "true")
    assert Api(up).grpc("api.QueueService.CancelOnQueue", {"name": "lab"}).code == (
        "FAILED_PRECONDITION"
    )
    assert up.json("cancel", "--queue", "lab", "--all") == {"jobs": 1}
    assert up.json("jobs", "--queue", "lab", "--count") == {"succeeded": 1, "cancelled": 1}

    def check_hours() -> None:
        [row] = up.json("report", "--by", "parent,queue", "--queue", "lab")
        assert (row["parent"], row["queue"]) == ("lab", "team") and row["gpu_hours"] > 0
        spent = up.json("queue", "get", "lab")["budgets"][0]["spent_hours"]
        assert spent == pytest.approx(row["gpu_hours"])

    up.run("queue", "delete", "team")
    check_hours()
    up.process.kill()
    up.restart()
    check_hours()
    up.run("queue", "create", "team", "--parent", "lab")
    check_hours()


def test_a_departments_members_have_their_rights_and_limits_in_its_teams(
    sandbox: Sandbox, database: str
) -> None:
    users = {
        name: {"password": "secret", "groups": [name, "staff"]} for name in ("admin", "u", "v")
    }
    rights = {right: ["admin"] for right in ("create_queue", "execute_jobs")}
    auth = {"basicAuth": {"users": users}, "permissionGroupMapping": rights, "jobsNeedWatch": True}
    server = sandbox.server(database, "--config", sandbox.write("config.json", {"auth": auth}))
    admin, u, v = (server.with_env(BERTH_USER=name, BERTH_PASSWORD="secret") for name in users)
    verbs = ["submit", "watch", "cancel_own", "reprioritize_own"]
    lab = {
        "name": "lab",
        "permissions": [{"subjects": [{"kind": "Group", "name": "staff"}], "verbs": verbs}],
        "allowedClasses": ["armada-default"],
        "userLimits": [{"resource": "cpu", "amount": "1"}],
    }
    admin.run("queue", "create", "-f", queue_file(sandbox, lab, {"name": "team", "parent": "lab"}))
    nodes = sandbox.write("nodes.json", node_list(node("n")))
    admin.start("executor", "--backend", "simulated", "--name", "admin", "--nodes", nodes)
    file = sandbox.write("jobs.json", job_file(*[job("sleep 600", cpu=1)] * 2, queue="team"))
    of_u, of_v = u.submit(file), v.submit(file)

    def states(client: Berth, ids: list[str]) -> list[str]:
        return [client.state(each) for each in ids]

    eventually(lambda: states(u, of_u + of_v) == ["running", "queued"] * 2, "one job of each")
    server.process.kill()
    server.restart()
    assert "each user of queue lab" in u.run("why", of_u[1]).stdout
    assert "may not use the class" in u.error(
        "run", "-q", "team", "--priority-class", "armada-preemptible", "--", "true"
    )
    for words in (("cancel", of_v[0]), ("hold", of_v[1]), ("cancel", "--job-set", "test")):
        assert "only to their own jobs" in u.error(*words)
    assert "needs the verb preempt" in u.error("preempt", of_u[0])
    u.run("cancel", "--job-set", "test", "--mine")
    assert states(v, of_u + of_v) == ["cancelled", "cancelled", "running", "queued"]
    assert [row["user"] for row in v.json("report", "--by", "user")] == ["u", "v"]
