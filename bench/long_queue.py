"""A million jobs are submitted beside 50,000 nodes, and wait while others come and go."""

import statistics

from benchmark import Benchmark, Figure, Options, Values
from deployment import FOR_EVER, deploy
from harness import Sandbox
from pool_queries import call_rate
from specs import node


def percentile_99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100)[98]


def measure(sandbox: Sandbox, options: Options) -> Values:
    count, queries = options.scaled(1_000_000), options.scaled(20_000)
    # They wait for the only GPU.
    waiting = {"gpus": 1, "annotations": FOR_EVER}
    with deploy(sandbox) as site:
        site.add_clusters(1, options.scaled(50_000) - 1, node("gpu", gpus=1))
        # Buffers reach their working size.
        site.submit(50_000, job_set="warm-up", **waiting)
        memory = site.heap_bytes()
        rate = count / site.submit(count, **waiting)
        growth = site.heap_bytes() - memory
        assert site.states() == {"queued": count}

        with site.probing(count=options.scaled(3000), pause_millis=1) as times:
            pass
        assert site.states("probe") == {"succeeded": options.scaled(3000)}
        cached = call_rate(site, "pools", queries, keys=8)
        uncached = call_rate(site, "pools", queries, keys=queries)
        bare_rate, keyed_rate = site.bare_copy_rate(), site.bare_copy_rate(with_primary_key=True)
    lease, submit = percentile_99(times["leases"]), percentile_99(times["submits"])
    return {
        "submit_vs_postgres": rate / bare_rate,
        "submit_vs_keyed_copy": rate / keyed_rate,
        "submitted_jobs_per_second": rate,
        "bare_copy_rows_per_second": bare_rate,
        "bytes_per_queued_job": growth / count,
        "lease_latency_vs_submit": lease / submit,
        "lease_latency_milliseconds": 1000 * lease,
        "cached_pool_queries_per_second": cached,
        "uncached_pool_queries_per_second": uncached,
    }


BENCHMARK = Benchmark(
    "queue",
    [
        Figure("submit_vs_postgres", "Jobs acknowledged, by rows of a bare COPY", at_least=0.5),
        Figure("submit_vs_keyed_copy", "The same if that table has the primary key too"),
        Figure("submitted_jobs_per_second", "In requests of 1,000, from 8 clients"),
        Figure("bare_copy_rows_per_second", "Into a table with the index on client ids"),
        Figure("bytes_per_queued_job", "Growth of what the allocator holds", at_most=300),
        Figure("lease_latency_vs_submit", "99th percentiles, with 1,000,000 queued", at_most=5),
        Figure("lease_latency_milliseconds", "From submit to the lease's arrival"),
        Figure("cached_pool_queries_per_second", "One job a call, over gRPC"),
        Figure("uncached_pool_queries_per_second", "The same, each with a new key"),
    ],
    measure,
)
