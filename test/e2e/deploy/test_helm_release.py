"""The chart on real API servers, with its pods as local processes."""

import base64
import ssl
import urllib.request
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from deploy.chart import CHART, Helm, code_blocks
from deploy.local_pod import LocalPod, read_secret
from harness import Berth, Sandbox, eventually, free_port, http_get
from kube.cluster import Cluster
from specs import Object

NAMESPACE = "berth"


def kubeconfig_named(cluster: Cluster, name: str) -> Path:
    path = cluster.folder / f"{name}.kubeconfig"
    path.write_text(cluster.kubeconfig.read_text().replace('"test"', f'"{name}"'))
    return path


def start_cluster(factory: pytest.TempPathFactory, name: str) -> Iterator[Cluster]:
    with closing(Cluster(factory.mktemp(name))) as made:
        made.kubelet.add_node(f"{name}-node", name)
        yield made


@pytest.fixture(scope="module")
def hub(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    yield from start_cluster(tmp_path_factory, "hub")


@pytest.fixture
def west(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    yield from start_cluster(tmp_path_factory, "west")


def workload(cluster: Cluster, component: str, namespace: str = NAMESPACE) -> Object:
    group, kind = ("batch", "jobs") if component == "queues" else ("apps", "deployments")
    selector = f"labelSelector=app.kubernetes.io/component={component}"
    [found] = cluster.api.items(f"/apis/{group}/v1/namespaces/{namespace}/{kind}?{selector}")
    return found


class Release:
    """The pods of the release in `hub`, and the command line signed in as admin."""

    def __init__(self, sandbox: Sandbox, hub: Cluster) -> None:
        self.sandbox, self.hub = sandbox, hub
        self.port = free_port()
        self.authority = sandbox.write("ca.crt", read_secret(hub, NAMESPACE, "berth-tls")["ca.crt"])
        self.admin = self.signed_in("admin")

    def signed_in(self, user: str) -> Berth:
        return self.sandbox.berth.with_env(
            BERTH_SERVER=f"localhost:{self.port}",
            BERTH_CA_FILE=str(self.authority),
            BERTH_USER=user,
            BERTH_PASSWORD=read_secret(self.hub, NAMESPACE, "berth-passwords")[user],
        )

    def start_server(self, port: int) -> LocalPod:
        """Returns once its probes pass."""
        deployment, http_port = workload(self.hub, "server"), free_port()
        rewrites = {"0.0.0.0": "127.0.0.1", "=50051": f"={port}", "=8080": f"={http_port}"}
        pod = LocalPod(self.sandbox, self.hub, deployment, rewrites)
        pod.process.wait_for_text("is ready")
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.authority))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        [container] = deployment["spec"]["template"]["spec"]["containers"]
        for name in ("startupProbe", "livenessProbe", "readinessProbe"):
            probe = container[name]["httpGet"]
            opener.open(f"{probe['scheme']}://127.0.0.1:{http_port}{probe['path']}").close()
        return pod

    def start_client(self, component: str, port: int) -> LocalPod:
        rewrites = {"berth.berth.svc:50051": f"localhost:{port}"}
        return LocalPod(self.sandbox, self.hub, workload(self.hub, component), rewrites)

    def run_job_on(self, cluster: str) -> None:
        eventually(lambda: cluster in self.admin.run("nodes").stdout, f"the nodes of {cluster}")
        assert self.admin.run("run", "--cluster", cluster, "--", "echo", "hi").stdout == "hi\n"


