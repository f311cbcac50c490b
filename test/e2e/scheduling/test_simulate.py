"""What `berth simulate` writes of each run, and where it stops."""

import csv
import json

import pytest

NODES = """
kind: Node
metadata: {name: n1}
status: {allocatable: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 4}}
"""
CONFIG = "scheduling: {priorityClasses: {urgent: {priority: 2000}}}"


def job(gpus, seconds, arrival=0, priority_class="armada-default"):
    limits = {"cpu": 1, "memory": "1Gi", "nvidia.com/gpu": gpus}
    return {
        "annotations": {
            "berth/simulatedDuration": f"{seconds}s",
            "berth/simulatedArrival": f"{arrival}s",
            "berth/requeueIfPreempted": "true",
        },
        "podSpec": {
            "priorityClassName": priority_class,
            "containers": [{"name": "c", "image": "i", "resources": {"limits": limits}}],
        },
    }


@pytest.fixture
def flags(tmp_path):
    jobs = [job(3, 100, 10, "urgent"), job(1, 500), job(2, 50, 0, "armada-preemptible")]
    files = {
        "--nodes": NODES,
        "--config": CONFIG,
        "--jobs": json.dumps({"queue": "q", "jobSetId": "s", "jobs": jobs}),
    }
    for flag, text in files.items():
        (tmp_path / f"{flag[2:]}.yaml").write_text(text)
    return [f"{flag}={tmp_path / flag[2:]}.yaml" for flag in files]


def rows_of(path):
    with path.open(newline="") as file:
        return [list(row) for row in csv.reader(file)]


def test_each_run_has_a_row_with_its_devices_and_outcome(berth, flags, tmp_path):
    berth.json("simulate", *flags, "--runs", tmp_path / "runs.csv")
    assert rows_of(tmp_path / "runs.csv") == [
        ["job", "queue", "node", "gpus", "start", "end", "outcome"],
        ["1", "q", "n1", "0", "0", "500", "succeeded"],
        ["2", "q", "n1", "1 2", "0", "10", "preempted"],
        ["0", "q", "n1", "1 2 3", "10", "110", "succeeded"],
        ["2", "q", "n1", "1 2", "110", "160", "succeeded"],
    ]


def test_until_stops_the_clock(berth, flags, tmp_path):
    figures = berth.json("simulate", *flags, "--until", "110s", "--runs", tmp_path / "runs.csv")
    assert [row[5:] for row in rows_of(tmp_path / "runs.csv")[1:]] == [
        ["", "running"],
        ["10", "preempted"],
        ["110", "succeeded"],
        ["", "running"],
    ]
    assert figures["simulated_seconds"] == 110
    assert (figures["jobs_finished"], figures["jobs_unfinished"], figures["jobs_stuck"]) == (
        1,
        2,
        0,
    )
    assert figures["utilisation"] == pytest.approx((110 + 2 * 10 + 3 * 100) / (4 * 110), abs=1e-6)


def test_a_trace_counts_its_dropped_rows_and_a_name_stays_text(berth, tmp_path):
    trace = tmp_path / "trace.csv"
    trace.write_text('submission_time,duration,num_gpu,user\n0,0,1,a\n5,60,1,"=sum(1,2)"\n')
    runs = tmp_path / "runs.csv"
    berth.json("simulate", f"--jobs={trace}", "--node-count=1", "--queue-by=user", f"--runs={runs}")
    assert rows_of(runs)[1][:2] == ["1", "'=sum(1,2)"]


@pytest.mark.parametrize("name", ["", "-", "no/such/folder.csv", ".", "jobs.yaml"])
def test_runs_that_have_nowhere_to_go_are_refused_first(berth, flags, tmp_path, name):
    jobs = (tmp_path / "jobs.yaml").read_text()
    path = name if name in ("", "-") else tmp_path / name
    assert "--runs" in berth.error("simulate", *flags, "--runs", path)
    assert (tmp_path / "jobs.yaml").read_text() == jobs
