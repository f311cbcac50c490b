"""`berth latency` against known timestamps, of Berth's jobs and of batch/v1 Jobs."""

import json
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from harness import Berth, Postgres, Sandbox, Server
from kube.control_plane import ControlPlane
from specs import Object, job, job_file, node, node_list


def percentiles(answer: Object) -> dict[str, tuple[int, ...]]:
    """For each phase: how many jobs, then the three percentiles."""
    keys = ("jobs", "p50_ms", "p90_ms", "p99_ms")
    return {name: tuple(phase[key] for key in keys) for name, phase in answer["phases"].items()}


def perfdata_item(metric: str, p50: int, p90: int, p99: int) -> Object:
    data = {"Perc50": p50, "Perc90": p90, "Perc99": p99}
    return {"data": data, "unit": "ms", "labels": {"Metric": metric}}


# Job n of the set `known` was queued for n s, leased for 10 ms, pending for 100n ms, and ran n min.
SET_KNOWN_TIMES = """
    UPDATE runs r SET
      leased_at = j.submitted_at + n * interval '1 s',
      pending_at = j.submitted_at + n * interval '1 s' + interval '10 ms',
      started_at = j.submitted_at + n * interval '1100 ms' + interval '10 ms',
      ended_at = j.submitted_at + n * interval '61100 ms' + interval '10 ms'
    FROM (SELECT id, submitted_at, row_number() OVER (ORDER BY id) AS n FROM jobs) j
    WHERE r.job = j.id"""
KNOWN = {
    "create_to_start": (20, 11_010, 19_810, 22_010),
    "start_to_complete": (20, 600_000, 1_080_000, 1_200_000),
    "queued": (20, 10_000, 18_000, 20_000),
    "leased": (20, 10, 10, 10),
    "pending": (20, 1_000, 1_800, 2_000),
}


@pytest.fixture(scope="module")
def server(module_sandbox: Sandbox, postgres: Postgres) -> Server:
    database = postgres.new_database()
    server = module_sandbox.server(database)
    nodes = module_sandbox.write("nodes.json", node_list(node("a")))
    server.executor("--backend", "simulated", "--nodes", nodes)
    server.run("queue", "create", "default")
    known = module_sandbox.write("known.json", job_file(*[job()] * 20, job_set="known"))
    server.run("submit", known, "--wait")
    postgres.sql(database, SET_KNOWN_TIMES)
    return server


def submit_set(server: Server, job_set: str, *scripts: str) -> list[str]:
    jobs = job_file(*map(job, scripts), job_set=job_set)
    return server.submit(server.sandbox.write("jobs.json", jobs))


def test_own_jobs_have_nearest_rank_percentiles_for_each_phase(server: Server) -> None:
    answer = server.json("latency", "--queue", "default", "--job-set", "known")
    assert (answer["jobs"], answer["unfinished"]) == (20, 0)
    assert percentiles(answer) == KNOWN
    table = server.run("latency", "--queue", "default", "--job-set", "known").stdout
    assert ["queued", "20", "10.000s", "18.000s", "20.000s"] in map(str.split, table.splitlines())


def test_a_time_range_includes_its_start_and_not_its_end(server: Server) -> None:
    [job_id] = submit_set(server, "later", "true")
    submitted = server.json("describe", job_id)["submitted"]
    assert server.json("latency", "--from", submitted)["jobs"] == 1
    before = ["--queue", "default", "--job-set", "later", "--until", submitted]
    assert server.json("latency", *before)["jobs"] == 0


def test_perfdata_is_printed_and_saved(server: Server) -> None:
    folder = server.sandbox.folder / "reports/new"
    flags = ["--queue", "default", "--job-set", "known", "-o", "perfdata", "--report-dir", folder]
    printed = json.loads(server.run("latency", *flags).stdout)
    items = [perfdata_item(name, *figures[1:]) for name, figures in KNOWN.items()]
    assert printed == {"version": "1.0", "dataItems": items}
    assert json.loads((folder / "JobLifecycleLatency_known.json").read_text()) == printed


