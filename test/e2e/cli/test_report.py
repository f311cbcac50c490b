"""`berth report`, on runs whose times the test knows."""

import csv
import io
from typing import Any

import pytest

from harness import Postgres, Sandbox, Server, eventually
from specs import job, job_file, node, node_list

# Three runs of 2 CPUs, 4 GiB and a GPU. The first two are attempts of one job, in the year 2025.
SPANS = [
    ("01-30 22:30", "02-01 01:00"),
    ("02-01 06:00", "02-01 06:15"),
    ("02-01 06:10", "02-01 06:40"),
]


def start(sandbox: Sandbox, database: str, kept: str) -> Server:
    config = sandbox.write("config.json", {"retention": {"finishedJobs": kept}})
    return sandbox.server(database, "--config", config)


def gpu_hours(server: Server, *flags: str) -> list[tuple[object, ...]]:
    rows = server.json("report", *flags)
    return [(*list(row.values())[:-4], pytest.approx(row["gpu_hours"])) for row in rows]


def test_hours_are_split_at_edges_and_outlive_their_jobs(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    server = start(sandbox, database, "0")
    server.run("queue", "create", "=lab")
    server.run("queue", "create", "team, x", "--parent", "=lab")
    server.executor(
        "--backend", "simulated", "--nodes", sandbox.write("n.json", node_list(node("n", gpus=1)))
    )
    size: dict[str, Any] = {"cpu": 2, "memory": "4Gi", "gpus": 1}
    retried = job("exit 1", **size, annotations={"berth/retries": "1"}, labels={"project": "p"})
    file = job_file(retried, job(**size), queue="team, x")
    first, second = server.submit(sandbox.write("jobs.json", file))
    server.run("wait", first, second, code=1)
    runs = [run["id"] for each in (first, second) for run in server.json("describe", each)["runs"]]
    server.process.stop()
    for number, (run, (began, ended)) in enumerate(zip(runs, SPANS, strict=True)):
        # An id begins with the time of its lease.
        postgres.sql(
            database,
            f"""UPDATE runs SET id = '0190{number:028}', started_at = '2025-{began}Z',
            ended_at = '2025-{ended}Z' WHERE id = '{run}'""",
        )
    postgres.sql(
        database,
        f"""TRUNCATE hourly_use, daily_use, unsummed_runs;
        INSERT INTO run_usage VALUES ('0190{2:028}', 'nvidia.com/gpu', 4, 1, 1, now());
        INSERT INTO unsummed_runs (stored_at, weight, runs)
        SELECT 'infinity', 1, array_agg(id) FROM runs""",
    )
    server.restart()

    def check_ranges() -> None:
        assert gpu_hours(server, "--by", "day", "--from", "2025-01") == [
            ("2025-01-30", 1, 1.5),
            ("2025-01-31", 1, 24),
            ("2025-02-01", 2, 1.75),
        ]
        assert gpu_hours(server, "--by", "month,label:project", "--from", "2025-01-31T12:20") == [
            ("2025-01", "p", 1, 11 + 2 / 3),
            ("2025-02", None, 1, 0.5),
            ("2025-02", "p", 1, 1.25),
        ]
        assert (
            gpu_hours(server, "--from", "2025-02-01T06:05", "--until", "2025-02-01T06:20")[0][2]
            == 1 / 3
        )
        assert gpu_hours(server, "--month", "2025-03") == []
        table = server.run(
            "report", "--by", "parent,queue,pool", "--month", "2025-02", "-o", "csv"
        ).stdout
        assert list(csv.reader(io.StringIO(table))) == [
            [
                "parent",
                "queue",
                "pool",
                "jobs",
                "cpu_hours",
                "memory_gib_hours",
                "gpu_hours",
                "idle_gpu_hours",
            ],
            ["'=lab", "team, x", "default", "2", "3.5", "7", "1.75", "0.375"],
        ]

    check_ranges()
    postgres.sql(database, "UPDATE unsummed_runs SET stored_at = now()")
    eventually(lambda: not postgres.sql(database, "SELECT 1 FROM unsummed_runs"), "the sums")
    check_ranges()
    server.process.stop()
    server = start(sandbox, database, "1s")
    eventually(lambda: not postgres.sql(database, "SELECT 1 FROM runs"), "retention")
    check_ranges()

    assert "is no key" in server.error("report", "--by", "team")
    assert "not after the start" in server.error("report", "--from", "1h", "--until", "2h")
    assert "no queue" in server.error("report", "--queue", "typo")


def test_a_live_run_counts_up_to_now_and_once(sandbox: Sandbox) -> None:
    up = sandbox.up("--nodes", sandbox.write("nodes.json", node_list(node("n"))))
    job_id = up.run("run", "-d", "--cpu", 1, "--", "sleep", 600).stdout.strip()
    [live] = eventually(
        lambda: [row for row in up.json("report", "--from", "1h") if row["cpu_hours"]], "some use"
    )
    up.run("cancel", job_id)
    [ended] = up.json("report", "--from", "1h")
    assert ended["jobs"] == live["jobs"] == 1 and ended["cpu_hours"] > live["cpu_hours"]
    assert up.json("report", "--from", "1h") == [pytest.approx(ended)]


def test_a_live_run_is_split_at_edges_and_its_job_counts_once(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    server = start(sandbox, database, "0")
    server.run("queue", "create", "lab")
    nodes = sandbox.write("n.json", node_list(node("n", gpus=2)))
    server.executor("--backend", "simulated", "--nodes", nodes)
    lasting: dict[str, Any] = {"gpus": 1, "annotations": {"berth/simulatedDuration": "1h"}}
    file = job_file(job(**lasting, labels={"project": "p"}), job(**lasting), queue="lab")
    retried, measured = server.submit(sandbox.write("jobs.json", file))
    running = "SELECT count(*) FROM runs WHERE state = 2"
    eventually(lambda: postgres.sql(database, running) == ["2"], "both runs")
    late, early = (server.json("describe", each)["runs"][0]["id"] for each in (retried, measured))
    postgres.sql(
        database,
        f"""UPDATE runs SET started_at = '2025-01-30 22:30Z' WHERE id = '{early}';
        UPDATE runs SET started_at = '2025-01-31 18:00Z' WHERE id = '{late}';
        INSERT INTO run_usage VALUES ('{early}', 'nvidia.com/gpu', 4, 1, 1, now());
        CREATE TEMPORARY TABLE failed AS
          SELECT runs.*, n FROM runs, generate_series(1, 2) n WHERE id = '{late}';
        UPDATE failed SET id = ('0190' || lpad(n::text, 28, '0'))::uuid, state = 4,
          started_at = '2025-01-31 00:00Z'::timestamptz + n * interval '2 hours',
          ended_at = '2025-01-31 01:00Z'::timestamptz + n * interval '2 hours';
        ALTER TABLE failed DROP n;
        INSERT INTO runs TABLE failed;
        INSERT INTO unsummed_runs (stored_at, weight, runs)
        SELECT 'infinity', 1, array_agg(id) FROM failed""",
    )

    until = ("--until", "2025-02-01T06:00")
    assert gpu_hours(server, "--by", "day", "--from", "2025-01", *until) == [
        ("2025-01-30", 1, 1.5),
        ("2025-01-31", 2, 24 + 2 + 6),
        ("2025-02-01", 2, 12),
    ]
    rows = server.json("report", "--by", "label:project", "--from", "2025-01-31T20:00", *until)
    assert [(row["jobs"], row["gpu_hours"], row["idle_gpu_hours"]) for row in rows] == [
        (1, 10, 7.5),
        (1, 10, 0),
    ]
    assert gpu_hours(server, "--by", "day", "--month", "2024-12") == []


def test_runs_that_end_together_are_summed_as_others_are(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    """A commit that ends many runs adds most of them up itself, without reading them again."""
    server = start(sandbox, database, "0")
    server.run("queue", "create", "default")
    nodes = sandbox.write("n.json", node_list(node("n", cpu=64, gpus=1), node("m", cpu=64)))
    server.executor("--backend", "simulated", "--name", "east", "--nodes", nodes)
    for_ever = {"berth/simulatedDuration": "1000h"}
    plain = [job(cpu=f"{100 + number % 3}m", annotations=for_ever) for number in range(150)]
    labelled = job(annotations=for_ever, labels={"project": "p"})
    file = job_file(*plain, labelled, job(gpus=1, annotations=for_ever))
    server.submit(sandbox.write("jobs.json", file))
    postgres.sql(
        database,
        """CREATE TABLE listed (run uuid);
        CREATE RULE note AS ON DELETE TO unsummed_runs
        DO ALSO INSERT INTO listed SELECT unnest(old.runs)""",
    )

    def wait_for_runs() -> None:
        running = "SELECT count(*) FROM runs WHERE state = 2"
        eventually(lambda: postgres.sql(database, running) == ["152"], "the runs")

    def read_sums() -> list[str]:
        eventually(lambda: not postgres.sql(database, "SELECT 1 FROM unsummed_runs"), "the sums")
        columns = """start, id, first_at, last_at, amount_seconds::real, idle_seconds, first_runs,
            carried_runs, queue, owner, pool, labels, resource"""
        both = f"SELECT {columns} FROM hourly_use UNION ALL SELECT {columns} FROM daily_use"
        return postgres.sql(database, f"{both} ORDER BY 1, 2, 3, 4, 5")

    wait_for_runs()
    server.run("drain", "--now", "east")
    server.run("uncordon", "east")
    wait_for_runs()
    server.run("cancel", "--queue", "default", "--job-set", "test")
    sums = read_sums()
    hours = "SELECT date_trunc('hour', unnest(ARRAY[started_at, ended_at])) FROM runs GROUP BY 1"
    # A run that spans two hours is always read again.
    if len(postgres.sql(database, hours)) == 1:
        assert postgres.sql(database, "SELECT count(*) FROM listed") == [str(2 + 152)]

    postgres.sql(
        database,
        """TRUNCATE hourly_use, daily_use;
        INSERT INTO unsummed_runs (weight, runs) SELECT 1, array_agg(id) FROM runs""",
    )
    assert read_sums() == sums
