"""The server's side of both executor protocols, message by message."""

import base64
import uuid

import grpc
import pytest

from harness import Sandbox, eventually
from scripted import (
    Client,
    PollingExecutor,
    StreamingExecutor,
    only,
    quantities,
    wire_job,
    wire_node,
)
from specs import Object


@pytest.fixture
def client(sandbox: Sandbox, database: str) -> Client:
    return Client(sandbox.server(database))


def encoded(text: bytes) -> str:
    return base64.b64encode(text).decode()


def reconnect(client: Client, old: StreamingExecutor, instance: int = 0) -> StreamingExecutor:
    old.close()
    eventually(lambda: "an executor disconnected" in client.server.process.stderr)
    return StreamingExecutor(client, wire_node("n"), instance=instance)


def test_a_run_goes_through_every_phase(client: Client) -> None:
    executor = StreamingExecutor(client, wire_node("n"))
    [job_id] = client.submit(wire_job())
    [run] = executor.leases()
    executor.report(run, "PENDING", pod_uid="u")
    executor.report(run, "RUNNING", pod_uid="u", ingress_addresses={"80": "here.example"})
    used = quantities(cpu="250m")
    executor.send_batch(usage=[{"run_id": run, "samples": 2, "peak": used, "mean": used}])
    executor.report(run, "SUCCEEDED")
    executor.report(run, "FAILED")

    history = dict(client.history(job_id))
    phases = [kind for kind in history if kind not in ("ingressInfo", "utilisation")]
    assert phases == ["submitted", "queued", "leased", "pending", "running", "succeeded"]
    assert history["running"]["podName"] == f"armada-{job_id}-0"
    assert (history["running"]["clusterId"], history["running"]["nodeName"]) == ("c", "n")
    assert history["ingressInfo"]["ingressAddresses"] == {"80": "here.example"}
    assert history["utilisation"]["MaxResourcesForPeriod"] == used


def test_a_lease_is_sent_again_only_to_the_process_that_first_got_it(client: Client) -> None:
    first = StreamingExecutor(client, wire_node("n"))
    client.submit(wire_job())
    [run] = first.leases()
    same = reconnect(client, first, first.instance)
    assert same.leases() == [run]
    same.close()
    eventually(lambda: client.server.process.stderr.count("an executor disconnected") == 2)
    assert StreamingExecutor(client, wire_node("n")).leases() != [run]


def test_a_part_is_leased_only_where_the_executor_shares_and_names_its_gpu(client: Client) -> None:
    def gpu_node(name: str) -> Object:
        room = quantities(cpu=4, memory="64Gi", **{"nvidia.com/gpu": 2})
        return wire_node(name) | {"total_resources": room}

    executor = StreamingExecutor(client, gpu_node("older"))
    sharing = {"n": "GPU_SHARING_ANY", "later": 9}
    changes = {"changed": [gpu_node("n"), gpu_node("later")], "gpu_sharing": sharing}
    executor.requests.put({"nodes": changes})
    executor.send_batch()
    seats = []
    for part in ("0.7", "0.6", "0.4"):
        client.submit(wire_job(annotations={"gpu-fraction": part}))
        [lease] = executor.take("leases")["leases"]
        seats.append((lease["node"], lease["gpus"], lease["gpuPart"]))
    assert seats == [("n", [0], 700), ("n", [1], 600), ("n", [1], 400)]
    nodes = client.call("berth.v1.Clusters.ListNodes")["nodes"]
    assert {node["name"] for node in nodes if node["gpuSharing"] == "none"} == {"older", "later"}


def test_a_second_executor_of_one_name_is_refused(client: Client) -> None:
    first = StreamingExecutor(client, wire_node("n"))
    first.send_batch()
    with pytest.raises(grpc.RpcError, match="another executor named c"):
        StreamingExecutor(client, wire_node("n")).send_batch()
    with pytest.raises(grpc.RpcError, match="another executor named c"):
        PollingExecutor(client, "c").poll()
    first.send_batch()


def test_bad_items_are_set_aside_and_the_rest_is_used(client: Client) -> None:
    nodes = [wire_node("bad", cpu="lots"), wire_node("nul\0"), wire_node("n")]
    executor = StreamingExecutor(client, *nodes, runs=["not-a-uuid"])
    [job_id] = client.submit(wire_job())
    [run] = executor.leases()
    assert [node["name"] for node in client.call("berth.v1.Clusters.ListNodes")["nodes"]] == ["n"]

    failure = {"message": "\0" + "é" * 100_000}
    executor.send_batch(
        usage=[{"run_id": run, "peak": quantities(cpu="-1")}],
        runs=[
            {"run_id": "nonsense", "kind": "FAILED"},
            {"run_id": run, "kind": 77},
            {"run_id": str(uuid.uuid4()), "kind": "SUCCEEDED"},
            {"run_id": run, "kind": "FAILED", "failure": failure, "unix_millis": 2**62},
        ],
    )
    assert client.state(job_id) == "FAILED"
    reason = client.call("api.Jobs.GetJobErrors", job_ids=[job_id])["jobErrors"][job_id]
    assert "éé" in reason and "\0" not in reason and len(reason.encode()) <= 4096
    assert client.server.process.stderr.count("aside") == 6


