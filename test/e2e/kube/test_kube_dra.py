"""GPUs through DRA, allocated by the real kube-scheduler and freed by the real claim controller."""

from collections.abc import Iterator

import pytest

from harness import eventually
from kube.cluster import Cluster
from kube.gpus import DRA, DRIVER, GPU, DraNode, claim_of, device, shown, wait_for_gpus
from kube.site import Site
from kube.stand_in import ended
from kube.test_appwrapper import Controller, controller
from kube.test_kube_access import account, documented_rules, grant
from specs import Object, job

__all__ = ["controller"]

SHARING = ("--gpu-sharing", "dra")
LONG = "sleep 600"
MEMORY = "nvidia.com/gpu.memory"


@pytest.fixture(scope="module", autouse=True)
def claim_controller(cluster: Cluster) -> Iterator[None]:
    process = cluster.start_controllers("resourceclaim-controller")
    yield
    process.kill()


def test_sharers_get_one_device_and_claims_go_with_their_last_holder(site: Site) -> None:
    node = DraNode(site, gpus=3)
    kubeconfig, subject = account(site)
    grant(site, documented_rules("berth-nodes"), subject)
    grant(site, documented_rules("berth-pods"), subject, site.name)
    server = site.start(*SHARING, "--kubeconfig", kubeconfig, "--namespace", site.name)
    assert wait_for_gpus(site, node.name, 3)["gpu_sharing"] == "within_namespace"

    (whole, whole_pod), (large, large_pod), (first, first_pod), (second, second_pod) = (
        site.submit_manual(gpus=gpus) for gpus in (1, "700m", "600m", "200m")
    )
    pods = [whole_pod, large_pod, first_pod, second_pod]
    [a], [b], [c], [d] = map(node.devices_of, pods)
    assert sorted([a, b, c]) == ["gpu-0", "gpu-1", "gpu-2"] and d in (b, c)
    assert not any(GPU in pod["spec"]["containers"][0]["resources"]["limits"] for pod in pods)
    server.run("cancel", second)
    server.wait_for_state(second, "cancelled")

    # One holder ends while there is no executor, and a claim is left that no pod ever named.
    site.executor.kill()
    site.cluster.kubelet.set_status(large_pod, ended(large_pod, 0))
    claims = f"{DRA}/namespaces/{site.name}/resourceclaims"
    spec = site.api.get(f"{claims}/{claim_of(first_pod)}")["spec"]
    for name, owner in (("orphan", site.name), ("anothers", "west")):
        metadata = {"name": name, "labels": {"berth/executor": owner}}
        site.api.create(claims, {"metadata": metadata, "spec": spec})
    site.executor.start()
    kept = {claim_of(whole_pod), claim_of(first_pod), "anothers"}
    eventually(lambda: node.claims() == kept, "the claims without a holder to go")
    assert site.ending(large)["state"] == "succeeded"

    after, after_pod = site.submit_manual(gpus=1)
    joiner, joiner_pod = site.submit_manual(annotations={"gpu-memory": "32768"})
    assert (node.devices_of(after_pod), node.devices_of(joiner_pod)) == ([b], [c])
    server.run("cancel", first, whole, after)
    eventually(lambda: node.claims() == {claim_of(first_pod), "anothers"}, "two claims to go")
    assert "deletionTimestamp" not in site.api.get(f"{claims}/{claim_of(first_pod)}")["metadata"]
    server.run("cancel", joiner)
    eventually(lambda: node.claims() == {"anothers"}, "the last claim to go")


def test_sharers_of_two_namespaces_come_and_go_on_one_gpu(site: Site) -> None:
    node, other = DraNode(site, gpus=1), f"{site.name}-other"
    site.cluster.add_namespace(other)
    server = site.start(*SHARING)
    holder, _ = site.submit_manual(gpus="500m")
    ids = site.submit(*[job(f"sleep 0.{n}", gpus="250m") for n in range(4)])
    server.run("wait", *ids)
    [outsider] = site.submit(job(gpus="100m", namespace=other))
    assert "no other namespace" in server.run("why", outsider).stdout
    server.run("cancel", holder)
    ids += [outsider, *site.submit(*[job(gpus="500m")] * 4)]
    for job_id in ids:
        assert [run["state"] for run in site.ending(job_id)["runs"]] == ["succeeded"]
    eventually(lambda: not node.claims() and not node.claims(other), "the claims to go")


def test_a_full_quota_of_claims_costs_nothing_and_does_not_hinder_a_sharer(site: Site) -> None:
    DraNode(site, gpus=2)
    server = site.start(*SHARING, config={"scheduling": {"maxRetries": 0}})
    site.submit_manual(gpus="500m")
    quotas = f"/api/v1/namespaces/{site.name}/resourcequotas"
    one = {"count/resourceclaims.resource.k8s.io": "1"}
    site.api.create(quotas, {"metadata": {"name": "claims"}, "spec": {"hard": one}})
    site.api.patch(f"{quotas}/claims/status", {"status": {"hard": one, "used": one}})
    [whole] = site.submit(job(gpus=1))
    eventually(lambda: str(server.json("describe", whole)["runs"]).count("exceeded quota") >= 2)
    server.run("cancel", whole)
    assert site.ending(site.submit(job(gpus="500m"))[0])["state"] == "succeeded"


