"""`berth usage`, on what real processes use."""

import sys

from harness import Sandbox, eventually
from specs import job, job_file

MIB = 1 << 20
# Holds 100 MiB, in two processes that share it, and computes until it is told to stop.
BUSY = f"""
import os, sys, time
held = b"x" * {100 * MIB}
is_parent = os.fork() != 0
end = time.time() + 120
while not os.path.exists("done") and time.time() < end:
    if not is_parent:
        time.sleep(0.05)
"""


def test_requested_stands_beside_used_for_jobs_and_queues(sandbox: Sandbox, database: str) -> None:
    server = sandbox.server(database)
    server.run("queue", "create", "default")
    assert "No use is recorded" in server.run("usage").stderr
    flags = ["--usage-interval", "1s", "--resources", "cpu=8,memory=8Gi", "--stop-runs-on-exit"]
    server.executor("--backend", "process", *flags)
    server.wait_for_nodes(1)
    script = f"cd {sandbox.folder}; {sys.executable} {sandbox.write('busy.py', BUSY)}"
    jobs = job_file(job(script, cpu=2, memory="1Gi"), job("sleep 120", cpu=4, memory="2Gi"))
    busy, idle = server.submit(sandbox.write("jobs.json", jobs))

    def peak_memory(job_id: str) -> float:
        listed = server.json("usage", job_id)["jobs"]
        return float(listed[0]["resources"]["memory"]["peak"]) if listed else 0

    eventually(lambda: peak_memory(busy) > 100 * MIB and peak_memory(idle), "reports of live runs")
    (sandbox.folder / "done").touch()
    server.run("wait", busy)
    server.run("cancel", idle)

    usage = server.json("usage", "--queue", "default")
    used = {entry["id"]: entry["resources"] for entry in usage["jobs"]}
    assert used[busy]["memory"]["requested"] == 1024 * MIB
    assert used[busy]["memory"]["mean"] <= used[busy]["memory"]["peak"] < 180 * MIB
    assert used[idle]["cpu"]["mean"] < used[busy]["cpu"]["mean"] <= used[busy]["cpu"]["peak"]
    assert used[idle]["memory"]["peak"] < 20 * MIB

    [queue] = usage["queues"]
    assert (queue["queue"], queue["jobs"]) == ("default", 2)
    assert queue["resources"]["cpu"]["requested"] == 6
    rows = [line.split() for line in server.run("usage").stdout.splitlines()]
    assert ["default", "2", "memory", "3Gi"] in [row[:4] for row in rows]
    assert [owner["jobs"] for owner in usage["owners"]] == [2]
    assert rows[1][0] == idle and usage["jobs"][0]["idle_cpu_hours"] > 0
    assert [
        each["id"] for each in server.json("usage", "--sort", "waste", "--limit", 1)["jobs"]
    ] == [idle]
    assert "no queue" in server.error("usage", "--queue", "typo")
