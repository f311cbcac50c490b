"""Each limit of docs/limits.md, at its value and just past it, under a cap on memory and time."""

import gzip
import http.client
import json
import os
import re
import select
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import grpc
import pytest

from harness import BINARY, PATIENCE, Sandbox, eventually, postgres_program
from releases.evidence import KEEP_FOR_EVER
from scripted import Client, PollingExecutor, StreamingExecutor, wire_job, wire_node
from specs import gang, job, job_file, node, node_list
from wire import Answer, new_message

MIB = 1 << 20
STATUS, SUBMIT, USAGE = "api.Jobs.GetJobStatus", "api.Submit.SubmitJobs", "berth.v1.Jobs.GetUsage"
Start = Callable[..., Client]


@pytest.fixture(autouse=True)
def memory_cap(sandbox: Sandbox) -> Iterator[None]:
    """Kills a program that passes the cap. A limit on address space would stop sanitized builds."""
    cap = (9 if b"__asan_init" in BINARY.read_bytes() else 3) << 30
    done, killed = threading.Event(), []

    def watch() -> None:
        while not done.wait(0.05):
            for process in sandbox.processes:
                with suppress(OSError):
                    status = Path(f"/proc/{process.popen.pid}/status").read_text()
                    peak = re.search(r"VmHWM:\s+(\d+) kB", status)
                    if peak and int(peak[1]) << 10 > cap:
                        killed.append(process.words)
                        process.popen.kill()

    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        yield
        done.set()
        watcher.result()
    assert killed == []


@pytest.fixture
def start(sandbox: Sandbox, database: str) -> Start:
    def server(**limits: int) -> Client:
        config = sandbox.write("config.json", {"limits": limits} | KEEP_FOR_EVER)
        return Client(sandbox.server(database, "--config", config))

    return server


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def padding(size: int) -> bytes:
    """A message of that size, of at least 4 MiB, with only a field that nobody knows."""
    return b"\xc2\x3e" + varint(size - 6) + bytes(size - 6)


def encoded(client: Client, name: str, **fields: Any) -> bytes:
    return bytes(new_message(client.contract.methods[name].input_type, fields).SerializeToString())


def begin(channel: grpc.Channel, name: str, message: bytes = b"", **options: Any) -> Any:
    path = "/" + "/".join(name.rsplit(".", 1))
    return channel.unary_unary(path).future(message, timeout=PATIENCE, **options)


def outcome(call: Any) -> Answer:
    return Answer(call.code().name, call.details(), [])


def assert_exhausted(answer: Answer, *words: object) -> None:
    assert answer.code == "RESOURCE_EXHAUSTED", answer
    assert all(str(word) in answer.error for word in words), answer


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_the_size_of_a_message(start: Start, compression: object) -> None:
    channel = start().channel
    at, past = (
        begin(channel, STATUS, padding(64 * MIB + n), compression=compression) for n in (0, 1)
    )
    assert outcome(at).code == "OK"
    assert_exhausted(outcome(past), 64 * MIB)


def test_the_size_of_a_body(start: Start) -> None:
    client, path = start(), "/berth/v1/jobs/list"
    at, past = (b"{}".ljust(64 * MIB + n) for n in (0, 1))
    zipped = {"Content-Encoding": "gzip"}
    assert client.http("POST", path, at).status == 200
    assert client.http("POST", path, gzip.compress(at, 1), zipped).status == 200
    for refused in (
        client.http("POST", path, None, {"Content-Length": str(len(past))}),
        client.http("POST", path, gzip.compress(past, 1), zipped),
    ):
        assert refused.json()["code"] == 8 and str(64 * MIB) in refused.text


