"""Faults of the executor and of the node, one at a time. Berth's own pods are on that node too."""

import time
from collections.abc import Iterator
from datetime import datetime

import pytest

from real_node import pods
from real_node.installation import Installation, Job, patiently
from real_node.pods import EXITS_0_ON_TERM, container, pod

IDLER = {"podSpec": pod(container(EXITS_0_ON_TERM))}


@pytest.fixture(autouse=True)
def cancel_what_is_left(installation: Installation) -> Iterator[None]:
    yield
    installation.cancel_all()


def seconds_between(start: str, end: str) -> float:
    first, last = (datetime.fromisoformat(text.replace("Z", "+00:00")) for text in (start, end))
    return (last - first).total_seconds()


def wait_for_a_later_run_to_start(job: Job) -> None:
    patiently(lambda: job.describe()["runs"][-1]["state"] == "running", "the next run to start")


def test_what_happens_while_the_executor_is_away_is_told_as_it_was(
    installation: Installation,
) -> None:
    [deleted] = installation.submit(IDLER)
    deleted.wait_for_trap()
    # The finalizer keeps the pod for the executor to find.
    installation.api.patch(deleted.pod_path, {"metadata": {"finalizers": ["example.org/hold"]}})
    [short] = installation.submit({"podSpec": pod(container("sleep 6"))})
    patiently(lambda: short.pod_status().get("phase") in ("Running", "Succeeded"), "it to start")
    try:
        installation.stop_executor()
        installation.api.delete(deleted.pod_path)
        deleted.wait_for_phase("Succeeded")
        short.wait_for_phase("Succeeded")
        really = short.pod_status()["containerStatuses"][0]["state"]["terminated"]
        time.sleep(10)
    finally:
        installation.start_executor()
    try:
        patiently(lambda: deleted.describe()["runs"][0]["ended"], "its first run to end")
    finally:
        installation.api.patch(deleted.pod_path, {"metadata": {"finalizers": None}})

    [run] = short.ending()["runs"]
    assert run["state"] == "succeeded"
    assert seconds_between(run["started"], run["ended"]) == pytest.approx(
        seconds_between(really["startedAt"], really["finishedAt"]), abs=4
    )
    deleted.assert_gets_another_attempt()


def test_a_job_that_is_evicted_for_node_pressure_is_tried_again(installation: Installation) -> None:
    [job] = installation.submit({"podSpec": pod(container(pods.PRESS_NODE, memory="1700Mi"))})
    job.assert_gets_another_attempt()
    events = f"/api/v1/events?fieldSelector=reason=Evicted,involvedObject.name={job.pod_name}"
    assert "low on resource: memory" in str(installation.api.items(events))


@pytest.mark.parametrize("fault", ["reboot", "lose_power"])
def test_a_job_runs_again_after_its_node_goes_down(installation: Installation, fault: str) -> None:
    [job] = installation.submit(IDLER)
    job.wait_for_trap()
    getattr(installation.node, fault)()
    installation.wait_until_ready()
    job.assert_gets_another_attempt()
    wait_for_a_later_run_to_start(job)
