"""A server, and executors on real control planes."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import pytest

from harness import Process, Sandbox, Server, eventually
from kube.cluster import Cluster
from kube.stand_in import MANUAL
from specs import Object, job, job_file


class Site:
    """One test's part of a cluster: a namespace, and a node that only its jobs may use."""

    def __init__(self, sandbox: Sandbox, database: str, cluster: Cluster) -> None:
        self.sandbox, self.database, self.cluster, self.api = (
            sandbox,
            database,
            cluster,
            cluster.api,
        )
        self.name = "t" + secrets.token_hex(4)
        self.node = f"{self.name}-node"
        self.pods = f"/api/v1/namespaces/{self.name}/pods"
        cluster.add_namespace(self.name)
        cluster.kubelet.add_node(self.node, self.name, cpu=8, gpus=2)
        self.server: Server
        self.executor: Process

    def serve(self, config: Mapping[str, Any] = {}) -> Server:
        scheduling = {"pools": [{"name": self.name}], "retryBackoff": "50ms"}
        settings = dict(config) | {"scheduling": scheduling | config.get("scheduling", {})}
        file = self.sandbox.write("config.json", settings)
        self.server = self.sandbox.server(self.database, "--config", file)
        self.server.run("queue", "create", "default", "--default-namespace", self.name)
        return self.server

    def start(
        self, *flags: object, backend: str = "kubernetes", config: Mapping[str, Any] = {}
    ) -> Server:
        self.serve(config)
        if "--kubeconfig" not in flags:
            flags += ("--kubeconfig", self.cluster.kubeconfig)
        self.executor = self.server.executor("--backend", backend, "--name", self.name, *flags)
        self.executor.wait_until(
            lambda: self.server.json("nodes", self.node, code=None), "its node"
        )
        return self.server

    def submit(self, *jobs: Object) -> list[str]:
        return self.server.submit(self.sandbox.write("jobs.json", job_file(*jobs)))

    def submit_manual(self, annotations: Mapping[str, str] = {}, **more: Any) -> tuple[str, Object]:
        """A job whose pod the test moves itself, and that pod."""
        [job_id] = self.submit(job(annotations={MANUAL: "true", **annotations}, **more))
        return job_id, self.bound_pod(job_id)

    def pod_path(self, job_id: str) -> str:
        return f"{self.pods}/armada-{job_id}-0"

    def bound_pod(self, job_id: str, after: Object | None = None) -> Object:
        def find() -> Object | None:
            pod = self.api.find(self.pod_path(job_id))
            is_new = pod and (not after or pod["metadata"]["uid"] != after["metadata"]["uid"])
            return pod if is_new and pod["spec"].get("nodeName") else None

        return eventually(find, f"a pod of job {job_id} to be bound")

    def ending(self, job_id: str) -> Object:
        self.server.run("wait", job_id, "--timeout", "60s", code=None)
        return dict(self.server.json("describe", job_id))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as made:
        yield made


@pytest.fixture
def site(sandbox: Sandbox, database: str, cluster: Cluster) -> Site:
    return Site(sandbox, database, cluster)
