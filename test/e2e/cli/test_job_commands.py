"""Submitting, finding and steering jobs on a simulated cluster."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Sandbox, Server, eventually
from specs import Object, gang, job, job_file, node, node_list

FOREVER = "sleep 3600"
PREEMPTIBLE = {"priorityClassName": "armada-preemptible"}
UNKNOWN_JOB = "01jq3x5v8k2m9c4t7w6y0zr1ab"


@pytest.fixture(scope="module")
def up(module_sandbox: Sandbox) -> Server:
    nodes = node_list(node("c1", "cpu", cpu=64), node("g1", "gpu", gpus=8))
    return module_sandbox.up("--nodes", module_sandbox.write("nodes.json", nodes))


class JobSet:
    """A test's own job set."""

    def __init__(self, up: Server, name: str) -> None:
        self.up, self.name = up, name
        self.flags = ["--queue", "default", "--job-set", name]

    def file(self, *jobs: Object) -> Path:
        return self.up.sandbox.write("jobs.json", job_file(*jobs, job_set=self.name))

    def submit(self, *jobs: Object) -> list[str]:
        return self.up.submit(self.file(*jobs))

    def start(self, spec: Object) -> str:
        [job_id] = self.submit(spec)
        self.up.wait_for_state(job_id, "running")
        return job_id

    def counts(self) -> Object:
        return dict(self.up.json("jobs", *self.flags, "--count"))


@pytest.fixture
def jobs(up: Server, request: pytest.FixtureRequest) -> Iterator[JobSet]:
    yield JobSet(up, request.node.name)
    up.run("cancel", "--queue", "default", "--all")
    eventually(lambda: up.json("clusters")[0]["runs"] == 0, "the cluster to empty")


def test_submit_prints_ids_in_file_order(up: Server, jobs: JobSet) -> None:
    file = jobs.file(*(job(priority=number) for number in range(3)))
    ids = up.run("submit", file, "--wait").stdout.split()
    assert [up.json("describe", each)["priority"] for each in ids] == [0, 1, 2]


def test_submit_reads_standard_input_and_takes_names_from_flags(up: Server, jobs: JobSet) -> None:
    text = json.dumps({"jobs": [job()]})
    assert "give --queue" in up.error("submit", "-", stdin=text)
    up.run("submit", "-", *jobs.flags, "--wait", stdin=text)
    assert jobs.counts() == {"succeeded": 1}


def test_a_key_makes_a_submission_safe_to_repeat(up: Server, jobs: JobSet) -> None:
    file = jobs.file(job(), job())
    assert up.submit(file, "--key", "once") == up.submit(file, "--key", "once") != up.submit(file)


def test_nothing_of_a_long_file_is_stored_if_its_last_job_is_bad(up: Server, jobs: JobSet) -> None:
    file = jobs.file(*[job()] * 2100, job(pod={"priorityClassName": "royal"}))
    assert re.search(r"jobs.json:\d+: jobs\[2100\].*royal", up.error("submit", file))
    assert jobs.counts() == {}


def test_unknown_keys_warn_or_under_strict_refuse(up: Server, jobs: JobSet) -> None:
    file = jobs.file(job(priorty=1))
    assert "priority" in up.error("submit", file, "--strict")
    assert jobs.counts() == {}
    assert "warning: " in up.run("submit", file).stderr


def test_a_dry_run_says_what_would_happen_and_stores_nothing(up: Server, jobs: JobSet) -> None:
    file = jobs.file(job(gpus=8), job(gpus=8), job(gpus=9))
    starts, waits, rejected = up.json("submit", file, "--dry-run")

    assert (starts["would_start"], starts["pool"], starts["node"]) == (True, "gpu", "g1")
    assert (waits["would_start"], waits["would_be_rejected"]) == (False, False)
    assert rejected["would_be_rejected"]
    table = up.run("submit", file, "--dry-run").stdout
    assert re.search("start on local/g1.*\n.*wait: .*\n.*be rejected: .*9 GPUs", table)
    assert jobs.counts() == {}


def test_pools_answers_for_a_file_and_for_a_stored_job(up: Server, jobs: JobSet) -> None:
    answers = up.json("pools", jobs.file(job(), job(gpus=1), job(gpus=9)))
    assert [answer["pools"] for answer in answers] == [["cpu", "gpu"], ["gpu"], []]
    assert [answer["pool"] for answer in answers] == ["cpu", "gpu", None]
    assert answers == up.json("pools", "jobs.json", "--nodes", "nodes.json")
    assert up.json("pools", jobs.start(job(FOREVER, gpus=1)))[0]["pool"] == "gpu"


def test_jobs_filters_and_pages(up: Server, jobs: JobSet) -> None:
    ids = jobs.submit(*[job()] * 600, job("exit 1", gpus=1))
    up.run("wait", *jobs.flags, code=1)

    assert [each["id"] for each in up.json("jobs", *jobs.flags)] == ids[::-1]
    assert jobs.counts() == {"succeeded": 600, "failed": 1}
    assert [each["id"] for each in up.json("jobs", *jobs.flags, "--state", "failed")] == ids[-1:]
    table = up.run("jobs", *jobs.flags)
    assert len(table.stdout.splitlines()) == 51
    assert "--all" in table.stderr
    assert "there is no queue" in up.error("jobs", "--queue", "defualt")


def test_describe_shows_the_spec_and_each_attempt(up: Server, jobs: JobSet) -> None:
    [job_id] = jobs.submit(job("exit 3", gpus=2))
    up.run("wait", job_id, code=1)

    described = up.json("describe", job_id.upper())
    assert [(run["node"], run["exit_code"]) for run in described["runs"]] == [("g1", 3)]
    assert described["spec"]["podSpec"]["containers"][0]["command"][-1] == "exit 3"
    assert re.search(r"Exit code: +3\n(.*\n)+.* local/g1", up.run("describe", job_id).stdout)


