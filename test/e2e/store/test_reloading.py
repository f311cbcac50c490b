"""A running server takes a new configuration."""

import fcntl
import json
import os
import pty
import signal
import subprocess
import termios
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import BINARY, PATIENCE, Postgres, Sandbox, Server, eventually, free_port
from metrics import read_samples
from scripted import Client, StreamingExecutor, wire_job, wire_node
from specs import Object, job, job_file, node, node_list
from wire import Api, basic


def gauge(server: Server, name: str) -> float:
    return read_samples(server, f"berth_config_{name}")[0][1]


def await_change(server: Server, edit: Callable[[], object]) -> None:
    before = gauge(server, "changes_total")
    edit()
    eventually(lambda: gauge(server, "changes_total") > before, "the change to take effect")


def hang_up(server: Server, config: object) -> None:
    server.sandbox.write("config.json", config)
    server.process.popen.send_signal(signal.SIGHUP)


def reload(server: Server, config: object) -> None:
    await_change(server, lambda: hang_up(server, config))


def pools(*names: str) -> Object:
    return {"scheduling": {"pools": [{"name": name} for name in names]}}


def test_a_swapped_link_reaches_the_leader_and_a_standby(sandbox: Sandbox, database: str) -> None:
    def publish(version: str, config: Object) -> None:
        """As the kubelet updates a ConfigMap."""
        (sandbox.folder / version).mkdir()
        sandbox.write(f"{version}/config.json", config)
        (sandbox.folder / "..new").symlink_to(version)
        (sandbox.folder / "..new").replace(sandbox.folder / "..data")

    publish("..1", pools("a"))
    (sandbox.folder / "config.json").symlink_to("..data/config.json")
    leader, standby = (sandbox.server(database, "--config", "config.json") for _ in range(2))
    client = Client(leader)
    nodes = [wire_node("n", pool="a"), wire_node("m", cpu=64, pool="b")]
    executor = StreamingExecutor(client, *nodes)
    leader.wait_for_nodes(1)
    large = sandbox.write("large.json", job_file(job(cpu=32), queue="q"))
    assert standby.json("pools", large, code=None)[0]["pools"] == []

    publish("..2", pools("a", "b"))
    for server in (leader, standby):
        server.process.wait_for_text("reloaded the configuration")
        assert server.json("pools", large)[0]["pools"] == ["b"]
    # The executor has not listed its runs again.
    client.submit(wire_job(cpu=32))
    assert executor.leases()


def test_a_bad_file_is_refused_and_a_restart_is_asked_for(sandbox: Sandbox, database: str) -> None:
    strict: Object = {"submission": {"requireNamespace": True}}
    server = sandbox.server(database, "--config", sandbox.write("config.json", strict))
    client = Client(server)

    def is_told_again(cause: str, told: int) -> bool:
        return server.process.stderr.count(cause) > told

    for bad, cause in (
        ({"scheduling": {"maxRetrys": 1}}, "maxRetrys"),
        ("", "is empty"),
        ("---\n# submission:\n\n  # requireNamespace: true\n", "only comments"),
    ):
        told = server.process.stderr.count(cause)
        hang_up(server, bad)
        eventually(partial(is_told_again, cause, told), "a refusal")
        assert gauge(server, "last_reload_successful") == 0
        assert client.try_submit(wire_job()).code == "INVALID_ARGUMENT"

    hang_up(server, "# The same\n" + json.dumps(strict))
    server.process.wait_for_text("has not changed")
    assert (gauge(server, "last_reload_successful"), gauge(server, "changes_total")) == (1, 0)

    reload(server, {"limits": {"maxStreams": 7}})
    server.process.wait_for_text("need a restart keys=limits.maxStreams")
    assert gauge(server, "keys_needing_restart") == 1
    assert client.try_submit(wire_job()).code == "OK"
    assert "loaded the jobs" not in server.process.stderr


