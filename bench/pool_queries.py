"""Pool queries beside 50,000 unlike nodes: from the cache, in batches, and worked out."""

import random
import statistics

from benchmark import Benchmark, Figure, Options, Values, run_program
from deployment import Deployment, deploy
from harness import Sandbox
from specs import Object, node

TURNS, GANG_SIZE = 5, 8


def unlike_node(number: int, chance: random.Random) -> Object:
    memory = f"{chance.randrange(200_000, 260_000)}Mi"
    made = node(f"node-{number}", cpu=chance.choice([32, 64, 96]), memory=memory)
    made["metadata"]["labels"] |= {"zone": str(number // 40 % 8), "rack": str(number // 40)}
    return made


def call_rate(site: Deployment, command: str, count: int, **options: object) -> float:
    """Jobs, or else calls, a second."""
    words = site.client_words(command, count=count, **{"batch": 1, "clients": 16} | options)
    return count / run_program("client_bench", *words)["seconds"]


def misses(site: Deployment) -> float:
    return site.sum_metric("berth_pool_cache_misses_total")


def measure(sandbox: Sandbox, options: Options) -> Values:
    calls, chance = options.scaled(10_000), random.Random(1)
    with deploy(sandbox) as site:
        site.add_clusters(1, 0, *(unlike_node(n, chance) for n in range(options.scaled(50_000))))
        call_rate(site, "pools", calls)
        before = misses(site)
        turns = [
            (
                call_rate(site, "empty", calls),
                call_rate(site, "pools", calls),
                call_rate(site, "pools", 10 * calls, batch=1000, clients=4),
            )
            for _ in range(TURNS)
        ]
        assert misses(site) == before

        gangs, new_gangs = {"gangs": True, "batch": GANG_SIZE, "cpus": 32}, calls // 20
        call_rate(site, "pools", 16 * GANG_SIZE, **gangs)
        before = misses(site)
        hit = call_rate(site, "pools", calls * GANG_SIZE, **gangs) / GANG_SIZE
        assert misses(site) == before
        miss = call_rate(site, "pools", new_gangs * GANG_SIZE, first_key=8, keys=new_gangs, **gangs)
        assert misses(site) == before + new_gangs
    empty, single, batched = map(statistics.median, zip(*turns, strict=True))
    return {
        "pool_query_vs_empty_call": statistics.median(turn[0] / turn[1] for turn in turns),
        "pool_batch_vs_single": statistics.median(turn[2] / turn[1] for turn in turns),
        "pool_hit_vs_miss": hit / (miss / GANG_SIZE),
        "empty_calls_per_second": empty,
        "pool_hits_per_second": single,
        "batched_pool_hits_per_second": batched,
        "gang_hits_per_second": hit,
        "gang_misses_per_second": miss / GANG_SIZE,
    }


BENCHMARK = Benchmark(
    "pools",
    [
        Figure(
            "pool_query_vs_empty_call", "A cached call's cost, by a health check's", at_most=1.5
        ),
        Figure("pool_batch_vs_single", "Jobs a second in calls of 1,000, by of one", at_least=10),
        Figure("pool_hit_vs_miss", "Gangs a second that are cached, by new ones"),
        Figure("empty_calls_per_second", "gRPC's own health check"),
        Figure("pool_hits_per_second", "One job a call"),
        Figure("batched_pool_hits_per_second", "Jobs, 1,000 a call"),
        Figure("gang_hits_per_second", "A gang of 8 a call, with affinities, in one rack"),
        Figure("gang_misses_per_second", "The same, each with a new key"),
    ],
    measure,
)
