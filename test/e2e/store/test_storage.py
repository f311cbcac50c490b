"""What Postgres holds: the schema, exact deduplication, and what a failed commit leaves."""

from concurrent.futures import ThreadPoolExecutor

from harness import Postgres, Sandbox, eventually, free_port
from scripted import Client, StreamingExecutor, wire_job, wire_node


def refusal_to_serve(sandbox: Sandbox, url: str) -> str:
    ports = ("--port", free_port(), "--http-port", free_port())
    return sandbox.berth.error("server", "--database", url, *ports)


def test_a_newer_schema_is_used_if_it_allows_that_and_refused_by_name_if_not(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    server = sandbox.server(database)
    [job_id] = Client(server).submit(wire_job())
    assert server.process.stop() == 0
    postgres.sql(database, "INSERT INTO schema_migrations VALUES (900, 1)")
    server.restart()
    assert Client(server).state(job_id) == "QUEUED"
    server.process.stop()
    postgres.sql(database, "INSERT INTO schema_migrations VALUES (901, 901)")
    assert "schema version 901, which is too new" in refusal_to_serve(sandbox, database)


def test_an_absent_postgres_is_named_without_its_password(sandbox: Sandbox) -> None:
    said = refusal_to_serve(sandbox, f"postgres://berth:hunter2@127.0.0.1:{free_port()}/berth")
    assert "Postgres is unavailable" in said and "hunter2" not in said


def test_a_client_id_makes_one_job_per_queue(sandbox: Sandbox, database: str) -> None:
    client = Client(sandbox.server(database))
    twice = [wire_job(client_id="a"), wire_job(client_id="b'; --"), wire_job(client_id="a")]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: client.submit(*twice, job_set=f"s{n % 2}"), range(16)))
    a, b, repeat = answers[0]
    assert a == repeat != b
    assert all(answer == answers[0] for answer in answers)
    assert len(client.events("s0").replies + client.events("s1").replies) == 2 * 2

    client.cancel(job_set="s0")
    client.server.process.kill()
    client.server.restart()
    assert Client(client.server).submit(*twice) == answers[0]


def test_nothing_of_a_refused_request_is_stored(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    client = Client(sandbox.server(database))
    refused = client.try_submit(wire_job(client_id="a"), wire_job(cpu="many"))
    assert refused.code == "INVALID_ARGUMENT" and "[1]" in refused.error
    for table in ("jobs", "spec_packs", "job_sets", "events"):
        assert postgres.sql(database, f"SELECT count(*) FROM {table}") == ["0"]


def test_a_failed_commit_leaves_nothing_behind(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    client = Client(sandbox.server(database))
    executor = StreamingExecutor(client, wire_node("n", cpu=1))
    first, second = client.submit(wire_job(), wire_job())
    [run] = executor.leases()
    executor.report(run, "RUNNING")

    postgres.sql(database, "ALTER TABLE events ADD CONSTRAINT broken CHECK (false) NOT VALID")
    executor.requests.put({"reports": {"runs": [{"run_id": run, "kind": "SUCCEEDED"}]}})
    assert executor.replies.exception().code().name == "UNAVAILABLE"
    assert (client.state(first), client.state(second)) == ("RUNNING", "QUEUED")

    postgres.sql(database, "ALTER TABLE events DROP CONSTRAINT broken")
    eventually(lambda: client.http("GET", "/readyz").status == 200)
    executor = StreamingExecutor(client, wire_node("n", cpu=1), runs=[run])
    executor.report(run, "SUCCEEDED")
    executor.leases()
    assert client.kinds(first).count("succeeded") == 1
    assert client.kinds(second) == ["submitted", "queued", "leased"]


def test_a_deposed_leader_stores_nothing(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    client = Client(sandbox.server(database))
    # The checkpointer stands for a rival's session, since it stays.
    postgres.sql(
        database,
        """UPDATE leader SET epoch = epoch + 1, expires_at = 'infinity', backend_pid =
           (SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer')""",
    )
    assert client.try_submit(wire_job()).code == "UNAVAILABLE"
    assert client.http("GET", "/readyz").status == 503
    assert postgres.sql(database, "SELECT count(*) FROM jobs") == ["0"]

    postgres.sql(database, "UPDATE leader SET expires_at = now()")
    eventually(lambda: client.try_submit(wire_job()).code == "OK")


def test_large_requests_are_deduplicated_too(sandbox: Sandbox, database: str) -> None:
    client = Client(sandbox.server(database))
    # After this many requests without a repeat, the server leaves the check to the unique index.
    singles = [client.submit(wire_job(client_id=f"single-{n}"))[0] for n in range(25)]
    fresh = client.submit(*[wire_job(client_id=f"fresh-{n}") for n in range(300)])
    mixed = [wire_job(client_id=name) for n in range(150) for name in (f"fresh-{n}", f"new-{n}")]
    answer = client.submit(*mixed, wire_job(client_id="single-3"), wire_job(client_id="new-0"))
    assert answer[:300:2] == fresh[:150] and answer[300:] == [singles[3], answer[1]]
    listed = [job["id"] for job in client.server.json("jobs", "--queue", "q", "--job-set", "s")]
    assert listed == sorted({*singles, *fresh, *answer}, reverse=True) and len(listed) == 475
    assert len(client.events().replies) == 2 * 475


def test_a_full_queue_takes_repeats_but_no_new_job(sandbox: Sandbox, database: str) -> None:
    config = sandbox.write("config.yaml", {"submission": {"maxQueuedJobsPerQueue": 3}})
    client = Client(sandbox.server(database, "--config", config))
    jobs = [wire_job(client_id=str(n)) for n in range(4)]
    assert "maxQueuedJobsPerQueue" in client.try_submit(*jobs).error
    ids = client.submit(*jobs[:3])
    assert client.try_submit(jobs[3]).code == "RESOURCE_EXHAUSTED"
    assert client.submit(*jobs[:3]) == ids
    StreamingExecutor(client, wire_node("n", cpu=1)).leases()
    assert client.try_submit(jobs[3]).code == "OK"


def test_a_restart_reads_only_live_jobs(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    def rows_read() -> int:
        # A session hands in its counts as it ends.
        sessions = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'berth'"
        eventually(
            lambda: not postgres.sql(database, f"{sessions} AND datname = current_database()")
        )
        return int(
            postgres.sql(
                database,
                "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname ~ 'job')"
                " + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname ~ 'job')",
            )[0]
        )

    client = Client(sandbox.server(database))
    client.submit(*[wire_job()] * 5000, job_set="history")
    client.cancel(job_set="history")
    client.submit(wire_job(), wire_job())
    client.server.process.stop()
    postgres.sql(database, "VACUUM")
    before = rows_read()
    client.server.restart()
    client.server.process.stop()
    assert "live_jobs=2 " in client.server.process.stderr.replace('"', "")
    assert 2 <= rows_read() - before < 50
