"""What a real kubelet wrote, as real_node/record.py keeps it."""

import json
import re

from harness import ROOT
from kube.stand_in import timestamp
from specs import Object, job


def recording(name: str) -> Object:
    return dict(json.loads((ROOT / f"test/executor/recorded/{name}.json").read_text()))


def statuses(name: str) -> list[Object]:
    """As if they were written now."""
    text = json.dumps([state["status"] for state in recording(name)["states"]])
    return list(json.loads(re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", timestamp(), text)))


def containers(name: str) -> Object:
    """The parts of a pod's spec that its statuses refer to."""
    spec, [usual] = recording(name)["states"][0]["spec"], job()["podSpec"]["containers"]
    return {
        kind: [usual | {key: one[key] for key in one if key != "resources"} for one in spec[kind]]
        for kind in ("initContainers", "containers")
        if kind in spec
    }
