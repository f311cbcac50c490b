"""The kubernetes backend on a real API server: what it makes, and what it makes of a pod's end."""

from typing import Any

import pytest

from harness import eventually
from kube.control_plane import ApiError
from kube.site import Site
from kube.stand_in import MANUAL, ended, pod_path, running, waiting
from specs import Object, gang, job
from wire import Api


def variables(pod: Object) -> dict[str, str]:
    return {one["name"]: one.get("value") for one in pod["spec"]["containers"][0]["env"]}


def run_states(ending: Object) -> list[str]:
    return [run["state"] for run in ending["runs"]]


def foreign_pod(name: str, node: str, cpu: object = 1, **metadata: object) -> Object:
    spec = job(cpu=cpu)["podSpec"] | {"nodeName": node}
    return {"metadata": {"name": name, "annotations": {MANUAL: "true"}, **metadata}, "spec": spec}


def test_a_job_runs_in_a_pod_with_armadas_names_and_its_log_outlives_it(site: Site) -> None:
    server = site.start("--finished-pod-ttl", "1s")
    script = "echo $ARMADA_QUEUE; sleep 0.5; echo done; exit 3"
    assert server.run("run", "--", "sh", "-c", script, code=3).stdout == "default\ndone\n"

    [job_id] = [found["id"] for found in server.json("jobs")]
    [pod] = [p for p in site.cluster.kubelet.admitted.values() if job_id in p["metadata"]["name"]]
    ending = site.ending(job_id)
    labels = pod["metadata"]["labels"]
    assert pod["metadata"]["name"] == f"armada-{job_id}-0"
    assert (labels["armada_job_id"], labels["armada_job_run_id"]) == (job_id, ending["run_id"])
    assert variables(pod)["BERTH_RUN_ID"] == ending["run_id"]
    assert (pod["spec"]["restartPolicy"], pod["spec"]["nodeName"]) == ("Never", site.node)
    assert ending["runs"][0]["failure_category"] == "user_error"

    eventually(lambda: not site.api.find(site.pod_path(job_id)), "the pod to be cleaned up")
    assert server.run("logs", job_id).stdout == "default\ndone\n"


def test_a_gang_knows_its_ranks_and_reaches_its_leader_by_a_service(site: Site) -> None:
    server = site.start()
    members = site.submit(*[job("sleep 600", annotations=gang("g", 2))] * 2)
    first, second = (variables(site.bound_pod(member)) for member in members)
    assert [first["BERTH_GANG_RANK"], second["BERTH_GANG_RANK"], second["BERTH_GANG_SIZE"]] == [
        "0",
        "1",
        "2",
    ]
    name, namespace, _ = second["BERTH_GANG_LEADER"].split(".")
    path = f"/api/v1/namespaces/{namespace}/services/{name}"
    service = eventually(lambda: site.api.find(path))
    assert service["spec"]["selector"] == {"armada_job_run_id": first["BERTH_RUN_ID"]}

    server.run("cancel", members[1])
    eventually(lambda: not site.api.items(site.pods) and not site.api.find(path), "all to be gone")


def test_kubernetes_takes_a_script_and_the_names_of_its_ranks(site: Site) -> None:
    server = site.start()
    script = server.sandbox.write("train.sh", "sleep 600\n")
    flags = ("--namespace", site.name, "--gang", 2, "--shm", "8Mi", "--script", script)
    _, second = server.run("run", "-d", *flags).stdout.split()
    pod = site.bound_pod(second)
    assert pod["metadata"]["annotations"]["berth/file.script"] == "sleep 600\n"
    assert {m["mountPath"] for m in pod["spec"]["containers"][0]["volumeMounts"]} >= {
        "/berth",
        "/dev/shm",
    }
    assert pod["spec"]["hostname"] == "rank-1"
    path = f"/api/v1/namespaces/{site.name}/services/{pod['spec']['subdomain']}"
    service = eventually(lambda: site.api.find(path))
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()


def test_services_and_ingresses_belong_to_their_pod(site: Site) -> None:
    server = site.start("--ingress-host-suffix", "example.org")
    wanted = job("sleep 600", ingress=[{"ports": [80], "tls_enabled": True}])
    wanted["podSpec"]["containers"][0]["ports"] = [{"containerPort": 80}]
    [job_id] = site.submit(wanted)
    server.wait_for_state(job_id, "running")
    [service] = site.api.items(f"/api/v1/namespaces/{site.name}/services")
    [ingress] = site.api.items(f"/apis/networking.k8s.io/v1/namespaces/{site.name}/ingresses")
    host = f"main-80-armada-{job_id}-0.{site.name}.example.org"
    assert service["metadata"]["name"] == f"armada-{job_id}-0-service-0"
    assert ingress["spec"]["rules"][0]["host"] == host
    assert (
        ingress["metadata"]["ownerReferences"][0]["uid"]
        == site.bound_pod(job_id)["metadata"]["uid"]
    )
    details = Api(server).grpc("api.Jobs.GetJobDetails", {"jobIds": [job_id], "expandJobRun": True})
    assert details.reply["jobDetails"][job_id]["jobRuns"][0]["ingressAddresses"] == {"80": host}
    assert f"{host} for port 80" in server.run("describe", job_id).stdout


