"""How long a server takes to come back, with nodes, runs, a long queue and more history."""

import time

from benchmark import Benchmark, Figure, Options, Values
from deployment import FOR_EVER, deploy
from harness import Sandbox, eventually
from specs import job, node
from stalling import request, submit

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
        runs = live // 10
        site.add_clusters(9, live // 200)
        site.add_clusters(1, live // 200 - 1, node("gpu", gpus=1))
        site.submit(runs - 1000, job_set="running", annotations=FOR_EVER)
        # They wait for the only GPU.
        site.submit(live - runs + 1000, gpus=1, annotations=FOR_EVER)
        eventually(lambda: site.states("running") == {"running": runs - 1000}, "the runs", 300)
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
        [first] = submit(site, request([job(annotations=FOR_EVER)], "first"))
        while not site.rest(f"/berth/v1/jobs/{first}").get("runs"):
            time.sleep(0.01)
        until_lease = time.monotonic() - began
        eventually(lambda: f"live_jobs={live} " in server.process.stderr, "all live jobs")
        assert site.states("running") == {"running": runs - 1000}
    return {
        "restart_vs_copy": seconds / bare_seconds,
        "restart_seconds": seconds,
        "restart_to_lease_seconds": until_lease,
    }


BENCHMARK = Benchmark(
    "restart",
    [
        Figure("restart_vs_copy", "Time to ready, by a COPY out of the live rows", at_most=4),
        Figure(
            "restart_seconds", "With 50,000 nodes, and 1,000,000 live jobs of which a tenth run"
        ),
        Figure("restart_to_lease_seconds", "Until an executor is back and has a new job's lease"),
    ],
    measure,
)
