"""Names, arrays, holds and reruns, with real processes."""

import itertools

import pytest

from harness import Sandbox, Server, eventually


@pytest.fixture(scope="module")
def up(module_sandbox: Sandbox) -> Server:
    return module_sandbox.up()


def start(up: Server, *flags: object, script: str = "true") -> str:
    return up.run("run", "-d", "--cpu", "10m", *flags, "--", "sh", "-c", script).stdout.split()[0]


def states(up: Server, *words: object) -> dict[int, str]:
    return {job["array_index"]: job["state"] for job in up.json("jobs", *words, "--limit", 0)}


def test_a_sweep_keeps_its_throttle_and_only_its_failures_are_rerun(up: Server) -> None:
    script = """echo +1 >> trace; echo $BERTH_ARRAY_INDEX >> tried; sleep 0.1; echo -1 >> trace
        test -e mended || test $((JOB_COMPLETION_INDEX % 50)) != 7"""
    first = start(up, "--name", "sweep", "--array", "0-199%10", script=script)
    up.run("wait", "sweep", code=1)
    trace = (up.sandbox.folder / "trace").read_text().split()
    assert 2 <= max(itertools.accumulate(map(int, trace))) <= 10
    failures = [7, 57, 107, 157]
    assert sorted(states(up, "sweep", "--state", "failed")) == failures
    [row] = [line for line in up.run("jobs").stdout.splitlines() if first in line]
    assert "196 succeeded" in row and "4 failed" in row

    up.sandbox.write("mended", "")
    tried = up.sandbox.write("tried", "")
    up.run("rerun", "--failed", "sweep", "--memory", "256Mi", "--time", "1h")
    up.run("wait", "sweep")
    assert sorted(map(int, tried.read_text().split())) == failures
    assert "256Mi" in up.run("describe", "sweep_57").stdout
    assert len(states(up, first)) == 200


def test_a_rerun_of_some_failures_leaves_the_name_to_the_whole_array(up: Server) -> None:
    start(up, "--name", "part", "--array", "0-1", script="exit 1")
    up.run("wait", "part", code=1)
    assert [each["name"] for each in up.json("rerun", "part_0")] == ["part-rerun"]
    assert len(states(up, "part")) == 2


def test_commands_take_an_array_or_one_task(up: Server) -> None:
    script = "echo task $BERTH_ARRAY_INDEX; exec sleep 600"
    start(up, "--name", "grid", "--array", "2-10:2%1", "--hold", script=script)
    assert "is held" in up.run("why", "grid").stdout
    up.run("release", "grid")
    up.wait_for_state("grid_2", "running")
    assert "may have 1 at once" in up.run("why", "grid_6").stdout
    up.run("hold", "grid_4")
    up.run("reprioritize", "grid_10", "--first")
    up.run("cancel", "grid_2")
    up.wait_for_state("grid_10", "running")
    up.run("throttle", "grid", 5)
    expected = {2: "cancelled", 4: "queued", 6: "running", 8: "running", 10: "running"}
    eventually(lambda: states(up, "grid") == expected, "the throttle to lift")
    eventually(lambda: up.run("logs", "grid_6").stdout == "task 6\n", "a task's log")
    eventually(lambda: "task 8" in up.run("logs", "grid").stdout, "the array's logs")
    up.run("cancel", "grid")
    assert set(states(up, "grid").values()) == {"cancelled"}
    assert "3" in up.error("logs", "grid_3")


def test_a_large_array_takes_orders_before_its_tasks_are_stored(up: Server) -> None:
    start(up, "--name", "large", "--array", "1-12000", "--hold")
    up.run("cancel", "large")
    assert "12,000 cancelled" in up.run("jobs", "--name", "large").stdout


def test_jobs_are_found_by_name_label_owner_and_end(up: Server) -> None:
    older = start(up, "--name", "fit", "-l", "model=small", script="exit 3")
    newer = start(up, "--name", "fit", "-l", "model=large", "--job-set", "only-here")
    up.run("wait", older, newer, code=1)

    def ids(*words: object) -> list[str]:
        return [job["id"] for job in up.json("jobs", *words)]

    assert ids("fit") == ids(newer[-12:]) == ids("--job-set", "only-here") == [newer]
    assert ids("--name", "fit", "--mine") == ids("--label", "model") == [newer, older]
    assert ids("--label", "model=small") == [older]
    assert ids("--name", "fit", "--ended-since", "1h") == [newer, older]
    assert ids("--name", "fit", "--ended-before", "1h") == []
    assert ids("--name", "fit", "--owner", "somebody else") == []
    [job] = up.json("jobs", older)
    assert (job["name"], job["array_index"]) == ("fit", None)
    assert job["reason"] in up.run("jobs", older).stdout
    assert "no-such-name" in up.error("cancel", "no-such-name")


def test_run_follows_an_array(up: Server) -> None:
    done = up.run("run", "--array", "3,5", "--", "printenv", "BERTH_ARRAY_INDEX")
    assert sorted(done.stdout.splitlines()) == ["[3] 3", "[5] 5"]
    assert "9-1" in up.error("run", "--array", "9-1", "--", "true")


def test_a_script_runs_as_it_was_submitted(up: Server) -> None:
    script = up.sandbox.folder / "train.sh"
    script.write_bytes(b'\xef\xbb\xbf#!/bin/sh\r\nprintf "<%s>" "$@" $(echo $((1 + 1)))\r\n')
    up.run("run", "-d", "--name", "kept", "--hold", "--script", script, "--", "a b", "$(X)")
    script.unlink()
    up.run("release", "kept")
    up.run("wait", "kept")
    assert up.run("logs", "kept").stdout.strip() == "<a b><$(X)><2>"
    large = up.sandbox.write("large.sh", "#!/bin/sh\n" + "true\n" * 100_000)
    assert "large.sh" in up.error("run", "--script", large)


def test_a_gang_gets_what_torchrun_reads_and_its_own_variables_win(up: Server) -> None:
    names = "PET_NODE_RANK RANK PET_NNODES WORLD_SIZE PET_MASTER_PORT MASTER_ADDR PET_MASTER_ADDR"
    script = f"echo $(printenv {names})"
    done = up.run("run", "--gang", 2, "-e", "MASTER_ADDR=mine", "--", "sh", "-c", script)
    zero, one = (line.split()[1:] for line in sorted(done.stdout.splitlines()))
    assert (zero[:4], one[:4]) == (["0", "0", "2", "2"], ["1", "1", "2", "2"])
    assert zero[4:] == one[4:] and zero[4].isdigit() and zero[5] == "mine" != zero[6]
    assert up.run("run", "--gang", 1, "--", "printenv", "RANK", "WORLD_SIZE").stdout == "0\n1\n"


def test_a_job_is_warned_of_its_limit_and_requeued_at_it(up: Server) -> None:
    script = 'trap "echo saved >> checkpoints" USR1; while :; do sleep 0.1; done'
    flags = ("--time", "4s", "--signal", "USR1@2", "--requeue-at-limit", 1)
    job = start(up, *flags, script=script)
    up.run("wait", job, code=1)
    assert len(up.json("describe", job)["runs"]) == 2
    assert (up.sandbox.folder / "checkpoints").read_text() == "saved\nsaved\n"
