"""Two clusters run 2,000 jobs, first in peace and then through every kind of fault."""

import os
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass

import pytest

from harness import Postgres, Process, Sandbox, Server, eventually
from kube.cluster import Cluster
from kube.control_plane import ApiError
from kube.stand_in import pod_path
from specs import Object, gang, job, job_file

JOBS = 2000
# The node that gets deleted is kept free of gangs: one that loses a member after another has
# succeeded cannot be retried, and rightly fails.
FRAGILE = {"key": "fragile", "effect": "NoSchedule"}
TOLERANT: Object = {"tolerations": [FRAGILE]}


@dataclass
class Estate:
    server: Server
    clusters: dict[str, Cluster]
    executors: dict[str, Process]

    def submit(self, job_set: str) -> list[str]:
        jobs = [
            job("echo hi", cpu=1 + n % 3, gpus=n % 2, pod=TOLERANT) for n in range(JOBS * 9 // 10)
        ]
        for number in range(JOBS // 40):
            at = number * 40
            jobs[at:at] = [job("sleep 1", cpu=2, annotations=gang(f"{job_set}{number}", 4))] * 4
        return self.server.submit(
            self.server.sandbox.write("jobs.json", job_file(*jobs, job_set=job_set))
        )

    def succeeded(self, job_set: str) -> int:
        return int(
            self.server.json("jobs", "--queue", "default", "--job-set", job_set, "--count").get(
                "succeeded", 0
            )
        )

    def outcome(self, job_set: str) -> list[Object]:
        self.server.run("wait", "--queue", "default", "--job-set", job_set, code=None, timeout=600)
        return list(self.server.json("jobs", "--queue", "default", "--job-set", job_set))

    def bound_pods(self) -> list[Object]:
        return [
            pod for each in self.clusters.values() for pod in list(each.kubelet.admitted.values())
        ]


@pytest.fixture(scope="module")
def estate(module_sandbox: Sandbox, postgres: Postgres) -> Iterator[Estate]:
    server = module_sandbox.server(postgres.new_database())
    server.run("queue", "create", "default")
    forgetful = ["--watch-cache=false", "--etcd-compaction-interval=1s"]
    with ExitStack() as stack:
        made = Estate(server, {}, {})
        for name, flags in (("east", []), ("west", forgetful)):
            cluster = stack.enter_context(closing(Cluster(module_sandbox.folder / name, *flags)))
            for number in range(6):
                taints = [FRAGILE] if number < 2 else []
                labels = {"fragile": str(bool(taints))}
                cluster.kubelet.add_node(
                    f"{name}-{number}", cpu=16, gpus=8, taints=taints, labels=labels
                )
            options = [
                "--kubeconfig",
                cluster.kubeconfig,
                "--name",
                name,
                "--finished-pod-ttl",
                "0s",
            ]
            made.clusters[name] = cluster
            made.executors[name] = server.executor("--backend", "kubernetes", *options)
        server.wait_for_nodes(12)
        yield made


def check_pods(estate: Estate, jobs: list[Object]) -> None:
    assert Counter(each["state"] for each in jobs) == {"succeeded": JOBS}
    pods = estate.bound_pods()
    nodes = {
        pod["metadata"]["labels"]["armada_job_run_id"]: pod["spec"]["nodeName"] for pod in pods
    }
    assert len(nodes) == len(pods), "a run was started twice"
    assert all(nodes[each["run_id"]] == each["node"] for each in jobs)
    assert {each["cluster"] for each in jobs} == {"east", "west"}


def test_kube_scheduler_binds_every_pod_where_berth_chose(estate: Estate) -> None:
    estate.submit("calm")
    check_pods(estate, estate.outcome("calm"))
    assert len(estate.bound_pods()) == JOBS
    for cluster in estate.clusters.values():
        assert cluster.api.items("/api/v1/events?fieldSelector=reason=FailedScheduling") == []


def expire_watches(
    cluster: Cluster, executor: Process, meanwhile: Callable[[], None] = lambda: None
) -> None:
    """The executor sleeps through a restart of its API server, which then forgets its history."""
    expired_before, marker = executor.stderr.count("a watch has expired"), os.urandom(4).hex()
    os.kill(executor.popen.pid, signal.SIGSTOP)
    try:
        cluster.restart_api_server()
        meanwhile()
        cluster.add_namespace(marker)
        version = cluster.api.get("/api/v1/pods?limit=1")["metadata"]["resourceVersion"]

        def is_forgotten() -> bool:
            cluster.api.patch(
                f"/api/v1/namespaces/{marker}", {"metadata": {"labels": {"n": os.urandom(4).hex()}}}
            )
            try:
                cluster.api.get(
                    f"/api/v1/pods?limit=1&resourceVersion={version}&resourceVersionMatch=Exact"
                )
            except ApiError as error:
                return error.status == 410
            return False

        eventually(is_forgotten, "etcd to be compacted")
    finally:
        os.kill(executor.popen.pid, signal.SIGCONT)
    eventually(lambda: executor.stderr.count("a watch has expired") > expired_before)


def test_nothing_is_lost_or_started_twice_through_faults(estate: Estate) -> None:
    server, east, west = estate.server, estate.clusters["east"], estate.clusters["west"]
    on_fragile = TOLERANT | {"nodeSelector": {"fragile": "True"}}
    long_jobs = [
        job("sleep 600", annotations={"berth/clusters": "east"}, pod=on_fragile) for _ in range(2)
    ]
    by_pod, by_node = server.submit(
        server.sandbox.write("long.json", job_file(*long_jobs, job_set="long"))
    )
    server.wait_for_state(by_node, "running")
    estate.submit("rough")

    def runs_of(job_id: str) -> list[str]:
        return [run["state"] for run in server.json("describe", job_id)["runs"]]

    eventually(lambda: estate.succeeded("rough") > 100)
    estate.executors["east"].kill()
    estate.executors["east"].start()
    eventually(lambda: estate.succeeded("rough") > 300)
    east.api.delete(pod_path({"metadata": {"namespace": "default", "name": f"armada-{by_pod}-0"}}))
    eventually(lambda: runs_of(by_pod)[0] == "returned")
    node = server.json("describe", by_node)["node"]
    east.kubelet.dead_nodes.add(node)
    east.api.delete(f"/api/v1/nodes/{node}")
    assert estate.succeeded("rough") < JOBS
    expire_watches(west, estate.executors["west"])

    jobs = estate.outcome("rough")
    for job_id in (by_pod, by_node):
        server.wait_for_state(job_id, "running")
    assert runs_of(by_node) == ["lost", "running"]
    check_pods(estate, jobs)


def test_a_pod_replaced_while_the_watch_is_down_is_another_pod(estate: Estate) -> None:
    server, west = estate.server, estate.clusters["west"]
    lasting = job("sleep 600", annotations={"berth/clusters": "west"})
    [job_id] = server.submit(server.sandbox.write("gap.json", job_file(lasting, job_set="gap")))
    server.wait_for_state(job_id, "running")
    metadata = {"namespace": "default", "name": f"armada-{job_id}-0"}
    path = pod_path({"metadata": metadata})

    def replace() -> None:
        west.api.delete(path, gracePeriodSeconds=0)
        spec = {"schedulerName": "none", "containers": [{"name": "theirs", "image": "busybox"}]}
        west.api.create("/api/v1/namespaces/default/pods", {"metadata": metadata, "spec": spec})

    expire_watches(west, estate.executors["west"], replace)
    eventually(lambda: server.json("describe", job_id)["runs"][0]["state"] == "returned")
    assert west.api.get(path)["spec"]["containers"][0]["name"] == "theirs"
    west.api.delete(path)
    server.wait_for_state(job_id, "running")
