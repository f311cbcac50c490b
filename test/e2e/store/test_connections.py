"""What the connection to Postgres must add to libpqxx."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from harness import Postgres, Sandbox, eventually
from scripted import Client, wire_job
from specs import job, job_file, node, node_list


def test_a_setting_may_hold_quotes_and_spaces(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    name = r"it's a \ name"
    sandbox.server(f"{database}&application_name={quote(name)}")
    assert name in postgres.sql(database, "SELECT application_name FROM pg_stat_activity")


def test_a_missing_privilege_is_not_taken_for_an_outage(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    """The probe for a full disk makes a temporary table, which this user may not."""
    [name] = postgres.sql(database, "SELECT current_database()")
    postgres.sql(
        database,
        f"""CREATE ROLE modest LOGIN; GRANT ALL ON SCHEMA public TO modest;
            REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC""",
    )
    client = Client(sandbox.server(database.replace("berth@", "modest@")))
    assert len(client.submit(wire_job())) == 1


@pytest.mark.parametrize("table", ["jobs", "job_packs", "events"])
def test_a_large_batch_that_hangs_is_given_up(
    sandbox: Sandbox, postgres: Postgres, database: str, table: str
) -> None:
    config = sandbox.write("config.yaml", {"leaderLease": "2s"})
    client = Client(sandbox.server(database, "--config", config))
    postgres.sql(
        database,
        f"""CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS
              'BEGIN PERFORM pg_sleep(600); RETURN NULL; END';
            CREATE TRIGGER hang AFTER INSERT ON {table} EXECUTE FUNCTION hang()""",
    )
    jobs = [wire_job(client_id=str(number)) for number in range(1000)]
    refused = client.try_submit(*jobs)
    assert refused.code == "UNAVAILABLE" and "no answer for" in refused.error

    postgres.sql(
        database,
        """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
           WHERE datname = current_database() AND wait_event = 'PgSleep';
           DROP FUNCTION hang CASCADE""",
    )
    eventually(lambda: client.try_submit(*jobs).code == "OK")
    assert postgres.sql(database, "SELECT count(*) FROM jobs") == ["1000"]


def test_idle_readers_do_not_keep_the_server_from_a_connection_to_commit_on(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    postgres.sql(
        database,
        "CREATE ROLE limited LOGIN CONNECTION LIMIT 5; GRANT ALL ON SCHEMA public TO limited",
    )
    client = Client(sandbox.server(database.replace("berth@", "limited@")))
    client.submit(*[wire_job()] * 2000)
    ours = "FROM pg_stat_activity WHERE usename = 'limited'"

    def fill_every_slot() -> bool:
        with ThreadPoolExecutor(12) as threads:
            list(threads.map(lambda _: client.grpc("berth.v1.Jobs.GroupJobs"), range(48)))
        return postgres.sql(database, f"SELECT count(*) {ours}") == ["5"]

    eventually(fill_every_slot, "the readers to take every connection")
    # No new connection can be had, as if a reader took each slot that came free.
    postgres.sql(database, "ALTER ROLE limited CONNECTION LIMIT 1")
    drop = f"SELECT pg_terminate_backend(pid) {ours} AND pid = (SELECT backend_pid FROM leader)"
    eventually(lambda: postgres.sql(database, drop), "the commit connection")
    eventually(lambda: client.try_submit(wire_job()).code == "OK", "a commit")


def test_batches_shrink_until_a_slow_postgres_can_commit_them(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    server = sandbox.server(
        database, "--config", sandbox.write("config.yaml", {"leaderLease": "2s"})
    )
    server.run("queue", "create", "default")
    server.run("queue", "cordon", "default")
    server.submit(sandbox.write("jobs.json", job_file(*[job("sleep 600")] * 600)))
    nodes = node_list(*(node(f"n{number}", cpu=64) for number in range(6)))
    server.executor("--backend", "simulated", "--nodes", sandbox.write("nodes.json", nodes))
    server.wait_for_nodes(6)
    # All the leases together would take longer than the leader's.
    postgres.sql(
        database,
        """CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN PERFORM pg_sleep(0.004); RETURN NEW; END';
           CREATE TRIGGER slow BEFORE INSERT ON runs FOR EACH ROW EXECUTE FUNCTION slow()""",
    )
    eventually(lambda: server.run("queue", "uncordon", "default", code=None).returncode == 0)
    eventually(lambda: postgres.sql(database, "SELECT count(*) FROM runs") == ["600"], "all leases")
