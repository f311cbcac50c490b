"""A short run of scripts/chaos, proof that its checker can fail, and a cut-off cluster."""

import re
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest

from chaos.checker import Event, History, RunEnd, RunStart, Tie, find_breaches
from harness import BINARY, PATIENCE, Sandbox, eventually, postgres_program
from specs import job, job_file
from tcp_proxy import TcpProxy

STORY = ["submitted", "queued", "leased", "pending", "running", "succeeded"]


def test_the_promises_hold_through_a_short_run(sandbox: Sandbox) -> None:
    postgres_program("pg_basebackup")
    env = sandbox.berth.env | {
        "BERTH_BINARY": str(BINARY),
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    flags = ("--seconds", 25, "--lease", 3, "--seed", 1)
    run = sandbox.start(sys.executable, "-m", "chaos", *flags, env=env)
    assert run.wait(5 * PATIENCE) == 0, run.stdout
    assert re.search(r"^[1-9]\d* faults, 41\d\d jobs, .* 0 breaches\n\Z", run.stdout, re.MULTILINE)


def tell(history: History, kinds: list[str]) -> None:
    events = [Event(str(n), kind, "j", "c" * (kind == "submitted")) for n, kind in enumerate(kinds)]
    history.watched["s"], history.replayed["s"] = events, events.copy()


def run_again(history: History, first_ends: RunEnd | None) -> None:
    tell(history, [*STORY[:-1], "lease_returned", *STORY[2:]])
    history.starts.append(RunStart("earlier", "j", 0))
    history.ends += [first_ends] if first_ends else []


@pytest.mark.parametrize(
    ("spoil", "breach"),
    [
        (lambda h: h.acknowledged.append(("d", "k")), "1: job k was acknowledged and is lost"),
        (lambda h: h.acknowledged.append(("c", "k")), "1: the client id 'c' has the jobs"),
        (lambda h: h.starts.append(RunStart("r", "j", 5)), "2: run r started 2 times"),
        (lambda h: h.processes.extend(["r", "r"]), "2: run r started 2 times"),
        (lambda h: run_again(h, RunEnd("earlier", "RETURNED", 3)), "2: job j had two live runs"),
        (lambda h: h.watched["s"].pop(3), "3: the watcher of s saw other events"),
        (lambda h: tell(h, STORY[:2] + STORY[3:]), "3: job j has events out of order"),
        (lambda h: tell(h, [*STORY, "succeeded"]), "3: job j has events out of order"),
        (lambda h: tell(h, STORY[:-1]), "3: job j is succeeded after the events"),
        (lambda h: h.states.update(j="failed"), "3: job j is failed after the events"),
        (lambda h: h.ends.clear(), "3: job j succeeded, but no executor saw that"),
        (lambda h: run_again(h, RunEnd("earlier", "RETURNED", 1)), "4: job j was run again"),
        (lambda h: h.ends.insert(0, RunEnd("r", "STOPPED", 3)), "4: run r of job j was stopped"),
        (lambda h: h.ties.update(j=Tie(["k"])), "5: job j started before its parents"),
        (lambda h: h.ties.update(j=Tie([], ["j"], 0)), "5: job j started beyond"),
        (lambda h: h.released_at.update(j=3), "5: job j started while it was held"),
    ],
)
def test_the_checker_finds_a_planted_breach(spoil: Callable[[History], None], breach: str) -> None:
    history = History(
        sent={"c", "d"},
        acknowledged=[("c", "j")],
        states={"j": "succeeded"},
        starts=[RunStart("r", "j", 2)],
        ends=[RunEnd("r", "SUCCEEDED", 4)],
    )
    tell(history, STORY)
    assert find_breaches(history) == []
    spoil(history)
    assert any(found.startswith(f"promise {breach}") for found in find_breaches(history))


def test_a_cut_off_clusters_stale_run_goes_on_until_it_is_heard_again(
    sandbox: Sandbox, database: str
) -> None:
    timeouts = {"executorTimeout": "8s", "scheduling": {"executorTimeout": "8s"}}
    server = sandbox.server(database, "--config", sandbox.write("config.json", timeouts))
    server.run("queue", "create", "default")
    pids = sandbox.write("pids", "")
    with closing(TcpProxy(server.port)) as network:
        host = ("--backend", "process", "--stop-runs-on-exit")
        far = server.executor(*host, "--name", "far", "--server", network.address)
        lasting = job(f"echo $$$$ >> {pids}; exec sleep 600")
        [job_id] = server.submit(sandbox.write("job.json", job_file(lasting)))
        server.wait_for_state(job_id, "running")
        network.stall()
        server.executor(*host, "--name", "near")
        eventually(lambda: len(pids.read_text().split()) == 2, "the retry")
        stale, retry = (Path("/proc", pid) for pid in pids.read_text().split())
        assert stale.exists()

        network.flow()
        eventually(lambda: not stale.exists(), "the stale run to be stopped")
        assert retry.exists()
        # It waits for its last report to arrive, so it must stop while the network is there.
        assert far.stop() == 0
        server.wait_for_state(job_id, "running")
        assert [run["state"] for run in server.json("describe", job_id)["runs"]] == [
            "lost",
            "running",
        ]
