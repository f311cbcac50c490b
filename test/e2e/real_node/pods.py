"""Containers and scripts that end in known ways, for plain pods and for jobs."""

from real_node.node import BUSYBOX
from specs import Object

# A shell that waits for a child in the foreground runs no trap.
IDLE = "while :; do sleep 600 & wait; done"
TRAP = 'trap "echo got TERM; exit 0" TERM'
EXITS_0_ON_TERM = f"{TRAP}; echo started; {IDLE}"
USE_200_MIB = "dd if=/dev/zero of=/dev/null bs=200M count=1"
OUT_OF_MEMORY_ON_TERM = f'trap "exec {USE_200_MIB}" TERM; {IDLE}'
WRITE_20_MIB = "echo started; dd if=/dev/zero of=/tmp/f bs=1M count=20"
# Nothing reads the pipe, so dd keeps its buffer. That crosses the threshold in guest/kubelet.yaml.
PRESS_NODE = f"{TRAP}; echo started; dd if=/dev/zero bs=1600M count=1 | sleep 600 & wait"


def container(
    script: str, name: str = "main", memory: str = "32Mi", storage: str = "", **more: object
) -> Object:
    limits = {"memory": memory} | ({"ephemeral-storage": storage} if storage else {})
    return {
        "name": name,
        "image": BUSYBOX,
        "command": ["sh", "-c", script],
        "resources": {"requests": {"cpu": "10m"} | limits, "limits": limits},
        **more,
    }


def sidecar(script: str) -> Object:
    return container(script, "sidecar", restartPolicy="Always")


def pod(*containers: Object, **more: object) -> Object:
    """A pod's spec."""
    return {"containers": list(containers), **more}


def needs_secret(name: str) -> Object:
    return pod(container("true", envFrom=[{"secretRef": {"name": name}}]))


def needs_volume(**source: object) -> Object:
    mounts = [{"name": "data", "mountPath": "/data"}]
    return pod(container("true", volumeMounts=mounts), volumes=[{"name": "data", **source}])


def needs_image(name: str) -> Object:
    return pod(container("true", image=name))
