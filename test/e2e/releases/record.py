"""Records a release: PYTHONPATH=test/e2e python -m releases.record [SOURCE]

$BERTH_BINARY is the released program, and SOURCE the tree that it was built from (this one).
"""

import base64
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import grpc

from harness import ROOT, Postgres, Sandbox, eventually, postgres_program
from releases import evidence, lab
from scripted import Client, StreamingExecutor, quantities, wire_job, wire_node
from specs import gang, node, node_list

# The record must read the same in years to come, when its clusters are silent and pauses over.
OUTLAST_TIMERS = f"""
    UPDATE executor_status SET last_heard = last_heard - interval '1 day';
    UPDATE node_health SET stage_began = '{lab.FAR_OFF}Z' WHERE pause_millis > 0"""


def record_conversation(client: Client) -> dict[str, Any]:
    """All that the real executor and the server say to each other about one job."""
    said: dict[str, Any] = {"executor": [], "server": []}

    def noting(side: str, messages: Iterator[bytes]) -> Iterator[bytes]:
        with suppress(grpc.RpcError):
            for message in messages:
                said[side].append(base64.b64encode(message).decode())
                yield message

    def tap(messages: Iterator[bytes]) -> Iterator[bytes]:
        connect = client.channel.stream_stream(evidence.CONNECT)
        return noting("server", connect(noting("executor", messages)))

    nodes = client.server.sandbox.write("nodes.json", node_list(node("recorded")))
    with evidence.serving_executors(tap) as address:
        flags = ("--backend", "simulated", "--nodes", nodes, "--name", "recorded")
        executor = client.server.executor(*flags, "--server", address)
        client.server.wait_for_nodes(1)
        wanted = {"berth/clusters": "recorded", "berth/simulatedOutput": "from the past"}
        [job_id] = client.submit(wire_job(annotations=wanted), job_set="conversation")
        client.wait_for_state(job_id, "SUCCEEDED")
        executor.stop()
    details = client.call("api.Jobs.GetJobDetails", job_ids=[job_id])["jobDetails"][job_id]
    return said | {"run": details["latestRunId"]}


def fill(client: Client) -> None:
    """Leaves a job in every state, and something in every table."""
    for name in ("queues.yaml", "retry-policy.yaml"):
        client.server.run("queue", "create", "-f", ROOT / "examples" / name)
    nodes = [wire_node("n", cpu=8, labels={"zone": "a"}), wire_node("spare", cpu="500m")]
    executor = StreamingExecutor(client, *nodes)
    client.server.wait_for_nodes(3)
    client.call("berth.v1.Clusters.Cordon", cluster="c", node="spare", reason="a bad disk")

    def lease(name: str, *phases: str, **item: Any) -> tuple[str, str]:
        [job_id] = client.submit(wire_job(client_id=name, **item))
        [run] = executor.leases()
        for phase in phases:
            executor.report(run, phase, pod_uid=f"uid-{name}")
        return job_id, run

    _, run = lease("succeeded", "PENDING", "RUNNING", labels={"a": "b"}, external_job_uri="urn:x")
    used = quantities(cpu="250m", memory="1Mi")
    executor.send_batch(usage=[{"run_id": run, "samples": 2, "peak": used, "mean": used}])
    lines = base64.b64encode("2026-01-31T09:00:00Z héllo\n".encode()).decode()
    executor.report(run, "SUCCEEDED", log_tail={"lines": lines})

    _, run = lease("failed")
    executor.report(run, "RETURNED", failure={"message": "no room"})
    containers = [{"name": "main", "exitCode": 137}]
    failure = {"cause": "OOM", "message": "it's «big»", "category": "oom", "containers": containers}
    executor.report(executor.leases()[0], "FAILED", failure=failure)

    job_id, run = lease("cancelled", "RUNNING")
    client.cancel(job_id)
    executor.report(run, "STOPPED")
    job_id, run = lease("preempted", "RUNNING", pod={"priorityClassName": "armada-preemptible"})
    client.call("api.Submit.PreemptJobs", queue="q", job_set_id="s", job_ids=[job_id])
    executor.report(run, "STOPPED")

    lease("leased")
    lease("pending", "PENDING")
    lease("running", "RUNNING")
    client.submit(*[wire_job(annotations=gang("pair", 2))] * 2, job_set="gang ✓")
    for run in executor.leases(2):
        executor.report(run, "RUNNING")
    _, waiting = client.submit(wire_job(cpu=999), wire_job(cpu=8, client_id="queued"))
    client.call(
        "api.Submit.ReprioritizeJobs", queue="q", job_set_id="s", job_ids=[waiting], new_priority=7
    )
    executor.close()


def dump(url: str) -> str:
    words = [postgres_program("pg_dump"), "--no-owner", "--no-privileges", "-d", url]
    lines = subprocess.check_output(words, text=True).splitlines(keepends=True)
    # Older versions of psql do not know \restrict.
    noise = ("--", "\n", "\\restrict", "\\unrestrict")
    return "".join(line for line in lines if not line.startswith(noise))


def main(source: Path, sandbox: Sandbox, postgres: Postgres) -> None:
    url = postgres.new_database()
    client = Client(sandbox.server(url, "--config", sandbox.write("config.json", lab.CONFIG)))
    conversation = record_conversation(client)
    fill(client)
    lab.fill(client)
    eventually(lambda: not postgres.sql(url, "SELECT 1 FROM unsummed_runs"), "the sums")
    # The tests read a server that has just started, with no executor connected.
    client.server.process.stop()
    postgres.sql(url, OUTLAST_TIMERS)
    client.server.restart()
    answers = evidence.everything_stored(Client(client.server))
    client.server.process.stop()

    [version] = postgres.sql(url, "SELECT max(version) FROM schema_migrations")
    folder = Path(__file__).parent / f"format-{version}"
    folder.mkdir(exist_ok=True)
    (folder / "dump.sql").write_text(dump(url))
    files = evidence.proto_files(source / "proto", sandbox.folder)
    lines = evidence.contract_lines(client.contract, files)
    (folder / "contract.txt").write_text("\n".join(lines) + "\n")
    for name, value in {
        "answers.json": answers,
        "config.json": lab.CONFIG,
        "conversation.json": conversation,
        "migrations.json": evidence.migration_digests(source),
    }.items():
        text = json.dumps(value, indent=1, ensure_ascii=False, sort_keys=True)
        (folder / name).write_text(text + "\n")
    print(f"recorded {len(answers['jobs'])} jobs in {folder}")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Postgres()) as postgres,
        closing(Sandbox(Path(scratch))) as sandbox,
    ):
        main(Path(sys.argv[1]) if sys.argv[1:] else ROOT, sandbox, postgres)
