"""The placement score, as `berth simulate` shows it."""

import json

import pytest

from specs import job, job_file, node, node_list


def timed(arrival, seconds, **wanted):
    times = {"berth/simulatedArrival": f"{arrival}s", "berth/simulatedDuration": f"{seconds}s"}
    return job(annotations=times, **wanted)


@pytest.mark.parametrize(("score", "wait"), [(None, 0), ("keepGpusUsable", 0), ("bestFit", 6900)])
def test_a_job_without_gpus_strands_none_that_are_busy_for_now(berth, tmp_path, score, wait):
    files = {
        "nodes": node_list(node("plain", cpu=48), node("accelerated", cpu=32, gpus=4)),
        "jobs": job_file(
            timed(0, 300, cpu=8, gpus=4), timed(100, 7200, cpu=20), timed(400, 300, cpu=16, gpus=4)
        ),
        "config": {"scheduling": {"placementScore": score} if score else {}},
    }
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    figures = berth.json("simulate", *(f"--{name}={tmp_path / name}.json" for name in files))
    assert (figures["jobs_finished"], figures["max_wait_seconds"]) == (3, wait)
