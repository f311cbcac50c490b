"""How fast pods are created and bound, beside a bare client on the same API server."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import closing

from benchmark import Benchmark, Figure, LeftOut, Options, program
from harness import Sandbox, Server
from kube.control_plane import ControlPlane
from specs import Object, job, job_file, node
from trace_run import moment

NODES = 40


def hold_jobs(
    server: Server, plane: ControlPlane, namespace: str, count: int
) -> Callable[[], object]:
    """Submits them to a cordoned queue, and gives what opens it."""
    plane.add_namespace(namespace)
    server.run("queue", "create", namespace, "--default-namespace", namespace)
    server.run("queue", "cordon", namespace)
    server.submit(server.sandbox.write("jobs.json", job_file(*[job()] * count, queue=namespace)))
    return lambda: server.run("queue", "uncordon", namespace)


def through_berth(server: Server, plane: ControlPlane, namespace: str, count: int) -> float:
    hold_jobs(server, plane, namespace, count)()
    while server.json("jobs", "--queue", namespace, "--count") != {"pending": count}:
        time.sleep(1)
    lines = server.run("watch", namespace, "test", "--no-follow", "-o", "json").stdout.splitlines()
    times = [(event["event"], moment(event["time"])) for event in map(json.loads, lines)]
    first = min(at for kind, at in times if kind == "leased")
    return count / (max(at for kind, at in times if kind == "pending") - first).total_seconds()


def bare(sandbox: Sandbox, plane: ControlPlane, model: Object, count: int) -> float:
    plane.add_namespace("bare")
    metadata = {key: model["metadata"][key] for key in ("labels", "annotations")}
    pod = {"metadata": metadata | {"generateName": "bare-"}, "spec": model["spec"]}
    words = [plane.kubeconfig, "bare", sandbox.write("pod.json", json.dumps(pod)), str(count)]
    return float(subprocess.check_output([program("bare_pods_bench"), *map(str, words)]))


def add_nodes(plane: ControlPlane) -> None:
    """No kubelet runs the pods, but kube-scheduler takes the nodes for ready."""
    for number in range(NODES):
        made = node(f"node-{number}", cpu=64)
        made["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
        plane.api.create("/api/v1/nodes", made)


def bound_per_second(
    plane: ControlPlane, namespace: str, count: int, create: Callable[[], object]
) -> float:
    pods = f"/api/v1/namespaces/{namespace}/pods"

    def are_all_bound() -> bool:
        page = plane.api.get(f"{pods}?limit=1")
        exist = len(page["items"]) + page["metadata"].get("remainingItemCount", 0)
        return exist == count and not plane.api.items(f"{pods}?fieldSelector=spec.nodeName%3D")

    began = time.monotonic()
    create()
    while not are_all_bound():
        assert time.monotonic() < began + 600, "the pods were not bound"
        time.sleep(0.2)
    return count / (time.monotonic() - began)


def measure_binding(sandbox: Sandbox, options: Options) -> dict[str, float]:
    require_kubernetes()
    count = options.scaled(2000)
    with closing(ControlPlane(sandbox.folder / "cluster")) as plane:
        add_nodes(plane)
        server = sandbox.up("--no-executor")
        executor = server.executor("--backend", "kubernetes", "--kubeconfig", plane.kubeconfig)
        server.wait_for_nodes(NODES)
        bound_per_second(plane, "warm-up", 200, hold_jobs(server, plane, "warm-up", 200))
        ours = bound_per_second(plane, "berth", count, hold_jobs(server, plane, "berth", count))
        executor.stop()
        model = plane.api.items("/api/v1/namespaces/berth/pods?limit=1")[0]
        del model["spec"]["nodeName"], model["spec"]["nodeSelector"]
        plain = bound_per_second(plane, "bare", count, lambda: bare(sandbox, plane, model, count))
    return {"pods_bound_per_second": ours, "plain_pods_bound_per_second": plain}


def require_kubernetes() -> None:
    if not shutil.which("kube-apiserver", path=os.environ.get("BERTH_K8S_BIN")):
        raise LeftOut("it needs etcd and kube-apiserver, which micromamba would install")


def measure(sandbox: Sandbox, options: Options) -> dict[str, float]:
    require_kubernetes()
    count = options.scaled(3000)
    with closing(ControlPlane(sandbox.folder / "cluster", scheduler=False)) as plane:
        add_nodes(plane)
        server = sandbox.up("--no-executor")
        executor = server.executor("--backend", "kubernetes", "--kubeconfig", plane.kubeconfig)
        server.wait_for_nodes(NODES)
        through_berth(server, plane, "warm-up", 300)
        ours = through_berth(server, plane, "berth", count)
        executor.stop()
        pods = plane.api.items("/api/v1/namespaces/berth/pods")
        assert len(pods) == count
        theirs = bare(sandbox, plane, pods[0], count)
    return {"pods_per_second": ours, "pod_rate_vs_bare": ours / theirs}


BENCHMARK = Benchmark(
    "pods",
    [
        Figure("pods_per_second", "Pods that the executor creates"),
        Figure("pod_rate_vs_bare", "That rate, by a bare concurrent client's", at_least=0.8),
    ],
    measure,
)

BINDING = Benchmark(
    "binding",
    [
        Figure("pods_bound_per_second", "From queued in Berth to bound by kube-scheduler"),
        Figure("plain_pods_bound_per_second", "The same pods from a bare client, with no selector"),
    ],
    measure_binding,
)
