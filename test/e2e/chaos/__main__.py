"""Runs one experiment and prints its counts."""

import argparse
import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from chaos import pipelines
from chaos.accounts import Accounts, gather_accounts
from chaos.checker import FINAL, History, find_breaches
from chaos.clients import CPUS_PER_JOB, QUEUE, Clients, item, submit_steadily
from chaos.deployment import Deployment
from chaos.faults import MAIN_FAULTS, SIDE_FAULTS, draw
from harness import PATIENCE, Sandbox, eventually

PLAIN_SETS = ["a", "b", "c", "d"]
JOB_SETS = [*PLAIN_SETS, pipelines.JOB_SET]


class Experiment:
    def __init__(self, site: Deployment, clients: Clients, seed: int) -> None:
        self.site, self.clients, self.history = site, clients, clients.history
        self.dice = random.Random(seed)
        self.accounts = Accounts()
        self.faults: Counter[str] = Counter()
        self.failovers: dict[str, list[float]] = defaultdict(list)

    def run(self, seconds: int, jobs: int) -> None:
        clients = self.clients
        for queue in (QUEUE, "probe"):
            clients.call("api.Submit.CreateQueue", name=queue, priority_factor=1)
        for channel in clients.channels:
            clients.spawn(clients.probe, channel)
        for job_set in JOB_SETS:
            clients.spawn(
                clients.read_events, job_set, self.history.watched.setdefault(job_set, []), True
            )
        # These run through every fault.
        lasting = clients.submit("a", [item(f"long-{n}", "sleep 1d", "steady") for n in range(20)])
        share, ledger = -(-jobs // len(PLAIN_SETS)), self.site.ledger_of_host
        submitters = [
            clients.spawn(submit_steadily, clients, job_set, share, seconds, dice, ledger)
            for job_set in PLAIN_SETS
            for dice in [random.Random(self.dice.random())]
        ]
        submitters.append(clients.spawn(pipelines.submit_pipelines, clients, seconds, seconds))
        self.inflict_faults(seconds)
        for submitter in submitters:
            submitter.result(10 * PATIENCE)
        clients.cancel("a", lasting)
        self.wait_for_all_work_to_end()
        self.gather_testimony()

    def inflict_faults(self, seconds: int) -> None:
        began = time.monotonic()
        main, side = draw(MAIN_FAULTS, self.dice), draw(SIDE_FAULTS, self.dice)
        while (elapsed := time.monotonic() - began) < seconds:
            chosen = [next(side)] if self.dice.random() < 0.6 else []
            chosen.append(next(main))
            hold, rest = self.dice.uniform(0.2, 3), self.dice.uniform(0.2, 1.5)
            print(f"{elapsed:6.1f} s  {', '.join(fault.name for fault in chosen)}", flush=True)
            with ExitStack() as repairs:
                for fault in chosen:
                    harm = fault.begin(self.site, self.dice)
                    struck = time.monotonic()
                    repairs.enter_context(harm)
                    self.faults[fault.name] += 1
                if fault.forces_failover:
                    # A write that overtakes the signal must not count.
                    written = self.clients.first_write_after(time.monotonic() + 0.01)
                    self.failovers[fault.name].append(written - struck)
                else:
                    time.sleep(hold)
            self.clients.first_write_after(time.monotonic())
            time.sleep(rest)
            self.site.check_nothing_died()

    def wait_for_all_work_to_end(self) -> None:
        """Gives up once nothing moves, and leaves it to the checker to name what is stuck."""
        seen, moved_at = 0, time.monotonic()
        while time.monotonic() - moved_at < PATIENCE:
            self.clients.raise_failures()
            events = [event for watched in self.history.watched.values() for event in watched[:]]
            ended = {event.job for event in events if event.kind in FINAL}
            if ended >= self.history.acknowledged_jobs():
                return
            if len(ended) > seen:
                seen, moved_at = len(ended), time.monotonic()
            time.sleep(0.5)

    def gather_testimony(self) -> None:
        history, steady = self.history, self.site.executors[0]

        def last_stops_arrived() -> bool:
            starts, ends = steady.testimony()
            return {start.run for start in starts} <= {end.run for end in ends}

        with suppress(AssertionError):
            eventually(last_stops_arrived)
        time.sleep(3)
        for job_set in JOB_SETS:
            self.clients.read_events(job_set, history.replayed.setdefault(job_set, []), False)
        with suppress(AssertionError):
            eventually(lambda: history.watched == history.replayed)
        self.clients.read_states(sorted(history.acknowledged_jobs()))
        for executor in self.site.executors:
            starts, ends = executor.testimony()
            history.starts += starts
            history.ends += ends
        self.accounts = gather_accounts(self.clients, self.site.executors, CPUS_PER_JOB)
        history.processes = self.site.ledger_of_host.read_text().split()
        self.site.check_nothing_died()

    def print_counts(self, breaches: int) -> None:
        print(f"\n{'fault':28}{'count':>6}{'median':>9}{'worst':>9}")
        for name, count in sorted(self.faults.items()):
            times = self.failovers.get(name)
            figures = f"{statistics.median(times):7.2f} s{max(times):7.2f} s" if times else ""
            print(f"{name:28}{count:6}{figures}")
        if times := [each for kind in self.failovers.values() for each in kind]:
            print(f"failover: median {statistics.median(times):.2f} s, worst {max(times):.2f} s")
        history = self.history
        print(f"accounts: {self.accounts}")
        print(
            f"{self.faults.total()} faults, {len(history.states)} jobs, {len(history.starts)} runs "
            f"({len(history.processes)} real processes), "
            f"{sum(map(len, history.replayed.values()))} events, {breaches} breaches"
        )


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(
        "scripts/chaos", description="Check the promises of docs/reliability.md under faults."
    )
    parser.add_argument("--seconds", type=positive, default=60, help="how long faults go on (60)")
    parser.add_argument("--seed", type=int, help="chooses the faults and the jobs (random)")
    parser.add_argument("--jobs", type=positive, help="how many are submitted (150 a second)")
    parser.add_argument("--lease", type=positive, default=10, help="the leader's, in seconds (10)")
    flags = parser.parse_args()
    seed = random.randrange(1 << 32) if flags.seed is None else flags.seed
    folder = Path(tempfile.mkdtemp(prefix="berth-chaos-"))
    print(f"seed {seed}; the logs are in {folder}, and stay there if the run fails", flush=True)

    with ExitStack() as cleanup:
        site = Deployment(Sandbox(folder), flags.lease, cleanup)
        clients = cleanup.enter_context(closing(Clients(site.addresses, History())))
        experiment = Experiment(site, clients, seed)
        experiment.run(flags.seconds, flags.jobs or 150 * flags.seconds)
    breaches = [*find_breaches(experiment.history), *experiment.accounts.breaches()]
    print(*breaches[:50], sep="\n")
    experiment.print_counts(len(breaches))
    if not breaches:
        shutil.rmtree(folder)
    return 1 if breaches else 0


if __name__ == "__main__":
    # So that a timeout, like Ctrl-C, stops the processes too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
