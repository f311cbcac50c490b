"""How the engine's costs grow. The programs of the same names do the work."""

from contextlib import closing

from benchmark import Benchmark, Figure, Options, Values, run_program
from harness import Postgres, Sandbox


def measure_refresh(_: Sandbox, options: Options) -> Values:
    with closing(Postgres()) as postgres:
        return run_program("refresh_bench", options.divisor, postgres.new_database())


GROWTH = Benchmark(
    "growth",
    [
        Figure("placement_growth", "One placement on 50,000 nodes, by one on 5,000", at_most=2),
        Figure("placement_nanoseconds", "From admission to lease, on 50,000 nodes"),
        Figure("round_growth", "A round with 1,000,000 queued, by one with 100,000", at_most=1.5),
        Figure("round_microseconds", "A round after one job ends, with 1,000,000 queued"),
    ],
    lambda _, options: run_program("growth_bench", options.divisor),
)

SCORE = Benchmark(
    "score",
    [
        Figure("scored_vs_best_fit", "A placement on 50,000 GPU nodes, by best fit's", at_most=3),
        Figure("scored_growth", "The same, by one on 5,000", at_most=2),
        Figure("scored_nanoseconds", "From admission to lease, on 50,000 GPU nodes"),
    ],
    lambda _, options: run_program("score_bench", options.divisor),
)

REFRESH = Benchmark(
    "refresh",
    [
        Figure("refresh_unchanged_vs_full", "A refresh of 50,000 unchanged nodes", at_most=0.02),
        Figure("refresh_full_milliseconds", "A refresh of 50,000 new nodes"),
    ],
    measure_refresh,
)
