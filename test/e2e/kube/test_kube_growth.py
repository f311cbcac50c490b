"""Growing a pool from zero, on the real API server and kube-scheduler."""

import re
from pathlib import Path
from typing import Any

import pytest
import yaml

from harness import ROOT, Sandbox, Server, eventually
from kube.autoscaler import TAINT, Autoscaler, define_requests
from kube.site import Site
from kube.test_kube_access import account, documented_rules, grant
from specs import Object, gang, job, job_file

CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
LONG = "sleep 600"
KEEPING = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
BLOCKS = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/autoscaling.md").read_text(), re.S)
[CLASS_RULES, GROWTH_RULES] = [role["rules"] for role in yaml.safe_load_all(BLOCKS[1])]


def template(site: Site, name: str, **more: object) -> Object:
    resources = {"cpu": 8, "memory": "64Gi", "nvidia.com/gpu": 4}
    kind = {"name": name, "pool": f"{site.name}-{name}", "taints": [TAINT], "maxNodes": 3}
    return kind | {"resources": resources} | more


def write_templates(site: Site, *templates: Object, value: int = -10, **more: object) -> Path:
    site.api.create(CLASSES, {"metadata": {"name": site.name}, "value": value})
    settings = {"namespace": site.name, "priorityClass": site.name, "templates": templates}
    return site.sandbox.write("templates.json", settings | more)


def start_growing(site: Site, *templates: Object, **more: Any) -> tuple[Server, Autoscaler]:
    """With the documented rights, and real pods that cannot preempt a placeholder."""
    define_requests(site.cluster)
    polite = {"metadata": {"name": f"{site.name}-jobs"}, "value": 0, "preemptionPolicy": "Never"}
    site.api.create(CLASSES, polite)
    kubeconfig, subject = account(site)
    usual = documented_rules("berth-nodes") + documented_rules("berth-pods")
    grant(site, usual + CLASS_RULES, subject)
    grant(site, GROWTH_RULES, subject, site.name)
    pools = [{"name": name} for name in (site.name, *(each["pool"] for each in templates))]
    config = {"scheduling": {"pools": pools, "priorityClassNameOverride": f"{site.name}-jobs"}}
    file = write_templates(site, *templates, **more)
    server = site.start("--kubeconfig", kubeconfig, "--node-templates", file, config=config)
    return server, Autoscaler(site)


def test_a_gang_in_an_empty_pool_gets_its_nodes_and_runs(site: Site) -> None:
    server, autoscaler = start_growing(site, template(site, "gpu"))
    members = [job(LONG, gpus=4, annotations=gang("g", 2))] * 2
    file = site.sandbox.write("gang.json", job_file(*members))
    assert "nodes would be added" in server.run("submit", "--dry-run", file, code=None).stdout
    [too_large] = site.submit(job(gpus=8))
    assert "needs 8 GPUs; a new node has 4" in site.ending(too_large)["reason"]

    ids = site.submit(*members)
    [request] = eventually(autoscaler.requests, "a ProvisioningRequest")
    assert request["spec"]["provisioningClassName"].startswith("best-effort-atomic-scale-up")
    autoscaler.answer(request, "Provisioned", "True", "CapacityIsProvisioned")
    first, second = [
        autoscaler.add_node_for(pod, is_starting=True) for pod in autoscaler.pods_of(request)
    ]
    autoscaler.finish_start(first)
    eventually(lambda: "with 1 still to come" in server.run("why", ids[0]).stdout)
    assert re.search(r"berth_template_awaited_nodes\{.*\} 1\n", server.get("/metrics"))
    assert [each["metadata"]["uid"] for each in autoscaler.requests()] == [
        request["metadata"]["uid"]
    ]
    assert autoscaler.placeholders() == []

    autoscaler.finish_start(second)
    for job_id in ids:
        server.wait_for_state(job_id, "running")
        assert KEEPING.items() <= site.bound_pod(job_id)["metadata"]["annotations"].items()
    autoscaler.wait_for_no_demand()


