"""A job set's events: no gap, no repeat, and no cost for waiting."""

from itertools import islice
from pathlib import Path

import pytest

from harness import Postgres, Sandbox
from scripted import Client, StreamingExecutor, wire_job, wire_node
from wire import new_message

FINAL = ("succeeded", "cancelled")


@pytest.fixture
def client(sandbox: Sandbox, database: str) -> Client:
    return Client(sandbox.server(database))


def test_resuming_from_any_id_gives_the_rest(client: Client) -> None:
    for _ in range(3):
        client.cancel(*client.submit(wire_job(), wire_job()))
        client.submit(wire_job(), job_set="other")
    messages = client.events().replies
    assert len(messages) == 3 * 2 * 4
    assert len({message["id"] for message in messages}) == len(messages)
    for index, message in enumerate(messages):
        assert client.events(from_message_id=message["id"]).replies == messages[index + 1 :]


def test_a_watch_gets_what_a_replay_gets_whichever_call_wrote_it(client: Client) -> None:
    watch = client.watch()
    executor = StreamingExecutor(client, wire_node("n", cpu=40))
    jobs = client.submit(*[wire_job()] * 40)
    runs = executor.leases(40)
    for number, run in enumerate(runs):
        executor.requests.put({"reports": {"runs": [{"run_id": run, "kind": "SUCCEEDED"}]}})
        if number == 20:
            client.call("api.Node.CancelOnNode", name="n", executor="c")
    for job_id in jobs:
        assert client.state(job_id) in ("SUCCEEDED", "CANCELLED")
    replay = client.events().replies
    assert list(islice(watch, len(replay))) == replay
    ends = [event for m in replay for kind, event in m["message"].items() if kind in FINAL]
    assert sorted(event["jobId"] for event in ends) == sorted(jobs)


def test_stored_events_that_clients_cannot_see_do_not_stall_a_watch(
    client: Client, postgres: Postgres, database: str
) -> None:
    client.submit(wire_job())
    client.server.process.stop()
    # A zstd frame with one event of kind 99, as a later release might store it.
    pack = r"\x28b52ffd2004210000" + "0a020863"
    postgres.sql(
        database,
        f"""INSERT INTO events (job_set, position, pack)
            SELECT id, next_event_position + n, '{pack}'
            FROM job_sets, leader, generate_series(0, 499) n;
            UPDATE leader SET next_event_position = next_event_position + 500""",
    )
    client.server.restart()
    client = Client(client.server)
    watch = client.watch()
    client.cancel()
    kinds = [next(iter(message["message"])) for message in islice(watch, 4)]
    assert kinds == ["submitted", "queued", "cancelling", "cancelled"]


def test_a_thousand_watchers_share_threads_and_reads(client: Client) -> None:
    def threads() -> int:
        return len(list(Path(f"/proc/{client.server.process.popen.pid}/task").iterdir()))

    method = client.contract.methods["api.Event.GetJobSetEvents"]
    request = new_message(
        method.input_type, {"queue": "q", "id": "s", "watch": True}
    ).SerializeToString()
    start = client.channel.unary_stream("/api.Event/GetJobSetEvents")
    client.submit(wire_job())
    before = threads()
    watchers = [start(request, timeout=120) for _ in range(1000)]
    assert all(len(list(islice(watcher, 2))) == 2 for watcher in watchers)
    assert threads() < before + 50
    client.cancel()
    assert len({tuple(islice(watcher, 2)) for watcher in watchers}) == 1
    for watcher in watchers:
        watcher.cancel()


def test_a_watcher_that_stops_reading_holds_up_nobody(client: Client) -> None:
    stalled_client = Client(client.server)
    stalled = stalled_client.watch()
    bulky = wire_job(annotations={"filler": "x" * 50_000})
    jobs = [job_id for _ in range(8) for job_id in client.submit(*[bulky] * 50)]
    assert len(client.events().replies) == 2 * len(jobs)
    seen = [m["message"].get("queued", {}).get("jobId") for m in islice(stalled, 2 * len(jobs))]
    assert seen[1::2] == jobs


def test_what_is_missing_or_malformed_is_named(client: Client) -> None:
    assert client.events("none").replies == []
    assert client.events("none", errorIfMissing=True).code == "NOT_FOUND"
    assert client.events(queue="none").code == "NOT_FOUND"
    assert client.grpc("api.Event.Watch", {"queue": "q", "job_set_id": "none"}).code == "NOT_FOUND"
    refused = client.events(from_message_id="yesterday")
    assert refused.code == "INVALID_ARGUMENT"
    assert "yesterday" in refused.error
