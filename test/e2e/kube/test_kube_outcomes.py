"""Whose fault an end was. Most statuses are those that a real kubelet wrote."""

import time
from contextlib import closing
from datetime import datetime

import pytest

from harness import eventually
from kube import recorded
from kube.cluster import Cluster
from kube.site import Site
from kube.stand_in import MANUAL, Container, ended, pod_path, running, status_of, timestamp, waiting
from real_node.pods import TRAP
from specs import Object, gang, job

HOLD = {"metadata": {"finalizers": ["example.org/hold"]}}
LET_GO = {"metadata": {"finalizers": None}}


def container_of(site: Site, pod: Object) -> Container:
    return eventually(lambda: site.cluster.kubelet.containers.get(pod["metadata"]["uid"]))


def replay(site: Site, name: str) -> tuple[str, Object]:
    job_id, pod = site.submit_manual(pod=recorded.containers(name))
    container_of(site, pod)
    for status in recorded.statuses(name)[1:]:
        # It is bound already, and Kubernetes fixes its class of service.
        scheduled = {"type": "PodScheduled", "status": "False"}.items()
        if not any(scheduled <= one.items() for one in status.get("conditions", [])):
            status.pop("qosClass", None)
            site.cluster.kubelet.set_status(pod, status)
    return job_id, pod


def first_run(site: Site, job_id: str) -> Object:
    def run_if_over() -> Object | None:
        run = site.server.json("describe", job_id)["runs"][0]
        return run if run["ended"] else None

    return eventually(run_if_over, "the first run to end")


def warn(site: Site, pod: Object, reason: str, message: str) -> None:
    about = {"kind": "Pod"} | {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
    event = {"metadata": {"generateName": "e"}, "involvedObject": about, "type": "Warning"}
    site.api.create(
        f"/api/v1/namespaces/{site.name}/events", event | {"reason": reason, "message": message}
    )


def test_what_a_node_does_to_a_pod_costs_an_attempt_and_is_never_a_success(site: Site) -> None:
    site.start("--pending-timeout", "5s")
    cases = {
        "node-pressure-exits-0": "the node ended the pod",
        "preempted-for-critical": "the node ended the pod",
        "reboot": "the node lost container main",
        "power-loss": "the node lost",
        "rejected": "Pod was rejected",
        "rejected-affinity": "Pod was rejected",
    }
    for name, words in cases.items():
        job_id, pod = replay(site, name)
        run = first_run(site, job_id)
        assert (run["state"], words in run["reason"]) == ("returned", True), (name, run)
        again = site.bound_pod(job_id, after=pod)
        site.cluster.kubelet.set_status(again, ended(again, 0))
        assert site.ending(job_id)["state"] == "succeeded"


def test_what_a_job_does_fails_it_once_and_names_the_right_container(site: Site) -> None:
    site.start()
    cases = {
        "one-container-fails": ("user_error", "container main exited with code 5"),
        "sidecar-oom-after-failure": ("user_error", "container main exited with code 5"),
        "init-fails": ("user_error", "container init exited with code 4"),
        "over-storage-limit-exits-0": ("evicted", "exceeds the total limit"),
        "deadline-exits-0": ("deadline_exceeded", "deadline"),
    }
    for name, (category, words) in cases.items():
        [run] = site.ending(replay(site, name)[0])["runs"]
        assert (run["state"], run["failure_category"]) == ("failed", category), name
        assert words in run["reason"]


def test_an_eviction_that_only_an_event_tells_of_is_no_success(site: Site) -> None:
    site.start()
    scratch = {"volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}]}
    job_id, pod = site.submit_manual(pod=scratch)
    warn(site, pod, "Evicted", 'Usage of EmptyDir volume "scratch" exceeds the limit "1Mi".')
    site.cluster.kubelet.set_status(pod, ended(pod, 0))
    [run] = site.ending(job_id)["runs"]
    assert (run["state"], run["failure_category"]) == ("failed", "evicted")


def test_what_happens_while_the_executor_is_away_is_told_as_it_was(site: Site) -> None:
    server, kubelet = site.start(), site.cluster.kubelet
    [killed] = site.submit(job(f"{TRAP}; sleep 600"))
    server.wait_for_state(killed, "running")
    short, pod = site.submit_manual()
    server.wait_for_state(short, "pending")
    paths = [site.pod_path(killed), site.pod_path(short)]
    for path in paths:
        site.api.patch(path, HOLD)
    site.executor.kill()

    start = time.time()
    end = {"exitCode": 0, "startedAt": timestamp(start), "finishedAt": timestamp(start + 1)}
    kubelet.set_status(pod, status_of(pod, "Succeeded", {"terminated": end}))
    for path in paths:
        site.api.delete(path)
    eventually(lambda: site.api.get(paths[0])["metadata"]["deletionGracePeriodSeconds"] == 0)
    assert site.api.get(paths[0])["status"]["phase"] == "Succeeded"
    time.sleep(max(0, start + 3 - time.time()))
    site.executor.start()

    assert first_run(site, killed)["state"] == "returned"
    [run] = site.ending(short)["runs"]
    started, finished = (
        datetime.fromisoformat(run[key].replace("Z", "+00:00")) for key in ("started", "ended")
    )
    assert (run["state"], (finished - started).total_seconds()) == ("succeeded", 1)
    for path in paths:
        site.api.patch(path, LET_GO)


def test_only_a_registry_that_says_no_fails_a_job(site: Site) -> None:
    site.start("--image-pull-timeout", "100ms", "--pending-timeout", "2s")
    names = ["missing-image", "pull-504", "pull-dns", "pull-eof"]
    runs = [first_run(site, job_id) for job_id, _ in [replay(site, name) for name in names]]
    assert [run["state"] for run in runs] == ["failed", "returned", "returned", "returned"]


def test_why_and_run_say_what_a_pod_is_waiting_for(site: Site) -> None:
    server = site.start()
    wanted = {
        replay(site, "missing-secret")[0]: 'secret "absent-secret" not found',
        replay(site, "missing-image")[0]: "absent:1: not found",
    }
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "absent-claim"}}
    wanted[site.submit(job(pod={"volumes": [claim]}))[0]] = '"absent-claim" not found'
    job_id, pod = site.submit_manual()
    site.cluster.kubelet.set_status(pod, waiting(pod, "ContainerCreating"))
    warn(site, pod, "FailedMount", 'secret "unmountable" not found')
    wanted[job_id] = '"unmountable" not found'
    command = server.start("run", "--image", "non-existing", "--", "true")

    for job_id, words in wanted.items():
        eventually(lambda: words in server.run("why", job_id).stdout, words)  # noqa: B023
    command.wait_for_text("non-existing: not found")