def test_without_the_flag_whole_gpus_count_and_each_container_gets_its_own(site: Site) -> None:
    node = DraNode(site, gpus=4, driver="gpu.example.com")
    site.start("--dra-driver", node.driver, "--dra-device-class", node.driver)
    assert wait_for_gpus(site, node.name, 4)["gpu_sharing"] == "none"
    assert site.ending(site.submit(job(gpus="500m"))[0])["state"] == "rejected"

    def container(name: str, gpus: int) -> Object:
        return dict(job(LONG, gpus=gpus)["podSpec"]["containers"][0], name=name)

    spec = {"containers": [container("a", 1), container("b", 2)]}
    [job_id] = site.submit(job(pod=spec | {"initContainers": [container("init", 4)]}))
    pod = site.bound_pod(job_id)
    a, b = node.devices_of(pod, 0), node.devices_of(pod, 1)
    assert (len(a), len(b), len({*a, *b})) == (1, 2, 3)
    claim = site.api.get(f"{DRA}/namespaces/{site.name}/resourceclaims/{claim_of(pod)}")
    assert len(claim["status"]["allocation"]["devices"]["results"]) == 4


def test_the_count_follows_generations_foreign_claims_and_a_drivers_restart(site: Site) -> None:
    node, plugin = DraNode(site, gpus=2), f"{site.name}-plugin"
    site.cluster.kubelet.add_node(plugin, site.name, gpus=1)
    server = site.start(*SHARING)
    assert wait_for_gpus(site, plugin, 1)["gpu_sharing"] == "none"
    newer = node.publish([device(f"gpu-{n}", memory=f"{n + 1}0Gi") for n in range(3)], generation=2)
    wait_for_gpus(site, node.name, 3)
    site.api.delete(node.slice)
    # The node itself lacks this label, and yet kube-scheduler must bind the pod.
    term = {"matchExpressions": [{"key": MEMORY, "operator": "Gt", "values": ["10000"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    choosy = {"nodeSelector": {MEMORY: "10240"}, "affinity": {"nodeAffinity": required}}
    assert site.ending(site.submit(job(gpus=1, pod=choosy))[0])["state"] == "succeeded"

    wanted = {"name": "gpus", "exactly": {"deviceClassName": DRIVER, "count": 2}}
    claim = {"metadata": {"name": "foreign"}, "spec": {"devices": {"requests": [wanted]}}}
    site.api.create(f"{DRA}/namespaces/{site.name}/resourceclaims", claim)
    uses = {"resourceClaims": [{"name": "gpus", "resourceClaimName": "foreign"}]}
    spec = job(LONG, pod=uses | {"nodeSelector": {"kubernetes.io/hostname": node.name}})["podSpec"]
    pod = site.api.create(site.pods, {"metadata": {"name": "foreign"}, "spec": spec})
    wait_for_gpus(site, node.name, 3, foreign=2)
    [waiting] = site.submit(job(gpus=2))
    eventually(lambda: pod["metadata"]["uid"] in site.cluster.kubelet.containers)
    assert server.state(waiting) == "queued"
    site.api.delete(f"{site.pods}/foreign")
    assert site.ending(waiting)["state"] == "succeeded"

    site.api.delete(newer)
    assert wait_for_gpus(site, node.name, 3, foreign=3)["gpu_sharing"] == "within_namespace"
    [part] = site.submit(job(gpus="500m"))
    assert server.state(part) == "queued"
    node.publish([device("gpu-0")], generation=3)
    assert site.ending(part)["state"] == "succeeded"


def test_what_sharing_lacks_is_named_and_an_older_role_still_starts(site: Site) -> None:
    node = DraNode(site, gpus=1)
    kubeconfig, subject = account(site)
    rules = documented_rules("berth-nodes") + documented_rules("berth-pods")
    grant(site, [rule for rule in rules if rule["apiGroups"] != ["resource.k8s.io"]], subject)

    def refusal(*flags: object) -> str:
        return site.sandbox.berth.error("executor", "--backend", "kubernetes", *SHARING, *flags)

    said = refusal("--kubeconfig", kubeconfig)
    assert "list, watch resourceslices.resource.k8s.io in the whole cluster" in said
    said = refusal("--kubeconfig", site.cluster.kubeconfig, "--dra-device-class", "absent.org")
    assert "has no DeviceClass absent.org" in said
    site.start("--kubeconfig", kubeconfig)
    assert "only through DRA do not count" in site.executor.stderr
    assert GPU not in shown(site, node.name)["allocatable"]


def test_an_appwrapper_keeps_its_claim_before_it_has_a_pod(
    site: Site, controller: Controller
) -> None:
    node = DraNode(site, gpus=1)
    server = site.start(*SHARING, backend="appwrapper")
    [first] = site.submit(job(LONG, gpus="500m"))
    templates = controller.pods_of(controller.wrapper(first))
    site.executor.kill()
    site.executor.start()
    [second] = site.submit(job(LONG, gpus="500m"))
    templates += controller.pods_of(controller.wrapper(second))
    for template in templates:
        site.api.create(site.pods, template)
    pods = [site.bound_pod(job_id) for job_id in (first, second)]
    assert list(map(node.devices_of, pods)) == [["gpu-0"]] * 2
    server.run("cancel", first, second)
    for pod in pods:
        site.api.delete(f"{site.pods}/{pod['metadata']['name']}")
    eventually(lambda: not node.claims(), "the claim to go")
