"""The cost of a placement as the cluster grows. placement_bench.cpp does the work."""

from benchmark import Benchmark, Figure, run_program

BENCHMARK = Benchmark(
    "placement",
    [
        Figure("placement_growth", "One placement on 50,000 nodes, by one on 5,000", at_most=2),
        Figure("placement_nanoseconds", "From admission to lease, on 50,000 nodes"),
    ],
    lambda _, quick: run_program("placement_bench", quick),
)
