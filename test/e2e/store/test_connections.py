"""What the connection to Postgres must add to libpqxx."""

from urllib.parse import quote

import pytest

from harness import Postgres, Sandbox, eventually
from scripted import Client, wire_job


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