def test_placeholders_bring_nodes_and_make_way(site: Site) -> None:
    server, autoscaler = start_growing(site, template(site, "gpu"), provisioningClass="none")
    [at_home] = site.submit(job(LONG, gpus=2, pod={"priorityClassName": "armada-preemptible"}))
    pod = site.bound_pod(at_home)
    assert pod["spec"]["nodeName"] == site.node
    assert not KEEPING.keys() & pod["metadata"]["annotations"].keys()

    ids = site.submit(*[job(LONG, gpus=4, annotations=gang("g", 2))] * 2)
    spec = autoscaler.wait_for_pending(2)[0]["spec"]
    first = autoscaler.add_node_for(spec)
    eventually(lambda: any(each["spec"].get("nodeName") for each in autoscaler.placeholders()))
    eventually(lambda: "with 1 still to come" in server.run("why", ids[0]).stdout)
    autoscaler.wait_for_pending(1)
    assert {each["spec"].get("nodeName") for each in autoscaler.placeholders()} == {first, None}

    second = autoscaler.add_node_for(spec)
    assert {site.bound_pod(each)["spec"]["nodeName"] for each in ids} == {first, second}
    site.submit(*[job(LONG, gpus=4)] * 5)
    autoscaler.wait_for_pending(1)
    assert autoscaler.requests() == []


def test_demand_outlasts_restarts_and_goes_with_its_jobs(site: Site) -> None:
    server, autoscaler = start_growing(site, template(site, "gpu"))
    kept, dropped = site.submit(job(gpus=4), job(gpus=4))
    members = site.submit(*[job(gpus=2, annotations=gang("g", 2))] * 2)
    [request] = eventually(autoscaler.requests, "a ProvisioningRequest")
    before = {pod["metadata"]["uid"] for pod in autoscaler.wait_for_pending(2)}
    server.process.kill()
    server.restart()
    server.run("cancel", dropped)
    assert autoscaler.wait_for_pending(1)[0]["metadata"]["uid"] in before
    assert autoscaler.requests() == [request]

    site.executor.kill()
    server.run("cancel", kept, *members)
    site.executor.start()
    autoscaler.wait_for_no_demand()


def test_a_failed_request_moves_its_jobs_to_another_pool(site: Site) -> None:
    slow = template(site, "slow", timeout="1s")
    server, autoscaler = start_growing(site, template(site, "spot"), slow, template(site, "dear"))
    ids = site.submit(*[job(LONG, gpus=4, annotations=gang("g", 2))] * 2)

    def request_for(name: str) -> Object:
        path = f"{autoscaler.requests_path}?labelSelector=berth/node-template={name}"
        return eventually(lambda: site.api.items(path), f"a request for {name}")[0]

    autoscaler.answer(request_for("spot"), "Provisioned", "False", "CapacityIsNotFound")
    request = request_for("dear")
    why = " ".join(server.run("why", ids[0]).stdout.split())
    assert "CapacityIsNotFound: says the cloud" in why
    assert "no node came within 1s" in why

    autoscaler.answer(request, "BookingExpired", "True", "CapacityReservationTimeExpired")
    for pod in autoscaler.wait_for_pending(2):
        autoscaler.add_node_for(pod["spec"])
    server.wait_for_state(ids[0], "running")
    autoscaler.wait_for_no_demand()


def test_a_class_that_the_autoscaler_would_ignore_is_refused(site: Site) -> None:
    file = write_templates(site, template(site, "gpu"), value=-11)
    flags = ("--kubeconfig", site.cluster.kubeconfig, "--node-templates", file)
    error = site.sandbox.berth.error("executor", "--backend", "kubernetes", *flags)
    assert "has the value -11; give it one from -10 to -1" in error


@pytest.mark.parametrize("backend", ["appwrapper", "process", "simulated"])
def test_other_backends_refuse_templates(sandbox: Sandbox, backend: str) -> None:
    file = sandbox.write("templates.yaml", BLOCKS[0])
    error = sandbox.berth.error("executor", "--backend", backend, "--node-templates", file)
    assert "--node-templates is only for --backend kubernetes" in error


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"maxNodes": 0}, "maxNodes"),
        ({"maxNode": 1}, "maxNode"),
        ({"name": "a"}, "listed twice"),
        ({"name": "B"}, "not a valid name"),
        ({"labels": {"other": "x"}}, "could also be on a node of template a"),
        ({"labels": {"kind": "b", "kubernetes.io/hostname": "n"}}, "names one node"),
        ({"resources": {"cpu": 1}}, "needs cpu and memory"),
        ({"timeout": "0s"}, "timeout"),
    ],
)
def test_a_bad_template_is_named(sandbox: Sandbox, change: Object, named: str) -> None:
    resources = {"cpu": 1, "memory": "1Gi"}
    first = {"name": "a", "labels": {"kind": "a"}, "resources": resources, "maxNodes": 1}
    second = first | {"name": "b", "labels": {"kind": "b"}} | change
    file = sandbox.write("templates.json", {"templates": [first, second]})
    assert named in sandbox.berth.error(
        "executor", "--backend", "process", "--node-templates", file
    )
