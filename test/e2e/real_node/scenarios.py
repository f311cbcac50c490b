"""The ways in which a pod ends or fails to start, each under the name of its recording."""

from collections.abc import Callable
from dataclasses import dataclass

from real_node import pods
from real_node.node import NODE, Node
from real_node.pods import EXITS_0_ON_TERM, IDLE, TRAP, container, pod, sidecar
from real_node.recording import PODS, Recording
from specs import Object

# What is done to a pod once it exists. It returns when there is nothing more to see.
Course = Callable[[Recording, Node], None]


def ends(recording: Recording, _: Node) -> None:
    recording.wait_for_end()


def says(text: str) -> Course:
    return lambda recording, _: recording.wait_for_status(text)


def fails_to_mount(recording: Recording, _: Node) -> None:
    recording.wait_until(lambda: "FailedMount" in str(recording.events()), "to fail to mount")


def passes_its_deadline(recording: Recording, _: Node) -> None:
    # Set at the outset, it might pass before the container has started.
    recording.wait_for_start()
    recording.api.patch(recording.path, {"spec": {"activeDeadlineSeconds": 5}})
    recording.wait_for_end()


def is_deleted_while_running(recording: Recording, _: Node) -> None:
    recording.wait_for_start()
    recording.api.delete(recording.path)
    recording.wait_for_removal()


def is_deleted_after_its_end(recording: Recording, _: Node) -> None:
    recording.wait_for_end()
    recording.api.delete(recording.path)
    recording.wait_for_removal()


def is_evicted_through_the_api(recording: Recording, _: Node) -> None:
    recording.wait_for_start()
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": recording.name}}
    recording.api.create(f"{recording.path}/eviction", eviction)
    recording.wait_for_removal()


def meets_a_critical_pod(recording: Recording, _: Node) -> None:
    recording.wait_for_start()
    critical = pod(
        container("true", storage=MOST_OF_THE_DISK),
        nodeName=NODE,
        priorityClassName="system-node-critical",
        restartPolicy="Never",
    )
    recording.api.create(PODS, {"metadata": {"name": "critical"}, "spec": critical})
    recording.wait_for_end()


def loses_power(recording: Recording, node: Node) -> None:
    recording.wait_for_start()
    node.lose_power()
    # It fails, or is pending for good if the runtime had not yet saved that it had started.
    recording.wait_until(lambda: recording.states[-1]["status"]["phase"] != "Running", "to change")


def is_rebooted(recording: Recording, node: Node) -> None:
    recording.wait_for_start()
    node.reboot()
    recording.wait_for_end()


@dataclass(frozen=True)
class Scenario:
    spec: Object
    course: Course = ends
    # It harms the node, so no other may run beside it.
    alone: bool = False


MOST_OF_THE_DISK = "5Gi"
PAD_LOG = "yes $(printf %0999d 0) | head -n 200"
IDLER = pod(container(EXITS_0_ON_TERM))
BACKS_OFF = says("ImagePullBackOff")

SCENARIOS = {
    "succeeds": Scenario(pod(container("echo hello; sleep 2; echo goodbye"))),
    "exits-3": Scenario(pod(container("echo failing; exit 3"))),
    "out-of-memory": Scenario(pod(container(f"echo started; exec {pods.USE_200_MIB}"))),
    "deadline-exits-0": Scenario(IDLER, passes_its_deadline),
    "init-fails": Scenario(pod(container("true"), initContainers=[container("exit 4", "init")])),
    "sidecar-succeeds": Scenario(
        pod(container("echo done"), initContainers=[sidecar(IDLE)], terminationGracePeriodSeconds=3)
    ),
    "sidecar-oom-after-failure": Scenario(
        pod(container("echo failing; exit 5"), initContainers=[sidecar(pods.OUT_OF_MEMORY_ON_TERM)])
    ),
    "one-container-fails": Scenario(
        pod(container("echo failing; exit 5"), container(EXITS_0_ON_TERM, "helper")),
        says('"exitCode": 5'),
    ),
    "deleted-exits-0": Scenario(IDLER, is_deleted_while_running),
    "deleted-after-success": Scenario(pod(container("echo done")), is_deleted_after_its_end),
    "eviction-api-exits-0": Scenario(IDLER, is_evicted_through_the_api),
    "over-storage-limit-exits-0": Scenario(
        pod(container(f"{TRAP}; {pods.WRITE_20_MIB}; {IDLE}", storage="5Mi"))
    ),
    "over-storage-limit-killed": Scenario(
        pod(container(f"{pods.WRITE_20_MIB}; {IDLE}", storage="5Mi"))
    ),
    "rejected": Scenario(
        pod(container("true", resources={"requests": {"cpu": "64"}}), nodeName=NODE)
    ),
    "rejected-affinity": Scenario(
        pod(container("true"), nodeName=NODE, nodeSelector={"zone": "elsewhere"})
    ),
    "preempted-for-critical": Scenario(
        pod(container(EXITS_0_ON_TERM, storage=MOST_OF_THE_DISK)), meets_a_critical_pod
    ),
    "missing-secret": Scenario(pods.needs_secret("absent-secret"), says("ContainerConfigError")),
    "missing-secret-volume": Scenario(
        pods.needs_volume(secret={"secretName": "absent-secret"}), fails_to_mount
    ),
    "missing-claim": Scenario(
        pods.needs_volume(persistentVolumeClaim={"claimName": "absent-claim"}),
        says("Unschedulable"),
    ),
    "missing-image": Scenario(pods.needs_image("localhost:5000/absent:1"), BACKS_OFF),
    "pull-504": Scenario(pods.needs_image("localhost:5001/trainer:1"), BACKS_OFF),
    "pull-eof": Scenario(pods.needs_image("localhost:5002/trainer:1"), BACKS_OFF),
    "pull-dns": Scenario(pods.needs_image("registry.invalid/trainer:1"), BACKS_OFF),
    "log-rotated": Scenario(pod(container(f"echo first; {PAD_LOG}; sleep 30; echo last"))),
    "node-pressure-exits-0": Scenario(pod(container(pods.PRESS_NODE, resources={})), alone=True),
    "reboot": Scenario(IDLER, is_rebooted, alone=True),
    "power-loss": Scenario(IDLER, loses_power, alone=True),
}
