"""Acting on a whole filter, searching, and arrays and pipelines as wholes."""

from typing import Any

import pytest

from harness import Postgres, Sandbox, eventually
from specs import Object, gang, job, job_file, node, node_list
from wire import Answer, Api


@pytest.fixture(scope="module")
def api(module_sandbox: Sandbox, postgres: Postgres) -> Api:
    """No executor reports, so every job waits."""
    server = module_sandbox.server(postgres.new_database())
    server.run("queue", "create", "default")
    return Api(server)


def submit(api: Api, job_set: str, *jobs: Object) -> list[str]:
    return api.server.submit(api.server.sandbox.write("j.json", job_file(*jobs, job_set=job_set)))


def tied(**ties: str) -> Object:
    return job(annotations={f"berth/{key}": value for key, value in ties.items()})


def ask(api: Api, method: str, **request: Any) -> Answer:
    return api.grpc(f"berth.v1.{method}", request)


def test_targets_come_in_pages_and_take_in_whole_gangs(api: Api) -> None:
    member = job(annotations=gang("pair", 2))
    [older] = submit(api, "elsewhere", member)
    submit(api, "many", tied(array="1-50001"))
    [newer] = submit(api, "many", member)
    request = {"filter": {"jobSet": "many"}, "action": "hold"}
    listing = {"filter": request["filter"], "pageSize": 1}
    eventually(lambda: "tasksToCome" not in ask(api, "Jobs.ListJobs", **listing).reply, "the tasks")

    first = ask(api, "JobControl.FindTargets", **request).reply
    second = ask(api, "JobControl.FindTargets", **request, pageToken=first["nextPageToken"]).reply
    assert "nextPageToken" not in second
    assert first["queues"][0]["gangs"] == [{"jobIds": [older, newer]}]
    assert len({each for page in (first, second) for each in page["queues"][0]["jobIds"]}) == 50_001
    assert int(first["matching"]) + int(second["matching"]) == 50_002


def test_a_page_of_targets_does_not_grow_with_the_gangs_behind_its_matches(api: Api) -> None:
    members = [job(annotations=gang(f"wide-{number}", 10_000)) for number in range(6)]
    submit(api, "ranks", *members * 9999)
    submit(api, "heads", *members)
    request = {"filter": {"jobSet": "heads"}, "action": "hold"}
    first = ask(api, "JobControl.FindTargets", **request).reply
    second = ask(api, "JobControl.FindTargets", **request, pageToken=first["nextPageToken"]).reply
    gangs = [page["queues"][0]["gangs"] for page in (first, second)]
    assert [[len(each["jobIds"]) for each in page] for page in gangs] == [[10_000] * 5, [10_000]]
    assert "nextPageToken" not in second


def test_moving_to_the_front_counts_only_queued_jobs_of_the_queue(api: Api) -> None:
    ended, queued = submit(api, "two", job(), job())
    api.server.run("cancel", ended)
    api.server.run("queue", "create", "spare")
    order = {"action": "move_to_front", "jobIds": [ended, queued]}
    assert ask(api, "JobControl.ActOnJobs", queue="default", **order).reply == {"jobs": "1"}
    assert ask(api, "JobControl.ActOnJobs", queue="spare", **order).reply == {}


@pytest.mark.parametrize(
    ("method", "fields", "said"),
    [
        ("FindTargets", {"action": "pause"}, "action: give cancel"),
        ("ActOnJobs", {"queue": "default", "action": "rerun"}, "action: give cancel"),
        ("ActOnJobs", {"queue": "default", "action": "cancel"}, "job_ids: give from 1"),
        ("ActOnJobs", {"queue": "default", "action": "hold", "jobIds": ["x"]}, "is not a job id"),
        ("ActOnJobs", {"queue": "default", "action": "hold", "reason": "x"}, "only cancel"),
    ],
)
def test_a_wrong_order_is_refused(api: Api, method: str, fields: Object, said: str) -> None:
    answer = ask(api, f"JobControl.{method}", **fields)
    assert answer.code == "INVALID_ARGUMENT" and said in answer.error


def test_an_array_is_found_and_counted_by_any_of_its_names(api: Api) -> None:
    item = tied(array="5,10-2000:2", name="scan") | {"clientId": "scan-1"}
    [array] = submit(api, "scan", item)
    for search in ("scan", "scan-1", array, array[-6:]):
        assert ask(api, "Jobs.CountJobs", search=search).reply == {"byState": {"queued": "997"}}

    cells = ask(api, "Ties.GetArray", jobId=array, skip=1, tasks=2).reply["cells"]
    assert [cell["firstIndex"] for cell in cells] == [10, 12]
    one = {"filter": {"search": cells[1]["jobId"][-9:]}, "foldArrays": True}
    [task] = ask(api, "Jobs.ListJobs", **one).reply["jobs"]
    assert task["arrayIndex"] == 12 and "array" not in task
    assert "skip: the array has 997" in ask(api, "Ties.GetArray", jobId=array, skip=997).error


def test_a_step_is_found_among_thousands_of_other_dependants(api: Api) -> None:
    [parent] = submit(api, "far", tied(name="far-parent"))
    submit(api, "crowd", tied(name="hub"), *[tied(after="hub")] * 4500)
    [child] = submit(api, "far", tied(after=parent))
    for start, other in ((parent, child), (child, parent)):
        pipeline = ask(api, "Ties.GetPipeline", jobId=start).reply
        assert [box["id"] for box in pipeline["boxes"]] == [start, other]
        assert "isCutShort" not in pipeline


def test_a_steps_dependants_come_in_the_order_of_their_submission(api: Api) -> None:
    ids = submit(api, "fan", tied(name="fan-root"), *[tied(after="fan-root")] * 30)
    pipeline = ask(api, "Ties.GetPipeline", jobId=ids[0]).reply
    assert [box["id"] for box in pipeline["boxes"]] == ids


def test_a_job_is_where_its_latest_run_was(sandbox: Sandbox) -> None:
    nodes = node_list(node("a", "first"), node("b", "second"))
    server = sandbox.up("--nodes", sandbox.write("nodes.json", nodes))
    api = Api(server)
    server.run("cordon", "b")
    [job_id] = submit(api, "moved", job("sleep 3600"))
    server.wait_for_state(job_id, "running")
    server.run("uncordon", "b")
    server.run("drain", "a", "--now")
    eventually(lambda: server.json("jobs", "--node", "b", "--pool", "second"), "the second run")
    assert server.json("jobs", "--node", "a") == server.json("jobs", "--pool", "first") == []
