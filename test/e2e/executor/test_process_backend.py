"""Real commands on this host, through `berth executor --backend process`."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from harness import Berth, Postgres, Process, Sandbox, Server, eventually, free_port, http_get
from specs import Object, gang, job, job_file

OFFER = "cpu=8,memory=8Gi,nvidia.com/gpu=2"


class Host:
    """A server, and an executor in a process of its own."""

    def __init__(self, sandbox: Sandbox, database: str, *flags: str) -> None:
        self.sandbox, self.state = sandbox, sandbox.folder / "executor"
        self.server: Server = sandbox.server(database)
        self.server.run("queue", "create", "default")
        self.executor: Process = self.server.with_env(EXECUTORS_SECRET="hunter2").start(
            "executor", "--backend", "process", "--data", self.state, "--resources", OFFER, *flags
        )
        self.server.wait_for_nodes(1)

    def submit(self, *jobs: Object) -> list[str]:
        return self.server.submit(self.sandbox.write("jobs.json", job_file(*jobs)))

    def finish(self, job_id: str) -> Object:
        self.server.run("wait", job_id, code=None)
        return dict(self.server.json("describe", job_id))

    def output(self, job_id: str, *flags: object) -> str:
        return self.server.run("logs", job_id, *flags).stdout

    def wait_for_lines(self, job_id: str, count: int) -> list[str]:
        self.server.wait_for_state(job_id, "running")
        eventually(lambda: len(self.output(job_id).splitlines()) >= count, f"{count} lines")
        return self.output(job_id).splitlines()


@pytest.fixture(scope="module")
def host(module_sandbox: Sandbox, postgres: Postgres) -> Host:
    return Host(module_sandbox, postgres.new_database(), "--stop-runs-on-exit")


@pytest.fixture
def own_host(sandbox: Sandbox, database: str) -> Host:
    return Host(sandbox, database)


def is_alive(pid: int | str) -> bool:
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def until_exists(path: Path) -> str:
    """A script that waits for the file, though not for ever if its test has failed."""
    return f"for i in `seq 2400`; do [ -e {path} ] && break; sleep 0.05; done"


def with_container(item: Object, **fields: object) -> Object:
    item["podSpec"]["containers"][0].update(fields)
    return item


def test_output_and_exit_code_are_kept(host: Host) -> None:
    [job_id] = host.submit(job(r"echo out; echo err >&2; printf 'no newline'; exit 3"))
    ended = host.finish(job_id)
    assert (ended["state"], ended["exit_code"]) == ("failed", 3)
    assert all(ended["runs"][0][phase] for phase in ("leased", "pending", "started", "ended"))
    eventually(lambda: not (host.state / "runs" / ended["run_id"]).exists(), "the folder to go")
    assert host.output(job_id) == "out\nerr\nno newline"


def test_a_run_gets_its_own_variables_and_none_of_the_executors_secrets(host: Host) -> None:
    variables = [
        {"name": "A", "value": "one"},
        {"name": "B", "value": "$(A)-$$(A)-$(UNSET)"},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ]
    [job_id] = host.submit(with_container(job(), command=["env"], env=variables))
    run_id = host.finish(job_id)["run_id"]
    seen = dict(line.split("=", 1) for line in host.output(job_id).splitlines())
    assert seen["B"] == "one-$(A)-$(UNSET)"
    assert seen["POD"] == f"armada-{job_id}-0"
    assert (seen["ARMADA_JOB_ID"], seen["BERTH_RUN_ID"]) == (job_id, run_id)
    assert not {"EXECUTORS_SECRET", "BERTH_SERVER"} & set(seen)


@pytest.mark.parametrize(
    ("fields", "exit_code", "cause"),
    [
        ({"command": ["no-such-program"]}, 127, "no-such-program"),
        ({"command": ["/etc/passwd"]}, 126, "Permission denied"),
        ({"workingDir": "/no/such/folder"}, 127, "/no/such/folder"),
        ({"command": ["sh", "-c", "kill -SEGV $$$$"]}, 139, "Segmentation fault"),
        ({"command": []}, None, "has no command"),
        ({"envFrom": [{"secretRef": {"name": "keys"}}]}, None, "envFrom"),
    ],
)
def test_a_command_that_cannot_run_fails_once_with_its_cause(
    host: Host, fields: Object, exit_code: int | None, cause: str
) -> None:
    ended = host.finish(host.submit(with_container(job(), **fields))[0])
    assert (ended["state"], ended["exit_code"], len(ended["runs"])) == ("failed", exit_code, 1)
    assert cause in ended["reason"]


def test_cancel_kills_every_process_even_those_that_resist(host: Host) -> None:
    script = """
        sleep 300 & echo $!
        (trap '' TERM; exec sleep 300) & echo $!
        setsid sleep 300 & echo $!
        wait"""
    [job_id] = host.submit(job(script, pod={"terminationGracePeriodSeconds": 1}))
    pids = host.wait_for_lines(job_id, 3)
    assert all(map(is_alive, pids))
    host.server.run("cancel", job_id)
    eventually(lambda: not any(map(is_alive, pids)), "all processes to end")


def test_a_cancelled_run_has_its_grace_period_though_its_shell_dies(host: Host) -> None:
    saved = host.sandbox.folder / "checkpoint"
    worker = f"trap 'sleep 0.3; touch {saved}; exit' TERM; echo ready; sleep 300 & wait"
    [job_id] = host.submit(job(f'sh -c "{worker}"; echo unreachable'))
    host.wait_for_lines(job_id, 1)
    host.server.run("cancel", job_id)
    eventually(saved.exists, "the checkpoint")


def test_nothing_outlives_a_command_that_ends(host: Host) -> None:
    [job_id] = host.submit(job("setsid sleep 300 & echo $!"))
    assert host.finish(job_id)["state"] == "succeeded"
    assert not is_alive(host.output(job_id).strip())


def test_a_run_ends_at_its_deadline(host: Host) -> None:
    ended = host.finish(host.submit(job("sleep 300", pod={"activeDeadlineSeconds": 1}))[0])
    assert ended["state"] == "failed" and "deadline" in ended["reason"]


def test_logs_are_served_live(host: Host) -> None:
    go = host.sandbox.folder / "go"
    [job_id] = host.submit(job(f"seq 3; {until_exists(go)}; echo last"))
    follower = host.server.start("logs", job_id, "--follow")
    follower.wait_for_text("3\n")
    assert host.output(job_id, "--tail", 2) == "2\n3\n"
    go.touch()
    assert follower.wait() == 0
    assert follower.stdout == "1\n2\n3\nlast\n"


def test_a_quick_jobs_long_output_arrives_whole(host: Host) -> None:
    printed = host.server.run("run", "--", "seq", 200_000).stdout
    assert printed.split() == [str(number + 1) for number in range(200_000)]


def test_a_gangs_members_get_ranks_and_gpus_of_their_own(host: Host) -> None:
    script = "echo $BERTH_GANG_RANK/$BERTH_GANG_SIZE@$BERTH_GANG_LEADER $CUDA_VISIBLE_DEVICES"
    ids = host.submit(*[job(script, gpus=1, annotations=gang("pair", 2))] * 2)
    host.server.run("wait", *ids)
    seats, devices = zip(*(host.output(job_id).split() for job_id in ids), strict=True)
    assert sorted(seats) == ["0/2@127.0.0.1", "1/2@127.0.0.1"]
    assert len(set(devices)) == 2


def test_sharers_see_one_of_the_executors_gpus_across_its_restart(
    sandbox: Sandbox, database: str
) -> None:
    listing = "0, GPU-aaa1, 2048\n1, GPU-bbb2, 24576\n2, GPU-ccc3, 16384\n"
    sandbox.write("nvidia-smi", f"#!/bin/sh\nprintf '{listing}'").chmod(0o755)
    path = f"{sandbox.folder}:{os.environ['PATH']}"
    sandbox.berth.env |= {"CUDA_VISIBLE_DEVICES": "GPU-ccc,GPU-bbb", "PATH": path}
    host = Host(sandbox, database, "--stop-runs-on-exit")

    def seen_by(gpus: object, **item: Any) -> str:
        script = f"echo ${{CUDA_VISIBLE_DEVICES-all}}.; {until_exists(sandbox.folder / 'never')}"
        [job_id] = host.submit(job(script, gpus=gpus, **item))
        return host.wait_for_lines(job_id, 1)[0]

    assert [seen_by(gpus) for gpus in (0, "700m", "600m")] == [".", "GPU-ccc.", "GPU-bbb."]
    host.executor.kill()
    host.executor.start()
    assert seen_by("400m") == "GPU-bbb."
    smallest = {"nodeSelector": {"nvidia.com/gpu.memory": "16384"}}
    assert seen_by(0, annotations={"gpu-memory": "4096"}, pod=smallest) == "GPU-ccc."
    too_many = ("--data", sandbox.folder / "other", "--resources", "nvidia.com/gpu=3")
    said = host.server.error("executor", "--backend", "process", *too_many)
    assert "offers 3 GPUs, but CUDA_VISIBLE_DEVICES names 2" in said


def test_a_killed_supervisor_fails_its_run_and_leaves_nothing(host: Host) -> None:
    [job_id] = host.submit(job("sleep 300 & echo $!; echo $PPID; wait"))
    sleeper, supervisor = host.wait_for_lines(job_id, 2)
    os.kill(int(supervisor), signal.SIGKILL)
    assert "supervising process" in host.finish(job_id)["reason"]
    eventually(lambda: not is_alive(sleeper), "the orphan to end")


def test_two_executors_cannot_share_a_folder(host: Host) -> None:
    said = host.server.error("executor", "--backend", "process", "--data", host.state)
    assert "another executor is using" in said


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--backend simulated", "needs --nodes"),
        ("--backend simulated --nodes none.yaml", "none.yaml"),
        ("--backend process --gpu-sharing dra", "--gpu-sharing is only for --backend kubernetes"),
        ("--backend kubernetes --gpu-sharing mps", "hami"),
        ("--backend kubernetes --dra-driver a/b", "such as gpu.nvidia.com"),
        ("--backend process --nodes x", "only for --backend simulated"),
        ("--backend simulated --nodes x --resources cpu=1", "only for --backend process"),
        ("--backend process --minimum-job-size cpus=4", "not a resource"),
        ("--backend process --minimum-job-size memory=4GB", "4Gi"),
        ("--backend process --name ../up", "--name"),
        ("--backend process --usage-interval 0s", "at least 1s"),
        ("--backend process --data /etc/passwd/x", "choose another folder"),
    ],
)
def test_bad_flags_are_refused_by_name(berth: Berth, flags: str, cause: str) -> None:
    assert cause in berth.error("executor", *flags.split())


def test_a_new_executor_takes_over_live_and_ended_runs(own_host: Host) -> None:
    host, folder = own_host, own_host.sandbox.folder
    ending = job(f"echo before; {until_exists(folder / 'go')}; echo after; exit 7")
    ends, lives = host.submit(ending, job("echo $$$$; exec sleep 120"))
    host.wait_for_lines(ends, 1)
    [pid] = host.wait_for_lines(lives, 1)

    host.executor.kill()
    (folder / "go").touch()
    eventually(lambda: list(host.state.glob("runs/*/outcome")), "the run to end unwatched")
    host.executor.start()

    ended = host.finish(ends)
    assert (ended["exit_code"], len(ended["runs"])) == (7, 1)
    assert host.output(ends) == "before\nafter\n"
    assert is_alive(pid) and host.output(lives) == f"{pid}\n"
    host.server.run("cancel", lives)
    eventually(lambda: not is_alive(pid), "the adopted run to end")


def test_a_run_that_died_with_its_host_is_run_again(own_host: Host) -> None:
    host, mark = own_host, own_host.sandbox.folder / "ran"
    [job_id] = host.submit(job(f"[ -e {mark} ] && exit; touch {mark}; echo $PPID; exec sleep 120"))
    [supervisor] = host.wait_for_lines(job_id, 1)
    host.executor.kill()
    os.kill(int(supervisor), signal.SIGKILL)
    eventually(lambda: not is_alive(supervisor))
    host.executor.start()
    ended = host.finish(job_id)
    assert (ended["state"], len(ended["runs"])) == ("succeeded", 2)


def test_no_run_starts_twice_across_kills_of_server_and_executor(own_host: Host) -> None:
    host, starts = own_host, own_host.sandbox.folder / "starts"
    starts.touch()
    script = f"echo $ARMADA_JOB_ID $BERTH_RUN_ID >> {starts}; sleep 0.2"
    ids = host.submit(*[job(script, cpu=1)] * 100)

    chance = random.Random(1)
    for victims in ["executor", "server", "executor", "server executor", "executor", "server"]:
        target = min(len(starts.read_text().splitlines()) + 5, len(ids))
        eventually(lambda n=target: len(starts.read_text().splitlines()) >= n)  # type: ignore[misc]
        time.sleep(chance.uniform(0, 0.1))
        if "server" in victims:
            host.server.process.kill()
        if "executor" in victims:
            host.executor.kill()
            host.executor.start()
        if "server" in victims:
            host.server.restart()

    host.server.run("wait", "--queue", "default")
    jobs, runs = zip(*(line.split() for line in starts.read_text().splitlines()), strict=True)
    assert len(set(runs)) == len(runs)
    # Every command that started was taken over, so no job had to run a second time either.
    assert Counter(jobs) == Counter(ids)


def test_the_executor_is_ready_only_while_it_reaches_a_server(
    sandbox: Sandbox, database: str
) -> None:
    server, address = sandbox.server(database), f"127.0.0.1:{free_port()}"
    server.executor("--backend", "process", "--health-address", address)

    def passes(probe: str) -> bool:
        with suppress(OSError):
            return http_get(f"http://{address}/{probe}") == "ok\n"
        return False

    eventually(lambda: passes("readyz"))
    server.process.kill()
    eventually(lambda: not passes("readyz"))
    assert passes("healthz")
    assert "such as 0.0.0.0:8081" in server.error(
        "executor", "--backend", "process", "--health-address", "8081"
    )
