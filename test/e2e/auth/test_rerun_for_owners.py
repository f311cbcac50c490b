"""An operator reruns what a node has failed, and the jobs stay their owners'."""

import json

from harness import Berth, Sandbox, eventually
from specs import job, job_file, node, node_list
from wire import Api, basic

GROUPS = {"ann": "vision", "bob": "speech", "olga": "operators"}


def test_only_an_operator_reruns_jobs_as_their_owners(sandbox: Sandbox, database: str) -> None:
    audit_log = sandbox.folder / "audit.jsonl"
    users = {name: {"password": name, "groups": [group]} for name, group in GROUPS.items()}
    rights = {name: ["operators"] for name in ("create_queue", "cordon_nodes", "execute_jobs")}
    rights |= {name: list(GROUPS.values()) for name in ("submit_any_jobs", "watch_all_events")}
    auth = {
        "basicAuth": {"users": users},
        "permissionGroupMapping": rights,
        "executorNames": {"olga": ["east"]},
        "auditLog": str(audit_log),
    }
    server = sandbox.server(database, "--config", sandbox.write("config.json", {"auth": auth}))
    ann, bob, olga = (server.with_env(BERTH_USER=name, BERTH_PASSWORD=name) for name in GROUPS)
    nodes = sandbox.write("nodes.json", node_list(node("n1")))
    olga.run("queue", "create", "default")
    olga.start("executor", "--backend", "simulated", "--name", "east", "--nodes", nodes)
    eventually(lambda: olga.json("nodes"), "the node")

    def submit(user: Berth, command: str, **annotations: str) -> str:
        item = job(command, annotations={f"berth/{k}": v for k, v in annotations.items()})
        return user.submit(sandbox.write("jobs.json", job_file(item)))[0]

    def wait_until_all_have_ended() -> None:
        def states() -> set[str]:
            return {each["state"] for each in olga.json("jobs", "--all")}

        eventually(lambda: states() <= {"failed", "cancelled"}, "all jobs to end")

    first = submit(ann, "exit 1")
    originals = {
        first: "ann",
        submit(bob, "exit 1", array="1-3"): "bob",
        submit(bob, "exit 1"): "bob",
        submit(olga, "exit 1"): "olga",
        submit(bob, "exit 0", after=first): "bob",
    }
    wait_until_all_have_ended()

    on_node = ("rerun", "--failed", "--node", "n1")
    refusal = ann.error(*on_node)
    assert "--mine" in refusal and "cordon_nodes" in refusal
    api, request = Api(server), {"jobIds": [first], "keepOwners": True}
    method = "berth.v1.JobControl.RerunJobs"
    assert api.rest(method, request | {"failedOnly": True}, basic("bob", "bob")).code == (
        "PERMISSION_DENIED"
    )
    assert "failed_only" in api.rest(method, request, basic("olga", "olga")).error

    reruns = olga.json(*on_node, "--dependants")
    assert {each["original_id"] for each in reruns} == set(originals)
    wait_until_all_have_ended()
    for rerun in reruns:
        owner = originals[rerun["original_id"]]
        jobs = olga.json("jobs", rerun["id"])
        assert {each["owner"] for each in jobs} == {owner}
        if rerun["tasks"]:
            continue
        asked = {"jobIds": [rerun["id"]], "expandJobSpec": True}
        details = api.rest("api.Jobs.GetJobDetails", asked, basic("olga", "olga")).reply
        stored = details["jobDetails"][rerun["id"]]["jobSpec"]
        assert stored["owner"] == owner
        assert set(stored["queueOwnershipUserGroups"]) & set(GROUPS.values()) == {GROUPS[owner]}
    records = [json.loads(line) for line in audit_log.read_text().splitlines()]
    assert [each["user"] for each in records if "RerunJobs" in each["method"]][-1] == "olga"

    assert len(ann.json("jobs", "--all", "--node", "east/n1")) > 0
    assert ann.json("jobs", "--all", "--node", "west/n1") == []
    [own] = ann.json("rerun", "--failed", "--node", "east/n1", "--mine")
    assert [each["owner"] for each in ann.json("jobs", own["id"])] == ["ann"]
    [taken] = olga.json("rerun", first)
    assert [each["owner"] for each in olga.json("jobs", taken["id"])] == ["olga"]

    # A label cannot make one user's job stand for another's, and so bring back its dependants.
    parent = submit(ann, "exit 1")
    submit(ann, "exit 0", after=parent)
    item = job("exit 1", labels={"berth/rerun-of": parent})
    [claimant] = bob.submit(sandbox.write("jobs.json", job_file(item)))
    wait_until_all_have_ended()
    asked = {"jobIds": [claimant], "keepOwners": True, "failedOnly": True, "withDependants": True}
    made = api.rest(method, asked, basic("olga", "olga")).reply["reruns"]
    assert [each["originalId"] for each in made] == [claimant]