@pytest.mark.parametrize("command", ["describe", "why", "logs", "watch", "wait", "cancel", "jobs"])
def test_an_unknown_job_is_an_error(up: Server, command: str) -> None:
    assert UNKNOWN_JOB in up.error(command, UNKNOWN_JOB)


def test_wait_tells_success_from_failure_and_timeout(up: Server, jobs: JobSet) -> None:
    good, bad, slow = jobs.submit(job(), job("exit 1"), job(FOREVER))
    assert up.run("wait", good).stdout == "1 succeeded\n"
    assert bad in up.run("wait", good, bad, code=1).stderr
    up.run("wait", slow, "--timeout", "100ms", code=124)


def test_watch_follows_a_job_to_its_end_and_resumes(up: Server, jobs: JobSet) -> None:
    job_id, _ = jobs.submit(job("sleep 0.3"), job())
    lines = up.run("watch", job_id, "-o", "json").stdout.splitlines()
    events = [json.loads(line) for line in lines]
    kinds = ["submitted", "queued", "leased", "pending", "running", "succeeded"]
    assert [event["event"] for event in events] == kinds

    rest = up.run("watch", job_id, "--from", events[3]["position"]).stdout.splitlines()
    assert [line.split()[2] for line in rest] == kinds[4:]
    assert up.run("watch", "default", jobs.name, "--until-done").stdout.count("succeeded") == 2


def test_cancel_takes_ids_a_state_or_a_job_set(up: Server, jobs: JobSet) -> None:
    running = jobs.start(job(FOREVER, gpus=8))
    first, *_ = jobs.submit(*[job(gpus=8)] * 3)

    assert up.run("cancel", first, "--reason", "typo").stdout == "Cancelled 1 job.\n"
    assert "typo" in up.json("describe", first)["reason"]
    assert "had already ended" in up.run("cancel", first).stderr
    assert up.json("cancel", *jobs.flags, "--state", "queued") == {"jobs": 2}
    assert up.state(running) == "running"
    assert up.json("cancel", *jobs.flags) == {"jobs": 1}
    assert jobs.counts() == {"cancelled": 4}


def test_preempt_takes_only_what_is_preemptible(up: Server, jobs: JobSet) -> None:
    solid, soft = jobs.start(job(FOREVER)), jobs.start(job(FOREVER, pod=PREEMPTIBLE))
    assert "not preemptible" in up.error("preempt", solid)
    up.run("preempt", soft, "--reason", "repairs")
    assert (up.state(solid), up.state(soft)) == ("running", "preempted")


def test_a_preempted_job_can_go_back_to_its_queue(up: Server, jobs: JobSet) -> None:
    flags = ["--priority-class", "armada-preemptible", "--requeue", "--detach"]
    job_id = up.run("run", *flags, "--", "sleep", 3600).stdout.strip()
    up.wait_for_state(job_id, "running")
    up.run("preempt", job_id)
    up.wait_for_state(job_id, "running")
    assert [run["state"] for run in up.json("describe", job_id)["runs"]] == ["preempted", "running"]


def test_reprioritize_changes_who_starts_next(up: Server, jobs: JobSet) -> None:
    holder = jobs.start(job(FOREVER, gpus=8))
    early, late = jobs.submit(*[job(FOREVER, gpus=8, priority=5)] * 2)
    up.run("reprioritize", late, "--priority", 1)
    up.run("cancel", holder)
    up.wait_for_state(late, "running")
    assert up.state(early) == "queued"


def test_a_gang_that_is_sent_again_keeps_its_ids(jobs: JobSet) -> None:
    members = [job(FOREVER, annotations=gang("twice", 2), clientId=f"twice-{n}") for n in range(2)]
    first = jobs.submit(members[0])
    assert jobs.submit(*members)[:1] == first
    assert jobs.submit(*members) == jobs.submit(*members)


def test_why_counts_the_members_of_an_incomplete_gang(up: Server, jobs: JobSet) -> None:
    member, *_ = jobs.submit(*[job(annotations=gang("short", 4))] * 3)
    assert "3 of 4" in up.run("why", member).stdout
    assert "3 of 4" in up.run("describe", member).stdout


def test_outside_text_cannot_drive_the_terminal(up: Server, jobs: JobSet) -> None:
    hostile = "\x1b[2J\x9b1m\rx\ny"
    job_id = jobs.start(job(f"{FOREVER} # {hostile}", clientId=hostile))
    up.run("cancel", job_id, "--reason", hostile)
    for command in ("describe", "jobs", "why", "watch", "wait"):
        done = up.run(command, job_id, code=None)
        assert not re.search("[\x1b\x9b]|^[xy]", done.stdout + done.stderr, re.MULTILINE), command
    assert up.json("describe", job_id)["client_id"] == hostile


def test_a_file_beyond_one_request_is_tried_in_parts_with_a_warning(sandbox: Sandbox) -> None:
    config = sandbox.write("config.json", {"limits": {"maxJobsPerRequest": 2}})
    nodes = sandbox.write("nodes.json", node_list(node("only", cpu=8)))
    server = sandbox.up("--config", config, "--nodes", nodes)
    for documents, starts, is_cut in ((2, 1, False), (3, 3, True)):
        text = "\n---\n".join([json.dumps(job_file(job(cpu=8)))] * documents)
        said = server.run("submit", sandbox.write("jobs.yaml", text), "--dry-run")
        assert said.stdout.count("start on") == starts
        assert ("each as if it came alone" in said.stderr) == is_cut
