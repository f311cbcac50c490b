"""Armada's own benchmarks, beside the same work in mirror_bench.cpp."""

import os
import re
import subprocess
from pathlib import Path

from benchmark import Benchmark, Figure, LeftOut, Options, Values, run_program
from harness import Sandbox

PROGRAMS = ["nodedb.test", "scheduling.test"]
# Ours, and Armada's program and benchmark.
MIRRORS = {
    "empty": ("nodedb.test", "^BenchmarkScheduleMany1000CpuNodes32000SmallJobs$"),
    "nearly_full": ("nodedb.test", "^BenchmarkScheduleMany10000CpuNodes1CpuUnused$"),
    "round": ("scheduling.test", "^BenchmarkPreemptingQueueScheduler$/^100_nodes_10_queues_"),
}


def find_problem(folder: Path) -> str:
    for name in PROGRAMS:
        if not os.access(folder / name, os.X_OK):
            return f"{folder} has no program {name}; `go test -c` makes it (docs/performance.md)"
    return ""


def seconds_per_iteration(program: Path, pattern: str) -> float:
    words = [str(program.resolve()), "-test.run=^$", f"-test.bench={pattern}", "-test.benchtime=5x"]
    (nanoseconds,) = re.findall(r"(\d+) ns/op", subprocess.check_output(words, text=True))
    return int(nanoseconds) / 1e9


def measure(_: Sandbox, options: Options) -> Values:
    if not options.armada:
        raise LeftOut("engine_vs_armada, placement_vs_armada and round_vs_armada need --armada DIR")
    ours = run_program("mirror_bench")
    theirs = {
        name: seconds_per_iteration(options.armada / program, pattern)
        for name, (program, pattern) in MIRRORS.items()
    }
    ratios = {name: theirs[name] / ours[name] for name in MIRRORS}
    whole = {name: theirs[name] / ours[f"engine_{name}"] for name in ("empty", "nearly_full")}
    return {
        "engine_vs_armada": min(whole.values()),
        "engine_vs_armada_empty": whole["empty"],
        "engine_vs_armada_nearly_full": whole["nearly_full"],
        "placement_vs_armada": min(ratios["empty"], ratios["nearly_full"]),
        "placement_vs_armada_empty": ratios["empty"],
        "placement_vs_armada_nearly_full": ratios["nearly_full"],
        "round_vs_armada": ratios["round"],
        "full_round_microseconds": ours["round"] * 1e6,
        "unchanged_round_microseconds": ours["unchanged_round"] * 1e6,
    }


BENCHMARK = Benchmark(
    "armada",
    [
        Figure("engine_vs_armada", "Armada's placement, by admission to lease", at_least=20),
        Figure("engine_vs_armada_empty", "32,000 jobs on 1,000 empty nodes"),
        Figure("engine_vs_armada_nearly_full", "10,000 jobs on 10,000 nodes with 1 CPU free"),
        Figure("placement_vs_armada", "The same by our index of nodes alone", at_least=20),
        Figure("placement_vs_armada_empty", "On the empty nodes"),
        Figure("placement_vs_armada_nearly_full", "On the nearly full ones"),
        Figure("round_vs_armada", "A full round on 100 nodes; the two do different work"),
        Figure("full_round_microseconds", "Ours, reconsidering every queue"),
        Figure("unchanged_round_microseconds", "Ours, when nothing has changed"),
    ],
    measure,
)
