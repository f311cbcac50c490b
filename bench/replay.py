"""What a job of a real log costs `berth simulate`, with small jobs and with large ones."""

import resource

from benchmark import Benchmark, Figure, Options, Values
from harness import Sandbox
from packing import find_data

# Each with the jobs in it that ran.
LOGS = {
    "kth": ("data/traces/kth-sp2-1996/KTH-SP2.swf", 28_481),
    "atlas": ("data/traces/llnl-atlas-2006/LLNL-Atlas-2006-2.1-cln.swf.gz", 36_600),
}


def seconds_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(sandbox: Sandbox, _: Options) -> Values:
    values = {}
    for name, (path, jobs) in LOGS.items():
        before = seconds_of_children()
        figures = sandbox.berth.json("simulate", "--jobs", find_data(path))
        values[f"{name}_job_microseconds"] = (seconds_of_children() - before) / jobs * 1e6
        assert figures["jobs_finished"] == jobs, figures
    ratio = values["atlas_job_microseconds"] / values["kth_job_microseconds"]
    return values | {"atlas_vs_kth": ratio}


BENCHMARK = Benchmark(
    "replay",
    [
        Figure("atlas_vs_kth", "simulating a job of LLNL Atlas / one of KTH SP2", at_most=10),
        Figure("kth_job_microseconds", "processor time to simulate a job of KTH SP2"),
        Figure("atlas_job_microseconds", "the same for LLNL Atlas"),
    ],
    measure,
)
