"""Loads that could cost more than their size, each at two sizes ten times apart.

Meanwhile a probe times its own leases and reports, and an operator keeps asking questions.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event

from benchmark import Benchmark, Figure, Options, Values
from deployment import FOR_EVER, Deployment, deploy
from harness import Sandbox, eventually
from specs import gang, node

# Ten times the work may cost this much more for each part of it, since caches hold less of it.
MOST_GROWTH = 1.5
MOST_STALL_MILLISECONDS = 1000

# Gives the seconds that it took.
Work = Callable[[], float]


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


@contextmanager
def questioning(site: Deployment) -> Iterator[list[float]]:
    """Lists jobs, asks why the newest waits and scrapes the metrics. Gives the times of all."""
    times: list[float] = []
    done = Event()

    def timed(ask: Callable[[], object]) -> object:
        began = time.monotonic()
        answer = ask()
        times.append(time.monotonic() - began)
        return answer

    def keep_asking() -> None:
        while not done.wait(0.5 if times else 0):
            timed(lambda: site.server.json("jobs", "--limit", 50))
            for job in site.server.json("jobs", "--state", "queued", "--limit", 1):
                timed(lambda job=job: site.server.run("why", job["id"]))  # type: ignore[misc]
            timed(lambda: site.server.get("/metrics"))

    with ThreadPoolExecutor(1) as threads:
        asking = threads.submit(keep_asking)
        try:
            yield times
        finally:
            done.set()
        asking.result()


@dataclass(frozen=True)
class Load:
    name: str
    meaning: str
    size: int
    # Sets the scene, and gives the work to time.
    prepare: Callable[[Deployment, int], Work]

    def play(self, sandbox: Sandbox, size: int) -> Values:
        with deploy(sandbox) as site:
            work = self.prepare(site, size)
            with site.probing(pause_millis=20) as waits, questioning(site) as answers:
                seconds = work()
            return {
                "seconds": seconds,
                "memory": site.memory("VmHWM"),
                "stall": max(waits["leases"] + waits["heartbeats"]),
                "answer": max(answers),
            }

    def measure(self, sandbox: Sandbox, options: Options) -> Values:
        size = options.scaled(self.size)
        small, large = self.play(sandbox, size // 10), self.play(sandbox, size)
        return {
            f"{self.name}_seconds": large["seconds"],
            f"{self.name}_time_growth": large["seconds"] / small["seconds"] / 10,
            f"{self.name}_memory_growth": large["memory"] / small["memory"] / 10,
            f"{self.name}_stall_milliseconds": 1000 * large["stall"],
            f"{self.name}_answer_milliseconds": 1000 * large["answer"],
        }

    def benchmark(self) -> Benchmark:
        figures = [
            Figure(f"{self.name}_seconds", self.meaning),
            Figure(f"{self.name}_time_growth", "By 10 times a tenth's", at_most=MOST_GROWTH),
            Figure(f"{self.name}_memory_growth", "The same for peak memory", at_most=MOST_GROWTH),
            Figure(
                f"{self.name}_stall_milliseconds",
                "The probe's slowest lease or report",
                at_most=MOST_STALL_MILLISECONDS,
            ),
            Figure(f"{self.name}_answer_milliseconds", "The slowest jobs, why or /metrics"),
        ]
        return Benchmark(self.name, figures, self.measure)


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
