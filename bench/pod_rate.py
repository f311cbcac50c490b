"""How fast the executor creates pods, beside a bare client on the same API server."""

import json
import os
import shutil
import subprocess
import time
from contextlib import closing

from benchmark import Benchmark, Figure, LeftOut
from harness import BINARY, Sandbox, Server
from kube.control_plane import ControlPlane
from specs import Object, job, job_file, node
from trace_run import moment

NODES = 40


def through_berth(server: Server, plane: ControlPlane, namespace: str, count: int) -> float:
    plane.add_namespace(namespace)
    server.run("queue", "create", namespace, "--default-namespace", namespace)
    server.run("queue", "cordon", namespace)
    server.submit(server.sandbox.write("jobs.json", job_file(*[job()] * count, queue=namespace)))
    server.run("queue", "uncordon", namespace)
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
    return float(
        subprocess.check_output([BINARY.parent / "bench/bare_pods_bench", *map(str, words)])
    )


def measure(sandbox: Sandbox, quick: bool) -> dict[str, float]:
    if not shutil.which("kube-apiserver", path=os.environ.get("BERTH_K8S_BIN")):
        raise LeftOut("it needs etcd and kube-apiserver, which micromamba would install")
    count = 500 if quick else 3000
    with closing(ControlPlane(sandbox.folder / "cluster", scheduler=False)) as plane:
        for number in range(NODES):
            plane.api.create("/api/v1/nodes", node(f"node-{number}", cpu=64))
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
