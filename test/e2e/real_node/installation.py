"""The Helm chart installed on the real node, and the command line signed in to it."""

import base64
import json
from collections.abc import Callable
from typing import TypeVar

from deploy.chart import CHART, Helm
from harness import Sandbox, eventually
from kube.control_plane import HOST
from real_node import image
from real_node.node import GUEST_ADDRESS, OUTSIDE_ADDRESS, PATIENCE, Node
from specs import Object, job_file

GRPC_PORT, POSTGRES_PORT = 50051, 5432
RELEASE = "/api/v1/namespaces/berth"
EXECUTOR = "/apis/apps/v1/namespaces/berth/deployments/berth-executor"
ENDED = ("succeeded", "failed", "cancelled", "preempted", "rejected")

VALUES = {
    "image": {"repository": image.REPOSITORY, "tag": image.TAG, "pullPolicy": "Never"},
    "server": {
        "replicas": 1,
        "database": {"existingSecret": "database"},
        "config": {"auth": {"permissionGroupMapping": {"exec_any_jobs": ["berth-admins"]}}},
    },
    "executor": {"allowExec": True},
}

T = TypeVar("T")


def patiently(check: Callable[[], T | None], what: str) -> T:
    return eventually(check, what, PATIENCE)


class Installation:
    """`port` on this machine's loopback must lead to the node's GRPC_PORT."""

    def __init__(self, sandbox: Sandbox, node: Node, port: int) -> None:
        self.sandbox, self.node, self.api = sandbox, node, node.cluster.api
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.api.create("/api/v1/namespaces", {"metadata": {"name": "berth", "labels": labels}})
        url = f"postgresql://berth@{OUTSIDE_ADDRESS}:{POSTGRES_PORT}/postgres"
        secret = {"metadata": {"name": "database"}, "stringData": {"url": url}}
        self.api.create(f"{RELEASE}/secrets", secret)

        helm = Helm(sandbox, node.cluster.kubeconfig)
        helm.run("install", "berth", CHART, "--namespace=berth", *helm.values(VALUES))
        # Unlike `kubectl port-forward`, this outlasts a reboot.
        self.api.patch(f"{RELEASE}/services/berth", {"spec": {"externalIPs": [GUEST_ADDRESS]}})
        self.berth = sandbox.berth.with_env(
            BERTH_SERVER=f"{HOST}:{port}",
            BERTH_CA_FILE=str(sandbox.write("ca.crt", self.secret("berth-tls", "ca.crt"))),
            BERTH_USER="admin",
            BERTH_PASSWORD=self.secret("berth-passwords", "admin"),
        )

    def secret(self, name: str, key: str) -> str:
        return base64.b64decode(self.api.get(f"{RELEASE}/secrets/{name}")["data"][key]).decode()

    def own_pods(self, component: str) -> list[Object]:
        selector = f"labelSelector=app.kubernetes.io/component={component}"
        return self.api.items(f"{RELEASE}/pods?{selector}")

    def wait_until_ready(self) -> None:
        def answers(*words: str) -> bool:
            done = self.berth.run(*words, "-o", "json", code=None)
            return done.returncode == 0 and bool(json.loads(done.stdout))

        patiently(lambda: '"ready": true' in json.dumps(self.own_pods("server")), "the server")
        patiently(lambda: answers("queue", "get", "default"), "the chart's queue")
        patiently(lambda: answers("nodes"), "the executor's node")

    def stop_executor(self) -> None:
        self.api.patch(EXECUTOR, {"spec": {"replicas": 0}})
        patiently(lambda: not self.own_pods("executor"), "the executor to go")

    def start_executor(self) -> None:
        self.api.patch(EXECUTOR, {"spec": {"replicas": 1}})

    def submit(self, *items: Object) -> list["Job"]:
        ids = self.berth.submit(self.sandbox.write("jobs.json", job_file(*items)))
        return [Job(self, job_id) for job_id in ids]

    def cancel_all(self) -> None:
        jobs = [
            Job(self, job["id"]) for job in self.berth.json("jobs") if job["state"] not in ENDED
        ]
        if jobs:
            self.berth.run("cancel", *(job.id for job in jobs))
        for job in jobs:
            job.ending()


class Job:
    def __init__(self, installation: Installation, job_id: str) -> None:
        self.berth, self.api, self.id = installation.berth, installation.api, job_id
        self.pod_name = f"armada-{job_id}-0"
        self.pod_path = f"/api/v1/namespaces/default/pods/{self.pod_name}"

    def describe(self) -> Object:
        return dict(self.berth.json("describe", self.id))

    def logs(self, *flags: str) -> str:
        return self.berth.run("logs", self.id, *flags).stdout

    def pod_status(self) -> Object:
        return dict((self.api.find(self.pod_path) or {}).get("status", {}))

    def wait_for_phase(self, phase: str) -> None:
        patiently(lambda: self.pod_status().get("phase") == phase, f"its pod to be {phase}")

    def wait_for_trap(self) -> None:
        """The scripts print `started` once they have set theirs."""
        self.wait_for_phase("Running")
        patiently(lambda: "started" in self.berth.run("logs", self.id, code=None).stdout, "output")

    def ending(self, timeout: float = PATIENCE) -> Object:
        self.berth.run("wait", self.id, f"--timeout={timeout:.0f}s", code=None, timeout=2 * timeout)
        job = self.describe()
        assert job["state"] in ENDED, f"still {job['state']}: {job['runs']}"
        return job

    def assert_gets_another_attempt(self) -> None:
        def outcome() -> Object | None:
            job = self.describe()
            return job if len(job["runs"]) > 1 or job["state"] in ENDED else None

        runs = patiently(outcome, "a second run")["runs"]
        assert len(runs) > 1 and runs[0]["state"] != "succeeded", runs
