"""Jobs from submission to success, through a simulated executor in its own process."""

from benchmark import Benchmark, Figure, Options, Values
from deployment import Deployment, deploy
from harness import Sandbox

STORED_BYTES = "SELECT pg_database_size(current_database())"
# Postgres then sleeps before every flush of its log.
SLOW_DISK = {"commit_delay": "2000", "commit_siblings": "0"}


def play(site: Deployment, count: int) -> Values:
    site.add_clusters(1, 1000)
    commits, stored = site.commits(), int(site.sql(STORED_BYTES)[0])
    site.submit(count)
    site.wait_for_ends()
    assert site.states() == {"succeeded": count}
    return {
        "lifecycle_jobs_per_second": count / site.seconds_of("load"),
        "commits_per_1000_jobs": 1000 * (site.commits() - commits) / count,
        "bytes_stored_per_job": (int(site.sql(STORED_BYTES)[0]) - stored) / count,
    }


def measure(sandbox: Sandbox, options: Options) -> Values:
    count = options.scaled(300_000)
    with deploy(sandbox) as site:
        values = play(site, count)
        values["lifecycle_vs_postgres"] = (
            values["lifecycle_jobs_per_second"] / site.bare_copy_rate()
        )
    with deploy(sandbox, **SLOW_DISK) as site:
        values["slow_commit_jobs_per_second"] = play(site, count)["lifecycle_jobs_per_second"]
    return values


BENCHMARK = Benchmark(
    "lifecycle",
    [
        Figure("lifecycle_vs_postgres", "Jobs run to the end, by rows of a COPY", at_least=0.12),
        Figure("lifecycle_jobs_per_second", "Submit to succeeded; jobs take no time"),
        Figure("slow_commit_jobs_per_second", "The same when every commit takes 2 ms longer"),
        Figure("commits_per_1000_jobs", "Transactions in the first of these runs"),
        Figure("bytes_stored_per_job", "With its run, spec, events and indexes"),
    ],
    measure,
)