def test_a_job_whose_claim_is_in_another_cluster_goes_there(site: Site) -> None:
    site.cluster.kubelet.add_node(f"{site.name}-spare", site.name)
    server = site.start("--pending-timeout", "1s")
    with closing(Cluster(site.sandbox.folder / "far")) as far:
        far.add_namespace(site.name)
        # Fuller nodes are preferred, so this one is the last choice.
        far.kubelet.add_node("far", site.name, cpu=1000, memory="8Ti", gpus=8)
        room = {"storage": "1Gi"}
        access = {"accessModes": ["ReadWriteOnce"]}
        volume = access | {"capacity": room, "hostPath": {"path": "/data"}}
        far.api.create("/api/v1/persistentvolumes", {"metadata": {"name": "data"}, "spec": volume})
        metadata = {"name": "data", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        spec = access | {"resources": {"requests": room}, "volumeName": "data"}
        claims = f"/api/v1/namespaces/{site.name}/persistentvolumeclaims"
        far.api.create(claims, {"metadata": metadata, "spec": spec})
        executor = server.executor(
            "--backend", "kubernetes", "--name", "far", "--kubeconfig", far.kubeconfig
        )
        eventually(lambda: len(server.json("nodes", "--pool", site.name)) == 3)

        claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
        runs = site.ending(site.submit(job(pod={"volumes": [claim]}))[0])["runs"]
        executor.stop()
    assert [(run["cluster"], run["state"]) for run in runs] == [
        (site.name, "returned"),
        ("far", "succeeded"),
    ]


def test_a_member_that_fails_because_its_gang_lost_another_is_not_blamed(site: Site) -> None:
    site.start()
    kubelet = site.cluster.kubelet
    members, (lost, bereft) = start_gang(site, "g")
    kubelet.set_status(bereft, ended(bereft, 1))
    time.sleep(0.5)
    eviction = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}
    site.api.patch(pod_path(lost) + "/status", {"status": {"conditions": [eviction]}})
    run = first_run(site, members[1])
    assert run["state"] == "returned" and "the gang lost its member" in run["reason"]
    site.bound_pod(members[0], after=lost)