def test_it_waits_up_to_the_timeout_and_counts_the_unfinished(server: Server) -> None:
    quick, endless = submit_set(server, "mixed", "true", "sleep 1000")
    server.wait_for_state(quick, "succeeded")
    server.wait_for_state(endless, "running")
    chosen = ["--queue", "default", "--job-set", "mixed"]
    answer = server.json("latency", *chosen, "--timeout", "200ms")
    assert (answer["jobs"], answer["unfinished"]) == (2, 1)
    assert percentiles(answer)["start_to_complete"] == (1, 0, 0, 0)

    submit_set(server, "slow", "sleep 0.7")
    answer = server.json("latency", "--queue", "default", "--job-set", "slow", "--timeout", "1m")
    assert percentiles(answer)["start_to_complete"] == (1, 700, 700, 700)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--selector a=b", "need --kubeconfig"),
        ("--kubeconfig none.yaml", "none.yaml"),
        ("--kubeconfig x --queue q", "--selector"),
        ("--from yesterday", "not a time"),
        ("--report-dir . --identifier ../x", "--identifier"),
        ("--report-dir /etc/passwd/x", "cannot create"),
    ],
)
def test_bad_flags_are_refused_by_name(berth: Berth, flags: str, cause: str) -> None:
    assert cause in berth.error("latency", *flags.split())


@pytest.fixture(scope="module")
def plane(module_sandbox: Sandbox) -> Iterator[ControlPlane]:
    with closing(ControlPlane(module_sandbox.folder / "plane", scheduler=False)) as made:
        yield made


class BatchJob:
    """No controller runs, so a Job has exactly the times that a test gives it."""

    def __init__(self, plane: ControlPlane, namespace: str, name: str, **labels: str) -> None:
        plane.add_namespace(namespace)
        jobs = f"/apis/batch/v1/namespaces/{namespace}/jobs"
        pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}
        body = {"metadata": {"name": name, "labels": labels}, "spec": {"template": {"spec": pod}}}
        stamp = plane.api.create(jobs, body)["metadata"]["creationTimestamp"]
        self.api, self.path = plane.api, f"{jobs}/{name}"
        self.created = datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%SZ")

    def after(self, seconds: int) -> str:
        return (self.created + timedelta(seconds=seconds)).isoformat() + "Z"

    def start(self, at: int) -> None:
        self.api.patch(self.path + "/status", {"status": {"startTime": self.after(at)}})

    def end(self, at: int, succeeded: bool = True) -> None:
        kinds = ["SuccessCriteriaMet", "Complete"] if succeeded else ["FailureTarget", "Failed"]
        conditions = [
            {"type": k, "status": "True", "lastTransitionTime": self.after(at)} for k in kinds
        ]
        completion = self.after(at) if succeeded else None
        status = {"conditions": conditions, "completionTime": completion}
        self.api.patch(self.path + "/status", {"status": status})


def test_batch_jobs_are_chosen_by_namespace_and_selector(berth: Berth, plane: ControlPlane) -> None:
    for n in range(1, 21):
        one = BatchJob(plane, "load", f"job-{n}", test="a")
        one.start(n)
        one.end(n + 60 * n, succeeded=n % 4 != 0)
    BatchJob(plane, "load", "never-started", test="a")
    BatchJob(plane, "load", "other-label", test="b").start(1000)
    BatchJob(plane, "default", "other-namespace", test="a").start(1000)

    chosen = ["--kubeconfig", plane.kubeconfig, "--namespace", "load", "--selector", "test=a"]
    answer = berth.json("latency", *chosen, "--timeout", "200ms", "--report-dir", ".")
    assert (answer["jobs"], answer["unfinished"]) == (21, 1)
    saved = json.loads((berth.sandbox.folder / "JobLifecycleLatency_load.json").read_text())
    assert saved["dataItems"] == [
        perfdata_item("create_to_start", 10_000, 18_000, 20_000),
        perfdata_item("start_to_complete", 600_000, 1_080_000, 1_200_000),
    ]
    assert "a b" in berth.error("latency", "--kubeconfig", plane.kubeconfig, "-n", "a b")
    assert "cannot list Jobs" in berth.error("latency", "--kubeconfig", plane.kubeconfig, "-l", "=")


def test_batch_jobs_are_watched_and_count_after_deletion(berth: Berth, plane: ControlPlane) -> None:
    early = BatchJob(plane, "watched", "early")
    chosen = ["--kubeconfig", plane.kubeconfig, "-n", "watched", "--expect", 2]
    latency = berth.start("latency", *chosen, "--timeout", "1m", "-o", "json")
    latency.wait_for_text("Waiting for jobs")

    early.start(2)
    early.end(5)
    plane.api.delete(early.path, propagationPolicy="Background")
    late = BatchJob(plane, "watched", "late")
    late.start(4)
    late.end(11)
    assert latency.wait() == 0
    assert percentiles(json.loads(latency.stdout)) == {
        "create_to_start": (2, 2_000, 4_000, 4_000),
        "start_to_complete": (2, 3_000, 7_000, 7_000),
    }
