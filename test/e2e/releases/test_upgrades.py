"""Today's program against what each release left behind: its database, executor and contract."""

import base64
import queue
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import PATIENCE, ROOT, Postgres, Sandbox, eventually, postgres_program
from releases import evidence, lab
from scripted import Client, StreamingExecutor, wire_job, wire_node
from specs import node, node_list
from wire import Api, new_message

# The earliest releases had nothing of lab.py, and no settings to record.
WITH_LAB = [release for release in evidence.RELEASES if (release / "config.json").exists()]

# Field 1000, holding "new": what a later release might add to a message.
UNKNOWN_FIELD = b"\xc2\x3e\x03new"


def released_lines(release: Path) -> set[str]:
    return set((release / "contract.txt").read_text().splitlines())


def current_lines(api: Api) -> set[str]:
    files = evidence.proto_files(ROOT / "proto", api.server.sandbox.folder)
    return set(evidence.contract_lines(api.contract, files))


def fields_added(release: Path, api: Api) -> set[str]:
    added = [line.split() for line in current_lines(api) - released_lines(release)]
    return {words[3].replace("_", "").lower() for words in added if words[0] == "field"}


def as_then(now: Any, then: Any, added: set[str]) -> Any:
    """`now` without the fields that the release lacked."""
    if isinstance(now, dict) and isinstance(then, dict):
        kept = [key for key in now if key in then or key.lower() not in added]
        return {key: as_then(now[key], then.get(key), added) for key in kept}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [as_then(a, b, added) for a, b in zip(now, then, strict=True)]
    return now


@pytest.fixture(params=evidence.RELEASES, ids=lambda path: path.name)
def release(request: pytest.FixtureRequest) -> Path:
    return Path(request.param)


