"""A second cluster and a tree of queues, which use all that formats 4 to 9 added."""

from collections.abc import Iterable
from typing import Any

from harness import ROOT, eventually
from scripted import Client, StreamingExecutor, quantities, wire_job
from specs import Object, gang

CLUSTER = "lab"
FAR_OFF = "2099-01-01"
CONFIG = {"scheduling": {"topologyLevels": ["rack"]}}


def connect(client: Client, runs: Iterable[str] = ()) -> StreamingExecutor:
    """No node is large enough for the jobs that wait for the other cluster."""
    sizes = {"gpu": {"nvidia.com/gpu": 16}, "sound": {}, "sick": {}, "mended": {}}
    nodes = [
        {
            "name": name,
            "pool": CLUSTER,
            "labels": {"kubernetes.io/hostname": name, "rack": "7" if more else "8"},
            "total_resources": quantities(cpu=4, memory="64Gi", **more),
        }
        for name, more in sizes.items()
    ]
    return StreamingExecutor(
        client,
        *nodes,
        name=CLUSTER,
        runs=runs,
        gpu_sharing={"gpu": "GPU_SHARING_ANY"},
        problems={"mended": {"messages": {"KernelDeadlock": "a task is stuck"}}},
    )


def submit(client: Client, queue: str, *jobs: Object) -> None:
    request = {"queue": queue, "job_set_id": "lab", "job_request_items": list(jobs)}
    assert client.grpc("api.Submit.SubmitJobs", request).code == "OK"


def named(
    name: str, more: dict[str, str] | None = None, cpu: object = "100m", **item: Any
) -> Object:
    annotations = {"berth/name": name, "berth/clusters": CLUSTER} | (more or {})
    return wire_job(cpu, annotations=annotations, **item)


def start(executor: StreamingExecutor, count: int) -> list[str]:
    runs = executor.leases(count)
    for run in runs:
        executor.report(run, "RUNNING")
    return runs


def make_a_node_sick(client: Client, executor: StreamingExecutor) -> None:
    """Leaves the queue `courses` with ended jobs alone, so that its report stays as it is."""
    server = client.server
    server.run("uncordon", "mended")
    eventually(lambda: not server.json("nodes", "mended")[0]["sickness"], "it to be overlooked")
    while not server.json("nodes", "sick")[0]["sickness"]:
        submit(client, "courses", *[named("homework", cpu=4, labels={"term": "one"})] * 4)
        start(executor, 4)
        running = {"queue": "courses", "states": ["RUNNING"]}
        for job in client.call("berth.v1.Jobs.ListJobs", filter=running)["jobs"]:
            run = job["latestRun"]
            if run["node"] == "sick":
                failure = {"containers": [{"name": "main", "exitCode": 1}]}
                executor.report(run["runId"], "FAILED", failure=failure)
            else:
                executor.report(run["runId"], "SUCCEEDED")


def fill(client: Client) -> None:
    server = client.server
    server.run("queue", "create", "-f", ROOT / "examples/lab.yaml")
    executor = connect(client)
    eventually(lambda: server.json("nodes", "--cluster", CLUSTER), "the nodes")
    make_a_node_sick(client, executor)
    when = ("--from", f"{FAR_OFF}T08:00:00Z", "--until", f"{FAR_OFF}T18:00:00Z")
    server.run("cordon", "--selector", "rack=7", *when, "--name", "rack-7", "--reason", "a switch")

    # One task has ended, two run, and the throttle keeps two out of line.
    submit(client, "language", named("sweep", {"berth/array": "0-4%2"}, labels={"project": "maps"}))
    executor.report(start(executor, 2)[0], "SUCCEEDED")
    start(executor, 1)
    submit(client, "language", named("summary", {"berth/after": "sweep"}))
    submit(client, "language", named("alarm", {"berth/afterFailure": "sweep"}))
    submit(client, "language", named("on-hold", {"berth/hold": "true", "berth/retries": "2"}))
    server.run("reprioritize", "summary", "--first")

    submit(
        client, "vision", *[named("notebook", {"gpu-fraction": part}) for part in ("0.6", "0.3")]
    )
    start(executor, 2)
    in_a_rack = gang("close", 2) | {"kueue.x-k8s.io/podset-required-topology": "rack"}
    submit(client, "vision", *[named("close", in_a_rack)] * 2)
    start(executor, 2)
    executor.close()
