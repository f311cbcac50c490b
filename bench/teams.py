"""A deep tree of busy queues, and a month's report."""

import statistics
import time

from benchmark import Benchmark, Figure, Options, Values, run_program
from deployment import Deployment, deploy
from harness import Sandbox, eventually

QUEUES, USERS, DAYS = 20, 200, 30
SPREAD_OVER_A_MONTH = f"""
    TRUNCATE hourly_use, daily_use, unsummed_runs;
    CREATE TEMPORARY TABLE moved AS
      SELECT id, row_number() OVER (ORDER BY id) AS n, count(*) OVER () AS runs FROM runs;
    UPDATE runs r SET owner = 'user-' || n % {USERS}, queue = 'q' || n % {QUEUES},
      started_at = began, ended_at = began + interval '20 minutes'
    FROM moved, LATERAL (SELECT now() - interval '1 hour'
                         - interval '{DAYS} days' * (1 - n::float8 / runs)) t (began)
    WHERE r.id = moved.id;
    INSERT INTO unsummed_runs (weight, runs)
    SELECT count(*), array_agg(id) FROM moved GROUP BY n / 2000 ORDER BY n / 2000"""


def median_seconds(site: Deployment, *words: object) -> float:
    times = []
    for _ in range(7):
        began = time.monotonic()
        site.server.run(*words)
        times.append(time.monotonic() - began)
    return statistics.median(times)


def measure_report(sandbox: Sandbox, options: Options) -> Values:
    jobs = options.scaled(1_000_000)
    with deploy(sandbox, {"retention": {"finishedJobs": "0"}}) as site:
        site.add_clusters(1, 1000)
        site.submit(jobs, annotations={"berth/simulatedDuration": "0s"})
        site.wait_for_ends()
        site.server.process.stop()
        site.sql(SPREAD_OVER_A_MONTH)
        site.sql("VACUUM ANALYZE")
        site.server.restart()
        eventually(lambda: not site.sql("SELECT 1 FROM unsummed_runs LIMIT 1"), "the sums", 900)
        first_day = time.strftime("%Y-%m-%d", time.gmtime(time.time() - (DAYS + 1) * 86400))
        report = ("report", "--by", "user,queue", "--from", first_day)
        rows = site.server.json(*report)
        assert len(rows) == USERS and sum(row["jobs"] for row in rows) == jobs
        assert abs(sum(row["cpu_hours"] for row in rows) - jobs / 3) < 1
        report_seconds = median_seconds(site, *report)
        count_seconds = median_seconds(site, "jobs", "--count")
    return {
        "report_vs_count": report_seconds / count_seconds,
        "report_milliseconds": 1000 * report_seconds,
    }


BENCHMARKS = [
    Benchmark(
        "tree",
        [
            Figure(
                "tree_vs_flat",
                "A job's end among 5,000 leaves at depth 4, by one among flat queues",
                at_most=2,
            ),
            Figure("flat_end_milliseconds", "Among 5,000 busy flat queues"),
            Figure("tree_end_milliseconds", "Among 5,000 busy leaves"),
        ],
        lambda _, options: run_program("tree_bench", options.divisor),
    ),
    Benchmark(
        "report",
        [
            Figure(
                "report_vs_count",
                "A month's report over 1,000,000 jobs, by counting them",
                at_most=1,
            ),
            Figure("report_milliseconds", "By user and queue"),
        ],
        measure_report,
    ),
]
