"""Loads that are large in one respect, and could cost more than their size."""

import time

from deployment import FOR_EVER, Deployment
from harness import eventually
from load import Load, Work
from specs import gang, node


def run_to_the_end(site: Deployment, count: int, **options: object) -> Work:
    def work() -> float:
        site.submit(count, **options)
        site.wait_for_ends()
        assert site.states() == {"succeeded": count}
        return site.seconds_of("load")

    return work


def own_keys(site: Deployment, jobs: int) -> Work:
    site.add_clusters(1, 10)
    return run_to_the_end(site, jobs, keys=jobs)


def many_queues(site: Deployment, queues: int) -> Work:
    names = [f"q{number}" for number in range(queues)]
    site.add_queues(names)
    site.add_clusters(1, 100)
    return run_to_the_end(site, 10 * queues, queues=names, batch=10, clients=32)


def large_gang(site: Deployment, members: int) -> Work:
    site.add_clusters(1, members)
    return run_to_the_end(site, members, batch=members, cpus=32, annotations=gang("all", members))


def wait_behind_one_gpu(site: Deployment, jobs: int) -> float:
    return site.submit(jobs, gpus=1, keys=1000, annotations=FOR_EVER)


def backlog(site: Deployment, jobs: int) -> Work:
    site.add_clusters(1, 10, node("gpu", gpus=1))

    def work() -> float:
        seconds = wait_behind_one_gpu(site, jobs)
        site.submit(1, batch=1, job_set="fits")
        site.wait_for_ends("fits")
        assert site.states("fits") == {"succeeded": 1}
        assert site.states() == {"running": 1, "queued": jobs - 1}
        return seconds + site.seconds_of("fits")

    return work


def preemption(site: Deployment, nodes: int) -> Work:
    runs = 32 * nodes
    site.add_queues(["first", "second"])
    site.add_clusters(1, nodes)
    jobs = {
        "batch": 320,
        "keys": 1,
        "priority_class": "armada-preemptible",
        "annotations": FOR_EVER,
    }
    site.submit(runs, queues=["first"], job_set="early", **jobs)
    eventually(lambda: site.states("early") == {"running": runs}, "a full cluster")

    def work() -> float:
        site.submit(runs // 2, queues=["second"], **jobs)
        # The probe's 8 CPUs count towards the shares, though neither queue can use them.
        eventually(lambda: site.states().get("running", 0) >= runs // 2 - 8, "a fair share")
        assert site.states("early")["preempted"] <= runs // 2
        return site.seconds_of("load")

    return work


def cancelling(site: Deployment, jobs: int) -> Work:
    site.add_clusters(1, 10, node("gpu", gpus=1))
    wait_behind_one_gpu(site, jobs)

    def work() -> float:
        began = time.monotonic()
        site.server.run("cancel", "--queue", "default", "--job-set", "load", timeout=600)
        seconds = time.monotonic() - began
        assert site.states() == {"cancelled": jobs}
        return seconds

    return work


def many_executors(site: Deployment, executors: int) -> Work:
    site.add_clusters(executors, 250)
    # Each job takes a whole node for a moment, so that all executors get some.
    return run_to_the_end(
        site, 500 * executors, cpus=32, annotations={"berth/simulatedDuration": "10ms"}
    )


def many_clients(site: Deployment, clients: int) -> Work:
    site.add_clusters(1, 100)
    return run_to_the_end(site, 50 * clients, batch=1, clients=clients)


LOADS = [
    Load("own_keys", "100,000 jobs, each with its own key", 100_000, own_keys),
    Load("queues", "10,000 queues of 10 jobs", 10_000, many_queues),
    Load("gang", "A gang of 5,000", 5000, large_gang),
    Load("backlog", "1,000,000 jobs that wait, and then one that fits", 1_000_000, backlog),
    Load("preemption", "A new queue takes half of 64,000 CPUs", 2000, preemption),
    Load("cancel", "A job set of 1,000,000 is cancelled", 1_000_000, cancelling),
    Load("executors", "100,000 jobs on 200 executors", 200, many_executors),
    Load("clients", "500 clients submit 50 single jobs each", 500, many_clients),
]
BENCHMARKS = [load.benchmark() for load in LOADS]
