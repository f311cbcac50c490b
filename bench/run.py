"""Repeats each benchmark, and prints the medians and their spread. scripts/bench starts it."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from contextlib import closing, redirect_stdout
from io import StringIO
from pathlib import Path

import armada
import awkward
import engine
import lifecycle
import long_queue
import packing
import pod_rate
import polled
import pool_queries
import replay
import restart
import stalling
import teams
import ties
import trace_run
import views
from benchmark import Benchmark, Figure, LeftOut, Options, program
from harness import BINARY, Sandbox

BENCHMARKS = [
    armada.BENCHMARK,
    engine.GROWTH,
    engine.SCORE,
    engine.REFRESH,
    long_queue.BENCHMARK,
    pool_queries.BENCHMARK,
    lifecycle.BENCHMARK,
    polled.BENCHMARK,
    restart.BENCHMARK,
    *awkward.BENCHMARKS,
    *stalling.BENCHMARKS,
    *ties.BENCHMARKS,
    *teams.BENCHMARKS,
    views.BENCHMARK,
    trace_run.BENCHMARK,
    replay.BENCHMARK,
    *packing.BENCHMARKS,
    pod_rate.BENCHMARK,
    pod_rate.BINDING,
]

Results = dict[Figure, list[float]]


def measure_once(benchmark: Benchmark, options: Options) -> dict[str, float]:
    # A sandbox prints its programs' logs as it closes. They matter only after a failure.
    logs = StringIO()
    try:
        with (
            tempfile.TemporaryDirectory(prefix="berth-bench-") as folder,
            redirect_stdout(logs),
            closing(Sandbox(Path(folder))) as sandbox,
        ):
            return benchmark.measure(sandbox, options)
    except Exception:
        sys.stderr.write(logs.getvalue())
        raise


def repeat(benchmark: Benchmark, times: int, options: Options) -> Results:
    rounds = []
    for number in range(times):
        print(f"{benchmark.name}: {number + 1} of {times}", end="", file=sys.stderr, flush=True)
        began = time.monotonic()
        rounds.append(measure_once(benchmark, options))
        print(f", {time.monotonic() - began:.0f} s", file=sys.stderr)
    figures = (benchmark.peer_figures if options.peer else []) + benchmark.figures
    return {figure: [values[figure.key] for values in rounds] for figure in figures}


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


def find_program_problem(folder: Path) -> str | None:
    # scripts/bench reads the flag too, and tells the harness.
    if (folder / "berth").resolve() != BINARY:
        return "spell the flag out in full"
    for needed in (BINARY, program("client_bench")):
        if not needed.is_file():
            return f"{needed} is missing; run `scripts/build benchmarks` in that checkout"
    return None


def main() -> None:
    names = [benchmark.name for benchmark in BENCHMARKS]
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Measures Berth.")
    parser.add_argument("--quick", action="store_true", help="use a tenth of the sizes")
    parser.add_argument("--armada", type=Path, metavar="DIR", help="Armada's Go test programs")
    parser.add_argument("--peer", metavar="HOST:PORT", help="a server that speaks Armada's API")
    parser.add_argument("--peer-executors", metavar="HOST:PORT", help="default: as --peer")
    parser.add_argument("--peer-pids", metavar="PID,...", help="counted with their descendants")
    parser.add_argument(
        "--program", type=Path, metavar="DIR", help="measure this build folder, and build nothing"
    )
    parser.add_argument("-o", "--output", choices=["table", "json"], default="table")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument(
        "--only",
        choices=[*names, "memory", "placement"],
        metavar="NAME",
        action="append",
        help=f"may be repeated: {', '.join(names)}",
    )
    flags = parser.parse_args()
    if flags.repeats < 1:
        parser.error("--repeats must be at least 1")

    if flags.program and (problem := find_program_problem(flags.program)):
        parser.error(f"--program: {problem}")
    if flags.armada and (problem := armada.find_problem(flags.armada)):
        parser.error(f"--armada: {problem}")
    only = [
        {"memory": "queue", "placement": "growth"}.get(name, name) for name in flags.only or names
    ]
    try:
        peer = polled.read_peer(flags.peer, flags.peer_executors, flags.peer_pids)
    except ValueError as refusal:
        parser.error(str(refusal))
    if peer and polled.BENCHMARK.name not in only:
        parser.error("--peer: only `polled` uses a peer; add --only polled")

    results: Results = {}
    left_out = {}
    for benchmark in BENCHMARKS:
        if benchmark.name not in only:
            continue
        try:
            results |= repeat(benchmark, flags.repeats, Options(flags.quick, flags.armada, peer))
        except LeftOut as reason:
            print(", left out", file=sys.stderr)
            left_out[benchmark.name] = str(reason)
    (print_json if flags.output == "json" else print_table)(results, left_out)


if __name__ == "__main__":
    main()
