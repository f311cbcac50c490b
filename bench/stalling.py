"""Loads in which one user's call, or one small change, could hold up the scheduler for all.

The pool and the work grow with the size. The number of calls that are timed does not.
"""

import json
import math
import random
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from deployment import FOR_EVER, LONGEST_LOAD_SECONDS, Deployment
from harness import eventually
from load import Load, Work
from scripted import StreamingExecutor, wire_node
from specs import Object, gang, job, job_file, node
from wire import Api

NODE_CPUS = 32
PREEMPTIBLE = "armada-preemptible"
WITH_URGENT_CLASS = {
    "scheduling": {
        "priorityClasses": {
            "armada-default": {"priority": 1000, "preemptible": False},
            PREEMPTIBLE: {"priority": 1000, "preemptible": True},
            "urgent": {"priority": 2000, "preemptible": False},
        }
    }
}


def timed(work: Callable[[], None]) -> Work:
    def seconds() -> float:
        began = time.monotonic()
        work()
        return time.monotonic() - began

    return seconds


def whole_node_job(**pod: Any) -> Object:
    return job(cpu=NODE_CPUS, pod=pod, annotations=FOR_EVER)


def jobs_with_own_time_limits(count: int) -> list[Object]:
    return [whole_node_job(activeDeadlineSeconds=10_000 + number) for number in range(count)]


def request(jobs: Iterable[Object], job_set: str = "load", queue: str = "default") -> bytes:
    return json.dumps({"queue": queue, "jobSetId": job_set, "jobRequestItems": list(jobs)}).encode()


def submit(site: Deployment, body: bytes) -> list[str]:
    return [item["jobId"] for item in site.rest("/v1/job/submit", body)["jobResponseItems"]]


def cancel(site: Deployment, job_id: str, job_set: str, queue: str = "default") -> None:
    site.rest("/v1/job/cancel", {"queue": queue, "jobSetId": job_set, "jobIds": [job_id]})


def wait_until_running(site: Deployment, count: int, job_set: str) -> None:
    eventually(lambda: site.states(job_set) == {"running": count}, f"{job_set} to run")


def fill_new_pool(site: Deployment, nodes: int) -> list[str]:
    """Gives the ids of the jobs, which take a node each."""
    site.add_clusters(1, nodes)
    job_ids = submit(site, request(jobs_with_own_time_limits(nodes), "early"))
    wait_until_running(site, nodes, "early")
    return job_ids


def unlike_gang(site: Deployment, nodes: int) -> Work:
    early = fill_new_pool(site, nodes)
    size = nodes * 3 // 5
    members = request(
        job(cpu=NODE_CPUS, memory=f"{100 + number}Mi", annotations=FOR_EVER | gang("all", size))
        for number in range(size)
    )

    def work() -> None:
        submit(site, members)
        for job_id in early[-20:]:
            cancel(site, job_id, "early")
        assert site.states() == {"queued": size}
        site.rest("/v1/jobset/cancel", {"queue": "default", "jobSetId": "early"})
        wait_until_running(site, size, "load")

    return timed(work)


def dry_run_of_jobs_that_would_wait(site: Deployment, jobs: list[Object]) -> Work:
    body = request(jobs)

    def work() -> None:
        outcomes = site.rest("/berth/v1/jobs/dry-run", body)["outcomes"]
        assert len(outcomes) == len(jobs)
        for outcome in outcomes:
            assert outcome["assignment"]["pools"] and outcome["reason"], outcome
            assert not outcome.get("wouldStart") and not outcome.get("wouldPreempt"), outcome

    return timed(work)


def large_dry_run(site: Deployment, nodes: int) -> Work:
    fill_new_pool(site, nodes)
    return dry_run_of_jobs_that_would_wait(site, jobs_with_own_time_limits(20 * nodes))


def urgent_dry_run(site: Deployment, nodes: int) -> Work:
    # Its one GPU gives each node exactly one run that cannot be evicted.
    site.add_clusters(1, 0, *(node(f"gpu-{n}", cpu=NODE_CPUS, gpus=1) for n in range(nodes)))
    site.submit(nodes, batch=nodes, gpus=1, job_set="pinned", annotations=FOR_EVER)
    wait_until_running(site, nodes, "pinned")
    rest = (NODE_CPUS - 1) * nodes
    site.submit(
        rest, batch=nodes, priority_class=PREEMPTIBLE, job_set="early", annotations=FOR_EVER
    )
    wait_until_running(site, rest, "early")
    urgent = whole_node_job(priorityClassName="urgent")
    return dry_run_of_jobs_that_would_wait(site, [urgent] * (6 * nodes))


def callers_of_why(site: Deployment, nodes: int) -> Work:
    fill_new_pool(site, nodes)
    asked_about = submit(site, request(jobs_with_own_time_limits(200)))[100:140]

    def keep_asking(job_id: str) -> None:
        for _ in range(25):
            answer = site.rest(f"/berth/v1/jobs/{job_id}/why")
            assert answer.get("estimatedStart"), answer

    def work() -> None:
        with ThreadPoolExecutor(len(asked_about)) as callers:
            list(callers.map(keep_asking, asked_about))

    return timed(work)