def start_gang(site: Site, name: str) -> tuple[list[str], list[Object]]:
    members = site.submit(*[job(annotations=gang(name, 2) | {MANUAL: "true"})] * 2)
    pods = list(map(site.bound_pod, members))
    for member, pod in zip(members, pods, strict=True):
        site.cluster.kubelet.set_status(pod, running(pod))
        site.server.wait_for_state(member, "running")
    return members, pods


def test_the_member_that_failed_first_is_the_cause_of_its_gangs_failure(site: Site) -> None:
    site.start()
    for code in (1, 0):
        members, (first, second) = start_gang(site, f"g{code}")
        site.cluster.kubelet.set_status(first, ended(first, 7))
        time.sleep(1.1)
        site.cluster.kubelet.set_status(second, ended(second, code))
        assert all("exited with code 7" in site.ending(member)["reason"] for member in members)


def test_a_gang_that_lost_a_pod_while_the_executor_was_away_is_tried_again(site: Site) -> None:
    site.start()
    members, (deleted, bereft) = start_gang(site, "g")
    site.executor.kill()
    site.api.delete(pod_path(deleted))
    eventually(lambda: not site.api.find(pod_path(deleted)))
    site.cluster.kubelet.set_status(bereft, ended(bereft, 1))
    site.executor.start()
    site.bound_pod(members[1], after=bereft)


def test_a_deadline_that_passes_before_the_start_names_the_obstacle(site: Site) -> None:
    site.start()
    job_id, pod = replay(site, "missing-secret")
    site.cluster.kubelet.set_status(pod, {"phase": "Failed", "reason": "DeadlineExceeded"})
    run = first_run(site, job_id)
    assert run["state"] == "returned" and "absent-secret" in run["reason"]


def test_a_log_that_the_node_loses_or_rotates_is_kept_in_part_and_says_so(site: Site) -> None:
    server, kubelet = site.start("--finished-pod-ttl", "1s"), site.cluster.kubelet
    (evicted, first), (rotated, second) = site.submit_manual(), site.submit_manual()
    lost, cut = container_of(site, first), container_of(site, second)
    for pod, container in ((first, lost), (second, cut)):
        container.print("epoch 1")
        kubelet.set_status(pod, running(pod))
    eventually(lambda: lost.log_reads and cut.log_reads, "the executor to copy both logs")

    lost.is_log_lost = True
    kubelet.set_status(first, ended(first, 137, reason="Evicted", message="over its limit"))
    site.ending(evicted)
    said = server.run("logs", evicted)
    assert said.stdout == "epoch 1\n" and "the end of this output may be missing" in said.stderr

    cut.first_kept = 1
    cut.print("epoch 2")
    live = server.run("logs", rotated)
    kubelet.set_status(second, ended(second, 0))
    eventually(lambda: not site.api.find(pod_path(second)), "the pod to be cleaned up")
    for said in (live, server.run("logs", rotated)):
        assert said.stdout == "epoch 1\nepoch 2\n"
        assert "part of this output is missing" in said.stderr and "only the end" not in said.stderr
    for lines, output, has_gap in ((1, "epoch 2\n", False), (2, "epoch 1\nepoch 2\n", True)):
        said = server.run("logs", rotated, "--tail", lines)
        assert (said.stdout, "is missing" in said.stderr) == (output, has_gap)