def test_the_size_of_headers(start: Start) -> None:
    client = start()
    for size, status in ((64 << 10, 200), ((64 << 10) + 1, 431), (MIB, 431)):
        head = b"GET /healthz HTTP/1.1\r\nHost: localhost" + b"\r\nX: x" * (size // 7)
        with socket.create_connection(("127.0.0.1", client.server.http_port), PATIENCE) as link:
            link.sendall(head.ljust(size - 4, b"x") + b"\r\n\r\n")
            assert int(link.recv(100).split()[1]) == status
    assert client.grpc(STATUS, auth="x" * (63 << 10)).code == "OK"
    assert client.grpc(STATUS, auth="x" * (64 << 10)).code != "OK"


def test_the_values_of_a_body(start: Start) -> None:
    client = start()

    def send(values: int) -> Any:
        body = '{"unknown":[' + ",".join("0" * (values - 1)) + "]}"
        return client.http("POST", "/v1/job/status", body)

    assert send(4_000_000).status == 200
    assert "limit of 4000000 JSON values" in send(4_000_001).text


def test_a_request_of_countless_empty_parts_is_not_unpacked(start: Start) -> None:
    client = start()
    # A job id counts as its two bytes and 40 more, and the request itself as about 50.
    most = ((1 << 30) - 100) // 42
    at, past = (outcome(begin(client.channel, STATUS, b"\n\0" * (most + n))) for n in (0, 3))
    assert "maxQueryItems" in at.error
    assert_exhausted(past, 1 << 30)
    assert_exhausted(outcome(begin(client.channel, SUBMIT, b"\x1a\0" * 32 * MIB)), 1 << 30)


def test_the_jobs_of_a_request(start: Start) -> None:
    client = start()
    head = encoded(client, SUBMIT, queue="q", job_set_id="s")
    one = encoded(client, SUBMIT, job_request_items=[wire_job()])
    past = outcome(begin(client.channel, SUBMIT, head + one * 100_001))
    assert_exhausted(past, 100_000, "limits.maxJobsPerRequest")
    assert outcome(begin(client.channel, SUBMIT, head + one * 100_000)).code == "OK"
    assert client.call("berth.v1.Jobs.CountJobs")["byState"] == {"queued": "100000"}


def test_the_size_of_a_gang(start: Start) -> None:
    client = start()
    refused = client.try_submit(wire_job(annotations=gang("g", 10_001)))
    assert refused.code == "INVALID_ARGUMENT" and "at most 10000" in refused.error
    member = encoded(client, SUBMIT, job_request_items=[wire_job(annotations=gang("g", 10_000))])
    request = encoded(client, SUBMIT, queue="q", job_set_id="s") + member * 10_000
    assert outcome(begin(client.channel, SUBMIT, request)).code == "OK"


def test_the_size_of_a_pod_spec(start: Start) -> None:
    client = start()

    def submit(padding: int) -> Answer:
        return client.try_submit(wire_job(script="x" * padding))

    size = re.search(r"has (\d+) bytes", submit(70_000).error)
    assert size
    room = 70_000 - (int(size[1]) - 65_535)
    assert submit(room).code == "OK"
    assert "has 65536 bytes, above this site's limit of 65535" in submit(room + 1).error


def test_the_ids_of_a_query(start: Start) -> None:
    client = start()
    at, past = (client.grpc(STATUS, {"jobIds": ["x"] * count}) for count in (500, 501))
    assert at.code == "OK" and "at most 500 at a time (queryApi.maxQueryItems)" in past.error


def test_the_queued_jobs_of_a_queue(sandbox: Sandbox, database: str) -> None:
    config = sandbox.write("config.json", {"submission": {"maxQueuedJobsPerQueue": 3}})
    client = Client(sandbox.server(database, "--config", config))
    first, *_ = client.submit(*[wire_job()] * 3)
    assert_exhausted(client.try_submit(wire_job()), 3, "maxQueuedJobsPerQueue")
    client.cancel(first)
    assert client.try_submit(wire_job()).code == "OK"


def read_as_job_file(sandbox: Sandbox, anchors: str) -> str:
    """The complaint, if `berth pools` has one."""
    jobs = sandbox.write("jobs.yaml", f"{anchors}\njobs: [{json.dumps(job())}]\n")
    nodes = sandbox.write("nodes.json", node_list(node("n")))
    process = sandbox.berth.start("pools", jobs, "--nodes", nodes)
    return process.stderr if process.wait() else ""


def test_the_size_of_a_file(sandbox: Sandbox) -> None:
    # A sparse file that starts as gzip does, so that it is given up as soon as it is read.
    path = sandbox.folder / "large.yaml"
    path.write_bytes(b"\x1f\x8b")
    for size, complaint in ((1 << 30, "is compressed"), ((1 << 30) + 1, f"limit of {1 << 30}")):
        os.truncate(path, size)
        process = sandbox.berth.start("submit", path)
        assert process.wait() == 1 and complaint in process.stderr


def test_the_depth_of_a_file(sandbox: Sandbox) -> None:
    def nested(depth: int) -> str:
        return "x-deep: " + "[" * (depth - 1) + "]" * (depth - 1)

    assert read_as_job_file(sandbox, nested(100)) == ""
    for depth in (101, 1_000_000):
        assert "jobs.yaml:1: values are nested deeper than the limit of 100" in read_as_job_file(
            sandbox, nested(depth)
        )


def test_the_expansion_of_aliases(sandbox: Sandbox) -> None:
    values = f"x-a: &a [{'0,' * 4999}]\nx-one: &one 0\nx-b: [{'*a,' * 1000}"
    text = f"x-a: &a {'x' * MIB}\nx-one: &one 0\nx-b: [{'*a,' * 255}"
    # An anchored value counts with its key.
    text = text.replace("x" * MIB, "x" * (MIB - len("x-a"))) + "*a,"
    for at_the_limit in (values, text):
        assert read_as_job_file(sandbox, at_the_limit + "]") == ""
        said = read_as_job_file(sandbox, at_the_limit + "*one]")
        assert "jobs.yaml:3: aliases expand past the limit of 5000000 values or 256 MiB" in said
    doubling = "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    assert "past the limit" in read_as_job_file(sandbox, "x-0: &a0 0\n" + doubling)


def open_watches(client: Client, count: int) -> tuple[list[Any], list[Answer]]:
    """Those that stand, and the refusals of the rest."""
    request = encoded(client, "api.Event.GetJobSetEvents", queue="q", id="s", watch=True)
    watch = client.channel.unary_stream("/api.Event/GetJobSetEvents")
    calls, refusals = [], []
    for call in [watch(request, timeout=4 * PATIENCE) for _ in range(count)]:
        try:
            next(call)
            calls.append(call)
        except grpc.RpcError:
            refusals.append(outcome(call))
    return calls, refusals


def test_open_streams(start: Start) -> None:
    client = start(maxStreams=20)
    client.submit(wire_job())
    calls, [refusal] = open_watches(client, 21)
    assert_exhausted(refusal, 20, "limits.maxStreams")
    assert client.try_submit(wire_job()).code == "OK"
    calls[0].cancel()
    eventually(lambda: open_watches(client, 1)[0], "the stream's place to be free")


def test_the_open_calls_of_one_address(start: Start) -> None:
    client = start()
    client.submit(wire_job())
    calls, [refusal] = open_watches(client, 10_001)
    assert_exhausted(refusal, "10000 calls of GetJobSetEvents")
    assert client.try_submit(wire_job()).code == "OK"
    client.channel.close()


def test_executors_calls(start: Start) -> None:
    client = start(maxExecutorCalls=3)
    executors = [StreamingExecutor(client, name=f"c{n}") for n in range(3)]
    for executor in executors:
        executor.send_batch()
    refusal = outcome(StreamingExecutor(client, name="c3").replies)
    assert_exhausted(refusal, 3, "limits.maxExecutorCalls")


def test_grpc_connections(start: Start) -> None:
    client = start(maxConnections=5)
    channels = [client.channel] + [client.new_channel() for _ in range(5)]
    *served, refused = [outcome(begin(channel, STATUS)) for channel in channels]
    assert [answer.code for answer in served] == ["OK"] * 5
    assert_exhausted(refused, 5, "limits.maxConnections")
    assert outcome(begin(channels[-1], "executorapi.ExecutorApi.ReportEvents")).code == "OK"
    channels[1].close()
    eventually(lambda: outcome(begin(channels[-1], STATUS)).code == "OK", "its turn")

    with ExitStack() as flood:
        for _ in range(6):
            link = flood.enter_context(socket.create_connection(("127.0.0.1", client.server.port)))
        client.server.process.wait_for_text("twice limits.maxConnections")
        assert link.recv(1) == b""
    eventually(lambda: outcome(begin(client.new_channel(), STATUS)).code == "RESOURCE_EXHAUSTED")


def get(connection: http.client.HTTPConnection, path: str) -> tuple[int, str]:
    connection.request("GET", path)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def test_http_connections(start: Start) -> None:
    client = start(maxConnections=5)
    connections = [client.connection() for _ in range(6)]
    *served, (status, text) = [get(connection, "/berth/v1/queues") for connection in connections]
    assert [status for status, _ in served] == [200] * 5
    assert status == 429 and "5 HTTP connections (limits.maxConnections)" in text
    connections[0].close()
    eventually(lambda: client.http("GET", "/berth/v1/queues").status == 200)


def test_http_bodies_that_are_arriving(start: Start) -> None:
    client = start(maxPendingBytes=64 * MIB)
    connections = {}
    for _ in range(3):
        connection = client.connection()
        body = b"{}".ljust(32 * MIB - 1)
        connection.request("POST", "/berth/v1/jobs/list", body, {"Content-Length": 32 * MIB})
        connections[connection.sock] = connection
    [answered], _, _ = select.select(list(connections), [], [], PATIENCE)
    assert "limits.maxPendingBytes" in connections.pop(answered).getresponse().read().decode()
    for connection in connections.values():
        connection.send(b" ")
        assert connection.getresponse().status == 200


@contextmanager
def usage_calls_held(database: str) -> Iterator[None]:
    """GetUsage waits for a lock meanwhile, and with it every worker that takes one."""
    words = [postgres_program("psql"), "-XAtq", "-d", database]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:
        assert psql.stdin and psql.stdout
        print("BEGIN; LOCK run_usage; SELECT 1;", file=psql.stdin, flush=True)
        assert psql.stdout.readline() == "1\n"
        yield


@pytest.mark.parametrize(
    ("setting", "limit", "calls", "size"),
    [("maxPendingCalls", 100, 100, 0), ("maxPendingBytes", 64 * MIB, 16, 4 * MIB)],
)
def test_overload_is_refused_at_once_and_holds_up_no_executor(
    start: Start, database: str, setting: str, limit: int, calls: int, size: int
) -> None:
    client = start(**{setting: limit})
    executor = StreamingExecutor(client, wire_node("n", cpu=1))
    _, second = client.submit(wire_job(), wire_job())
    [run] = executor.leases()
    message = padding(size) if size else b""
    with usage_calls_held(database):
        flood = [begin(client.channel, USAGE, message) for _ in range(calls + 1)]
        [refused] = eventually(lambda: [call for call in flood if call.done()])
        assert_exhausted(outcome(refused), limit, f"limits.{setting}")
        assert client.rest(STATUS, {"jobIds": [second]}).code == "RESOURCE_EXHAUSTED"
        assert client.http("GET", "/readyz").status == 200
        patient = client.server.start("cancel", second)

        executor.report(run, "SUCCEEDED")
        assert executor.leases()
        PollingExecutor(client).report()
        patient.wait_for_text("trying again")
    assert [outcome(call).code for call in flood].count("OK") == calls
    assert patient.wait() == 0


def test_the_defaults_are_above_real_use(start: Start) -> None:
    client = start()
    server = client.server
    queues = [{"name": f"q{n}", "priority_factor": 1} for n in range(10_000)]
    assert client.call("api.Submit.CreateQueues", queues=queues) == {}

    labels = {f"example.com/label-{n}": "value" for n in range(20)}
    nodes = [node(f"n{n}") for n in range(50_000)]
    for each in nodes:
        each["metadata"]["labels"] |= labels
    path = server.sandbox.write("nodes.json", json.dumps(node_list(*nodes)))
    server.executor("--backend", "simulated", "--name", "large", "--nodes", path)
    executors = [StreamingExecutor(client, wire_node("n"), name=f"c{n}") for n in range(200)]
    for executor in executors:
        executor.send_batch()
    eventually(lambda: len(client.call("berth.v1.Clusters.ListClusters")["clusters"]) == 201)

    request = encoded(client, SUBMIT, queue="q", job_set_id="s", job_request_items=[wire_job()])
    with ExitStack() as stack:
        channels = [stack.enter_context(closing(client.new_channel())) for _ in range(500)]
        calls = [begin(channel, SUBMIT, request) for channel in channels]
        assert {outcome(call).code for call in calls} == {"OK"}

    members = [job(annotations=gang("g", 5000))] * 5000
    server.run("submit", "--wait", server.sandbox.write("gang.json", job_file(*members, queue="q")))
    for executor in executors:
        executor.close()
