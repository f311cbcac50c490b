"""What is deleted and when, and what a backup brings back."""

import subprocess

from harness import Postgres, Sandbox, eventually, postgres_program
from scripted import Client, StreamingExecutor, wire_job, wire_node
from specs import job, job_file

KEEP_ALL = dict.fromkeys(["finishedJobs", "events", "logTails", "clientIds"], "0s")
HISTORY = [
    "jobs",
    "job_packs",
    "spec_packs",
    "runs",
    "log_tails",
    "run_usage",
    "events",
    "job_sets",
]


def keeping(sandbox: Sandbox, database: str, **ages: str) -> Client:
    config = sandbox.write("config.yaml", {"retention": KEEP_ALL | ages})
    return Client(sandbox.server(database, "--config", config))


def count(postgres: Postgres, database: str, table: str) -> int:
    return int(postgres.sql(database, f"SELECT count(*) FROM {table}")[0])


def run_one_job(client: Client, executor: StreamingExecutor, job_set: str = "s") -> str:
    [job_id] = client.submit(wire_job(client_id="once"), job_set=job_set)
    [run] = executor.leases()
    use = {"cpu": {"string": "1"}}
    executor.send_batch(usage=[{"run_id": run, "samples": 1, "peak": use, "mean": use}])
    executor.report(run, "SUCCEEDED", log_tail={"lines": "MjAzMCBoZWxsbwo="})
    return job_id


