"""Large arrays, long chains and jobs with very many parents."""

import time

from benchmark import Benchmark, Figure, Options, Values
from deployment import FOR_EVER, Deployment, deploy
from harness import Sandbox, eventually
from load import Load, Work
from specs import Object, job
from stalling import request, submit, timed

AT_ONCE = {"berth/simulatedDuration": "0s"}


def step(**ties: str) -> Object:
    return job(annotations=AT_ONCE | {f"berth/{key}": value for key, value in ties.items()})


def measure_array(sandbox: Sandbox, options: Options) -> Values:
    count = options.scaled(100_000)
    body = request([job(annotations=FOR_EVER | {"berth/array": f"1-{count}"})], "array")
    with deploy(sandbox) as site:
        separate = site.submit(count, annotations=FOR_EVER)
        packs = site.sql("SELECT count(*) FROM spec_packs")
        began = time.monotonic()
        submit(site, body)
        acknowledged = time.monotonic() - began
        eventually(lambda: site.states("array") == {"queued": count}, "the tasks")
        stored = time.monotonic() - began
        assert site.sql("SELECT count(*) FROM spec_packs") == packs
    return {
        "array_vs_separate_jobs": separate / acknowledged,
        "array_acknowledged_milliseconds": 1000 * acknowledged,
        "array_stored_seconds": stored,
    }


def chain(site: Deployment, length: int) -> Work:
    site.add_clusters(1, 10)
    links = (step(name=f"n{number + 1}", after=f"n{number}") for number in range(length - 1))
    body = request([step(name="n0"), *links])

    def work() -> None:
        submit(site, body)
        site.wait_for_ends()
        assert site.states() == {"succeeded": length}

    return timed(work)


def many_parents(site: Deployment, count: int) -> Work:
    site.add_clusters(1, 100)
    held = request([step(hold="true")] * min(count, 10_000), "parents")
    parents = [each for _ in range(-(-count // 10_000)) for each in submit(site, held)]
    body = request([step(after=",".join(parents))])

    def work() -> None:
        submit(site, body)
        site.rest("/berth/v1/jobs/release", {"queue": "default", "jobSetId": "parents"})
        site.wait_for_ends()
        assert site.states() == {"succeeded": 1}
        assert site.states("parents") == {"succeeded": count}

    return timed(work)


def largest_array(site: Deployment, tasks: int) -> Work:
    site.add_clusters(1, 10)
    body = request([job(annotations=FOR_EVER | {"berth/array": f"1-{tasks}%10"})])

    def work() -> None:
        submit(site, body)
        stored = "SELECT 1 FROM arrays WHERE stored_tasks = tasks"
        eventually(lambda: site.sql(stored), "the tasks", 150)
        assert site.states() == {"running": 10, "queued": tasks - 10}

    return timed(work)


ARRAY = Benchmark(
    "array",
    [
        Figure("array_vs_separate_jobs", "How much sooner 100,000 are acknowledged", at_least=5),
        Figure("array_acknowledged_milliseconds", "For an array of 100,000"),
        Figure("array_stored_seconds", "Until all its tasks can be listed"),
    ],
    measure_array,
)
LOADS = [
    Load("largest_array", "An array of 1,000,000 is taken in", 1_000_000, largest_array),
    Load("chain", "A chain of 10,000 jobs runs", 10_000, chain),
    Load("many_parents", "100,000 parents and their one child run", 100_000, many_parents),
]
BENCHMARKS = [ARRAY, *(load.benchmark() for load in LOADS)]