def job_that_avoids(hosts: list[str]) -> Object:
    rule = {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": hosts}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
    return whole_node_job(
        affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    )


def changing_labels(site: Deployment, nodes: int) -> Work:
    hosts = [f"node-{number}" for number in range(nodes)]
    waiting, changes = 5 * nodes, 20

    def traits(number: int) -> Object:
        """Together they tell every node from every other."""
        return {f"trait-{index}": str(number % (index + 2)) for index in range(40)}

    def labelled(number: int, **more: str) -> Object:
        labels = {"kubernetes.io/hostname": hosts[number]} | traits(number) | more
        return wire_node(hosts[number], NODE_CPUS, labels=labels)

    def pools_for(selector: Object) -> list[str]:
        file = site.write(job_file(whole_node_job(nodeSelector=selector)))
        return list(site.server.json("pools", file)[0]["pools"])

    # The simulated executor's nodes never change.
    api = Api(site.server, patience=LONGEST_LOAD_SECONDS)
    executor = StreamingExecutor(api, *map(labelled, range(nodes)))
    executor.send_batch()

    def start_runs(count: int) -> list[str]:
        run_ids: list[str] = []
        while len(run_ids) < count:
            leased = executor.leases()
            executor.send_batch(runs=[{"run_id": run_id, "kind": "RUNNING"} for run_id in leased])
            run_ids += leased
        return run_ids

    submit(site, request([whole_node_job()] * nodes, "early"))
    early = start_runs(nodes)
    chance = random.Random(1)
    for _ in range(waiting // nodes):
        submit(site, request(job_that_avoids(chance.sample(hosts, 10)) for _ in hosts))

    def work() -> None:
        assert pools_for(traits(0)) == ["default"]
        for number in range(changes):
            executor.requests.put({"nodes": {"changed": [labelled(number, beat=str(number))]}})
            executor.send_batch()
            executor.report(early[number], "SUCCEEDED")
            start_runs(1)

    def checked_work() -> float:
        seconds = timed(work)()
        assert site.states() == {"running": changes, "queued": waiting - changes}
        assert pools_for({"beat": str(changes - 1)}) == ["default"]
        executor.close()
        return seconds

    return checked_work


def busy_queues(site: Deployment, queues: int) -> Work:
    names = [f"q{number}" for number in range(queues)]
    newcomers = [f"new{number}" for number in range(50)]
    site.add_queues(names, factors=3)
    site.add_queues(newcomers)
    site.add_clusters(1, math.ceil(5 * queues / NODE_CPUS))

    def preemptible(cpus: int) -> Object:
        annotations = FOR_EVER | {"berth/requeueIfPreempted": "true"}
        return job(cpu=cpus, pod={"priorityClassName": PREEMPTIBLE}, annotations=annotations)

    def fill_queue(number: int) -> None:
        submit(site, request([preemptible(1 + number // 3 % 3)] * 6, "early", names[number]))

    def is_at_rest() -> bool:
        before = site.sql("SELECT count(*) FROM runs")
        time.sleep(0.3)
        is_settled = site.states("early").keys() == {"running", "queued"}
        return is_settled and site.sql("SELECT count(*) FROM runs") == before

    # The second half takes its share from the first.
    with ThreadPoolExecutor(32) as clients:
        for half in (range(queues // 2), range(queues // 2, queues)):
            list(clients.map(fill_queue, half))
            eventually(is_at_rest, "the pool to come to rest")
    running = site.server.json("jobs", "--state", "running", "--limit", len(newcomers))

    def work() -> None:
        for leaving, queue in zip(running, newcomers, strict=True):
            cancel(site, leaving["id"], "early", leaving["queue"])
            [job_id] = submit(site, request([preemptible(1)], queue=queue))
            # The pauses of `eventually` would outlast the work.
            while not site.rest(f"/berth/v1/jobs/{job_id}").get("runs"):
                time.sleep(0.002)

    return timed(work)


def many_windows(site: Deployment, nodes: int) -> Work:
    racked = [node(f"node-{number}", cpu=NODE_CPUS) for number in range(nodes // 10)]
    for number, each in enumerate(racked):
        each["metadata"]["labels"]["rack"] = str(number % 256)
    site.add_clusters(10, 0, *racked)
    site.submit(nodes, cpus=NODE_CPUS, job_set="early", annotations=FOR_EVER)
    wait_until_running(site, nodes, "early")

    def work() -> None:
        for rack in range(256):
            times = ["--from", f"{rack + 1}h", "--until", "30m"]
            site.server.run("cordon", "--selector", f"rack={rack}", "--name", f"w{rack}", *times)
        assert len(site.server.json("maintenance", "list")) == 256

    return timed(work)


LOADS = [
    Load("unlike_gang", "A gang of 3,000 unlike members waits on 5,000 nodes", 5000, unlike_gang),
    Load("dry_run", "A dry run of 100,000 unlike jobs on 5,000 nodes", 5000, large_dry_run),
    Load(
        "urgent_dry_run",
        "A dry run of 3,000 urgent jobs beside 16,000 runs",
        500,
        urgent_dry_run,
        WITH_URGENT_CLASS,
    ),
    Load("why", "40 callers ask why, beside 5,000 nodes", 5000, callers_of_why),
    Load("labels", "Labels change on 10,000 nodes while 50,000 jobs wait", 10_000, changing_labels),
    Load("busy_queues", "Jobs end and arrive among 3,000 busy queues", 3000, busy_queues),
    Load("windows", "256 windows are planned on 50,000 busy nodes", 50_000, many_windows),
]
BENCHMARKS = [load.benchmark() for load in LOADS]