def test_history_goes_in_bounded_steps_and_leaves_nothing(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    client = keeping(sandbox, database)
    run_one_job(client, StreamingExecutor(client, wire_node("n")))
    client.submit(*[wire_job(cpu=2)] * 5000, job_set="many")
    client.cancel(job_set="many")
    assert all(count(postgres, database, table) > 0 for table in HISTORY)
    client.server.process.stop()
    postgres.sql(
        database,
        """CREATE TABLE deletions (transaction bigint);
           CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN INSERT INTO deletions SELECT txid_current(); RETURN NULL; END';
           CREATE TRIGGER note AFTER DELETE ON jobs FOR EACH ROW EXECUTE FUNCTION note();
           UPDATE leader SET next_pack = next_pack + 2000""",
    )

    client = keeping(sandbox, database, finishedJobs="1s", events="1s")
    tables = [*HISTORY, "scheduling_keys"]
    eventually(lambda: not any(count(postgres, database, table) for table in tables))
    steps = postgres.sql(database, "SELECT count(*) FROM deletions GROUP BY transaction")
    assert sum(map(int, steps)) == 5001 and max(map(int, steps)) <= 1024

    again = run_one_job(client, StreamingExecutor(client, wire_node("n")))
    assert client.kinds(again) == ["submitted", "queued", "leased", "utilisation", "succeeded"]


def test_a_place_goes_once_every_stored_job_is_newer_than_its_last_use(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    client = keeping(sandbox, database, logTails="1s")
    run_one_job(client, StreamingExecutor(client, wire_node("n")))
    postgres.sql(
        database, "INSERT INTO places VALUES (DEFAULT, now() - interval '3 days', 'old', 'c', '')"
    )
    nodes = "SELECT node FROM places WHERE pool = ''"
    eventually(lambda: postgres.sql(database, nodes) == ["n"], "the old place to go")


def test_a_live_job_keeps_all_that_is_its_own(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    client = keeping(sandbox, database, **dict.fromkeys(KEEP_ALL, "1s"))
    [earlier] = client.submit(wire_job(cpu=2))
    client.cancel(earlier)
    [live] = client.submit(wire_job(client_id="live"))
    [later] = client.submit(wire_job(cpu=3))
    client.cancel(later)
    eventually(lambda: count(postgres, database, "jobs") == 1 and not client.kinds(earlier))

    client.server.process.kill()
    client.server.restart()
    client = Client(client.server)
    assert client.submit(wire_job(client_id="live")) == [live]
    StreamingExecutor(client, wire_node("n")).leases()
    assert client.kinds(live) == ["submitted", "queued", "leased"]
    assert client.kinds(later) == ["submitted", "queued", "cancelling", "cancelled"]
    assert client.state(later) == "UNKNOWN"


def test_a_site_may_store_less_of_each_runs_output(sandbox: Sandbox) -> None:
    config = sandbox.write("config.json", {"retention": {"logTailBytes": 0}})
    server = sandbox.up("--config", config)
    [job_id] = server.submit(sandbox.write("jobs.json", job_file(job("seq 10000"))))
    server.run("wait", job_id)
    server.process.stop()
    server.restart()
    said = server.run("logs", job_id)
    assert said.stdout.endswith("\n10000\n") and len(said.stdout.split()) < 3000
    assert "only the end" in said.stderr


def test_log_tails_and_client_ids_may_go_before_their_jobs(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    client = keeping(sandbox, database, logTails="1s", clientIds="1s")
    first = run_one_job(client, StreamingExecutor(client, wire_node("n")))
    eventually(lambda: client.submit(wire_job(client_id="once")) != [first], "a free client id")
    eventually(lambda: count(postgres, database, "log_tails") == 0)
    assert client.state(first) == "SUCCEEDED"
    assert client.kinds(first)[-1] == "succeeded"


def test_a_restored_backup_keeps_its_runs_and_stops_newer_ones(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    server = sandbox.server(database)
    server.run("queue", "create", "default")
    executor = server.executor(
        "--backend", "process", "--resources", "cpu=2,memory=4Gi", "--data", "runs", "--name", "c"
    )

    def start(name: str, script: str) -> str:
        command = f"echo $$$$ >> {sandbox.folder}/{name}; {script}"
        [job_id] = server.submit(sandbox.write("job.json", job_file(job(command))))
        server.wait_for_state(job_id, "running")
        eventually((sandbox.folder / name).exists)
        return job_id

    def pids(name: str) -> list[str]:
        return (sandbox.folder / name).read_text().split()

    def is_alive(name: str) -> bool:
        return subprocess.call(["kill", "-0", pids(name)[-1]], stderr=subprocess.DEVNULL) == 0

    old = start("old", "exec sleep 600")
    ended = start("ended", f"until [ -e {sandbox.folder}/go ]; do sleep 0.1; done")
    dump = sandbox.folder / "backup"
    subprocess.run([postgres_program("pg_dump"), "-Fc", "-f", dump, database], check=True)
    (sandbox.folder / "go").touch()
    server.wait_for_state(ended, "succeeded")
    newer = start("newer", "exec sleep 600")

    # The steps of docs/database.md.
    server.process.stop()
    executor.stop()
    restored = postgres.new_database()
    subprocess.run([postgres_program("pg_restore"), "-d", restored, dump], check=True)
    server.process.env = dict(server.env, BERTH_DATABASE_URL=restored)
    server.restart()
    executor.start()

    eventually(lambda: not is_alive("newer"), "the run that the backup lacks to be stopped")
    assert newer not in [listed["id"] for listed in server.json("jobs")]
    server.wait_for_state(ended, "succeeded")
    assert len(pids("ended")) == 2
    assert server.state(old) == "running" and len(pids("old")) == 1 and is_alive("old")
    server.run("cancel", old)
    eventually(lambda: not is_alive("old"))


def test_a_parent_is_kept_while_a_child_waits_and_arrays_go_whole(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    client = keeping(sandbox, database, finishedJobs="1s", events="1s")
    parent, gate = (client.submit(wire_job(), job_set=name)[0] for name in ("parent", "gate"))
    ties = {"berth/array": "0-2999", "berth/afterFailure": parent, "berth/afterAny": gate}
    [array] = client.submit(wire_job(annotations=ties), job_set="child")
    client.cancel(job_set="parent")
    [unneeded] = client.submit(wire_job(), job_set="unneeded")
    client.cancel(job_set="unneeded")
    eventually(lambda: client.state(unneeded) == "UNKNOWN", "history to go")
    client.server.process.kill()
    client.server.restart()
    assert gate in client.server.run("why", array).stdout
    client.server.run("cancel", gate, array)
    tables = [*HISTORY, "arrays", "conditions"]
    eventually(lambda: not any(count(postgres, database, table) for table in tables))
