"""How long a server takes to come back, with twice as much history as live jobs."""

import time

from benchmark import Benchmark, Figure, Options, Values
from deployment import deploy
from harness import Sandbox, eventually

SCHEDULING_COLUMNS = (
    "id, spec, job_set, key, gang_id, gang_cardinality, gang_uniformity_label, priority, "
    "deadline_seconds, fail_fast, requeue_if_preempted, state, awaiting_verdict, failed_attempts, "
    "policy_retries, returns, not_before"
)


def measure(sandbox: Sandbox, options: Options) -> Values:
    live = options.scaled(1_000_000)
    with deploy(sandbox) as site:
        server = site.server
        site.submit(2 * live, job_set="history")
        server.run("cancel", "--queue", "default", "--job-set", "history", timeout=900)
        site.submit(live)
        assert site.states("history") == {"cancelled": 2 * live}
        # The baseline is spared the search: its table has nothing but these rows.
        site.sql("CREATE TABLE bare AS SELECT * FROM jobs WHERE live")
        site.sql("VACUUM ANALYZE")
        site.sql("CHECKPOINT")
        server.process.kill()

        copy_out = f"\\copy (SELECT {SCHEDULING_COLUMNS} FROM bare) TO '/dev/null' (FORMAT binary)"
        bare_seconds = site.seconds_in_postgres(copy_out)
        began = time.monotonic()
        server.process.start()
        while "is ready" not in server.process.stdout:
            assert server.process.popen.poll() is None, server.process.stderr
            time.sleep(0.005)
        seconds = time.monotonic() - began
        eventually(lambda: f"live_jobs={live} " in server.process.stderr, "all live jobs")
    return {"restart_vs_copy": seconds / bare_seconds, "restart_seconds": seconds}


BENCHMARK = Benchmark(
    "restart",
    [
        Figure("restart_vs_copy", "Time to ready, by a COPY out of the live rows", at_most=4),
        Figure("restart_seconds", "With 1,000,000 live and 2,000,000 finished jobs"),
    ],
    measure,
)
