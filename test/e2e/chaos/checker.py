"""Checks the promises against what clients and executors saw. It never reads the database."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple


class Event(NamedTuple):
    id: str
    kind: str
    job: str
    client_id: str = ""


class RunStart(NamedTuple):
    run: str
    job: str
    at: float
    # When the executor process that started it was killed, if it was.
    executor_killed_at: float | None = None


class RunEnd(NamedTuple):
    run: str
    outcome: str
    at: float


class Tie(NamedTuple):
    """What must hold whenever the job is leased."""

    # They have all succeeded.
    parents: list[str]
    # With it, no more than `throttle` of these have a lease.
    siblings: list[str] = []
    throttle: int = 0


@dataclass
class History:
    sent: set[str] = field(default_factory=set)
    # A client id and the job id that a reply gave for it.
    acknowledged: list[tuple[str, str]] = field(default_factory=list)
    cancelled: set[str] = field(default_factory=set)
    # By job set: what a watcher got during the faults, and what a reader got after them.
    watched: dict[str, list[Event]] = field(default_factory=dict)
    replayed: dict[str, list[Event]] = field(default_factory=dict)
    states: dict[str, str] = field(default_factory=dict)
    starts: list[RunStart] = field(default_factory=list)
    ends: list[RunEnd] = field(default_factory=list)
    # The run id that each real process wrote down as it began.
    processes: list[str] = field(default_factory=list)
    # The tasks of each array whose id was acknowledged.
    arrays: dict[str, list[str]] = field(default_factory=dict)
    ties: dict[str, Tie] = field(default_factory=dict)
    # For a job that was submitted on hold: when its release was first asked for.
    released_at: dict[str, float] = field(default_factory=dict)

    def acknowledged_jobs(self) -> set[str]:
        return {job for _, given in self.acknowledged for job in self.arrays.get(given, [given])}


FINAL = {"succeeded", "failed", "cancelled", "preempted"}
REQUEUED = {"lease_returned", "lease_expired"}
# The events that may come after each. Every backend reports a run as running before its success.
FOLLOWERS = {
    "": {"submitted"},
    "submitted": {"queued"},
    "queued": {"leased", "cancelling"},
    "leased": {"pending", "running", "cancelling", *REQUEUED},
    "pending": {"running", "cancelling", *REQUEUED},
    "running": {"succeeded", "cancelling", *REQUEUED},
    "lease_returned": {"leased", "cancelling"},
    "lease_expired": {"leased", "cancelling"},
    "cancelling": {"cancelled"},
}


def find_breaches(history: History) -> list[str]:
    stories: dict[str, list[str]] = defaultdict(list)
    for events in history.replayed.values():
        for event in events:
            if event.kind != "utilisation":
                stories[event.job].append(event.kind)
    runs: dict[str, list[RunStart]] = defaultdict(list)
    for start in sorted(history.starts, key=lambda start: start.at):
        runs[start.job].append(start)
    ends = {end.run: end for end in reversed(history.ends)}
    checks = (
        jobs_are_kept_once(history, stories),
        runs_start_once(history, runs, ends),
        stories_are_whole(history, stories, runs, ends),
        runs_survive(history, runs, ends),
        ties_hold(history),
    )
    return [f"promise {n}: {breach}" for n, check in enumerate(checks, 1) for breach in check]


def jobs_are_kept_once(history: History, stories: dict[str, list[str]]) -> Iterator[str]:
    jobs: dict[str, set[str]] = defaultdict(set)
    for client_id, job in history.acknowledged:
        jobs[client_id].add(job)
    array_of = {task: array for array, tasks in history.arrays.items() for task in tasks}
    for job in history.acknowledged_jobs():
        if job not in stories or history.states.get(job, "unknown") == "unknown":
            yield f"job {job} was acknowledged and is lost"
    for events in history.replayed.values():
        for event in events:
            if event.kind == "submitted":
                jobs[event.client_id].add(array_of.get(event.job, event.job))
    for client_id, made in jobs.items():
        if len(made) > 1 or client_id not in history.sent:
            yield f"the client id {client_id!r} has the jobs {sorted(made)}"


def runs_start_once(
    history: History, runs: dict[str, list[RunStart]], ends: dict[str, RunEnd]
) -> Iterator[str]:
    for witnessed in ([start.run for start in history.starts], history.processes):
        yield from (
            f"run {run} started {n} times" for run, n in Counter(witnessed).items() if n > 1
        )
    real = set(history.processes)
    for job, starts in runs.items():
        for earlier, later in pairwise(starts):
            # A simulated run dies with its executor. A real process does not.
            over = [ends[earlier.run].at] if earlier.run in ends else []
            if earlier.executor_killed_at and earlier.run not in real:
                over.append(earlier.executor_killed_at)
            if not over or min(over) > later.at:
                yield f"job {job} had two live runs, {earlier.run} and {later.run}"


def stories_are_whole(
    history: History,
    stories: dict[str, list[str]],
    runs: dict[str, list[RunStart]],
    ends: dict[str, RunEnd],
) -> Iterator[str]:
    for job_set, events in history.replayed.items():
        if history.watched.get(job_set) != events:
            yield f"the watcher of {job_set} saw other events than are stored"
    for job in runs.keys() - stories.keys():
        yield f"job {job} ran but has no events"
    for job, story in stories.items():
        outcomes = [ends[start.run].outcome for start in runs.get(job, []) if start.run in ends]
        if any(b not in FOLLOWERS.get(a, ()) for a, b in pairwise(["", *story])):
            yield f"job {job} has events out of order: {story}"
        elif story[-1] not in FINAL or history.states.get(job) != story[-1]:
            yield f"job {job} is {history.states.get(job)} after the events {story}"
        elif story[-1] == "cancelled" and job not in history.cancelled:
            yield f"job {job} was cancelled by nobody"
        elif story[-1] == "succeeded" and "SUCCEEDED" not in outcomes:
            yield f"job {job} succeeded, but no executor saw that"
        elif story.count("leased") < len(runs.get(job, [])):
            yield f"job {job} has more runs than leases: {story}"


def runs_survive(
    history: History, runs: dict[str, list[RunStart]], ends: dict[str, RunEnd]
) -> Iterator[str]:
    for job, starts in runs.items():
        for start in starts:
            end = ends.get(start.run)
            died = start.executor_killed_at is not None
            if start is not starts[-1] and not died:
                yield f"job {job} was run again, though the executor of {start.run} lived"
            elif end and end.outcome == "STOPPED" and job not in history.cancelled:
                yield f"run {start.run} of job {job} was stopped, though nobody asked"
            elif not end and not died:
                yield f"run {start.run} of job {job} never ended"


def ties_hold(history: History) -> Iterator[str]:
    """Jobs that are tied to each other are in one job set, so their events have one order."""
    for events in history.replayed.values():
        leased: set[str] = set()
        succeeded: set[str] = set()
        for event in events:
            if event.kind in FINAL | REQUEUED:
                leased.discard(event.job)
            if event.kind == "succeeded":
                succeeded.add(event.job)
            if event.kind != "leased":
                continue
            leased.add(event.job)
            tie = history.ties.get(event.job, Tie([]))
            if not succeeded.issuperset(tie.parents):
                yield f"job {event.job} started before its parents had succeeded"
            if len(leased.intersection(tie.siblings)) > tie.throttle:
                yield f"job {event.job} started beyond its array's throttle"
    for start in history.starts:
        if start.at < history.released_at.get(start.job, 0):
            yield f"job {start.job} started while it was held"
