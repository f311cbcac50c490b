"""Measures an awkward load at two sizes, ten times apart.

Meanwhile a probe times its own leases and reports, and an operator keeps asking questions.
"""

import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event

from benchmark import Benchmark, Figure, Options, Values
from deployment import LONGEST_LOAD_SECONDS, Deployment, deploy
from harness import Sandbox
from specs import Object

# Ten times the work may cost this much more for each part of it, since caches hold less of it.
MOST_GROWTH = 1.5
MOST_STALL_MILLISECONDS = 250

# Gives the seconds that it took.
Work = Callable[[], float]


@contextmanager
def time_limit(site: Deployment, what: str) -> Iterator[None]:
    def give_up(*_: object) -> None:
        # This frees every thread and client that waits for the server.
        site.server.process.popen.kill()
        raise TimeoutError(f"{what} took more than {LONGEST_LOAD_SECONDS} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(LONGEST_LOAD_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)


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
    config: Object = field(default_factory=dict)

    def play(self, sandbox: Sandbox, size: int) -> Values:
        with deploy(sandbox, self.config) as site, time_limit(site, f"{self.name} at {size:,}"):
            site.add_queues(["probe"])
            work = self.prepare(site, size)
            probing = site.probing(queues=["probe"], pause_millis=20)
            with probing as waits, questioning(site) as answers:
                seconds = work()
            stalls = sorted(waits["leases"] + waits["heartbeats"])
            return {
                "seconds": seconds,
                "memory": site.memory("VmHWM"),
                "stall": stalls[-1],
                "stall_95": stalls[len(stalls) * 95 // 100],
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
            f"{self.name}_stall_95_milliseconds": 1000 * large["stall_95"],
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
            Figure(f"{self.name}_stall_95_milliseconds", "Their 95th percentile"),
            Figure(f"{self.name}_answer_milliseconds", "The slowest jobs, why or /metrics"),
        ]
        return Benchmark(self.name, figures, self.measure)
