"""What the placement score makes of public traces, by `berth simulate`."""

import csv
import json
import os
import statistics
import subprocess
from collections import Counter
from pathlib import Path

import alibaba
from benchmark import Benchmark, Figure, LeftOut, Options, Values
from harness import BINARY, Sandbox
from specs import Object, job, job_file, node, node_list

Row = dict[str, str]

# Each with its target.
POD_LISTS = {"default": 96.0, "gpuspec33": 95.8, "multigpu50": 97.6}
ITP_FOLDER = "data/traces/microsoft-itp-2021"
# Few enough nodes that jobs wait.
ITP_NODES = {"cluster02": 16, "cluster04": 64, "cluster06": 16}


def find_data(folder: str) -> Path:
    root = os.environ.get("BERTH_TEST_DATA")
    if not root or not (Path(root) / folder).exists():
        raise LeftOut(f"it needs $BERTH_TEST_DATA/{folder}")
    return Path(root) / folder


def read_rows(path: Path, delimiter: str = ",") -> list[Row]:
    csv.field_size_limit(1 << 20)
    return list(csv.DictReader(path.read_text().splitlines(), delimiter=delimiter))


def simulate(sandbox: Sandbox, files: dict[str, Object], *flags: str) -> Object:
    named = [f"--{flag}={sandbox.write(f'{flag}.json', json.dumps(files[flag]))}" for flag in files]
    command = [str(BINARY), "simulate", *named, *flags, "-o", "json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return dict(json.loads(result.stdout))


def thousandths(pod: Row) -> int:
    return int(pod["num_gpu"]) * int(pod["gpu_milli"])


def to_node(row: Row) -> Object:
    made = node(row["sn"], "", f"{row['cpu_milli']}m", f"{row['memory_mib']}Mi", int(row["gpu"]))
    made["metadata"]["labels"]["model"] = row["model"]
    return made


def to_job(pod: Row, second: int) -> Object:
    rules: Object = {}
    if models := pod.get("gpu_spec"):
        wanted = {"key": "model", "operator": "In", "values": models.split("|")}
        terms = {"nodeSelectorTerms": [{"matchExpressions": [wanted]}]}
        rules["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}
        }
    return job(
        cpu=f"{pod['cpu_milli']}m",
        memory=f"{pod['memory_mib']}Mi",
        gpus=f"{thousandths(pod)}m" if thousandths(pod) else 0,
        pod=rules,
        clientId=str(second),
        annotations={"berth/simulatedArrival": f"{second}s", "berth/simulatedDuration": "24h"},
    )


def percent_allocated(sandbox: Sandbox, nodes: list[Row], pods: list[Row], score: str) -> float:
    """A pod arrives each second, and none ends."""
    files = {
        "nodes": node_list(*map(to_node, nodes)),
        "jobs": job_file(*(to_job(pod, second) for second, pod in enumerate(pods))),
        "config": {"scheduling": {"reservations": False, "placementScore": score}},
    }
    runs = sandbox.folder / "runs.csv"
    simulate(sandbox, files, "--until=6h", f"--runs={runs}")
    held: Counter[tuple[str, str]] = Counter()
    for run in read_rows(runs):
        for device in run["gpus"].split():
            held[run["node"], device] += int(pods[int(run["job"])]["gpu_milli"])
    assert max(held.values()) <= 1000
    return held.total() / 10 / sum(int(row["gpu"]) for row in nodes)


def measure_packing(sandbox: Sandbox, options: Options) -> Values:
    folder = find_data(f"{alibaba.FOLDER}/arrivals.tsv").parent
    nodes = read_rows(folder / "openb_node_list_gpu_node.csv")
    orders = read_rows(folder / "arrivals.tsv", "\t")
    values = {}
    for name in POD_LISTS:
        listed = read_rows(folder / f"openb_pod_list_{name}.csv")
        arrivals = [
            [listed[int(row)] for row in order["rows"].split()]
            for order in orders
            if order["list"] == name
        ]
        for key, score in (("packed", "keepGpusUsable"), ("best_fit_packed", "bestFit")):
            values[f"{key}_{name}"] = statistics.mean(
                percent_allocated(sandbox, nodes, pods, score)
                for pods in arrivals[: 1 if options.quick else None]
            )
    return values


def measure_waits(sandbox: Sandbox, _: Options) -> Values:
    folder = find_data(ITP_FOLDER)
    ratios = []
    for trace, nodes in ITP_NODES.items():
        flags = (f"--jobs={folder / trace}.csv", f"--node-count={nodes}")
        scored, best_fit = (
            simulate(sandbox, {"config": {"scheduling": {"placementScore": score}}}, *flags)
            for score in ("keepGpusUsable", "bestFit")
        )
        for ours, theirs in zip(scored["sizes"], best_fit["sizes"], strict=True):
            # Some sizes never wait.
            ratios.append(max(ours["mean_wait_seconds"], 1) / max(theirs["mean_wait_seconds"], 1))
    return {"wait_vs_best_fit": max(ratios)}


BENCHMARKS = [
    Benchmark(
        "packing",
        [
            figure
            for name, target in POD_LISTS.items()
            for figure in (
                Figure(f"packed_{name}", "Percent of GPUs allocated", at_least=target),
                Figure(f"best_fit_packed_{name}", "The same by best fit"),
            )
        ],
        measure_packing,
    ),
    Benchmark(
        "waits",
        [Figure("wait_vs_best_fit", "The mean wait of the size that fares worst", at_most=1.05)],
        measure_waits,
    ),
]