def test_a_release_runs_jobs_and_a_second_cluster_is_enrolled(
    sandbox: Sandbox, database: str, hub: Cluster, west: Cluster
) -> None:
    helm = Helm(sandbox, kubeconfig_named(hub, "hub"), kubeconfig_named(west, "west"))
    helm.shell(*code_blocks("docs/helm.md", "Installing", "sh"), IMAGE="registry.test/berth")
    # The trial Postgres needs a container runtime.
    url = {
        "metadata": {"name": "ours"},
        "data": {"url": base64.b64encode(database.encode()).decode()},
    }
    hub.api.create(f"/api/v1/namespaces/{NAMESPACE}/secrets", url)
    values = yaml.safe_load(*code_blocks("docs/helm.md", "Values", "yaml"))["server"]
    server = {key: values[key] for key in ("users", "queues")} | {
        "database": {"existingSecret": "ours"},
        "retryPolicies": {"patient": {"retryLimit": 2, "defaultAction": "Retry"}},
    }
    upgrade = ["upgrade", "berth", CHART, "--namespace", NAMESPACE, "--reuse-values"]
    helm.run(*upgrade, *helm.values({"server": server}))

    release = Release(sandbox, hub)
    # The executor and the Job happen to reach the replica that does not lead.
    replicas = [release.start_server(release.port), release.start_server(standby := free_port())]
    assert release.start_client("queues", standby).process.wait() == 0
    executor = release.start_client("executor", standby)
    release.run_job_on("local")
    [container] = workload(hub, "executor")["spec"]["template"]["spec"]["containers"]
    for name in ("startupProbe", "livenessProbe", "readinessProbe"):
        path = container[name]["httpGet"]["path"]
        assert http_get(f"http://{executor.health_address}{path}") == "ok\n"
    assert "RuntimeClasses cannot be seen" not in executor.process.stderr
    assert release.admin.json("queue", "get", "research")["limits"][0]["amount"] == "64"
    assert "needs the verb submit" in release.signed_in("ci").error("run", "--", "true")
    assert "create_queue" in release.signed_in("local").error("queue", "create", "mine")
    assert "sign" in release.admin.with_env(BERTH_USER="", BERTH_PASSWORD="").error("jobs").lower()

    for step in code_blocks("docs/helm.md", "Enrolling another cluster", "sh"):
        helm.shell(step, IMAGE="registry.test/berth", HOST="127.0.0.1", PORT=release.port)
    for pod in (executor, *replicas):
        assert pod.process.stop() == 0
    release.start_server(release.port)
    LocalPod(sandbox, west, workload(west, "executor"), {})
    # With the password and the authority of before the upgrade.
    release.run_job_on("west")
    assert len(west.api.items("/api/v1/namespaces/default/pods")) == 1


def test_upgrade_keeps_credentials_and_uninstall_leaves_nothing(
    sandbox: Sandbox, hub: Cluster
) -> None:
    helm, namespace = Helm(sandbox, hub.kubeconfig), "strict"
    # With this label, the API server warns of a workload whose pods the standard would refuse.
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    hub.api.create("/api/v1/namespaces", {"metadata": {"name": namespace, "labels": labels}})
    place = ["trial", CHART, "--namespace", namespace]

    def credentials() -> dict[str, dict[str, str]]:
        names = ("passwords", "tls", "postgres")
        return {name: read_secret(hub, namespace, f"trial-berth-{name}") for name in names}

    def objects() -> list[str]:
        kinds = "all,cm,secret,sa,pdb,netpol,ing,rolebinding,clusterrole,clusterrolebinding,pc"
        ours = "--selector=app.kubernetes.io/instance=trial"
        return helm.attempt("kubectl", "get", kinds, "-A", ours, "-o=name").stdout.split()

    def may(verb: str, kind: str, where: str) -> bool:
        account = f"--as=system:serviceaccount:{namespace}:trial-berth-executor"
        answer = helm.attempt("kubectl", "auth", "can-i", verb, kind, "-n", where, account).stdout
        return {"yes": True, "no": False}[answer.strip()]

    installed = helm.attempt(helm.program, "install", *place)
    assert (installed.returncode, "PodSecurity" in installed.stderr) == (0, False), installed.stderr
    assert "get secret trial-berth-passwords" in installed.stdout
    before = credentials()
    assert may("create", "pods", "default")
    assert not may("create", "pods", namespace)
    assert not may("get", "secrets", "default")
    assert not may("patch", "nodes", "default")

    helm.run("upgrade", *place)
    assert credentials() == before

    ingress = {"web": {"host": "berth.test"}, "grpc": {"host": "api.berth.test"}}
    server = {
        "tls": {"hosts": ["berth.test", "192.0.2.1"]},
        "users": {"ci": {}},
        "ingress": ingress,
    }
    peers = {"from": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]}
    more = {"server": server | {"queues": {"more": {}}}, "networkPolicy": peers}
    helm.run("upgrade", *place, *helm.values(more | {"executor": {"backend": "appwrapper"}}))
    after = credentials()
    assert after["passwords"].items() > before["passwords"].items()
    assert after["tls"]["ca.crt"] == before["tls"]["ca.crt"]
    names = helm.attempt(
        "openssl", "x509", "-text", "-in", sandbox.write("tls.crt", after["tls"]["tls.crt"])
    ).stdout
    assert "DNS:berth.test" in names and "IP Address:192.0.2.1" in names
    assert "ingress.networking.k8s.io/trial-berth-grpc" in objects()

    helm.run("uninstall", "trial", "--namespace", namespace)
    assert objects() == []
