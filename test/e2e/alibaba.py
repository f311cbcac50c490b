"""The Alibaba GPU trace of 2023 as a node list and a job file, with each job's pools."""

import csv
from dataclasses import dataclass
from pathlib import Path

from specs import Object, amounts, job_file, node_list

FOLDER = "data/traces/alibaba-gpu-2023"
QUEUE, JOB_SET = "alibaba", "trace"


@dataclass(frozen=True)
class Size:
    """What a node has, or a job asks for. Part of a GPU counts as a whole one."""

    cpu_millis: int
    memory_mib: int
    gpus: int

    def covers(self, other: "Size") -> bool:
        return all(mine >= theirs for mine, theirs in zip(self.parts, other.parts, strict=True))

    @property
    def parts(self) -> tuple[int, int, int]:
        return self.cpu_millis, self.memory_mib, self.gpus

    def quantities(self) -> Object:
        return amounts(f"{self.cpu_millis}m", f"{self.memory_mib}Mi", self.gpus)


@dataclass(frozen=True)
class Node:
    name: str
    size: Size
    model: str

    @property
    def pool(self) -> str:
        return self.model.lower() or "cpu"

    def manifest(self) -> Object:
        labels = {"kubernetes.io/hostname": self.name, "armadaproject.io/pool": self.pool}
        labels |= {"gpu-model": self.model} if self.model else {}
        return {
            "kind": "Node",
            "metadata": {"name": self.name, "labels": labels},
            "status": {"allocatable": self.size.quantities() | {"pods": "110"}},
        }


@dataclass(frozen=True)
class Job:
    name: str
    size: Size
    # The GPU models that it accepts. None named means any.
    models: tuple[str, ...]

    def fits(self, node: Node) -> bool:
        return node.size.covers(self.size) and (not self.models or node.model in self.models)

    def item(self, seconds: float) -> Object:
        wanted = self.size.quantities()
        container = {
            "name": "main",
            "image": "busybox",
            "command": ["sleep", str(seconds)],
            "resources": {"requests": wanted, "limits": wanted},
        }
        pod: Object = {"containers": [container]}
        if self.models:
            term = {
                "matchExpressions": [{"key": "gpu-model", "operator": "In", "values": self.models}]
            }
            rule = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            pod["affinity"] = {"nodeAffinity": rule}
        return {"namespace": "default", "clientId": self.name, "podSpec": pod}


class Trace:
    def __init__(self, folder: Path) -> None:
        def rows(name: str) -> list[dict[str, str]]:
            return list(csv.DictReader((folder / name).read_text().splitlines()))

        def size(row: dict[str, str], gpus: str) -> Size:
            return Size(int(row["cpu_milli"]), int(row["memory_mib"]), int(row[gpus]))

        self.nodes = [
            Node(row["sn"], size(row, "gpu"), row["model"])
            for row in rows("openb_node_list_all_node.csv")
        ]
        self.jobs = [
            Job(row["name"], size(row, "num_gpu"), tuple(filter(None, row["gpu_spec"].split("|"))))
            for row in rows("openb_pod_list_gpuspec33.csv")
        ]

    def node_file(self) -> Object:
        return node_list(*(node.manifest() for node in self.nodes))

    def job_file(self, seconds: float = 1) -> Object:
        return job_file(*(job.item(seconds) for job in self.jobs), queue=QUEUE, job_set=JOB_SET)

    def pools(self) -> list[list[str]]:
        """For each job, every pool with a node that it would fit when empty, by brute force."""
        kinds = {(node.size, node.model): node for node in self.nodes}.values()
        return [sorted({node.pool for node in kinds if job.fits(node)}) for job in self.jobs]
