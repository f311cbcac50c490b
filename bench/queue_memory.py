"""How the server's resident memory grows with its queue."""

import json
import re
from pathlib import Path

from benchmark import Benchmark, Figure
from harness import Sandbox, Server
from specs import job, job_file, node, node_list

JOBS_PER_FILE = 25_000
# Buffers and the allocator's arenas reach their working size during these.
WARM_UP_FILES = 2


def resident_bytes(server: Server) -> int:
    status = Path(f"/proc/{server.process.popen.pid}/status").read_text()
    return 1024 * int(re.findall(r"VmRSS:\s*(\d+)", status)[0])


def submit_file(server: Server, number: int) -> None:
    first = number * JOBS_PER_FILE
    jobs = [
        job(f"train --seed {n}", cpu=1 + n % 8, clientId=f"job-{n}", annotations={"trial": str(n)})
        for n in range(first, first + JOBS_PER_FILE)
    ]
    server.run("submit", server.sandbox.write("jobs.json", json.dumps(job_file(*jobs))))


def measure(sandbox: Sandbox, quick: bool) -> dict[str, float]:
    files = 4 if quick else 40
    server = sandbox.up("--nodes", sandbox.write("nodes.json", node_list(node("only"))))
    server.run("cordon", "only")
    for number in range(WARM_UP_FILES):
        submit_file(server, number)
    before = resident_bytes(server)
    for number in range(files):
        submit_file(server, WARM_UP_FILES + number)
    growth = resident_bytes(server) - before
    assert server.json("jobs", "--count") == {"queued": (WARM_UP_FILES + files) * JOBS_PER_FILE}
    return {"bytes_per_queued_job": growth / (files * JOBS_PER_FILE)}


BENCHMARK = Benchmark(
    "memory",
    [Figure("bytes_per_queued_job", "Growth of the server's resident memory", at_most=300)],
    measure,
)
