"""The comparison of whole systems, with a second Berth as the peer."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator

import pytest

from harness import BINARY, ROOT, Postgres, Sandbox, free_port, missing


def bench(*flags: object) -> subprocess.CompletedProcess[str]:
    words = [sys.executable, ROOT / "bench/run.py", "--quick", "--repeats=1", "-o", "json", *flags]
    env = os.environ | {"PYTHONPATH": str(ROOT / "test/e2e")}
    return subprocess.run(list(map(str, words)), env=env, capture_output=True, text=True)


def test_a_peer_runs_every_job_and_is_compared(sandbox: Sandbox, postgres: Postgres) -> None:
    if not (BINARY.parent / "bench/polled_bench").exists():
        missing("polled_bench (`scripts/build benchmarks` makes it)")
    peer = sandbox.server(postgres.new_database())
    pids = f"{peer.process.popen.pid},{postgres.process.popen.pid}"

    done = bench("--only=polled", "--peer", peer.address, "--peer-pids", pids)

    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    for ratio, above, below, figure in [
        ("system_vs_armada", "polled", "peer", "jobs_per_second"),
        ("cpu_vs_armada", "peer", "polled", "cpu_microseconds_per_job"),
        ("memory_vs_armada", "peer", "polled", "memory_mebibytes"),
    ]:
        assert figures[ratio] == figures[f"{above}_{figure}"] / figures[f"{below}_{figure}"] > 0
    # The first job, the warm-up and the load.
    assert peer.json("jobs", "--count") == {"succeeded": 1 + 1000 + 10_000}


@pytest.fixture
def stand_ins(sandbox: Sandbox) -> Iterator[dict[str, object]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield {
            "open": f"127.0.0.1:{listener.getsockname()[1]}",
            "closed": f"127.0.0.1:{free_port()}",
            "pid": sandbox.start("sleep", 600).popen.pid,
            "caller": os.getpid(),
        }


@pytest.mark.parametrize(
    ("flags", "refusal"),
    [
        ("--peer {open}", "needs both --peer and --peer-pids"),
        ("--peer http://{open} --peer-pids {pid}", "is not HOST:PORT"),
        ("--peer {open} --peer-executors {closed} --peer-pids {pid}", "--peer-executors: cannot"),
        ("--peer {open} --peer-pids {pid},99999999", "no process 99999999"),
        ("--peer {open} --peer-pids {caller}", "includes this benchmark"),
        ("--peer {open} --peer-pids {pid} --only restart", "add --only polled"),
    ],
)
def test_a_bad_peer_is_refused(stand_ins: dict[str, object], flags: str, refusal: str) -> None:
    done = bench(*flags.format(**stand_ins).split())
    assert done.returncode == 2 and refusal in done.stderr, done.stderr
