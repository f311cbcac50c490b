"""The methods that sum up jobs and pools, and that read a job file."""

import json
import urllib.error
import urllib.request
from typing import Any

import pytest

from harness import Sandbox, Server
from specs import job, job_file, node, node_list


def post(server: Server, path: str, body: object) -> Any:
    """The reply, or the error object."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return json.load(opener.open(f"{server.url}/berth/v1/{path}", json.dumps(body).encode()))
    except urllib.error.HTTPError as refusal:
        return json.load(refusal)


@pytest.fixture(scope="module")
def server(module_sandbox: Sandbox) -> Server:
    """On one CPU: a/x has two jobs that ended, b/x one that runs, and a/y three that wait."""
    made = module_sandbox.up("--no-executor")
    nodes = module_sandbox.write("nodes.json", node_list(node("n", "p", cpu=1)))
    made.executor("--backend", "simulated", "--name", "c", "--nodes", nodes)

    def submit(queue: str, job_set: str, *scripts: str) -> list[str]:
        made.run("queue", "create", queue, code=None)
        file = job_file(*(job(script, cpu=1) for script in scripts), queue=queue, job_set=job_set)
        return made.submit(module_sandbox.write("jobs.json", file))

    made.run("wait", *submit("a", "x", "exit 0", "exit 1"), code=1)
    made.wait_for_state(submit("b", "x", "sleep 3600")[0], "running")
    submit("a", "y", "true", "true", "true")
    return made


ENDED, WAITING, RUNNING = {"succeeded": 1, "failed": 1}, {"queued": 3}, {"running": 1}


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        ("QUEUE", [("", "a", ENDED | WAITING), ("", "b", RUNNING)]),
        ("JOB_SET", [("a", "y", WAITING), ("a", "x", ENDED), ("b", "x", RUNNING)]),
        ("POOL", [("", "", WAITING), ("", "p", ENDED | RUNNING)]),
        ("CLUSTER", [("", "", WAITING), ("", "c", ENDED | RUNNING)]),
        ("NODE", [("", "", WAITING), ("c", "n", ENDED | RUNNING)]),
    ],
)
def test_groups(server: Server, by: str, groups: list[object]) -> None:
    found = post(server, "jobs/group", {"by": by})["groups"]
    assert [(g.get("within", ""), g.get("name", ""), g["byState"]) for g in found] == groups


def test_groups_are_paged_and_filtered(server: Server) -> None:
    second = post(server, "jobs/group", {"by": "JOB_SET", "pageSize": 1, "skip": 1})
    assert ([group["byState"] for group in second["groups"]], second["totalGroups"]) == ([ENDED], 3)

    owner = json.loads(server.get("/berth/v1/caller"))["user"]
    mine = {"by": "OWNER", "filter": {"owner": owner, "states": ["RUNNING"]}}
    [group] = post(server, "jobs/group", mine)["groups"]
    assert (group["name"], group["byState"]) == (owner, RUNNING)
    assert post(server, "jobs/group", {"filter": {"owner": "' OR ''='"}}) == {}
    assert "by" in post(server, "jobs/group", {"by": 17})["message"]


def test_a_cordoned_cluster_is_not_available_to_its_pool(server: Server) -> None:
    def cpu() -> Any:
        [pool] = json.loads(server.get("/berth/v1/pools"))["pools"]
        assert (pool["clusters"], pool["runningJobs"], pool["queuedJobs"]) == (["c"], 1, 3)
        return pool["resources"]["cpu"]

    assert cpu() == {"capacity": 1, "available": 1, "allocated": 1}
    server.run("cordon", "--cluster", "c")
    assert cpu() == {"capacity": 1, "allocated": 1}


def test_each_document_of_a_job_file_is_a_request(server: Server) -> None:
    documents = [json.dumps(job_file(job(), queue=queue) | {"jobset": 1}) for queue in "ab"]
    read = post(server, "jobs/read-file", {"text": "---\n" + "\n---\n".join(documents)})
    assert [request["queue"] for request in read["requests"]] == ["a", "b"]
    assert "jobset" in read["warnings"][0]
    assert "1 MiB" in post(server, "jobs/read-file", {"text": " " * (2**20 + 1)})["message"]
