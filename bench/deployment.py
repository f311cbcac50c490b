"""A server on a Postgres of its own, with simulated executors and a quick client."""

import json
import re
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from benchmark import program, run_program
from harness import Postgres, Sandbox, eventually
from metrics import read_samples
from specs import Object, node, node_list

STATES = ["queued", "leased", "pending", "running", "succeeded", "failed", "cancelled", "preempted"]
FOR_EVER = {"berth/simulatedDuration": "1000h"}
# What client_bench.cpp reads.
CLIENT_DEFAULTS = {
    "queues": ["default"],
    "job_set": "load",
    "batch": 1000,
    "clients": 8,
    "keys": 8,
    "cpus": 1,
    "gpus": 0,
    "priority_class": "",
    "annotations": {},
}
# A load that takes longer, with its preparation, is taken to hang.
LONGEST_LOAD_SECONDS = 180
# All else is as Postgres ships it.
POSTGRES_SETTINGS = {"max_wal_size": "8GB"}


class Deployment:
    def __init__(self, sandbox: Sandbox, postgres: Postgres, config: Object) -> None:
        self.sandbox, self.postgres = sandbox, postgres
        self.url = postgres.new_database()
        assert self.sql("SHOW fsync") == self.sql("SHOW synchronous_commit") == ["on"]
        flags = ["--config", sandbox.write("config.json", config)] if config else []
        self.server = sandbox.server(self.url, *flags)
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.files = 0
        self.add_queues(["default"])

    def sql(self, statement: str) -> list[str]:
        return self.postgres.sql(self.url, statement)

    def write(self, content: object) -> Path:
        self.files += 1
        return self.sandbox.write(f"{self.server.port}-{self.files}.json", json.dumps(content))

    def rest(self, path: str, body: bytes | Object | None = None) -> Any:
        """POST if there is a body. Encode a large one beforehand, so that this is not timed."""
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        request = urllib.request.Request(
            self.server.url + path, data, {"Content-Type": "application/json"}
        )
        try:
            with self.opener.open(request) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as refusal:
            raise AssertionError(f"{path}: {refusal.read().decode()}") from None

    def add_queues(self, names: list[str], factors: int = 1) -> None:
        """They take turns at the priority factors from 1 to `factors`."""
        queues = [{"name": name, "priorityFactor": 1 + n % factors} for n, name in enumerate(names)]
        for first in range(0, len(queues), 1000):
            reply = self.rest("/v1/batched/create_queues", {"queues": queues[first : first + 1000]})
            assert not reply.get("failedQueues")

    def add_clusters(self, clusters: int, nodes: int, *extra: Object) -> None:
        """Nodes of 32 CPUs. Returns once the server has them all."""
        plain = [node(f"node-{number}", cpu=32, memory="256Gi") for number in range(nodes)]
        file = self.write(node_list(*plain, *extra))
        before = len(self.server.json("clusters"))
        for number in range(before, before + clusters):
            self.server.executor("--backend", "simulated", "--nodes", file, "--name", f"c{number}")
        eventually(lambda: len(self.server.json("clusters")) == before + clusters, "the clusters")

    def client_words(self, command: str, **options: object) -> list[object]:
        return [command, self.server.address, self.write(CLIENT_DEFAULTS | options)]

    def submit(self, count: int, **options: object) -> float:
        """The seconds from the first request to the last reply."""
        words = self.client_words("submit", count=count, **options)
        return run_program("client_bench", *words)["seconds"]

    @contextmanager
    def probing(self, **options: object) -> Iterator[dict[str, Any]]:
        """Runs jobs one at a time meanwhile, or `count` of them. Their times come at the end."""
        job = {"job_set": "probe", "batch": 1, "annotations": {"berth/clusters": "probe"}}
        words = self.client_words("probe", **job, **{"count": 10**9} | options)
        times: dict[str, Any] = {}
        with subprocess.Popen(
            [program("client_bench"), *map(str, words)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as probe:
            assert probe.stdin and probe.stdout and probe.stdout.readline() == "connected\n"
            yield times
            if "count" not in options:
                probe.stdin.close()
            output = probe.stdout.read()
            assert output, "the probe was refused a job, or lost its connection"
            times |= json.loads(output)

    def states(self, job_set: str = "load") -> dict[str, int]:
        rows = self.sql(
            "SELECT state, count(*) FROM jobs WHERE job_set IN "
            f"(SELECT id FROM job_sets WHERE name = '{job_set}') GROUP BY state"
        )
        return {STATES[int(state)]: int(count) for state, count in (r.split("|") for r in rows)}

    def wait_for_ends(self, job_set: str = "load") -> None:
        """Costs little to ask, however many jobs there are."""
        live = (
            "SELECT 1 FROM job_packs WHERE ended_at IS NULL AND job_set = ANY (ARRAY"
            f"(SELECT id FROM job_sets WHERE name = '{job_set}')) LIMIT 1"
        )
        eventually(lambda: not self.sql(live), f"the jobs of {job_set} to end", 300)

    def seconds_of(self, job_set: str) -> float:
        """From the first submission to the last change of state, by the server's records."""
        span = "date_part('epoch', max(changed_at) - min(submitted_at))"
        in_set = f"job_set IN (SELECT id FROM job_sets WHERE name = '{job_set}')"
        return float(self.sql(f"SELECT {span} FROM jobs WHERE {in_set}")[0])

    def bare_copy_rate(self, with_primary_key: bool = False) -> float:
        """Rows per second of one COPY of the jobs as submitted, from a file that Postgres reads."""
        file = self.postgres.folder / "rows"
        if not file.exists():
            self.sql(
                "CREATE TEMPORARY TABLE fresh AS SELECT * FROM jobs; "
                "UPDATE fresh SET latest_run = NULL, changed_at = NULL; "
                f"COPY (TABLE fresh ORDER BY id) TO '{file}' (FORMAT binary)"
            )
        self.sql(
            f"CREATE TABLE bare (LIKE jobs{', PRIMARY KEY (id)' if with_primary_key else ''}); "
            "CREATE UNIQUE INDEX ON bare (client_id, queue) WHERE client_id IS NOT NULL"
        )
        self.sql("CHECKPOINT")
        seconds = self.seconds_in_postgres(f"COPY bare FROM '{file}' (FORMAT binary)")
        rows = int(self.sql("SELECT count(*) FROM bare")[0])
        self.sql("DROP TABLE bare")
        return rows / seconds

    def seconds_in_postgres(self, statement: str) -> float:
        """Without the time that psql takes to start."""

        def seconds_of(text: str) -> float:
            began = time.monotonic()
            self.sql(text)
            return time.monotonic() - began

        return seconds_of(statement) - seconds_of("SELECT")

    def memory(self, measure: str) -> int:
        """In bytes: VmRSS is the server's resident memory, and VmHWM its peak."""
        status = Path(f"/proc/{self.server.process.popen.pid}/status").read_text()
        return 1024 * int(re.findall(rf"{measure}:\s*(\d+)", status)[0])

    def heap_bytes(self) -> float:
        """Unlike resident memory, this grows even when freed pages are used again."""
        [(_, value)] = read_samples(self.server, "berth_heap_bytes")
        return value

    def sum_metric(self, name: str) -> float:
        return sum(value for _, value in read_samples(self.server, name))

    def commits(self) -> float:
        return self.sum_metric("berth_commits_total")


@contextmanager
def deploy(
    sandbox: Sandbox, config: Object | None = None, /, **settings: str
) -> Iterator[Deployment]:
    """`config` is the server's, and `settings` are Postgres's."""
    with closing(Postgres()) as postgres:
        for name, value in (POSTGRES_SETTINGS | settings).items():
            postgres.sql(postgres.url("postgres"), f"ALTER SYSTEM SET {name} = '{value}'")
        postgres.stop()
        postgres.restart()
        first = len(sandbox.processes)
        try:
            yield Deployment(sandbox, postgres, config or {})
        finally:
            for process in sandbox.processes[first:]:
                process.kill()