def test_one_port_may_be_both_tcp_and_udp(site: Site) -> None:
    server = site.start()
    wanted = job("sleep 600", services=[{"type": "NodePort", "ports": [53]}])
    ports = [{"containerPort": 53, "protocol": protocol} for protocol in ("TCP", "UDP")]
    wanted["podSpec"]["containers"][0]["ports"] = ports
    server.wait_for_state(site.submit(wanted)[0], "running")
    [service] = site.api.items(f"/api/v1/namespaces/{site.name}/services")
    assert [port["protocol"] for port in service["spec"]["ports"]] == ["TCP", "UDP"]


def test_a_failure_carries_its_cause_and_category(site: Site) -> None:
    site.start("--image-pull-timeout", "100ms")
    cases: list[tuple[Any, str, str]] = [
        (lambda pod: ended(pod, 137, "OOMKilled"), "oom", "ran out of memory"),
        (lambda pod: ended(pod, 137, reason="Evicted", message="no disk"), "evicted", "no disk"),
        (lambda pod: ended(pod, 143, reason="DeadlineExceeded"), "deadline_exceeded", "deadline"),
        (lambda pod: ended(pod, 7, text="bad shard"), "user_error", "code 7: bad shard"),
        (lambda pod: waiting(pod, "ErrImagePull", "x: not found"), "image_pull", "x: not found"),
        (lambda pod: waiting(pod, "InvalidImageName"), "image_pull", "InvalidImageName"),
    ]
    for status, category, words in cases:
        job_id, pod = site.submit_manual()
        site.cluster.kubelet.set_status(pod, status(pod))
        [run] = site.ending(job_id)["runs"]
        assert (run["state"], run["failure_category"]) == ("failed", category)
        assert words in run["reason"]


def test_configured_categories_come_first(site: Site) -> None:
    rule = {
        "onExitCodes": {"operator": "In", "values": [74]},
        "subcategory": "io",
        "hint": "ask us",
    }
    rules = {"errorCategories": {"categories": [{"name": "disk", "rules": [rule]}]}}
    site.start("--error-categories", site.sandbox.write("rules.json", rules))
    [run] = site.ending(site.submit(job("exit 74"))[0])["runs"]
    assert (run["failure_category"], run["failure_subcategory"]) == ("disk", "io")
    assert run["reason"].endswith("ask us")

    faulty = site.sandbox.write(
        "bad.yaml", "categories:\n- name: a\n  rules:\n  - onPodError: {pattern: '('}"
    )
    assert "bad.yaml:4" in site.server.error(
        "executor", "--backend", "process", "--error-categories", faulty
    )


def test_a_pod_that_kubernetes_calls_invalid_fails_once(site: Site) -> None:
    site.start()
    invalid, homeless = site.submit(job(pod={"dnsPolicy": "Sometimes"}), job(namespace="absent"))
    assert run_states(site.ending(invalid)) == ["failed"]
    assert "spec.dnsPolicy" in site.ending(invalid)["reason"]
    assert 'namespaces "absent" not found' in site.ending(homeless)["reason"]


def test_a_doomed_job_fails_with_the_webhooks_message_and_the_next_one_runs(site: Site) -> None:
    site.cluster.kubelet.add_webhook(site.name, lambda pod: "no miners" * ("miner" in str(pod)))

    def is_refusing() -> bool:
        try:
            site.api.create(site.pods + "?dryRun=All", foreign_pod("miner", site.node))
        except ApiError:
            return True
        return False

    eventually(is_refusing)
    site.start()
    doomed, valid = site.submit(job("miner", gpus=2), job(gpus=2))
    assert site.ending(valid)["state"] == "succeeded"
    assert run_states(site.ending(doomed)) == ["returned"] * 4
    assert "no miners" in site.ending(doomed)["reason"]


