"""When Postgres fails, callers hear of it, /readyz fails, and the server recovers by itself."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from chaos.database import Database
from harness import Postgres, Process, Sandbox, Server, eventually, free_port, missing
from scripted import Client, StreamingExecutor, wire_job, wire_node
from specs import job, job_file, node, node_list


@pytest.fixture
def own_postgres() -> Iterator[Postgres]:
    """Name it before the sandbox, so that it outlives the programs that use it."""
    with closing(Postgres()) as made:
        yield made


class Site:
    """A server with one job that must keep running, whatever happens."""

    def __init__(self, sandbox: Sandbox, url: str) -> None:
        self.flags = ("--config", sandbox.write("config.yaml", {"leaderLease": "3s"}))
        self.server = sandbox.server(url, *self.flags)
        self.client = Client(self.server)
        nodes = sandbox.write("nodes.json", node_list(node("n")))
        self.server.executor("--backend", "simulated", "--nodes", nodes)
        file = sandbox.write("job.json", job_file(job("sleep 3600"), queue="q", job_set="s"))
        [self.long_job] = self.server.submit(file)
        self.client.wait_for_state(self.long_job, "RUNNING")

    def is_ready(self) -> bool:
        return self.client.http("GET", "/readyz").status == 200

    def assert_refuses(self, cause: str) -> None:
        refused = self.client.try_submit(wire_job(client_id="retried"))
        assert refused.code == "UNAVAILABLE" and cause in refused.error
        eventually(lambda: not self.is_ready(), "/readyz to fail")
        assert self.client.http("GET", "/healthz").status == 200

    def assert_recovers(self) -> None:
        eventually(lambda: self.client.try_submit(wire_job(client_id="retried")).code == "OK")
        [job_id] = self.client.submit(wire_job(client_id="retried"))
        self.client.wait_for_state(job_id, "SUCCEEDED")
        assert self.is_ready()
        whole = ["submitted", "queued", "leased", "pending", "running", "succeeded"]
        assert self.client.kinds(job_id) == whole
        assert self.client.kinds(self.long_job) == whole[:-1]


def sessions_of_berth(postgres: Postgres, url: str, condition: str = "true") -> list[int]:
    query = f"SELECT pid FROM pg_stat_activity WHERE application_name = 'berth' AND {condition}"
    return list(map(int, postgres.sql(url, query)))


def test_the_server_outlives_a_restart_of_postgres(
    own_postgres: Postgres, sandbox: Sandbox
) -> None:
    site = Site(sandbox, own_postgres.new_database())
    own_postgres.stop()
    site.assert_refuses("Postgres")
    own_postgres.restart()
    site.assert_recovers()


def test_a_commit_that_is_stored_but_never_answered_makes_one_job(
    own_postgres: Postgres, sandbox: Sandbox
) -> None:
    url = own_postgres.new_database()
    site = Site(sandbox, url)
    # A commit that adds a job is flushed, and then waits for a standby that does not exist.
    own_postgres.sql(
        url,
        """CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN SET LOCAL synchronous_commit = on; RETURN NULL; END';
           CREATE TRIGGER hold AFTER INSERT ON jobs FOR EACH ROW EXECUTE FUNCTION hold()""",
    )
    for name, value in {"synchronous_commit": "local", "synchronous_standby_names": "no"}.items():
        own_postgres.sql(url, f"ALTER SYSTEM SET {name} = '{value}'")
        own_postgres.sql(url, "SELECT pg_reload_conf()")
        eventually(lambda: own_postgres.sql(url, f"SHOW {name}") == [value])  # noqa: B023
    file = sandbox.write("one.json", job_file(job(clientId="retried"), queue="q", job_set="s"))
    submit = site.server.start("submit", file)
    [pid] = eventually(lambda: sessions_of_berth(own_postgres, url, "wait_event = 'SyncRep'"))
    own_postgres.sql(url, f"SELECT pg_terminate_backend({pid})")
    submit.wait()
    site.assert_recovers()
    assert own_postgres.sql(url, "SELECT count(*) FROM jobs") == ["2"]


def test_hung_connections_are_given_up(own_postgres: Postgres, sandbox: Sandbox) -> None:
    url = own_postgres.new_database()
    site = Site(sandbox, url)
    hung = [*sessions_of_berth(own_postgres, url), own_postgres.process.popen.pid]
    for pid in hung:
        os.kill(pid, signal.SIGSTOP)
    try:
        site.assert_refuses("Postgres")
        status = site.client.grpc("api.Jobs.GetJobStatus", {"job_ids": [site.long_job]})
        assert status.code == "UNAVAILABLE"
        # New connections work again, while the old ones stay hung.
        os.kill(hung[-1], signal.SIGCONT)
        site.assert_recovers()
    finally:
        for pid in hung:
            os.kill(pid, signal.SIGCONT)


def test_a_demoted_primary_is_dropped_though_its_connections_survive(
    own_postgres: Postgres, sandbox: Sandbox
) -> None:
    url = own_postgres.new_database()
    site = Site(sandbox, url)

    def set_read_only(value: str) -> None:
        own_postgres.sql(url, f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        own_postgres.sql(url, "SELECT pg_reload_conf()")

    set_read_only("on")
    eventually(lambda: not site.is_ready(), "/readyz to fail")
    site.assert_refuses("read-only")
    set_read_only("off")
    site.assert_recovers()


@pytest.fixture
def pair() -> Iterator[Database]:
    with closing(Database()) as made:
        made.start()
        yield made


def test_a_url_with_several_hosts_follows_a_failover(pair: Database, sandbox: Sandbox) -> None:
    hosts = f"127.0.0.1:{pair.standby.port},127.0.0.1:{pair.primary.port}"
    site = Site(sandbox, f"postgresql://berth@{hosts}/postgres")
    pair.fail_over()
    site.assert_recovers()


@pytest.fixture
def small_disk(own_postgres: Postgres) -> Iterator[Path]:
    """16 MB that Postgres's user may write, mounted in a namespace that ends with the test."""
    script = "mkdir disk && mount -t tmpfs -o size=16m none disk && echo mounted && exec sleep 600"
    words = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    holder = Process(words, own_postgres.folder / "disk", **own_postgres.as_owner)
    eventually(lambda: holder.stdout or holder.popen.poll() is not None)
    if not holder.stdout:
        missing(f"the right to mount in a user namespace ({holder.stderr.strip()})")
    yield Path(f"/proc/{holder.popen.pid}/root{own_postgres.folder}/disk")
    holder.kill()


