"""`berth run` and `berth logs`, with real processes."""

import signal

import pytest

from harness import Sandbox, Server, eventually


@pytest.fixture(scope="module")
def up(module_sandbox: Sandbox) -> Server:
    return module_sandbox.up()


def until_file(name: str) -> str:
    return f"until test -e {name}; do sleep 0.05; done"


def test_it_prints_the_output_and_exits_as_the_command_does(up: Server) -> None:
    assert up.run("run", "--", "echo", "hello").stdout == "hello\n"
    up.run("run", "--", "sh", "-c", "exit 3", code=3)


def test_a_missing_program_is_named(up: Server) -> None:
    done = up.run("run", "--", "no-such-program", code=None)
    assert done.returncode != 0
    assert "no-such-program" in done.stdout + done.stderr


def test_arguments_and_variables_arrive_as_typed(up: Server) -> None:
    words = ["$(HOME)", "$$", "a b", "--help", "'\"", "", "ü"]
    assert up.run("run", "--", "printf", "<%s>", *words).stdout == "".join(f"<{w}>" for w in words)
    flags = ["--env", "A=1=$(B)", "--env", "B"]
    done = up.with_env(B="mine").run("run", *flags, "--", "printenv", "A", "B", "BERTH_RUN_ID")
    assert done.stdout.splitlines()[:2] == ["1=$(B)", "mine"]
    assert len(done.stdout.splitlines()[2]) == 36


def test_it_runs_in_the_callers_folder(up: Server) -> None:
    assert up.run("run", "--", "pwd").stdout == f"{up.sandbox.folder}\n"
    assert up.run("run", "--workdir", "/", "--", "pwd").stdout == "/\n"


def test_long_output_is_whole(up: Server) -> None:
    assert up.run("run", "--", "seq", 50_000).stdout.split() == [str(n + 1) for n in range(50_000)]


def test_json_keeps_the_output_apart(up: Server) -> None:
    [job] = up.json("run", "--", "sh", "-c", "echo noise; exit 4", code=4)
    assert (job["state"], job["exit_code"], job["cluster"]) == ("failed", 4, "local")


def test_a_gang_knows_its_ranks(up: Server) -> None:
    script = "echo $BERTH_GANG_RANK of $BERTH_GANG_SIZE"
    lines = up.run("run", "--gang", 4, "--", "sh", "-c", script).stdout.splitlines()
    assert sorted(lines) == [f"[{rank}] {rank} of 4" for rank in range(4)]


def test_a_gang_exits_as_the_member_that_failed(up: Server) -> None:
    script = "test $BERTH_GANG_RANK = 1 && exit 7; exec sleep 600"
    up.run("run", "--gang", 3, "--", "sh", "-c", script, code=7)


def test_a_time_limit_ends_the_job(up: Server) -> None:
    done = up.run("run", "--time", "1s", "--", "sleep", 600, code=None)
    assert done.returncode != 0
    assert "deadline" in done.stderr.lower()


def test_a_job_that_fits_nowhere_is_refused_with_the_reason(up: Server) -> None:
    assert "100000 CPUs" in up.error("run", "--cpu", 100_000, "--", "true")
    assert "berth queue create nope" in up.error("run", "--queue", "nope", "--", "true")


def test_ctrl_c_cancels_the_job(up: Server) -> None:
    run = up.start("run", "--job-set", "interrupted", "--", "sh", "-c", "echo on; exec sleep 600")
    run.wait_for_text("on\n")
    assert run.stop(signal.SIGINT) == 130
    [job] = up.json("jobs", "--queue", "default", "--job-set", "interrupted")
    assert job["state"] == "cancelled"


def test_logs_follow_a_running_job_and_outlast_it(up: Server) -> None:
    script = f"echo one; {until_file('go')}; echo two"
    job = up.run("run", "--detach", "--", "sh", "-c", script).stdout.strip()
    follower = up.start("logs", "--follow", job)
    follower.wait_for_text("one\n")
    assert up.run("logs", job).stdout == "one\n"

    up.sandbox.write("go", "")
    assert (follower.wait(), follower.stdout) == (0, "one\ntwo\n")
    up.run("wait", job)
    assert up.run("logs", job, "--tail", 1).stdout == "two\n"
    assert up.json("logs", job, "--tail", 1)["line"] == "two"
    assert up.run("logs", job, "--timestamps").stdout.split()[1::2] == ["one", "two"]


def test_it_rides_out_a_killed_server_without_repeating_a_line(sandbox: Sandbox) -> None:
    up = sandbox.up()
    run = up.start("run", "--", "sh", "-c", f"echo before; {until_file('go')}; echo after; exit 5")
    eventually(lambda: run.stdout, "output")
    up.process.kill()
    up.restart()
    sandbox.write("go", "")
    assert (run.wait(), run.stdout) == (5, "before\nafter\n")


def test_a_long_line_arrives_as_it_was_printed(up: Server) -> None:
    script = "head -c 1200000 /dev/zero | tr '\\0' x"
    assert up.run("run", "--", "sh", "-c", script).stdout == "x" * 1_200_000


def test_it_fails_if_output_was_discarded_before_it_was_read(up: Server) -> None:
    script = f"echo ready; {until_file('flood')}; seq 6000000; touch flooded"
    command = up.start("run", "--", "sh", "-c", script)
    command.wait_for_text("ready")
    command.popen.send_signal(signal.SIGSTOP)
    (up.sandbox.folder / "flood").touch()
    eventually(lambda: (up.sandbox.folder / "flooded").exists())
    command.popen.send_signal(signal.SIGCONT)
    assert command.wait() == 1 and "not all of its output could be shown" in command.stderr
