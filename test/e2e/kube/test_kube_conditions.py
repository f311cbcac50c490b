"""Bad conditions that health agents put on a Node."""

from harness import eventually
from kube.site import Site
from specs import Object, job


def test_a_bad_condition_sets_a_node_aside_until_it_clears(site: Site) -> None:
    def show(**statuses: str) -> None:
        conditions = [
            {"type": kind, "status": status, "reason": "Xid79", "message": "GPU 1 fell off the bus"}
            for kind, status in ({"Ready": "True"} | statuses).items()
        ]
        site.api.patch(f"/api/v1/nodes/{site.node}/status", {"status": {"conditions": conditions}})

    def sickness() -> Object:
        return dict(site.server.json("nodes", site.node)[0]["sickness"] or {})

    site.cluster.kubelet.add_node(f"{site.name}-spare", site.name)
    show(AcceleratedHardwareReady="False", KernelDeadlock="False", SysctlChanged="True")
    server = site.start()
    assert sickness() == {
        "treatment": "set_aside",
        "condition": "AcceleratedHardwareReady",
        "reason": "condition AcceleratedHardwareReady: GPU 1 fell off the bus",
        "trial_at": None,
    }
    [job_id] = site.submit(job(gpus=1))
    assert "set aside for the condition AcceleratedHardware" in server.run("why", job_id).stdout

    show(AcceleratedHardwareReady="True", GPUMissing="True")
    eventually(lambda: sickness().get("condition") == "GPUMissing", "the other condition")
    server.process.kill()
    server.restart()
    assert sickness()["condition"] == "GPUMissing"
    assert server.state(job_id) == "queued"

    show(AcceleratedHardwareReady="True", GPUMissing="False", SysctlChanged="True")
    assert site.ending(job_id)["state"] == "succeeded"
    assert not sickness()
