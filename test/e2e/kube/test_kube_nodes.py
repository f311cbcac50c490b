"""What real clusters have: tainted GPUs, devices that fail, and RuntimeClasses."""

from harness import eventually
from kube.site import Site
from specs import job

GPU = "nvidia.com/gpu"
CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"


def test_a_gpu_job_tolerates_the_gpu_taint_and_another_taint_is_named(site: Site) -> None:
    def add_tainted(name: str, gpus: int, key: str) -> None:
        taint = {"key": key, "value": "present", "effect": "NoSchedule"}
        site.cluster.kubelet.add_node(f"{site.name}-{name}", site.name, gpus=gpus, taints=[taint])

    add_tainted("gke", 4, GPU)
    add_tainted("private", 8, "dedicated")
    site.start()
    tolerant, kept_off = site.submit(job(gpus=4), job(gpus=8))
    assert site.ending(tolerant)["state"] == "succeeded"
    assert "large enough have the taint dedicated" in site.ending(kept_off)["reason"]


def test_a_job_waits_for_devices_that_have_gone_for_a_while(site: Site) -> None:
    server = site.start()

    def show(capacity: str | None, allocatable: str | None) -> None:
        status = {"capacity": {GPU: capacity}, "allocatable": {GPU: allocatable}}
        site.api.patch(f"/api/v1/nodes/{site.node}/status", {"status": status})

    def out_of_order() -> object:
        return server.json("nodes", site.node)[0]["foreign"].get(GPU)

    for capacity, allocatable, missing in [("2", "1", "1"), ("0", "0", "2"), (None, None, "2")]:
        show(capacity, allocatable)
        eventually(lambda: str(out_of_order()) == missing, "the fault to be seen")  # noqa: B023
        [job_id] = site.submit(job(gpus=2))
        assert "out of order" in server.run("why", job_id).stdout
        show("2", "2")
        assert site.ending(job_id)["state"] == "succeeded"


def test_a_runtime_class_adds_its_overhead_selector_and_tolerations(site: Site) -> None:
    sandboxed, taint = f"{site.name}-sandboxed", {"key": "sandbox", "effect": "NoSchedule"}
    site.cluster.kubelet.add_node(
        sandboxed, site.name, cpu=4, labels={"sandbox": "yes"}, taints=[taint]
    )
    server = site.start()
    assert site.ending(site.submit(job(pod={"runtimeClassName": ""}))[0])["state"] == "succeeded"
    wanted = {"runtimeClassName": site.name}
    assert (
        f"has no RuntimeClass {site.name}" in site.ending(site.submit(job(pod=wanted))[0])["reason"]
    )

    scheduling = {"nodeSelector": {"sandbox": "yes"}, "tolerations": [taint]}
    adds = {"overhead": {"podFixed": {"cpu": "1"}}, "scheduling": scheduling}
    site.api.create(CLASSES, {"metadata": {"name": site.name}, "handler": "kata"} | adds)
    probe = site.sandbox.write(
        "probe.json", {"queue": "default", "jobSetId": "s", "jobs": [job(pod=wanted)]}
    )
    eventually(lambda: server.json("pools", probe, code=None)[0]["pool"], "the class to be known")
    first, second, too_large = site.submit(
        *[job("sleep 600", cpu=cpu, pod=wanted) for cpu in (2, 1, 4)]
    )
    assert site.bound_pod(first)["spec"]["nodeName"] == sandboxed
    assert site.ending(too_large)["state"] == "rejected"

    server.process.kill()
    server.restart()
    assert server.state(second) == "queued"
    server.run("cancel", first)
    assert site.bound_pod(second)["spec"]["nodeName"] == sandboxed
    site.api.delete(f"{CLASSES}/{site.name}")
