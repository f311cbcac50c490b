"""Lists and reports come from a real streaming standby, and are never stale."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import pytest

from harness import Postgres, Sandbox, Server, eventually
from metrics import read_samples
from specs import job, job_file, node, node_list


@dataclass
class Pair:
    primary: Postgres
    standby: Postgres
    url: str
    standby_url: str


@pytest.fixture(scope="module")
def pair() -> Iterator[Pair]:
    with closing(Postgres()) as primary:
        url = primary.new_database()
        with closing(Postgres(standby_of=primary)) as standby:
            yield Pair(primary, standby, url, standby.url("test1"))


def reads(server: Server, database: str) -> float:
    counts = read_samples(server, "berth_history_reads_total")
    return sum(count for labels, count in counts if labels["database"] == database)


def submit_and_find(sandbox: Sandbox, server: Server) -> None:
    [job_id] = server.submit(sandbox.write("job.json", job_file(job())))
    assert server.json("jobs", "--limit", 1)[0]["id"] == job_id


def wait_for_standby(server: Server) -> None:
    before = reads(server, "standby")
    eventually(lambda: server.json("jobs") and reads(server, "standby") > before, "the standby")


def start(sandbox: Sandbox, url: str, read_url: str) -> Server:
    server = sandbox.server(url, "--read-database", read_url)
    server.run("queue", "create", "default", code=None)
    return server


def test_a_standby_answers_only_once_it_has_every_write(sandbox: Sandbox, pair: Pair) -> None:
    leader = start(sandbox, pair.url, pair.standby_url)
    follower = start(sandbox, pair.url, pair.standby_url)
    leader.executor("--backend", "simulated", "--nodes", sandbox.write("n", node_list(node("n"))))
    for server in (leader, follower):
        submit_and_find(sandbox, server)
        wait_for_standby(server)

    for command in (["jobs", "--count"], ["report"], ["usage"], ["latency"]):

        def is_read_there(command: list[str] = command) -> bool:
            before = reads(leader, "standby")
            leader.run(*command)
            return reads(leader, "standby") > before

        eventually(is_read_there, f"{command} from the standby")
    assert "--read-database" not in leader.process.stderr

    pair.standby.sql(pair.standby_url, "SELECT pg_wal_replay_pause()")
    try:
        state = "SELECT pg_get_wal_replay_pause_state()"
        eventually(lambda: pair.standby.sql(pair.standby_url, state) == ["paused"], "the pause")
        for server in (leader, follower):
            before = reads(server, "standby")
            submit_and_find(sandbox, server)
            assert reads(server, "standby") == before
    finally:
        pair.standby.sql(pair.standby_url, "SELECT pg_wal_replay_resume()")
    wait_for_standby(follower)


def test_the_primary_answers_while_the_standby_is_down(sandbox: Sandbox, pair: Pair) -> None:
    server = start(sandbox, pair.url, pair.standby_url)
    submit_and_find(sandbox, server)
    wait_for_standby(server)
    pair.standby.stop()
    try:
        submit_and_find(sandbox, server)
        assert "cannot read from --read-database" in server.process.stderr
    finally:
        pair.standby.restart()


@pytest.mark.parametrize("which", ["the primary", "another cluster's standby"])
def test_a_database_that_is_no_standby_is_never_read(
    sandbox: Sandbox, pair: Pair, database: str, which: str
) -> None:
    # The other cluster has Berth's tables too.
    sandbox.server(pair.url).process.stop()
    tables = "SELECT 1 FROM pg_tables WHERE tablename = 'leader'"
    eventually(lambda: pair.standby.sql(pair.standby_url, tables), "the tables")
    server = start(sandbox, database, database if which == "the primary" else pair.standby_url)
    submit_and_find(sandbox, server)
    assert reads(server, "standby") == 0
    assert "no streaming standby" in server.process.stderr


def test_a_url_that_cannot_be_read_is_refused(sandbox: Sandbox, database: str) -> None:
    said = sandbox.berth.error("server", "--database", database, "--read-database", "hunter2")
    assert "--read-database" in said
    assert "hunter2" not in said


def test_another_schema_of_the_same_database_is_never_read(sandbox: Sandbox, pair: Pair) -> None:
    sandbox.server(pair.url).process.stop()
    pair.primary.sql(pair.url, "CREATE SCHEMA second")
    schemas = "SELECT 1 FROM pg_namespace WHERE nspname = 'second'"
    eventually(lambda: pair.standby.sql(pair.standby_url, schemas), "the schema")
    server = start(sandbox, f"{pair.url}&options=-csearch_path%3Dsecond", pair.standby_url)
    submit_and_find(sandbox, server)
    assert "no streaming standby" in server.process.stderr
