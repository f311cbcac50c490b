"""Armada's metrics and our own."""

import re

from harness import Sandbox, eventually
from scripted import Client, StreamingExecutor, quantities, wire_job, wire_node

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")


def total(client: Client, name: str, **labels: str) -> float:
    """The sum of the series that have these labels."""
    lines = client.server.get("/metrics").splitlines()
    samples = [SAMPLE.fullmatch(line) for line in lines if not line.startswith("#")]
    assert all(samples)
    return sum(
        float(sample[3])
        for sample in samples
        if sample
        and sample[1] == name
        and all(f'{label}="{value}"' in (sample[2] or "") for label, value in labels.items())
    )


def test_queued_work_counts_in_every_pool_and_is_primary_in_one(
    sandbox: Sandbox, database: str
) -> None:
    config = sandbox.write("config.json", {"metrics": {"queuedJobPrimaryPoolOrder": ["b"]}})
    client = Client(sandbox.server(database, "--config", config))
    executor = StreamingExecutor(client, wire_node("1", 4, pool="a"), wire_node("2", 2, pool="b"))
    executor.send_batch()
    # A cordoned cluster keeps its pools, so the jobs wait in them.
    client.call("berth.v1.Clusters.Cordon", cluster="c")
    client.submit(wire_job(1), wire_job(2), wire_job(4))

    def queued(pool: str, role: str) -> float:
        name = "armada_queue_resource_queued"
        return total(client, name, pool=pool, accounting_role=role, resourceType="cpu")

    eventually(lambda: total(client, "armada_queue_size", state="validated") == 3)
    assert [queued("a", "primary"), queued("a", "secondary"), queued("b", "primary")] == [4, 3, 3]
    assert total(client, "armada_cluster_capacity", pool="a", resourceType="cpu") == 4
    assert total(client, "berth_pool_cache_misses_total") > 0


def test_a_run_is_counted_timed_and_measured(sandbox: Sandbox, database: str) -> None:
    client = Client(sandbox.server(database))
    executor = StreamingExecutor(client, wire_node("n"), name='c"\\\n')
    client.submit(wire_job(2))
    [run] = executor.leases()
    executor.report(run, "PENDING")
    executor.report(run, "RUNNING")
    used = quantities(cpu="500m")
    executor.send_batch(usage=[{"run_id": run, "peak": used, "mean": used}])
    assert total(client, "armada_queue_resource_allocated", resourceType="cpu") == 2
    assert total(client, "armada_queue_resource_used", cluster=r"c\"\\\n") == 0.5
    assert total(client, "armada_queue_leased_pod_count", phase="Running") == 1

    executor.report(run, "SUCCEEDED")
    assert total(client, "armada_queue_resource_used") == 0
    moves = "armada_scheduler_job_state_counter_by_queue"
    assert total(client, moves, state="succeeded", priorState="running") == 1
    for phase in ("queued", "leased", "pending", "create_to_start", "start_to_complete"):
        assert total(client, "berth_job_phase_seconds_count", phase=phase) == 1
