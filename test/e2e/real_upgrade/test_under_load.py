"""The servers are replaced while jobs arrive and run. The release's executors stay as they are."""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import pytest

from chaos.checker import FINAL, History, find_breaches
from chaos.clients import QUEUE, Clients, item, submit_steadily
from chaos.deployment import Executor
from harness import BINARY, PATIENCE, Postgres, Process, Sandbox, eventually, free_port, missing
from releases.evidence import migration_digests
from specs import node, node_list

JOB_SETS = ["a", "b", "c"]
# For each job set, submitted over so many seconds.
JOBS, SECONDS = 1000, 20


class Site:
    """Two servers and four executors of the release. All know a third address, which is unused."""

    def __init__(self, sandbox: Sandbox, database: str, released: Path) -> None:
        self.sandbox, self.database = sandbox, database
        self.ports = [free_port() for _ in range(3)]
        self.addresses = [f"127.0.0.1:{port}" for port in self.ports]
        self.old_servers = [self.start_server(released, port) for port in self.ports[:2]]

        nodes = sandbox.write("nodes.json", node_list(*(node(f"n{n}") for n in range(4))))
        simulated = ("--backend", "simulated", "--nodes", nodes)
        real = ("--backend", "process", "--resources", "cpu=2,memory=4Gi", "--stop-runs-on-exit")
        kinds = {"steady": simulated, "east": simulated, "west": simulated, "host": real}
        self.executors = [
            Executor(sandbox, name, self.addresses, *flags, program=released)
            for name, flags in kinds.items()
        ]
        listing = ("nodes", "--server", self.addresses[0])
        eventually(lambda: len(sandbox.berth.json(*listing)) == 3 * 4 + 1, "all the nodes")
        self.ledger_of_host = sandbox.write("processes-started", "")

    def start_server(self, program: Path, port: int) -> Process:
        flags = ("--database", self.database, "--port", port, "--http-port", free_port())
        server = self.sandbox.start(program, "server", *flags, env=self.sandbox.berth.env)
        server.wait_for_text("is ready")
        return server


def stop_all_first(site: Site) -> None:
    for server in site.old_servers:
        assert server.stop() == 0
    for port in site.ports[:2]:
        site.start_server(BINARY, port)


def replace_one_by_one(site: Site) -> None:
    """As Kubernetes does, so the schema changes under a leader that is committing."""
    site.start_server(BINARY, site.ports[2])
    for server, port in zip(site.old_servers, site.ports, strict=False):
        server.stop()
        site.start_server(BINARY, port)


@pytest.fixture
def old_site(sandbox: Sandbox, database: str) -> Iterator[Site]:
    released = os.environ.get("BERTH_RELEASED") or missing("$BERTH_RELEASED")
    site = Site(sandbox, database, Path(released).resolve())
    yield site
    # An executor waits for its last reports to arrive, so it goes before the servers.
    for executor in site.executors:
        executor.process.stop()


def jobs_with_event(history: History, *kinds: str) -> set[str]:
    events = [event for watched in history.watched.values() for event in watched[:]]
    return {event.job for event in events if event.kind in kinds}


def gather_testimony(site: Site, clients: Clients) -> None:
    history = clients.history

    def all_runs_have_ended() -> bool:
        told = [executor.testimony() for executor in site.executors]
        history.starts = [start for starts, _ in told for start in starts]
        history.ends = [end for _, ends in told for end in ends]
        return {start.run for start in history.starts} <= {end.run for end in history.ends}

    def watchers_have_caught_up() -> bool:
        for job_set in JOB_SETS:
            clients.read_events(job_set, history.replayed.setdefault(job_set, []), False)
        return history.watched == history.replayed

    eventually(all_runs_have_ended, "the executors to end every run")
    eventually(watchers_have_caught_up, "the watchers to have seen what is stored")
    clients.read_states(sorted(history.acknowledged_jobs()))
    history.processes = site.ledger_of_host.read_text().split()


@pytest.mark.parametrize("upgrade", [stop_all_first, replace_one_by_one])
def test_nothing_is_lost(
    old_site: Site, postgres: Postgres, upgrade: Callable[[Site], None]
) -> None:
    def schema() -> int:
        return int(postgres.sql(old_site.database, "SELECT max(version) FROM schema_migrations")[0])

    history = History()
    with closing(Clients(old_site.addresses, history)) as clients:
        clients.call("api.Submit.CreateQueue", name=QUEUE, priority_factor=1)
        for job_set in JOB_SETS:
            watched = history.watched.setdefault(job_set, [])
            clients.spawn(clients.read_events, job_set, watched, True)
        # The host has room for 20, so some of its jobs are queued throughout.
        gate = old_site.sandbox.folder / "upgraded"
        script = f"until [ -e '{gate}' ]; do sleep 1; done"
        simulated = enumerate(["steady", "east", "west"] * 10)
        lasting = clients.submit("a", [item(f"long-{n}", "sleep 1d", on) for n, on in simulated])
        gated = clients.submit("b", [item(f"gated-{n}", script, "host") for n in range(25)])
        ledger = old_site.ledger_of_host
        submitters = [
            clients.spawn(
                submit_steadily, clients, name, JOBS, SECONDS, random.Random(name), ledger
            )
            for name in JOB_SETS
        ]
        eventually(lambda: len(jobs_with_event(history, "succeeded")) >= 300, "jobs to succeed")
        eventually(lambda: len(jobs_with_event(history, "running") & {*gated}) == 20, "a full host")
        assert schema() < len(migration_digests()), "$BERTH_RELEASED is not an earlier release"
        assert not any(submitter.done() for submitter in submitters), "the load ended too soon"

        upgrade(old_site)
        upgraded_at = time.time()
        assert schema() == len(migration_digests())
        gate.touch()
        names = [executor.name for executor in old_site.executors]
        later = clients.submit("c", [item(f"later-{name}", "true", name) for name in names])
        for submitter in submitters:
            submitter.result(5 * PATIENCE)
        clients.cancel("a", lasting)
        eventually(
            lambda: jobs_with_event(history, *FINAL) >= history.acknowledged_jobs(),
            "every job to end",
            timeout=5 * PATIENCE,
        )
        gather_testimony(old_site, clients)
        clients.raise_failures()

    assert find_breaches(history) == []
    assert len(history.states) == len(JOB_SETS) * JOBS + len(lasting + gated + later)
    assert {history.states[job] for job in gated + later} == {"succeeded"}
    for executor in old_site.executors:
        starts = [start.at for start in executor.testimony()[0]]
        assert executor.process.popen.poll() is None
        assert min(starts) < upgraded_at < max(starts), executor.name
    # The accounts begin with the migration, and must count each job once, from before it or after.
    report = ("report", "--from", "2020-01-01", "--server", old_site.addresses[0])
    counted = sum(row["jobs"] for row in old_site.sandbox.berth.json(*report))
    assert counted == len(jobs_with_event(history, "running"))
