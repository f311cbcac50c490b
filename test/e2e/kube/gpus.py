"""What a DRA driver and HAMi publish about a node's GPUs."""

import json

from harness import eventually
from kube.site import Site
from specs import Object

GPU = "nvidia.com/gpu"
DRA = "/apis/resource.k8s.io/v1"
DRIVER = "gpu.nvidia.com"


def shown(site: Site, node: str) -> Object:
    """The node as Berth sees it, or nothing yet."""
    return dict((site.server.json("nodes", node, code=None) or [{}])[0])


def wait_for_gpus(site: Site, node: str, total: int, foreign: int = 0) -> Object:
    def check() -> Object | None:
        seen = shown(site, node)
        counts = [float(seen.get(kind, {}).get(GPU, 0)) for kind in ("allocatable", "foreign")]
        return seen if seen and counts == [total, foreign] else None

    return eventually(check, f"{node} to have {total} GPUs, {foreign} of them not for Berth")


def device(name: str, kind: str = "gpu", memory: str = "80Gi") -> Object:
    capacity = {"memory": {"value": memory}}
    return {"name": name, "attributes": {"type": {"string": kind}}, "capacity": capacity}


class DraNode:
    """A node whose GPUs only a DRA driver offers. It takes the place of the site's own."""

    def __init__(self, site: Site, gpus: int, driver: str = DRIVER) -> None:
        self.site, self.api, self.driver = site, site.api, driver
        self.name = site.node
        self.api.delete(f"/api/v1/nodes/{self.name}")
        site.cluster.kubelet.add_node(self.name, site.name)
        if not self.api.find(f"{DRA}/deviceclasses/{driver}"):
            rule = f"device.driver == '{driver}' && device.attributes['{driver}'].type == 'gpu'"
            spec = {"selectors": [{"cel": {"expression": rule}}]}
            self.api.create(f"{DRA}/deviceclasses", {"metadata": {"name": driver}, "spec": spec})
        self.slice = self.publish([device(f"gpu-{n}") for n in range(gpus)] + [device("m", "mig")])

    def publish(self, devices: list[Object], generation: int = 1) -> str:
        pool = {"name": self.name, "generation": generation, "resourceSliceCount": 1}
        spec = {"driver": self.driver, "nodeName": self.name, "pool": pool, "devices": devices}
        name = f"{self.name}-{generation}"
        self.api.create(f"{DRA}/resourceslices", {"metadata": {"name": name}, "spec": spec})
        return f"{DRA}/resourceslices/{name}"

    def claims(self, namespace: str = "") -> set[str]:
        listed = self.api.items(f"{DRA}/namespaces/{namespace or self.site.name}/resourceclaims")
        return {claim["metadata"]["name"] for claim in listed}

    def devices_of(self, pod: Object, container: int = 0) -> list[str]:
        """What kube-scheduler has allocated to a container of a pod that it has bound."""
        claims = f"{DRA}/namespaces/{pod['metadata']['namespace']}/resourceclaims"
        status = self.api.get(f"{claims}/{claim_of(pod)}")["status"]
        assert pod["metadata"]["uid"] in [holder["uid"] for holder in status["reservedFor"]]
        [use] = pod["spec"]["containers"][container]["resources"]["claims"]
        results = status["allocation"]["devices"]["results"]
        return [one["device"] for one in results if one["request"] == use["request"]]


def claim_of(pod: Object) -> str:
    [named] = pod["spec"]["resourceClaims"]
    return str(named["resourceClaimName"])


class HamiNode:
    """The site's node with HAMi on it, and the test in the place of HAMi's scheduler."""

    MEMORY = 40960

    def __init__(self, site: Site, gpus: int) -> None:
        self.site, self.api, self.path = site, site.api, f"/api/v1/nodes/{site.node}"
        self.uuids = [f"GPU-{n}" for n in range(gpus)]
        facts = {"count": 10, "devmem": self.MEMORY, "mode": "hami-core", "health": True}
        self.register(json.dumps([{"id": uuid} | facts for uuid in self.uuids]))
        split = {GPU: str(10 * gpus)}
        self.api.patch(f"{self.path}/status", {"status": {"capacity": split, "allocatable": split}})

    def register(self, devices: str) -> None:
        annotations = {"hami.io/node-nvidia-register": devices}
        self.api.patch(self.path, {"metadata": {"annotations": annotations}})

    def bind(self, job_id: str) -> tuple[str, Object]:
        """The devices that the job's pod names, and its limits of NVIDIA's resources."""
        path = self.site.pod_path(job_id)
        pod = eventually(lambda: self.api.find(path), f"the pod of {job_id}")
        binding = {
            "metadata": {"name": pod["metadata"]["name"]},
            "target": {"name": self.site.node},
        }
        self.api.create(f"{path}/binding", binding)
        limits = pod["spec"]["containers"][0]["resources"]["limits"]
        asked = {name.partition("/")[2]: limits[name] for name in limits if "nvidia" in name}
        return pod["metadata"]["annotations"]["nvidia.com/use-gpuuuid"], asked