def test_one_cluster_cannot_report_on_the_runs_of_another(client: Client) -> None:
    owner = StreamingExecutor(client, wire_node("n"))
    [job_id] = client.submit(wire_job())
    [run] = owner.leases()
    forged = {"lines": encoded(b"2026-01-01T00:00:00Z forged\n")}
    StreamingExecutor(client, name="other").report(run, "FAILED", log_tail=forged)
    assert client.state(job_id) == "LEASED"
    owner.report(run, "SUCCEEDED")
    owner.close()
    eventually(lambda: "an executor disconnected" in client.server.process.stderr)
    assert client.call("binoculars.Binoculars.Logs", job_id=job_id) == {}


def test_the_stored_tail_answers_once_the_executor_has_no_output(client: Client) -> None:
    executor = StreamingExecutor(client, wire_node("n"))
    [job_id] = client.submit(wire_job())
    lines = b"".join(b"2026-01-01T00:00:0%dZ line %d\n" % (i, i) for i in range(4))
    executor.report(executor.leases()[0], "SUCCEEDED", log_tail={"lines": encoded(lines)})

    request = {"job_id": job_id, "since_time": "2026-01-01T00:00:02Z"}
    call = client.open("binoculars.Binoculars.Logs", iter([request]))
    order = executor.take("log")["order"]
    executor.requests.put({"reply": {"order": order, "last": True, "error_code": 5}})
    assert [line["line"] for line in next(call)["log"]] == ["line 2", "line 3"]


def test_a_poll_gets_cancels_then_leases_then_the_end(client: Client) -> None:
    executor = PollingExecutor(client)
    assert executor.poll() == [{"end": {}}]
    jobs = client.submit(wire_job(), wire_job(), wire_job())
    leases = executor.leases(3)
    assert [lease["job"]["jobId"] for lease in leases] == jobs
    assert executor.poll(most=0) == [{"end": {}}]

    first, second, _ = (lease["jobRunId"] for lease in leases)
    stranger = str(uuid.uuid4())
    answer = executor.poll({first: "PENDING", stranger: "RUNNING"}, most=1)
    assert [next(iter(message)) for message in answer] == ["cancelRuns", "lease", "end"]
    assert answer[0]["cancelRuns"]["jobRunIdsToCancel"] == [stranger]
    assert answer[1]["lease"]["jobRunId"] == second


def test_a_finished_pod_is_cancelled_and_does_not_close_its_node(client: Client) -> None:
    executor = PollingExecutor(client)
    [job_id] = client.submit(wire_job())
    run = executor.leases()[0]["jobRunId"]
    # A phase may be skipped, and a report repeated.
    executor.report(*[{"jobRunSucceeded": {"run_id": run}}] * 2)
    assert client.kinds(job_id).count("succeeded") == 1

    cancels = list(only("cancelRuns", executor.poll({run: "SUCCEEDED"})))
    assert cancels == [{"jobRunIdsToCancel": [run]}]
    client.wait_for_state(client.submit(wire_job())[0], "LEASED")


def test_armadas_errors_fail_or_return_a_run(client: Client) -> None:
    executor = PollingExecutor(client)
    [job_id] = client.submit(wire_job())

    def report_error(**error: object) -> None:
        run = executor.leases()[0]["jobRunId"]
        executor.report({"jobRunErrors": {"run_id": run, "errors": [error]}})

    report_error(podError={})
    assert client.state(job_id) == "LEASED"
    report_error(terminal=True, podLeaseReturned={"message": encoded(b"no room")})
    container = {"objectMeta": {"name": "main"}, "exit_code": 137, "kubernetes_reason": "OOM"}
    error = {"message": encoded(b"cut \xc3"), "kubernetes_reason": "OOM"}
    report_error(terminal=True, podError=error | {"containerErrors": [container]})

    history = client.history(job_id)
    assert [kind for kind, _ in history[2:]] == ["leased", "leaseReturned", "leased", "failed"]
    failed = history[-1][1]
    assert (failed["cause"], failed["exitCodes"]) == ("OOM", {"main": 137})
    assert "cut \ufffd" in failed["reason"]


def test_logs_and_cordons_are_refused_behind_armadas_executor(client: Client) -> None:
    executor = PollingExecutor(client)
    [job_id] = client.submit(wire_job())
    executor.report({"jobRunRunning": {"run_id": executor.leases()[0]["jobRunId"]}})
    logs = client.grpc("binoculars.Binoculars.Logs", {"job_id": job_id})
    cordon = client.grpc("binoculars.Binoculars.Cordon", {"node_name": "n"})
    assert logs.code == cordon.code == "FAILED_PRECONDITION"