def test_a_log_that_is_rotated_twice_keeps_what_was_copied_of_each_file(site: Site) -> None:
    server = site.start("--finished-pod-ttl", "1s")
    job_id, pod = site.submit_manual()
    container = container_of(site, pod)
    for step in range(1200):
        container.print(f"step {step}")
    copied = "".join(f"step {step}\n" for step in range(200, 1200))
    site.cluster.kubelet.set_status(pod, running(pod))
    eventually(lambda: container.log_reads, "the first copy")

    container.first_kept = 1201
    container.print("never read")
    said = server.run("logs", job_id)
    assert said.stdout == copied and "the end of this output may be missing" in said.stderr

    container.print("")
    container.log_reads = 0
    eventually(lambda: container.log_reads, "the second copy")

    container.print("got TERM")
    container.first_kept = 1202
    live = server.run("logs", job_id)
    site.cluster.kubelet.set_status(pod, ended(pod, 0))
    eventually(lambda: not site.api.find(pod_path(pod)), "the pod to be cleaned up")
    for said in (live, server.run("logs", job_id)):
        assert said.stdout == copied + "\ngot TERM\n"
        assert "only the end" in said.stderr and "part of this output is missing" in said.stderr


@pytest.mark.parametrize("newest", ["", "\r10%"])
def test_a_follower_gets_the_copy_though_the_newest_file_has_no_line(
    site: Site, newest: str
) -> None:
    server = site.start()
    job_id, pod = site.submit_manual()
    container = container_of(site, pod)
    container.print("epoch 1")
    site.cluster.kubelet.set_status(pod, running(pod))
    eventually(lambda: container.log_reads, "the copy")

    container.first_kept, container.log_reads = 1, 0
    container.lines += [f"{timestamp()} {newest}"] if newest else []
    follower = server.start("logs", job_id, "--follow")
    container.over.set()
    eventually(lambda: container.log_reads > 1, "the follower's stream")
    site.cluster.kubelet.set_status(pod, ended(pod, 0))
    assert follower.wait() == 0
    assert follower.out_path.read_bytes().rstrip(b"\n") == f"epoch 1\n{newest}".rstrip().encode()


def test_a_progress_bar_is_live_and_a_long_log_outlasts_its_pod(site: Site) -> None:
    server = site.start("--finished-pod-ttl", "1s")
    job_id, pod = site.submit_manual()
    container = container_of(site, pod)
    epochs = [f"epoch {number}: the loss has fallen a little" for number in range(3000)]
    for line in epochs:
        container.print(line)
    container.lines.append(f"{timestamp()} \r 10%")
    site.cluster.kubelet.set_status(pod, running(pod))
    follower = server.start("logs", job_id, "--follow")
    follower.wait_for_text("10%")
    container.lines.append("\r 50%")
    follower.wait_for_text("50%")
    container.lines.append("\r100%\n")
    container.over.set()
    site.cluster.kubelet.set_status(pod, ended(pod, 0))
    printed = "\n".join([*epochs, "\r 10%\r 50%\r100%\n"])
    assert follower.wait() == 0 and follower.out_path.read_bytes() == printed.encode()

    eventually(lambda: not site.api.find(pod_path(pod)), "the pod to be cleaned up")
    stored = server.run("logs", job_id)
    assert (stored.stdout.split(), stored.stderr) == (printed.split(), "")


def test_a_cancelled_jobs_last_words_are_stored(site: Site) -> None:
    server = site.start()
    [job_id] = site.submit(job(f"{TRAP}; echo started; sleep 600"))
    server.wait_for_state(job_id, "running")
    eventually(lambda: server.run("logs", job_id).stdout, "the job to print")
    server.run("cancel", job_id)
    eventually(lambda: server.json("clusters")[0]["runs"] == 0, "the run to end")
    said = server.run("logs", job_id)
    assert (said.stdout, said.stderr) == ("started\ngot TERM\n", "")


def test_the_stored_output_is_that_of_the_container_that_failed(site: Site) -> None:
    server = site.start()
    job_id, pod = site.submit_manual(pod=recorded.containers("one-container-fails"))
    kubelet = site.cluster.kubelet
    container_of(site, pod).print("sleeping")
    logs = "/containerLogs/{namespace}/{name}/helper".format(**pod["metadata"])
    line = f"{timestamp()} bad shard\n"
    kubelet.web.routes[logs] = lambda *_: iter([line])
    status = running(pod)
    status["containerStatuses"][1] = ended(pod, 5)["containerStatuses"][1]
    kubelet.set_status(pod, status)
    assert "container helper exited with code 5" in site.ending(job_id)["reason"]
    assert server.run("logs", job_id).stdout == "bad shard\n"
    assert "only the output of its container helper" in server.error(
        "logs", job_id, "--container", "main"
    )
