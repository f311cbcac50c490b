"""`berth exec`, `berth port-forward` and `berth run -it`, with real processes."""

import os
import re
import sys

import pytest

from harness import Sandbox, Server, eventually, free_port, http_get


@pytest.fixture(scope="module")
def up(module_sandbox: Sandbox) -> Server:
    server = module_sandbox.up()
    server.run("run", "-d", "--name", "idle", "-e", "MARK=inside", "--", "sleep", 600)
    server.wait_for_state("idle", "running")
    return server


def test_a_command_has_the_jobs_variables_and_its_own_streams(up: Server) -> None:
    script = "echo $MARK; cat; echo oops >&2; exit 5"
    done = up.run("exec", "-i", "idle", "--", "sh", "-c", script, stdin="typed\n", code=5)
    assert (done.stdout, done.stderr) == ("inside\ntyped\n", "oops\n")
    assert "no-such-program" in up.run("exec", "idle", "--", "no-such-program", code=None).stderr


def test_much_data_passes_both_ways(up: Server) -> None:
    text = "".join(f"{number}\n" for number in range(400_000))
    assert up.run("exec", "-i", "idle", "--", "cat", stdin=text).stdout == text


@pytest.mark.parametrize("words", [("exec", "-it", "idle"), ("run", "-it")])
def test_a_shell_gets_a_terminal(up: Server, words: tuple[str, ...]) -> None:
    assert up.type_into(*words, "--", "sh", keys="test -t 0 && exit $((40 + 2))\n") == 42
    eventually(lambda: len(up.json("jobs", "--state", "running")) == 1, "only the idle job to run")


def test_a_port_is_forwarded(up: Server) -> None:
    port = free_port()
    up.sandbox.write("page", "hello " * 200_000)
    serving = (sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", port)
    up.run("run", "-d", "--name", "web", "--", *serving)
    eventually(lambda: "Serving" in up.run("logs", "web", code=None).stdout, "the job to listen")
    forwarder = up.start("port-forward", "web", f":{port}")
    local = forwarder.wait_until(lambda: re.search(r"127[.\d]+:\d+", forwarder.stdout), "a port")
    for _ in range(3):
        assert http_get(f"http://{local[0]}/page") == "hello " * 200_000
    assert forwarder.stop() == 0

    # The port is not this job's, though it is on the same machine.
    stray = up.start("port-forward", "idle", f":{port}")
    local = stray.wait_until(lambda: re.search(r"127[.\d]+:\d+", stray.stdout), "a port")
    with pytest.raises(OSError):
        http_get(f"http://{local[0]}/page")
    up.run("cancel", "web")


def test_a_command_ends_with_its_job(up: Server) -> None:
    job = up.run("run", "-d", "--", "sleep", 600).stdout.strip()
    up.wait_for_state(job, "running")
    inside = up.start("exec", job, "--", "sh", "-c", "echo $$; exec sleep 600")
    pid = inside.wait_until(lambda: inside.stdout.strip(), "the command")
    up.run("cancel", job)
    assert inside.wait() != 0
    eventually(lambda: not os.path.exists(f"/proc/{pid}"), "the command to go")
    assert "only a running job" in up.error("exec", job, "--", "true")


def test_a_session_tells_of_its_time_limit_and_is_not_rerun(up: Server) -> None:
    done = up.run("run", "-i", "--name", "brief", "--time", "2s", "--", "sleep", 600, code=None)
    assert done.returncode != 0 and "failed" in done.stderr
    assert "session" in up.error("rerun", "brief")