def test_a_full_quota_never_fails_a_job(site: Site) -> None:
    quotas = f"/api/v1/namespaces/{site.name}/resourcequotas"
    site.api.create(quotas, {"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}})
    site.api.patch(
        quotas + "/none/status", {"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}}
    )
    server = site.start(config={"scheduling": {"maxRetries": 0}})
    [job_id] = site.submit(job())
    eventually(lambda: run_states(server.json("describe", job_id)).count("returned") >= 2)
    site.api.delete(quotas + "/none")
    assert site.ending(job_id)["state"] == "succeeded"


def test_a_pod_stuck_pending_is_given_back_with_a_bounded_account_of_its_events(site: Site) -> None:
    site.start("--pending-timeout", "3s", config={"scheduling": {"maxRetries": 0}})
    job_id, pod = site.submit_manual()
    about = {"kind": "Pod"} | {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
    for number in range(40):
        event = {"metadata": {"name": f"e{number}"}, "involvedObject": about, "type": "Warning"}
        site.api.create(
            f"/api/v1/namespaces/{site.name}/events",
            event | {"message": f"mount {number} " + "é" * 50_000},
        )
    site.cluster.kubelet.set_status(pod, waiting(pod, "ContainerCreating"))
    reason = site.ending(job_id)["reason"]
    assert "stuck pending" in reason and "Kubernetes warned: mount" in reason
    assert len(reason.encode()) <= 4096


def test_a_pod_stuck_terminating_is_forced(site: Site) -> None:
    server = site.start("--terminating-timeout", "200ms")
    job_id, pod = site.submit_manual(cpu=8, pod={"terminationGracePeriodSeconds": 1})
    site.cluster.kubelet.dead_nodes.add(site.node)
    server.run("cancel", job_id)
    site.bound_pod(site.submit(job(cpu=8))[0])
    assert not site.api.find(pod_path(pod))


def test_a_retry_keeps_the_old_log_and_takes_over_the_pods_name(site: Site) -> None:
    server = site.start()
    job_id, first = site.submit_manual()
    kubelet = site.cluster.kubelet
    kubelet.set_status(first, running(first))
    eventually(lambda: kubelet.containers.get(first["metadata"]["uid"])).print("first try")
    kubelet.set_status(first, ended(first, 137, reason="NodeShutdown"))
    second = site.bound_pod(job_id, after=first)
    kubelet.set_status(second, ended(second, 0))
    ending = site.ending(job_id)
    assert run_states(ending) == ["returned", "succeeded"]
    assert server.run("logs", job_id, "--run", ending["runs"][0]["id"]).stdout == "first try\n"


def test_foreign_pods_count_and_are_never_touched(site: Site) -> None:
    lookalike = {"armada_job_run_id": "01900000-0000-7000-8000-000000000000", "berth/executor": "x"}
    site.api.create(site.pods, foreign_pod("theirs", site.node, 6, labels=lookalike))
    server = site.start()
    [job_id] = site.submit(job(cpu=4))
    assert "not Berth's" in server.run("why", job_id).stdout
    site.api.create(site.pods, foreign_pod(f"armada-{job_id}-0", site.node))
    site.api.delete(site.pods + "/theirs")

    eventually(lambda: run_states(server.json("describe", job_id)).count("returned") > 4)
    assert "deletionTimestamp" not in site.api.get(site.pod_path(job_id))["metadata"]
    site.api.delete(site.pod_path(job_id))
    assert site.ending(job_id)["state"] == "succeeded"


def test_runs_are_taken_over_after_a_restart(site: Site) -> None:
    server = site.start()
    (ending, pod), (lasting, other) = site.submit_manual(), site.submit_manual()
    site.executor.kill()
    site.cluster.kubelet.set_status(pod, ended(pod, 0))
    site.cluster.kubelet.set_status(other, running(other))
    site.executor.start()
    server.wait_for_state(lasting, "running")
    assert run_states(site.ending(ending)) == ["succeeded"]
    assert run_states(server.json("describe", lasting)) == ["running"]


@pytest.mark.parametrize("hostname", ["short", None])
def test_a_pod_finds_a_node_whose_hostname_label_is_not_its_name(
    site: Site, hostname: str | None
) -> None:
    site.api.patch(
        f"/api/v1/nodes/{site.node}", {"metadata": {"labels": {"kubernetes.io/hostname": hostname}}}
    )
    site.start()
    assert site.submit_manual()[1]["spec"]["nodeName"] == site.node


def test_the_pods_of_armadas_executor_are_adopted_on_request(site: Site) -> None:
    server = site.start("--adopt-armada-pods")
    job_id, pod = site.submit_manual()
    server.wait_for_state(job_id, "pending")
    site.executor.kill()
    site.api.patch(pod_path(pod), {"metadata": {"labels": {"berth/executor": None}}})
    site.cluster.kubelet.set_status(pod, ended(pod, 0))
    site.executor.start()
    assert run_states(site.ending(job_id)) == ["succeeded"]


def test_a_cordon_through_armadas_api_reaches_kubernetes(site: Site) -> None:
    answer = Api(site.start()).grpc("binoculars.Binoculars.Cordon", {"nodeName": site.node})
    assert answer.code == "OK"
    assert site.api.get(f"/api/v1/nodes/{site.node}")["spec"]["unschedulable"]