@pytest.fixture
def upgraded(release: Path, sandbox: Sandbox, database: str) -> Api:
    restore = [postgres_program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-d", database]
    subprocess.run([*restore, "-f", release / "dump.sql"], check=True, capture_output=True)
    settings = evidence.read_json(release, "config.json") if release in WITH_LAB else {}
    config = sandbox.write("config.json", settings | evidence.KEEP_FOR_EVER)
    return Api(sandbox.server(database, "--config", config))


def test_every_job_queue_and_event_reads_as_it_did(release: Path, upgraded: Api) -> None:
    then, now = evidence.read_json(release, "answers.json"), evidence.everything_stored(upgraded)
    assert len({job.get("state") for job in then["jobs"]}) == 9
    added = fields_added(release, upgraded)
    for part in then:
        assert as_then(now[part], then[part], added) == then[part], part


def test_the_accounts_are_filled_from_the_stored_runs(
    upgraded: Api, postgres: Postgres, database: str
) -> None:
    eventually(lambda: not postgres.sql(database, "SELECT 1 FROM unsummed_runs"), "the sums")
    ended = """SELECT sum(millis(ended_at) - millis(started_at)), count(*) FROM runs
               WHERE ended_at >= started_at"""
    summed = "SELECT sum(amount_seconds), sum(first_runs) FROM daily_use WHERE resource = 'pods'"
    [millis, runs], [pod_millis, jobs] = (
        postgres.sql(database, sql)[0].split("|") for sql in (ended, summed)
    )
    assert float(pod_millis) == pytest.approx(float(millis)) and 0 < int(jobs) <= int(runs)
    assert sum(
        row["jobs"] for row in upgraded.server.json("report", "--from", "2020-01-01")
    ) >= int(jobs)


def test_earlier_jobs_are_found_by_their_places(upgraded: Api) -> None:
    jobs = upgraded.grpc("berth.v1.Jobs.ListJobs", {}).reply["jobs"]
    placed = [job for job in jobs if "latestRun" in job]
    place = {name: placed[0]["latestRun"][name] for name in ("pool", "cluster", "node")}
    found = upgraded.grpc("berth.v1.Jobs.ListJobs", {"filter": place}).reply["jobs"]
    assert found == [job for job in placed if place.items() <= job["latestRun"].items()]


def test_work_goes_on_where_it_stood(release: Path, upgraded: Api) -> None:
    then, client = evidence.read_json(release, "answers.json"), Client(upgraded.server)
    details = {id: d for id, d in then["details"][0]["jobDetails"].items() if d["queue"] == "q"}
    ids = {each["jobSpec"].get("clientId"): job_id for job_id, each in details.items()}
    for name in ("succeeded", "queued"):
        assert client.submit(wire_job(client_id=name)) == [ids[name]]

    live = [d for d in details.values() if d.get("state") in ("LEASED", "PENDING", "RUNNING")]
    runs = [each["latestRunId"] for each in live]
    executor = StreamingExecutor(client, wire_node("n", cpu=8), runs=runs)
    for run in runs:
        executor.report(run, "SUCCEEDED")
    executor.leases()
    assert [client.state(each["jobId"]) for each in live] == ["SUCCEEDED"] * 5

    # A watcher that resumes from before the upgrade gets just what has happened since.
    old = then["events"]["q/s"]
    new = client.events(from_message_id=old[-1]["id"]).replies
    assert as_then(client.events().replies, old + new, fields_added(release, client)) == old + new
    assert new[-1]["message"]["leased"]["jobId"] == ids["queued"]


@pytest.mark.parametrize("release", WITH_LAB, ids=lambda path: path.name)
def test_arrays_holds_and_shared_gpus_go_on_where_they_stood(release: Path, upgraded: Api) -> None:
    then, client = evidence.read_json(release, "answers.json"), Client(upgraded.server)
    live = [job for job in then["jobs"] if job["jobSet"] == "lab" and job.get("state") == "RUNNING"]
    executor = lab.connect(client, [job["latestRun"]["runId"] for job in live])
    server = client.server

    def states(name: str) -> dict[str, int]:
        return dict(server.json("jobs", name, "--count"))

    # The two sharers leave a tenth of their GPU.
    [shared] = {gpu for job in server.json("jobs", "--name", "notebook") for gpu in job["gpus"]}
    for part, joins_them in (("0.1", True), ("0.05", False)):
        lab.submit(client, "vision", lab.named("late", {"gpu-fraction": part}))
        lab.start(executor, 1)
        assert (server.json("jobs", "late")[0]["gpus"] == [shared]) == joins_them

    assert states("sweep") == {"succeeded": 1, "running": 2, "queued": 2}
    for job in live:
        if "arrayId" in job:
            executor.report(job["latestRun"]["runId"], "SUCCEEDED")
    last_tasks = lab.start(executor, 2)
    assert states("summary") == states("alarm") == {"queued": 1}
    for run in last_tasks:
        executor.report(run, "SUCCEEDED")
    lab.start(executor, 1)
    assert states("summary") == {"running": 1}
    eventually(lambda: states("alarm") == {"cancelled": 1}, "the needless job to be cancelled")

    assert states("on-hold") == {"queued": 1}
    server.run("release", "on-hold")
    lab.start(executor, 1)
    assert states("on-hold") == {"running": 1}
    assert [each["name"] for each in server.json("nodes") if each["sickness"]] == ["sick"]


def recorded(release: Path, side: str, later: bool) -> list[bytes]:
    messages = map(base64.b64decode, evidence.read_json(release, "conversation.json")[side])
    return [message + UNKNOWN_FIELD * later for message in messages]


def stream_types(api: Api) -> tuple[Any, Any]:
    method = api.contract.methods["berth.v1.Executors.Connect"]
    return new_message(method.input_type), new_message(method.output_type)


@pytest.mark.parametrize("later", [False, True], ids=["as released", "with later additions"])
def test_the_server_serves_that_releases_executor(
    release: Path, sandbox: Sandbox, database: str, later: bool
) -> None:
    client = Client(sandbox.server(database))
    [job_id] = client.submit(wire_job())
    old_run = evidence.read_json(release, "conversation.json")["run"].encode()
    messages = recorded(release, "executor", later)
    opening = next(n for n, message in enumerate(messages) if old_run in message)
    outbox: queue.Queue[bytes | None] = queue.Queue()
    answers = client.channel.stream_stream(
        evidence.CONNECT, response_deserializer=stream_types(client)[1].FromString
    )(iter(outbox.get, None), timeout=PATIENCE)

    for message in messages[:opening] + [UNKNOWN_FIELD] * later:
        outbox.put(message)
    run = next(each for each in answers if each.leases.leases).leases.leases[0].lease.job_run_id
    for message in messages[opening:]:
        outbox.put(message.replace(old_run, run.encode()))
    client.wait_for_state(job_id, "SUCCEEDED")
    outbox.put(None)
    list(answers)
    assert client.server.run("logs", job_id).stdout == "from the past\n"


@pytest.mark.parametrize("later", [False, True], ids=["as released", "with later additions"])
def test_the_executor_obeys_that_releases_server(
    release: Path, sandbox: Sandbox, database: str, later: bool
) -> None:
    up, down = stream_types(Api(sandbox.server(database)))
    leases = [m for m in recorded(release, "server", later) if down.FromString(m).leases.leases]
    reports: queue.Queue[Any] = queue.Queue()

    def answer(messages: Iterator[bytes]) -> Iterator[bytes]:
        yield from [UNKNOWN_FIELD] * later + leases
        for message in map(up.FromString, messages):
            for report in message.reports.runs:
                reports.put(report)
            if message.HasField("reports"):
                sequence = {"sequence": message.reports.sequence}
                yield type(down)(acknowledgement=sequence).SerializeToString()

    nodes = sandbox.write("nodes.json", node_list(node("recorded")))
    with evidence.serving_executors(answer) as address:
        flags = ("--backend", "simulated", "--nodes", nodes, "--server", address)
        executor = sandbox.berth.start("executor", *flags)
        *_, last = [reports.get(timeout=PATIENCE) for _ in ("pending", "running", "succeeded")]
        executor.stop()
    assert last.run_id == evidence.read_json(release, "conversation.json")["run"]
    assert last.kind == last.SUCCEEDED and last.log_tail.lines.endswith(b" from the past\n")


def test_no_field_method_or_route_has_changed_or_gone(
    release: Path, sandbox: Sandbox, database: str
) -> None:
    assert sorted(released_lines(release) - current_lines(Api(sandbox.server(database)))) == []


def test_no_released_migration_has_changed_or_gone(release: Path) -> None:
    then = evidence.read_json(release, "migrations.json")
    assert dict(list(evidence.migration_digests().items())[: len(then)]) == then


def test_its_jobs_can_be_named_as_parents(release: Path, upgraded: Api) -> None:
    then, client = evidence.read_json(release, "answers.json"), Client(upgraded.server)
    parents = {job.get("state", "QUEUED"): job["jobId"] for job in then["jobs"]}
    children = {
        state: client.submit(wire_job(annotations={"berth/after": parents[state]}))[0]
        for state in ("SUCCEEDED", "FAILED", "RUNNING")
    }
    client.wait_for_state(children["FAILED"], "CANCELLED")
    for state, waits in (("SUCCEEDED", False), ("RUNNING", True)):
        assert (parents[state] in client.server.run("why", children[state]).stdout) == waits
    assert client.state(children["SUCCEEDED"]) == "QUEUED"
