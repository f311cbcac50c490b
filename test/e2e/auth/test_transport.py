"""The gRPC port, TLS, and whom a server listens to when nothing is configured."""

import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from certificates import Authority
from harness import BINARY, PATIENCE, Postgres, Sandbox, eventually, free_port, missing
from wire import Api, trusting

STATUS = "api.Jobs.GetJobStatus"
LIMIT = 64 << 20


@pytest.fixture(scope="module")
def api(module_sandbox: Sandbox, postgres: Postgres) -> Api:
    return Api(module_sandbox.server(postgres.new_database()))


def send_bytes(channel: grpc.Channel, path: str, message: bytes) -> grpc.StatusCode:
    try:
        channel.unary_unary(path)(message, timeout=PATIENCE)
    except grpc.RpcError as error:
        return error.code()
    return grpc.StatusCode.OK


def test_the_standard_health_service_answers(api: Api) -> None:
    check = health_pb2_grpc.HealthStub(api.channel).Check
    for service in ("", "api.Submit"):
        request = health_pb2.HealthCheckRequest(service=service)
        assert check(request, timeout=PATIENCE).status == health_pb2.HealthCheckResponse.SERVING


def test_the_health_service_knows_no_other_service(api: Api) -> None:
    check = health_pb2_grpc.HealthStub(api.channel).Check
    with pytest.raises(grpc.RpcError) as raised:
        request = health_pb2.HealthCheckRequest(service="unknown")
        check(request, timeout=PATIENCE)
    assert raised.value.code() == grpc.StatusCode.NOT_FOUND


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_messages_may_be_large_but_not_past_the_limit(api: Api, compression: object) -> None:
    # Armada's executor sends up to 8 MiB. The reply repeats the id.
    large = "x" * (9 << 20)
    answer = api.grpc(STATUS, {"jobIds": [large]}, compression=compression)
    assert answer.reply == {"jobStates": {large: "UNKNOWN"}}
    answer = api.grpc(STATUS, {"jobIds": [large] * 8}, compression=compression)
    assert answer.code == "RESOURCE_EXHAUSTED"
    assert str(LIMIT) in answer.error


def test_what_is_no_request_is_refused(api: Api) -> None:
    for message in (b"\xff\xff\xff", b"\x0a\x01\xff", b"\x1f\x8b not gzip"):
        code = send_bytes(api.channel, "/api.Jobs/GetJobStatus", message)
        assert code == grpc.StatusCode.INVALID_ARGUMENT
    assert send_bytes(api.channel, "/api.Jobs/Absent", b"") == grpc.StatusCode.UNIMPLEMENTED
    with pytest.raises(grpc.RpcError, match="without a request"):
        list(api.open(STATUS, iter([])))


def test_a_client_without_calls_may_ping_as_often_as_it_likes(api: Api) -> None:
    def frame(kind: int, payload: bytes = b"") -> bytes:
        return len(payload).to_bytes(3, "big") + bytes([kind]) + bytes(5) + payload

    settings, ping, go_away = 4, 6, 7
    with socket.create_connection(("127.0.0.1", api.server.port), PATIENCE) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings))
        incoming = connection.makefile("rb")
        for count in range(20):
            sent, received = f"ping {count:03}".encode(), b""
            connection.sendall(frame(ping, sent))
            while received != sent:
                header = incoming.read(9)
                assert header[3] != go_away
                received = incoming.read(int.from_bytes(header[:3], "big"))


@pytest.mark.parametrize("taken", ["--port", "--http-port"])
def test_a_port_is_never_shared(api: Api, sandbox: Sandbox, database: str, taken: str) -> None:
    ports = {"--port": 0, "--http-port": 0} | {taken: api.server.port}
    flags = [word for pair in ports.items() for word in pair]
    assert "the port is in use" in sandbox.berth.error("server", "--database", database, *flags)


def test_executors_can_have_a_port_of_their_own(sandbox: Sandbox, database: str) -> None:
    port = free_port()
    api = Api(sandbox.server(database, "--executor-port", port))
    report, health = "/executorapi.ExecutorApi/ReportEvents", "/api.Submit/Health"
    theirs = api.new_channel(f"127.0.0.1:{port}")
    codes = [
        send_bytes(c, path, b"").name for c in (api.channel, theirs) for path in (report, health)
    ]
    assert codes == ["UNIMPLEMENTED", "OK", "OK", "UNIMPLEMENTED"]


