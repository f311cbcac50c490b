"""Node lists and job files, as values for `Sandbox.write`."""

from collections.abc import Mapping
from typing import Any

Object = dict[str, Any]


def amounts(cpu: object, memory: str, gpus: object) -> Object:
    return {"cpu": str(cpu), "memory": memory} | ({"nvidia.com/gpu": str(gpus)} if gpus else {})


def node(name: str, pool: str = "", cpu: object = 8, memory: str = "64Gi", gpus: int = 0) -> Object:
    labels = {"kubernetes.io/hostname": name} | ({"armadaproject.io/pool": pool} if pool else {})
    room = amounts(cpu, memory, gpus) | {"ephemeral-storage": "1Ti", "pods": "110"}
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "status": {"allocatable": room},
    }


def node_list(*nodes: Object) -> Object:
    return {"apiVersion": "v1", "kind": "List", "items": list(nodes)}


def job(
    script: str = "true",
    cpu: object = "100m",
    memory: str = "64Mi",
    gpus: object = 0,
    pod: Mapping[str, Any] = {},
    **item: Any,
) -> Object:
    """`pod` adds to the pod spec, and `item` to the job: annotations, clientId, priority."""
    wanted = amounts(cpu, memory, gpus)
    container = {
        "name": "main",
        "image": "busybox",
        "command": ["sh", "-c", script],
        "resources": {"requests": wanted, "limits": wanted},
    }
    return {"podSpec": {"containers": [container], **pod}, **item}


def gang(name: str, size: int) -> Object:
    """The annotations of a gang's member."""
    return {"armadaproject.io/gangId": name, "armadaproject.io/gangCardinality": str(size)}


def job_file(*jobs: Object, queue: str = "default", job_set: str = "test") -> Object:
    return {"queue": queue, "jobSetId": job_set, "jobs": list(jobs)}
