"""Stands in for Cluster Autoscaler, by the assumptions in docs/autoscaling.md. The test says when
it acts. BERTH_PROVISIONING_CRD may name the published definition, to use in place of ours."""

import os
from pathlib import Path

import yaml

from harness import eventually
from kube.control_plane import ControlPlane
from kube.site import Site
from kube.stand_in import timestamp
from kube.test_appwrapper import ANYTHING, DEFINITIONS, listing, record
from specs import Object

GROUP = "autoscaling.x-k8s.io"
TAINT = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}


def define_requests(plane: ControlPlane) -> None:
    """The API server prunes any field that the schema lacks, so a misspelt one goes missing."""
    text = {"type": "string"}
    pods = record(
        ["count", "podTemplateRef"],
        count={"type": "integer", "minimum": 1},
        podTemplateRef=record(["name"], name=text),
    )
    spec = record(
        ["podSets", "provisioningClassName"], podSets=listing(pods), provisioningClassName=text
    )
    served = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    served["schema"] = {"openAPIV3Schema": record(spec=spec, status=ANYTHING)}
    names = {"kind": "ProvisioningRequest", "plural": "provisioningrequests"}
    definition = {
        "metadata": {"name": f"provisioningrequests.{GROUP}"},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [served]},
    }
    if published := os.environ.get("BERTH_PROVISIONING_CRD"):
        definition = yaml.safe_load(Path(published).read_text())
    if not plane.api.find(f"{DEFINITIONS}/provisioningrequests.{GROUP}"):
        plane.api.create(DEFINITIONS, definition)
    eventually(
        lambda: (
            plane.api.find(f"/apis/{GROUP}/v1")
            and plane.api.find(f"/apis/{GROUP}/v1/provisioningrequests")
        )
    )


def is_unschedulable(pod: Object) -> bool:
    conditions = pod["status"].get("conditions", [])
    return any(each.get("reason") == "Unschedulable" for each in conditions)


class Autoscaler:
    """Its nodes have 8 CPUs and 4 GPUs, and whatever labels a pod selects."""

    def __init__(self, site: Site) -> None:
        self.site, self.api = site, site.api
        self.requests_path = f"/apis/{GROUP}/v1/namespaces/{site.name}/provisioningrequests"
        self.templates_path = f"/api/v1/namespaces/{site.name}/podtemplates"
        self.nodes: list[str] = []

    def placeholders(self) -> list[Object]:
        return self.api.items(f"{self.site.pods}?labelSelector=berth/placeholder-for")

    def requests(self) -> list[Object]:
        return self.api.items(self.requests_path)

    def wait_for_pending(self, count: int) -> list[Object]:
        """The pods that it would add nodes for."""

        def find() -> list[Object] | None:
            pods = [pod for pod in self.api.items(self.site.pods) if is_unschedulable(pod)]
            pods = [pod for pod in pods if pod["spec"]["priority"] >= -10]
            return pods if len(pods) == count else None

        return eventually(find, f"{count} unschedulable pods")

    def wait_for_no_demand(self) -> None:
        def is_gone() -> bool:
            return not (
                self.placeholders() or self.requests() or self.api.items(self.templates_path)
            )

        eventually(is_gone, "the demand to be withdrawn")

    def add_node_for(self, pod_spec: Object, is_starting: bool = False) -> str:
        assert "kubernetes.io/hostname" not in pod_spec["nodeSelector"]
        assert "nodeAffinity" not in pod_spec["affinity"]
        self.nodes.append(f"{self.site.name}-new-{len(self.nodes)}")
        taints = [TAINT, *([{"key": "startup", "effect": "NoSchedule"}] if is_starting else [])]
        self.site.cluster.kubelet.add_node(
            self.nodes[-1], gpus=4, labels=pod_spec["nodeSelector"], taints=taints
        )
        return self.nodes[-1]

    def finish_start(self, node: str) -> None:
        self.api.patch(f"/api/v1/nodes/{node}", {"spec": {"taints": [TAINT]}})

    def pods_of(self, request: Object) -> list[Object]:
        [pods] = request["spec"]["podSets"]
        template = self.api.get(f"{self.templates_path}/{pods['podTemplateRef']['name']}")
        return [template["template"]["spec"]] * int(pods["count"])

    def answer(self, request: Object, kind: str, status: str, reason: str) -> None:
        condition = {"type": kind, "status": status, "reason": reason, "message": "says the cloud"}
        condition["lastTransitionTime"] = timestamp().split(".")[0] + "Z"
        path = f"{self.requests_path}/{request['metadata']['name']}/status"
        self.api.patch(path, {"status": {"conditions": [condition]}})
