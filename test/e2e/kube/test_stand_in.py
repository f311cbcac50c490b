"""The stand-in kubelet writes what a real one was recorded to write."""

from itertools import groupby

import pytest

from kube.recorded import recording
from kube.site import Site
from real_node.pods import TRAP, container, pod
from real_node.recording import Recording
from specs import Object

EXITS_0_ON_TERM = container(f"{TRAP}; echo started; sleep 600")
CASES = {
    "succeeds": container("echo hello"),
    "exits-3": container("exit 3"),
    "deleted-exits-0": EXITS_0_ON_TERM,
    "deleted-after-success": container("echo done"),
    "missing-image": container("true", image="non-existing"),
}


def outline(states: list[Object]) -> list[object]:
    """What the executor judges by. A kubelet may miss the start of a container that soon ends."""
    steps = []
    for state in states:
        metadata, status = state["metadata"], state["status"]
        end = status["phase"] if status["phase"] in ("Succeeded", "Failed") else None
        grace = metadata.get("deletionGracePeriodSeconds")
        for one in status.get("containerStatuses", []):
            [(kind, detail)] = one["state"].items()
            if detail.get("reason") == "ContainerCreating" or (kind, grace) == ("running", None):
                continue
            is_stale = end and status["observedGeneration"] < metadata["generation"]
            steps.append((end, kind, detail.get("reason"), detail.get("exitCode"), grace, is_stale))
    return [step for step, _ in groupby(steps)]


@pytest.mark.parametrize("name", CASES)
def test_a_pod_goes_through_the_recorded_states(site: Site, name: str) -> None:
    ours = Recording(site.api, name)
    ours.start(pod(CASES[name], nodeName=site.node))
    if name == "missing-image":
        ours.wait_for_status("ImagePullBackOff")
    elif name == "deleted-exits-0":
        ours.wait_for_start()
    else:
        ours.wait_for_end()
    if name.startswith("deleted"):
        site.api.delete(ours.path)
        ours.wait_for_removal()
    assert outline(ours.states) == outline(recording(name)["states"])