def served_name(port: int, authority: Authority) -> str:
    context = trusting(authority.file.read_text())
    context.set_alpn_protocols(["h2", "http/1.1"])
    plain = socket.create_connection(("127.0.0.1", port), PATIENCE)
    with context.wrap_socket(plain, server_hostname="localhost") as connection:
        return str((connection.getpeercert() or {})["subject"][0][0][1])


def tls_config(sandbox: Sandbox, certificate: Path, key: Path) -> Path:
    tls = {"enabled": True, "certPath": str(certificate), "keyPath": str(key)}
    return sandbox.write("config.json", {"grpc": {"tls": tls}})


def test_both_ports_take_a_new_certificate_without_a_restart(
    sandbox: Sandbox, database: str
) -> None:
    authority = Authority(sandbox.folder)
    certificate, key = authority.issue("old")
    server = sandbox.server(database, "--config", tls_config(sandbox, certificate, key))
    api = Api(server, authority.file)

    def served() -> set[str]:
        return {served_name(port, authority) for port in (server.port, server.http_port)}

    assert api.http("GET", "/berth/v1/queues").status == 200
    server.run("queue", "list", "--tls", "--ca-file", authority.file)
    assert "TLS" in server.error("queue", "list", "--no-tls")
    stranger = Authority(sandbox.folder, "stranger")
    assert "certificate" in server.error("queue", "list", "--tls", "--ca-file", stranger.file)
    with pytest.raises(ssl.SSLCertVerificationError):
        served_name(server.http_port, stranger)

    def keeps_the_old_pair() -> bool:
        assert served() == {"old"}
        return "does not belong to the certificate" in server.process.stderr

    new_certificate, new_key = authority.issue("new")
    new_certificate.replace(certificate)
    eventually(keeps_the_old_pair, "the server to notice that the key is behind")
    new_key.replace(key)
    eventually(lambda: served() == {"new"}, "the new certificate")
    assert api.grpc(STATUS).code == "OK"


def test_unusable_tls_files_stop_the_server(sandbox: Sandbox, database: str) -> None:
    authority = Authority(sandbox.folder)
    (certificate, key), (_, other_key) = authority.issue("one"), authority.issue("other")
    for files, complaint in [
        ((certificate, other_key), "other.key does not belong"),
        ((key, certificate), "one.key holds no usable PEM certificate"),
        ((certificate, certificate), "one.crt holds no PEM private key"),
        ((certificate, sandbox.folder / "absent.key"), "absent.key"),
    ]:
        flags = ("--config", tls_config(sandbox, *files), "--port", 0, "--http-port", 0)
        assert complaint in sandbox.berth.error("server", "--database", database, *flags)


def test_no_server_listens_beyond_loopback_unasked(sandbox: Sandbox, database: str) -> None:
    flags = ("--host", "0.0.0.0", "--port", 0, "--http-port", 0)
    anonymous = sandbox.write("config.json", {"auth": {"anonymousAuth": True}})
    for more in ((), ("--config", anonymous)):
        error = sandbox.berth.error("server", "--database", database, *flags, *more)
        assert "--allow-unauthenticated" in error


def test_up_refuses_the_machines_other_users(sandbox: Sandbox) -> None:
    if os.geteuid() != 0:
        missing("root, to act as another user,")
    server = sandbox.up("--no-executor")
    server.run("queue", "list")
    other = pwd.getpwnam("nobody").pw_uid

    # pytest's folder, and perhaps the program's, are closed to that user.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        words = [shutil.copy(BINARY, folder), "run", "--server", server.address, "--", "true"]
        done = subprocess.run(
            words, user=other, cwd=folder, env={"HOME": folder}, capture_output=True, text=True
        )
    assert done.returncode != 0
    assert f"you are uid {other}" in done.stderr
    assert server.json("jobs") == []

    # A socket belongs to whoever made it.
    for path in ("/v1/queue/default", "/metrics"):
        os.seteuid(other)
        try:
            connection = socket.socket()
        finally:
            os.seteuid(0)
        with connection:
            connection.connect(("127.0.0.1", server.http_port))
            connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 403 ")
        assert server.get(path)
