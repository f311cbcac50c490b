"""`berth up` and `berth server`: starting, stopping, and saying what is wrong."""

import json
import os
import re
import signal
import socket
from contextlib import closing
from pathlib import Path

from harness import BINARY, ROOT, Berth, Postgres, Sandbox, eventually, free_port
from specs import node, node_list


def postgres_pid(data: Path) -> int:
    return int((data / "postgres/postmaster.pid").read_text().split()[0])


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_the_demo_runs_and_leaves_nothing_behind(sandbox: Sandbox) -> None:
    scratch = sandbox.folder / "scratch"
    scratch.mkdir()
    env = sandbox.berth.env | {"BERTH_BINARY": str(BINARY), "TMPDIR": str(scratch)}
    demo = sandbox.start(ROOT / "scripts/demo", env=env)

    assert demo.wait() == 0, demo.stderr
    assert re.search(r"2 finetune +gpu", demo.stdout)
    assert re.search(r"pretrain fits no pool:\n  cpu: .*\n  gpu: .*16 GPUs", demo.stdout)
    assert len(re.findall(r"succeeded .* local/[cg]pu-", demo.stdout)) == 5
    assert list(scratch.iterdir()) == []


def test_sigterm_stops_everything_and_a_restart_keeps_the_jobs(sandbox: Sandbox) -> None:
    up = sandbox.up()
    done = up.json("run", "--", "true")[0]["id"]
    script = "test -e pid && exit; echo $$ > pid.new; mv pid.new pid; exec sleep 600"
    interrupted = up.run("run", "--detach", "--", "sh", "-c", script).stdout.strip()
    eventually((sandbox.folder / "pid").exists)
    children = [int((sandbox.folder / "pid").read_text()), postgres_pid(sandbox.folder / "data")]

    assert up.process.stop() == 0
    assert not any(map(is_alive, children))

    up.restart()
    assert up.state(done) == "succeeded"
    up.run("wait", interrupted)


def test_it_restarts_after_sigkill(sandbox: Sandbox) -> None:
    up = sandbox.up()
    done = up.json("run", "--", "true")[0]["id"]
    postgres = postgres_pid(sandbox.folder / "data")

    up.process.kill()
    up.restart()

    assert not is_alive(postgres)
    assert up.state(done) == "succeeded"
    assert up.run("run", "--", "echo", "again").stdout == "again\n"


def test_it_restarts_a_postgres_that_dies(sandbox: Sandbox) -> None:
    up = sandbox.up()
    os.kill(postgres_pid(sandbox.folder / "data"), signal.SIGKILL)
    up.process.wait_for_text("Postgres ended")
    eventually(lambda: up.run("run", "--", "true", code=None).returncode == 0, "a job to run")


def test_any_folder_will_do_but_only_for_one_at_a_time(sandbox: Sandbox) -> None:
    data = sandbox.folder / "a 'b', c?&%" / ("long" * 40)
    up = sandbox.up("--no-executor", data=data)

    assert data.stat().st_mode & 0o077 == 0
    assert up.json("clusters") == []
    assert "another `berth up` is using" in up.error("up", "--data", data, "--port", 0)
    assert [queue["name"] for queue in up.json("queue")] == ["default"]


def test_a_changed_node_file_replaces_the_nodes(sandbox: Sandbox) -> None:
    nodes = sandbox.write("nodes.json", node_list(node("a"), node("b")))
    up = sandbox.up("--nodes", nodes)
    up.process.stop()
    sandbox.write("nodes.json", node_list(node("c")))
    up.restart()
    assert [each["name"] for each in up.json("nodes")] == ["c"]


def test_free_ports_are_announced_as_json(berth: Berth) -> None:
    up = berth.start("up", "--data", "d", "--no-executor", "--port=0", "--http-port=0", "-ojson")
    up.wait_for_text("}\n")
    berth.run("queue", "--server", json.loads(up.stdout)["server"])


def test_bad_files_are_refused_before_anything_is_made(sandbox: Sandbox) -> None:
    nodes = sandbox.write("nodes.json", node_list(node("a", cpu="many")))
    config = sandbox.write("config.yaml", "scheduling:\n  maxRetries: often\n")
    up = ["up", "--data", "data", "--port", 0, "--http-port", 0]

    assert re.search(r"nodes.json:\d+: .*cpu", sandbox.berth.error(*up, "--nodes", nodes))
    assert "config.yaml:2: scheduling.maxRetries" in sandbox.berth.error(*up, "--config", config)
    assert not (sandbox.folder / "data").exists()
    assert "nodes.json" in sandbox.berth.error("up", "--data", nodes)


def test_a_port_in_use_is_named(berth: Berth) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in berth.error("up", "--data", "data", "--port", port, "--http-port", 0)
    assert not (berth.sandbox.folder / "data/postgres/postmaster.pid").exists()


def test_the_configuration_gives_ports_unless_a_flag_does(berth: Berth, database: str) -> None:
    ports = {"grpcPort": free_port(), "httpPort": free_port()}
    config, http_port = berth.sandbox.write("config.json", ports), free_port()
    server = berth.start(
        "server", "--database", database, "--config", config, "--http-port", http_port
    )
    server.wait_for_text(f":{ports['grpcPort']} (gRPC) and http://127.0.0.1:{http_port}")
    assert server.stop() == 0


def test_without_postgres_the_server_says_so_and_keeps_the_password(berth: Berth) -> None:
    url = f"postgresql://berth:s3cret@127.0.0.1:{free_port()}/berth"
    said = berth.error("server", "--database", url, "--port", 0, "--http-port", 0)
    assert "Postgres" in said
    assert "s3cret" not in said


def test_commands_say_when_postgres_is_down_and_work_again_after(sandbox: Sandbox) -> None:
    with closing(Postgres()) as postgres:
        server = sandbox.server(postgres.new_database())
        postgres.stop()
        assert "Postgres" in server.error("jobs")
        postgres.restart()
        eventually(lambda: server.run("queue", "create", "q", code=None).returncode == 0)


def test_commands_say_when_the_server_is_down(berth: Berth) -> None:
    said = berth.error("jobs")
    assert f"cannot reach the server at {berth.env['BERTH_SERVER']}" in said
    assert "berth up" in said


def test_the_next_address_is_tried(sandbox: Sandbox, database: str) -> None:
    server = sandbox.server(database)
    assert server.json("queue", "--server", f"127.0.0.1:{free_port()},{server.address}") == []