def test_users_and_rights_reload_but_the_door_stays_shut(sandbox: Sandbox, database: str) -> None:
    def config(*users: str) -> Object:
        accounts = {user: {"passwordFile": "password", "groups": [user]} for user in users}
        rights = {"permissionGroupMapping": {"create_queue": [users[0]]}}
        return {"auth": {"basicAuth": {"users": accounts}, "auditLog": "audit.jsonl"} | rights}

    def create_queue(user: str, password: str = "first-secret") -> str:
        queue = {"name": "q", "priorityFactor": 1}
        return api.grpc("api.Submit.CreateQueue", queue, basic(user, password)).code

    sandbox.write("password", "first-secret")
    server = sandbox.server(database, "--config", sandbox.write("config.json", config("a", "b")))
    api = Api(server)
    assert (create_queue("a"), create_queue("b")) == ("OK", "PERMISSION_DENIED")
    reload(server, config("b"))
    assert (create_queue("a"), create_queue("b")) == ("UNAUTHENTICATED", "OK")
    sandbox.write("password", "second-secret")
    reload(server, config("b"))
    assert (create_queue("b"), create_queue("b", "second-secret")) == ("UNAUTHENTICATED", "OK")

    hang_up(server, {})
    server.process.wait_for_text("need a restart")
    assert api.grpc("api.Submit.CreateQueue").code == "UNAUTHENTICATED"
    audit = (sandbox.folder / "audit.jsonl").read_text()
    reloads = [r for r in map(json.loads, audit.splitlines()) if "Reload" in r["method"]]
    assert reloads[1]["request"]["applied"] == ["auth.basicAuth.users.b.passwordFile"]
    assert "-secret" not in audit + server.process.stderr


def test_reloads_under_load_fail_no_call_and_disturb_no_run(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    server = sandbox.server(database, "--config", sandbox.write("config.json", {}))
    client = Client(server)
    nodes = sandbox.write("nodes.json", node_list(*(node(f"n{i}", cpu=64) for i in range(8))))
    server.executor("--backend", "simulated", "--name", "east", "--nodes", nodes)
    server.wait_for_nodes(8)
    lasting = client.submit(*[wire_job(script="sleep 9999")] * 20, job_set="lasting")
    client.wait_for_state(lasting[-1], "RUNNING")
    enough = threading.Event()

    def keep_submitting(job_set: str) -> int:
        count = 0
        while not enough.is_set():
            count += len(client.submit(*[wire_job()] * 10, job_set=job_set))
            client.cancel(*client.submit(wire_job(script="sleep 9999"), job_set="x"), job_set="x")
        return count

    with ThreadPoolExecutor() as threads:
        submitters = [threads.submit(keep_submitting, f"s{i}") for i in range(3)]
        try:
            for retries in range(4, 10):
                reload(server, {"scheduling": {"maxRetries": retries}})
        finally:
            enough.set()
    submitted = sum(each.result() for each in submitters)

    eventually(lambda: postgres.sql(database, "SELECT count(*) FROM jobs WHERE live") == ["20"])
    counts = client.call("berth.v1.Jobs.CountJobs")["byState"]
    assert (int(counts["succeeded"]), int(counts["running"])) == (submitted, 20)
    assert postgres.sql(database, "SELECT job FROM runs GROUP BY job HAVING count(*) > 1") == []
    log = server.process.stderr
    assert (log.count("loaded the jobs"), log.count("an executor connected")) == (6, 1)
    assert postgres.sql(database, "SELECT epoch FROM leader") == ["1"]


def test_a_stopping_run_keeps_its_room_through_a_reload(sandbox: Sandbox, database: str) -> None:
    server = sandbox.server(database, "--config", sandbox.write("config.json", {}))
    client = Client(server)
    executor = StreamingExecutor(client, wire_node("n", cpu=1))
    server.wait_for_nodes(1)
    first, second = client.submit(wire_job(), wire_job())
    [run] = executor.leases()
    executor.report(run, "RUNNING")
    client.cancel(first)
    reload(server, {"scheduling": {"maxRetries": 9}})
    executor.send_batch()
    assert client.state(second) == "QUEUED"
    executor.report(run, "STOPPED")
    client.wait_for_state(second, "LEASED")


def take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # The tests themselves may run under nohup.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def test_up_reloads_on_sighup_but_stops_with_its_terminal(sandbox: Sandbox) -> None:
    ours, theirs = pty.openpty()
    config, log = sandbox.write("config.json", {}), sandbox.folder / "up.log"
    flags = [
        "--data",
        "data",
        "--config",
        config,
        "--port",
        free_port(),
        "--http-port",
        free_port(),
    ]
    with log.open("wb") as out:
        up = subprocess.Popen(
            [BINARY, "up", *map(str, flags)],
            cwd=sandbox.folder,
            env=sandbox.berth.env,
            stdin=theirs,
            stdout=out,
            stderr=out,
            start_new_session=True,
            preexec_fn=take_terminal,
        )
    try:
        eventually(lambda: "is ready" in log.read_text(), "it to be ready")
        sandbox.write("config.json", {"submission": {"maxGangSize": 2}})
        up.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded the configuration" in log.read_text(), "the reload")
        assert up.poll() is None
        os.close(ours)
        assert up.wait(PATIENCE) == 0
    finally:
        os.close(theirs)
        up.terminate()
        up.wait(PATIENCE)
