"""The Alibaba trace from submission to success, through Postgres and a simulated executor."""

import json
import os
from collections import Counter
from datetime import datetime
from pathlib import Path

import alibaba
from benchmark import Benchmark, Figure, LeftOut, Options
from harness import Sandbox, Server
from metrics import read_samples


def read_trace() -> alibaba.Trace:
    root = os.environ.get("BERTH_TEST_DATA")
    if not root or not (Path(root) / alibaba.FOLDER).exists():
        raise LeftOut(f"it needs $BERTH_TEST_DATA/{alibaba.FOLDER}")
    return alibaba.Trace(Path(root) / alibaba.FOLDER)


def commits(server: Server) -> float:
    return sum(value for _, value in read_samples(server, "berth_commits_total"))


def moment(text: str) -> datetime:
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%fZ")


def play(sandbox: Sandbox, trace: alibaba.Trace, job_seconds: float) -> tuple[float, float]:
    """Gives jobs per second, and commits per 1,000 jobs."""
    nodes = sandbox.write("nodes.json", json.dumps(trace.node_file()))
    job_file = sandbox.write("jobs.json", json.dumps(trace.job_file(job_seconds)))
    server = sandbox.up("--nodes", nodes, data=sandbox.folder / f"data-{job_seconds}")
    server.run("queue", "create", alibaba.QUEUE)
    commits_before = commits(server)
    server.run("submit", job_file, "--wait", code=1)
    committed = commits(server) - commits_before
    jobs = server.json("jobs", "--queue", alibaba.QUEUE)
    server.process.stop()

    expected = Counter("succeeded" if pools else "rejected" for pools in trace.pools())
    assert Counter(job["state"] for job in jobs) == expected
    first, last = min(job["submitted"] for job in jobs), max(job["ended"] for job in jobs)
    seconds = (moment(last) - moment(first)).total_seconds()
    return expected["succeeded"] / seconds, 1000 * committed / len(jobs)


def measure(sandbox: Sandbox, _: Options) -> dict[str, float]:
    trace = read_trace()
    rate, commit_rate = play(sandbox, trace, job_seconds=0)
    return {
        "trace_jobs_per_second": rate,
        "trace_1s_jobs_per_second": play(sandbox, trace, job_seconds=1)[0],
        "trace_commits_per_1000_jobs": commit_rate,
    }


BENCHMARK = Benchmark(
    "trace",
    [
        Figure("trace_jobs_per_second", "Submit to succeeded; jobs take no time"),
        Figure("trace_1s_jobs_per_second", "The same; each job holds its node for 1 s"),
        Figure("trace_commits_per_1000_jobs", "Transactions in the first of these runs"),
    ],
    measure,
)
