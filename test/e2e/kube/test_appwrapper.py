"""The appwrapper backend on a real API server, with the tests in the controller's place."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pytest

from harness import eventually
from kube import recorded
from kube.control_plane import ControlPlane
from kube.site import Site
from kube.stand_in import MANUAL, ended, pod_path, running, timestamp
from kube.test_kube_access import account, documented_rules, grant, refusal
from specs import Object, gang, job, node

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
VERSIONS = [
    "mcad.ibm.com/v1beta1",
    "workload.codeflare.dev/v1beta1",
    "workload.codeflare.dev/v1beta2",
]
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def record(required: list[str] = [], **fields: Object) -> Object:  # noqa: B006
    return {"type": "object", "properties": fields, "required": required}


def listing(item: Object) -> Object:
    return {"type": "array", "items": item}


def define(plane: ControlPlane, api_version: str) -> str:
    """The API server prunes any field that these schemas lack, so a misspelt one goes missing."""
    group, version = api_version.split("/")
    number, text = {"type": "integer"}, {"type": "string"}
    if version == "v1beta1":
        item = record(generictemplate=ANYTHING, replicas=number, completionstatus=text)
        spec = record(["resources"], resources=record(GenericItems=listing(item)))
    else:
        component = record(
            ["template"],
            template=ANYTHING,
            podSets=listing(record(["path"], path=text, replicas=number)),
        )
        spec = record(["components"], components=listing(component))
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    served["schema"] = {"openAPIV3Schema": record(spec=spec, status=ANYTHING)}
    names = {"kind": "AppWrapper", "plural": "appwrappers"}
    definition = {"group": group, "scope": "Namespaced", "names": names, "versions": [served]}
    plane.api.create(
        DEFINITIONS, {"metadata": {"name": f"appwrappers.{group}"}, "spec": definition}
    )
    eventually(
        lambda: (
            plane.api.find(f"/apis/{api_version}")
            and plane.api.find(f"/apis/{api_version}/appwrappers")
        )
    )
    return f"{DEFINITIONS}/appwrappers.{group}"


class Controller:
    def __init__(self, site: Site, api_version: str) -> None:
        self.site, self.api, self.is_mcad = site, site.api, api_version.endswith("v1beta1")
        self.wrappers = f"/apis/{api_version}/namespaces/{site.name}/appwrappers"

    def wrapper(self, job_id: str, after: Object | None = None) -> Object:
        def find() -> Any:
            found = self.api.find(f"{self.wrappers}/armada-{job_id}-0")
            return (
                found
                if not after or (found and found["metadata"]["uid"] != after["metadata"]["uid"])
                else None
            )

        return dict(eventually(find, f"the AppWrapper of {job_id}"))

    def pods_of(self, wrapper: Object) -> list[Object]:
        if not self.is_mcad:
            return [
                one["template"]
                for one in wrapper["spec"]["components"]
                if one["template"]["kind"] == "Pod"
            ]
        items = [
            item
            for item in wrapper["spec"]["resources"]["GenericItems"]
            if item.get("completionstatus") == "Complete"
        ]
        pods = [item["generictemplate"]["spec"]["template"] for item in items]
        return [pod | {"metadata": pod["metadata"] | {"generateName": "of-job-"}} for pod in pods]

    def move(self, job_id: str, state: str, **why: str) -> None:
        holds = {"Running": "PodsReady", "Failed": "Unhealthy", "Succeeded": "QuotaReserved"}[state]
        condition = {"type": holds, "status": "True", "message": "so says the controller"} | why
        status = (
            {"state": state.replace("Succeeded", "Completed")} if self.is_mcad else {"phase": state}
        )
        self.wrapper(job_id)
        self.api.patch(
            f"{self.wrappers}/armada-{job_id}-0/status",
            {"status": {**status, "conditions": [condition]}},
        )


@pytest.fixture
def controller(request: pytest.FixtureRequest, site: Site) -> Iterator[Controller]:
    api_version = getattr(request, "param", VERSIONS[2])
    definition = define(site.cluster, api_version)
    yield Controller(site, api_version)
    if hasattr(site, "executor"):
        site.executor.stop()
    site.api.delete(definition)
    eventually(lambda: not site.api.find(definition) and not site.api.find(f"/apis/{api_version}"))


@pytest.mark.parametrize("controller", VERSIONS, indirect=True)
def test_jobs_and_gangs_are_dispatched_followed_and_cancelled(
    site: Site, controller: Controller
) -> None:
    kubeconfig, subject = account(site)
    grant(site, documented_rules("berth-nodes") + documented_rules("berth-appwrappers"), subject)
    server = site.start("--kubeconfig", kubeconfig, backend="appwrapper")
    failing, cancelled, *members = site.submit(job(), job(), *[job(annotations=gang("g", 3))] * 3)

    wrapper = controller.wrapper(members[0])
    assert wrapper["metadata"]["labels"]["IsDispatched"] == "true"
    assert [
        pod["metadata"]["labels"]["armada_job_id"] for pod in controller.pods_of(wrapper)
    ] == members
    server.wait_for_state(members[2], "pending")
    controller.move(members[0], "Running")
    server.wait_for_state(members[2], "running")

    site.executor.kill()
    controller.move(members[0], "Succeeded")
    site.executor.start()
    assert [[run["state"] for run in site.ending(member)["runs"]] for member in members] == [
        ["succeeded"]
    ] * 3

    controller.move(failing, "Failed")
    assert "so says the controller" in site.ending(failing)["reason"]
    server.run("cancel", cancelled)
    eventually(lambda: len(site.api.items(controller.wrappers)) == 2, "the cancelled wrapper to go")


@pytest.mark.parametrize("controller", VERSIONS[1:], indirect=True)
def test_a_wrapped_pod_gives_its_log_and_its_cause(site: Site, controller: Controller) -> None:
    server = site.start(backend="appwrapper")
    [job_id] = site.submit(job(annotations={MANUAL: "true"}))
    first = controller.wrapper(job_id)
    site.api.delete(f"{controller.wrappers}/{first['metadata']['name']}")
    [template] = controller.pods_of(controller.wrapper(job_id, after=first))

    kubelet = site.cluster.kubelet
    pod = site.api.create(site.pods, template)
    eventually(lambda: kubelet.containers.get(pod["metadata"]["uid"])).print("epoch 1")
    kubelet.set_status(pod, running(pod))
    server.wait_for_state(job_id, "running")
    assert server.run("logs", job_id).stdout == "epoch 1\n"
    kubelet.set_status(pod, ended(pod, 137, "OOMKilled"))
    runs = site.ending(job_id)["runs"]
    assert [(run["state"], run["failure_category"]) for run in runs[1:]] == [("failed", "oom")]


def test_a_wrapper_that_the_cluster_fails_is_tried_again(
    site: Site, controller: Controller
) -> None:
    server = site.start(
        "--pending-timeout", "15m", backend="appwrapper", config={"scheduling": {"maxRetries": 2}}
    )
    [job_id] = site.submit(job())
    wrapper = controller.wrapper(job_id)
    prefix = "workload.codeflare.dev.appwrapper"
    annotations = wrapper["metadata"]["annotations"]
    assert annotations[f"{prefix}/admissionGracePeriodDuration"] == "900s"
    assert annotations[f"{prefix}/warmupGracePeriodDuration"] == "24h"

    # Only two of these cost an attempt.
    for why in (
        {"reason": "CreateFailed", "message": 'pods "a" is forbidden: exceeded quota: gpus'},
        {"reason": "MissingComponent"},
        {"reason": "InsufficientPodsReady"},
    ):
        controller.move(job_id, "Failed", **why)
        wrapper = controller.wrapper(job_id, after=wrapper)
    controller.move(job_id, "Failed", reason="CreateFailed", message='Pod "a" is invalid: spec')
    server.wait_for_state(job_id, "failed")
    assert [run["state"] for run in site.ending(job_id)["runs"]] == ["returned"] * 3 + ["failed"]


@pytest.mark.parametrize("controller", VERSIONS[1:], indirect=True)
def test_a_wrapped_pod_whose_container_fails_is_ended(site: Site, controller: Controller) -> None:
    site.start(backend="appwrapper")
    member = job(
        annotations=gang("g", 2) | {MANUAL: "true"}, pod=recorded.containers("one-container-fails")
    )
    job_id, _ = site.submit(member, member)
    kubelet = site.cluster.kubelet
    pod, mate = (
        site.api.create(site.pods, one) for one in controller.pods_of(controller.wrapper(job_id))
    )
    eventually(lambda: all(one["metadata"]["uid"] in kubelet.containers for one in (pod, mate)))
    status = recorded.statuses("one-container-fails")[-1]
    del status["qosClass"]
    kubelet.set_status(mate, running(mate))
    kubelet.set_status(pod, status)
    eventually(lambda: not site.api.items(controller.wrappers), "the wrapper to be deleted")
    for one in (mate, pod):
        site.api.delete(pod_path(one))
    [run] = site.ending(job_id)["runs"]
    assert "container main exited with code 5" in run["reason"]


def test_a_wrapper_whose_pod_was_deleted_has_not_succeeded(
    site: Site, controller: Controller
) -> None:
    site.start(backend="appwrapper")
    [job_id] = site.submit(job())
    first = controller.wrapper(job_id)
    controller.move(job_id, "Succeeded", type="ResourcesDeployed")
    controller.wrapper(job_id, after=first)


def test_one_process_serves_two_clusters_and_a_large_gang_avoids_v1beta2(
    site: Site, controller: Controller
) -> None:
    with closing(ControlPlane(site.sandbox.folder / "old", scheduler=False)) as old:
        define(old, VERSIONS[0])
        old.add_namespace(site.name)
        old.api.create("/api/v1/nodes", node("far", site.name, cpu=64))
        server = site.serve()
        clusters = [f"{site.cluster.kubeconfig}:{site.name}", f"{old.kubeconfig}:old"]
        site.executor = server.executor("--backend", "appwrapper", *clusters)
        eventually(lambda: len(server.json("nodes", "--pool", site.name)) == 2)

        free = site.submit(*[job(annotations=gang("free", 9))] * 9)
        server.wait_for_state(free[0], "pending")
        assert len(old.api.items(f"/apis/{VERSIONS[0]}/appwrappers")) == 1
        bound = site.submit(
            *[job(annotations=gang("bound", 9) | {"berth/clusters": site.name})] * 9
        )
        assert "holds 8 pod sets, and the gang has 9 members" in site.ending(bound[0])["reason"]


def test_the_capacity_metric_caps_new_leases(site: Site, controller: Controller) -> None:
    free = {"cpu": "2k", "memory": "64Gi", "gpu": "0"}

    def metric(*_: object) -> Object:
        return {
            "items": [
                {"metricLabels": {"cluster": name}, "value": value, "timestamp": timestamp()}
                for name, value in free.items()
            ]
        }

    path = "/namespaces/default/cluster-external-metric"
    site.cluster.kubelet.serve_api(
        "external.metrics.k8s.io", "cluster-external-metric", {path: metric}
    )
    server = site.start(backend="appwrapper")
    probe = site.sandbox.write(
        "probe.json", {"queue": "default", "jobSetId": "s", "jobs": [job(gpus=1)]}
    )
    eventually(
        lambda: "capacity metric" in server.run("submit", "--dry-run", probe, code=None).stdout
    )
    small, large = site.submit(job(cpu=2), job(cpu=3))
    server.wait_for_state(small, "pending")
    assert "capacity metric" in server.run("why", large).stdout
    free["cpu"] = "3000"
    server.wait_for_state(large, "pending")
    site.api.delete("/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.external.metrics.k8s.io")


def test_a_missing_crd_is_named_with_the_remedy(site: Site) -> None:
    said = refusal(site, site.cluster.kubeconfig, "appwrapper")
    assert "appwrappers.workload.codeflare.dev" in said and "install" in said