def test_a_full_disk_is_named_and_outlived(
    own_postgres: Postgres, small_disk: Path, sandbox: Sandbox
) -> None:
    admin = own_postgres.url("postgres")
    own_postgres.sql(admin, f"CREATE TABLESPACE small LOCATION '{small_disk}'")
    own_postgres.sql(admin, "CREATE DATABASE cramped TABLESPACE small")
    site = Site(sandbox, own_postgres.url("cramped"))

    filler = small_disk / "filler"
    fill = ["dd", "if=/dev/zero", f"of={filler}", "bs=4k"]
    subprocess.run(fill, capture_output=True, **own_postgres.as_owner)
    assert site.client.try_submit(*[wire_job()] * 200).code == "UNAVAILABLE"
    site.assert_refuses("disk is full")
    assert not any(site.is_ready() for _ in range(200))
    filler.unlink()
    site.assert_recovers()
    assert site.server.json("jobs", "--count") == {"running": 1, "succeeded": 1}


def start_pgbouncer(sandbox: Sandbox, postgres: Postgres) -> str:
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    port = free_port()
    settings = postgres.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\npostgres = host={postgres.folder} user=berth\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
    )
    bouncer = sandbox.start(program or missing("pgbouncer"), settings, **postgres.as_owner)
    bouncer.wait_for_text("process up")
    return f"postgresql://berth@127.0.0.1:{port}/postgres"


def leads(server: Server) -> bool:
    return "\nberth_leader 1\n" in server.get("/metrics")


def test_replicas_work_through_pgbouncer_in_transaction_mode(
    own_postgres: Postgres, sandbox: Sandbox
) -> None:
    url = start_pgbouncer(sandbox, own_postgres)
    site = Site(sandbox, url)
    standby = sandbox.server(url, *site.flags)
    for job_id in site.client.submit(*[wire_job()] * 300)[::100]:
        Client(standby).wait_for_state(job_id, "SUCCEEDED")
    # The two share sessions, which must not make one take the other's lease for its own.
    assert own_postgres.sql(own_postgres.url("postgres"), "SELECT epoch FROM leader") == ["1"]

    site.server.process.kill()
    eventually(lambda: leads(standby), "the standby to lead")
    site.server.restart()
    site.assert_recovers()


def test_a_server_that_was_frozen_gives_executors_their_full_grace(
    sandbox: Sandbox, database: str
) -> None:
    config = sandbox.write("config.yaml", {"leaderLease": "1s", "executorTimeout": "3s"})
    client = Client(sandbox.server(database, "--config", config))
    executor = StreamingExecutor(client, wire_node("n"))
    [job_id] = client.submit(wire_job())
    [run] = executor.leases()
    executor.report(run, "RUNNING")

    client.server.process.popen.send_signal(signal.SIGSTOP)
    time.sleep(3.5)
    client.server.process.popen.send_signal(signal.SIGCONT)
    client.server.process.wait_for_text("epoch=2")
    assert client.state(job_id) == "RUNNING"
