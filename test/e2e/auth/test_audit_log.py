"""An audit log that takes no more holds up no commit, and loses no record."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from harness import BINARY, Process, Sandbox, Server, eventually
from scripted import Client, StreamingExecutor, wire_job, wire_node


class Pipe:
    """A named pipe that is read only when the test says so."""

    def __init__(self, path: Path) -> None:
        os.mkfifo(path)
        self.path = path
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self.taken = b""

    def fill(self) -> None:
        with suppress(BlockingIOError):
            while True:
                os.write(self.descriptor, b"\n")

    def drain(self) -> list[str]:
        """All its lines so far."""
        with suppress(BlockingIOError):
            while True:
                self.taken += os.read(self.descriptor, 1 << 16)
        return [line for line in self.taken.decode().splitlines() if line]


@pytest.fixture
def pipe(sandbox: Sandbox) -> Iterator[Pipe]:
    made = Pipe(sandbox.folder / "pipe")
    yield made
    os.close(made.descriptor)


def test_records_go_to_the_servers_log_while_the_file_takes_none(
    sandbox: Sandbox, database: str, pipe: Pipe
) -> None:
    auth = {"anonymousAuth": True, "auditLog": str(pipe.path)}
    rights = {name: ["everyone"] for name in ("create_queue", "submit_any_jobs", "execute_jobs")}
    config = sandbox.write("config.json", {"auth": auth | {"permissionGroupMapping": rights}})
    server = sandbox.server(database, "--config", config)
    client = Client(server)
    executor = StreamingExecutor(client, wire_node("n"))

    pipe.fill()
    for job_set in ("first", "second", "third"):
        client.submit(wire_job(), job_set=job_set)
        [record] = [line for line in server.process.stderr.splitlines() if job_set in line]
        assert "audit" in record and "api.Submit.SubmitJobs" in record
    assert len(executor.leases(3)) == 3
    assert f"cannot write {pipe.path}" in server.process.stderr

    def file_takes_records() -> bool:
        pipe.drain()
        client.submit(wire_job(), job_set="later")
        return json.loads(pipe.drain()[-1])["request"].get("jobSetId") == "later"

    eventually(file_takes_records)
    pipe.fill()
    client.submit(wire_job())
    assert server.process.stop() == 0


class ServerThatLogsToThePipe(Server):
    def start(self, *words: object, **popen: Any) -> Process:
        return self.sandbox.start(
            "sh", "-c", 'exec "$@" 2>pipe', "sh", BINARY, *words, env=self.env
        )


def test_a_full_log_holds_only_the_calls_that_it_records_and_only_so_many(
    sandbox: Sandbox, database: str, pipe: Pipe
) -> None:
    config = sandbox.write("config.json", {"limits": {"maxPendingCalls": 3}})
    client = Client(
        ServerThatLogsToThePipe(sandbox, "server", "--config", config, "--database", database)
    )
    executor = StreamingExecutor(client, wire_node("n"))
    executor.send_batch()

    pipe.fill()
    with ThreadPoolExecutor() as callers:
        try:
            held = []
            for _ in range(3):
                held.append(callers.submit(client.try_submit, wire_job()))
                [run] = executor.leases()
                executor.report(run, "SUCCEEDED")
            assert client.try_submit(wire_job()).code == "RESOURCE_EXHAUSTED"
            assert not any(call.done() for call in held)
        finally:
            pipe.drain()
        assert [call.result().code for call in held] == ["OK"] * 3
    assert sum("api.Submit.SubmitJobs" in line for line in pipe.drain()) == 3
