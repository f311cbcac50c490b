"""Armada's Python client, as it comes from PyPI."""

from collections.abc import Iterator
from typing import Any

import grpc
import pytest
from armada_client.client import ArmadaClient
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.apimachinery.pkg.api.resource.generated_pb2 import Quantity
from armada_client.log_client import JobLogClient
from armada_client.permissions import Permissions, Subject
from armada_client.typings import JobState

from harness import Sandbox, Server, eventually

FOREVER = "exec sleep 600"


@pytest.fixture(scope="module")
def up(module_sandbox: Sandbox) -> Server:
    return module_sandbox.up()


@pytest.fixture
def client(up: Server) -> Iterator[Any]:
    with grpc.insecure_channel(up.address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield ArmadaClient(channel)


def submit(client: Any, job_set: str, script: str, **pod: Any) -> str:
    amounts = {"cpu": Quantity(string="100m"), "memory": Quantity(string="64Mi")}
    container = core.Container(
        name="main",
        image="busybox",
        command=["sh", "-c", script],
        resources=core.ResourceRequirements(requests=amounts, limits=amounts),
    )
    item = client.create_job_request_item(pod_spec=core.PodSpec(containers=[container], **pod))
    return str(client.submit_jobs("default", job_set, [item]).job_response_items[0].job_id)


def wait_for(client: Any, job_id: str, state: JobState) -> None:
    eventually(
        lambda: client.get_job_status([job_id]).job_states[job_id] == state.value, str(state)
    )


def watch(client: Any, job_set: str, last: str, after: str | None = None) -> dict[str, Any]:
    """The events by kind, in their order, up to the first of the kind `last`."""
    events = {}
    stream = client.get_job_events_stream("default", job_set, after)
    for event in map(client.unmarshal_event_response, stream):
        if event.type.name != "utilisation":
            events[event.type.name] = event
        if event.type.name == last:
            client.unwatch_events(stream)
    return events


def test_health(client: Any) -> None:
    assert client.submit_health().status == client.event_health().status == 1


def test_queue_management(client: Any) -> None:
    watchers = Permissions([Subject("Group", "lab")], ["watch"])
    client.create_queue(client.create_queue_request("a", 2, permissions=[watchers]))
    assert watchers.to_grpc() in client.get_queue("a").permissions
    client.update_queue(client.create_queue_request("a", 3))
    assert client.get_queue("a").priority_factor == 3

    batch = [client.create_queue_request("b", 1), client.create_queue_request("bad", 0.5)]
    assert [each.queue.name for each in client.create_queues(batch).failed_queues] == ["bad"]
    assert not client.update_queues([client.create_queue_request("b", 4)]).failed_queues
    client.delete_queue("a")
    factors = {queue.name: queue.priority_factor for queue in client.get_queues()}
    assert factors == {"b": 4, "default": 1}
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        client.get_queue("a")


def test_submit_watch_and_status(client: Any) -> None:
    job_id = submit(client, "good", "true")
    events = watch(client, "good", "succeeded")
    assert list(events) == ["submitted", "queued", "leased", "pending", "running", "succeeded"]
    assert events["submitted"].message.job.pod_spec.containers[0].image == "busybox"
    resumed = watch(client, "good", "succeeded", after=events["pending"].id)
    assert list(resumed) == ["running", "succeeded"]

    states = client.get_job_status([job_id, "unheard-of"]).job_states
    assert states == {job_id: JobState.SUCCEEDED.value, "unheard-of": JobState.UNKNOWN.value}
    run_id = client.get_job_details([job_id]).job_details[job_id].latest_run_id
    assert client.get_job_run_details([run_id]).job_run_details[run_id].cluster == "local"


def test_a_failure_has_its_exit_code(client: Any) -> None:
    job_id = submit(client, "bad", "exit 3")
    assert watch(client, "bad", "failed")["failed"].message.container_statuses[0].exitCode == 3
    assert "3" in client.get_job_errors([job_id]).job_errors[job_id]


def test_cancel(client: Any) -> None:
    one, other = submit(client, "cancel", FOREVER), submit(client, "cancel", FOREVER)
    wait_for(client, other, JobState.RUNNING)
    assert client.cancel_jobs("default", "cancel", one).cancelled_ids == [one]
    assert list(watch(client, "cancel", "cancelled"))[-2:] == ["cancelling", "cancelled"]

    client.cancel_jobset("default", "cancel", [JobState.QUEUED])
    wait_for(client, other, JobState.RUNNING)
    client.cancel_jobset("default", "cancel", [JobState.PENDING, JobState.RUNNING])
    wait_for(client, other, JobState.CANCELLED)


def test_reprioritize(client: Any) -> None:
    job_id = submit(client, "move", FOREVER)
    results = client.reprioritize_jobs(7, [job_id], "move", "default").reprioritization_results
    assert results == {job_id: ""}
    assert watch(client, "move", "reprioritized")["reprioritized"].message.new_priority == 7
    client.cancel_jobset("default", "move", [])


def test_preempt(client: Any) -> None:
    job_id = submit(client, "yield", FOREVER, priorityClassName="armada-preemptible")
    wait_for(client, job_id, JobState.RUNNING)
    client.preempt_jobs("default", "yield", job_id)
    assert list(watch(client, "yield", "failed"))[-3:] == ["preempting", "preempted", "failed"]
    wait_for(client, job_id, JobState.PREEMPTED)


def test_logs_while_running_and_afterwards(up: Server, client: Any) -> None:
    job_id = submit(client, "talk", f"echo one; sleep 1.1; echo two; {FOREVER}")
    wait_for(client, job_id, JobState.RUNNING)
    reader = JobLogClient(up.address, job_id, disable_ssl=True)
    eventually(lambda: [each.line for each in reader.logs()] == ["one", "two"], "both lines")
    assert [each.line for each in reader.logs(reader.logs()[1].timestamp)] in (["two"], [])

    client.cancel_jobs("default", "talk", job_id)
    eventually(lambda: len(reader.logs()) == 2, "the stored lines")
