"""Cheapest first, and learned run times."""

from datetime import datetime, timedelta, timezone

import pytest

from harness import ROOT, Postgres, Sandbox, eventually, public_data
from specs import job, job_file, node, node_list

POLICY = ROOT / "examples/short-waits.yaml"


def test_the_recommended_policy_on_kth(sandbox: Sandbox) -> None:
    trace = public_data("data/traces/kth-sp2-1996/KTH-SP2.swf")
    figures = sandbox.berth.json("simulate", "--jobs", trace, "--config", POLICY, timeout=120)
    assert figures["jobs_finished"] == 28_481
    assert figures["mean_bounded_slowdown"] <= 45
    assert figures["max_wait_seconds"] <= timedelta(days=5).total_seconds()


@pytest.mark.parametrize("form", [{}, {"berth/array": "0"}], ids=["job", "array"])
def test_what_a_name_taught_outlives_a_restart(
    sandbox: Sandbox, postgres: Postgres, form: dict[str, str]
) -> None:
    database = postgres.new_database()
    server = sandbox.server(database, "--config", POLICY)
    nodes = sandbox.write("nodes.json", node_list(node("only", cpu=1)))
    server.executor("--backend", "simulated", "--name", "east", "--nodes", nodes)
    server.run("queue", "create", "default")
    server.wait_for_nodes(1)

    def submit(name: str, script: str, count: int, *flags: str) -> list[str]:
        jobs = [job(script, cpu=1, annotations={"berth/name": name} | form)] * count
        return server.submit(sandbox.write("jobs.json", job_file(*jobs)), *flags)

    submit("train-1", "true", 4, "--wait")
    postgres.sql(database, "UPDATE runs SET leased_at = leased_at - interval '10 hours'")
    submit("check-1", "true", 4, "--wait")
    submit("train-2", "sleep 1000", 1)
    eventually(lambda: postgres.sql(database, "SELECT 1 FROM runs WHERE state = 2"), "it ran")
    [waiting] = submit("check-2", "true", 1)
    server.process.stop()
    server.restart()

    def forecast() -> str | None:
        start: str | None = server.json("why", waiting).get("estimated_start")
        return start

    start = datetime.fromisoformat(eventually(forecast, "a forecast").replace("Z", "+00:00"))
    # Its user's latest jobs took no time, and its limit is 72 hours.
    assert timedelta(hours=5) < start - datetime.now(timezone.utc) < timedelta(hours=11)
    assert "a forecast" in server.json("why", waiting)["summary"]
