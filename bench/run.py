"""Repeats each benchmark, and prints the medians and their spread. scripts/bench starts it."""

import argparse
import json
import statistics
import sys
import tempfile
from contextlib import closing, redirect_stdout
from io import StringIO
from pathlib import Path

import placement
import pod_rate
import queue_memory
import trace_run
from benchmark import Benchmark, Figure, LeftOut
from harness import Sandbox

BENCHMARKS = [trace_run.BENCHMARK, queue_memory.BENCHMARK, placement.BENCHMARK, pod_rate.BENCHMARK]

Results = dict[Figure, list[float]]


def measure_once(benchmark: Benchmark, quick: bool) -> dict[str, float]:
    # A sandbox prints its programs' logs as it closes. They matter only after a failure.
    logs = StringIO()
    try:
        with (
            tempfile.TemporaryDirectory(prefix="berth-bench-") as folder,
            redirect_stdout(logs),
            closing(Sandbox(Path(folder))) as sandbox,
        ):
            return benchmark.measure(sandbox, quick)
    except Exception:
        sys.stderr.write(logs.getvalue())
        raise


def repeat(benchmark: Benchmark, times: int, quick: bool) -> Results:
    rounds = []
    for number in range(times):
        print(f"{benchmark.name}: {number + 1} of {times}", file=sys.stderr)
        rounds.append(measure_once(benchmark, quick))
    return {figure: [values[figure.key] for values in rounds] for figure in benchmark.figures}


def spell(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(results: Results, left_out: dict[str, str]) -> None:
    rows = [("FIGURE", "MEDIAN", "RANGE", "TARGET", "MEANING")]
    for figure, values in results.items():
        median = statistics.median(values)
        spread = f"{spell(min(values))} to {spell(max(values))}"
        target = figure.target() + (" MISSED" if figure.misses(median) else "")
        rows.append((figure.key, spell(median), spread, target, figure.meaning))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    for name, reason in left_out.items():
        print(f"Left out {name}: {reason}")


def print_json(results: Results, left_out: dict[str, str]) -> None:
    medians = {figure.key: statistics.median(values) for figure, values in results.items()}
    ranges = {figure.key: [min(values), max(values)] for figure, values in results.items()}
    print(json.dumps({**medians, "ranges": ranges, "left_out": left_out}, indent=2))


def main() -> None:
    names = [benchmark.name for benchmark in BENCHMARKS]
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Measures Berth.")
    parser.add_argument("--quick", action="store_true", help="use smaller sizes")
    parser.add_argument("-o", "--output", choices=["table", "json"], default="table")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--only", choices=names, action="append", help="may be repeated")
    flags = parser.parse_args()
    if flags.repeats < 1:
        parser.error("--repeats must be at least 1")

    results: Results = {}
    left_out = {}
    for benchmark in BENCHMARKS:
        if benchmark.name not in (flags.only or names):
            continue
        try:
            results |= repeat(benchmark, flags.repeats, flags.quick)
        except LeftOut as reason:
            left_out[benchmark.name] = str(reason)
    (print_json if flags.output == "json" else print_table)(results, left_out)


if __name__ == "__main__":
    main()
