"""Compares `berth report` with the run times in the executors' logs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from chaos.clients import Clients
from chaos.deployment import Executor

TOLERANCE = 0.001
RUNS_PER_CALL = 500
# RUN_STATE_SUCCEEDED and RUN_STATE_FAILED.
ENDED_BY_EXECUTOR = (4, 5)


@dataclass
class Accounts:
    """In CPU hours."""

    reported: float = 0
    logged: float = 0
    # What the server's times add for runs that it ended itself. A cancelled run counts until the
    # order, and one whose executor was killed until that was noticed.
    untold: float = 0

    def breaches(self) -> Iterator[str]:
        if not abs(self.reported - self.logged - self.untold) < TOLERANCE * self.logged:
            yield f"accounts: {self}"

    def __str__(self) -> str:
        return (
            f"{self.reported:.5f} CPU hours reported and {self.logged:.5f} logged; "
            f"cancelled and lost runs explain {self.untold:+.5f}"
        )


def logged_times(executors: list[Executor], message: str) -> dict[str, int]:
    """By run, the earliest. A restarted executor logs a process that it finds again."""
    times: dict[str, int] = {}
    for executor in executors:
        for line in executor.process.stderr.splitlines():
            if line.startswith("{") and f'"{message}"' in line:
                entry = json.loads(line)
                times.setdefault(entry["run"], int(entry["unix_millis"]))
    return times


def gather_accounts(clients: Clients, executors: list[Executor], cpus_per_job: float) -> Accounts:
    starts, ends = (logged_times(executors, text) for text in ("a run is running", "a run ended"))
    report = clients.call("berth.v1.Reports.GetReport", **{"from": "2020-01-01T00:00:00Z"})
    accounts = Accounts(reported=sum(row.cpu_hours for row in report.rows))
    per_millisecond = cpus_per_job / 3_600_000
    runs = list(starts)
    for first in range(0, len(runs), RUNS_PER_CALL):
        ids = runs[first : first + RUNS_PER_CALL]
        for run, stored in clients.call(
            "api.Jobs.GetJobRunDetails", run_ids=ids
        ).job_run_details.items():
            ended = stored.finished_ts.ToMilliseconds()
            counted = ended - starts[run] if stored.HasField("started_ts") else 0
            # An executor that is killed logs no end.
            logged = ends[run] - starts[run] if run in ends else counted
            accounts.logged += per_millisecond * logged
            if stored.state not in ENDED_BY_EXECUTOR:
                accounts.untold += per_millisecond * (counted - logged)
    return accounts
