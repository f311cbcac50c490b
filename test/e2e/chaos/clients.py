"""Submitters, watchers and a prober, which write down all that they are told."""

import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

from chaos.checker import Event, History
from harness import eventually
from scripted import quantities
from specs import Object, gang, job
from wire import CHANNEL_OPTIONS, Contract, new_message

QUEUE = "chaos"
CPUS_PER_JOB = 0.1
RECONNECT_AT_ONCE = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
]
PASSING = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
)


class Clients:
    def __init__(self, addresses: list[str], history: History) -> None:
        options = CHANNEL_OPTIONS + RECONNECT_AT_ONCE
        self.channels = [grpc.insecure_channel(address, options) for address in addresses]
        self.methods = Contract(self.channels[0]).methods
        self.history = history
        self.closed = threading.Event()
        self.threads = ThreadPoolExecutor(32)
        self.tasks: list[Future[None]] = []
        # When each write of the prober that succeeded was sent and answered.
        self.probes: list[tuple[float, float]] = []

    def close(self) -> None:
        self.closed.set()
        for channel in self.channels:
            channel.close()
        self.threads.shutdown()

    def spawn(self, task: Callable[..., None], *arguments: Any) -> Future[None]:
        self.tasks.append(self.threads.submit(task, *arguments))
        return self.tasks[-1]

    def raise_failures(self) -> None:
        for task in self.tasks:
            if task.done():
                task.result()

    def open(self, channel: grpc.Channel, name: str, fields: Object, timeout: float) -> Any:
        method = self.methods[name]
        return channel.unary_stream(
            f"/{method.containing_service.full_name}/{method.name}",
            response_deserializer=new_message(method.output_type).FromString,
        )(new_message(method.input_type, fields).SerializeToString(), timeout=timeout)

    def attempts(self) -> Iterator[grpc.Channel]:
        while not self.closed.is_set():
            yield random.choice(self.channels)
            time.sleep(0.05)
        raise InterruptedError

    def call(self, name: str, /, **fields: Any) -> Any:
        """Sent to one replica after another until one answers."""
        for channel in self.attempts():
            try:
                return list(self.open(channel, name, fields, timeout=5))[0]
            except grpc.RpcError as error:
                if error.code() not in PASSING:
                    raise

    def submit(self, job_set: str, items: list[Object]) -> list[str]:
        self.history.sent.update(item["client_id"] for item in items)
        reply = self.call(
            "api.Submit.SubmitJobs", queue=QUEUE, job_set_id=job_set, job_request_items=items
        )
        ids = [item.job_id for item in reply.job_response_items]
        self.history.acknowledged += zip((item["client_id"] for item in items), ids, strict=True)
        return ids

    def find_tasks(self, array_id: str) -> list[str]:
        """By index."""
        reply = self.call("berth.v1.Jobs.ListJobs", filter={"array_ids": [array_id]})
        return sorted(job.job_id for job in reply.jobs)

    def cancel(self, job_set: str, job_ids: list[str]) -> None:
        self.history.cancelled.update(job_ids)
        self.call("api.Submit.CancelJobs", queue=QUEUE, job_set_id=job_set, job_ids=job_ids)

    def read_events(self, job_set: str, into: list[Event], watch: bool) -> None:
        """Goes on from the last event, at any replica, whenever the stream breaks."""
        for channel in self.attempts():
            since = into[-1].id if into else ""
            request = {"queue": QUEUE, "id": job_set, "watch": watch, "from_message_id": since}
            try:
                for each in self.open(channel, "api.Event.GetJobSetEvents", request, timeout=10):
                    kind = each.message.WhichOneof("events")
                    body = getattr(each.message, kind)
                    client_id = body.job.client_id if kind == "submitted" else ""
                    into.append(Event(each.id, kind, body.job_id, client_id))
                if not watch:
                    return
            except grpc.RpcError as error:
                if error.code() not in PASSING:
                    raise

    def read_states(self, job_ids: list[str]) -> None:
        names = self.methods["api.Jobs.GetJobStatus"].output_type.file.pool.FindEnumTypeByName
        states = names("api.JobState").values_by_number
        for first in range(0, len(job_ids), 500):
            reply = self.call("api.Jobs.GetJobStatus", job_ids=job_ids[first : first + 500])
            for job_id, state in reply.job_states.items():
                self.history.states[job_id] = states[state].name.lower()

    def probe(self, channel: grpc.Channel) -> None:
        """Writes through one replica, over and over."""
        for factor in itertools.count(1):
            sent = time.monotonic()
            try:
                queue = {"name": "probe", "priority_factor": factor}
                list(self.open(channel, "api.Submit.UpdateQueue", queue, timeout=1))
                self.probes.append((sent, time.monotonic()))
            except grpc.RpcError as error:
                if error.code() not in PASSING:
                    raise
            if self.closed.wait(0.05):
                return

    def first_write_after(self, moment: float) -> float:
        """When the first write that was sent after `moment` was acknowledged."""

        def answered() -> float | None:
            self.raise_failures()
            return min((end for sent, end in self.probes[-500:] if sent > moment), default=None)

        return eventually(answered, "a write to succeed again")


def item(client_id: str, script: str, clusters: str, **annotations: str) -> Object:
    made = job(script, client_id=client_id, annotations={"berth/clusters": clusters} | annotations)
    wanted = quantities(cpu=str(CPUS_PER_JOB), memory="64Mi")
    made["podSpec"]["containers"][0]["resources"] = {"requests": wanted, "limits": wanted}
    return made


def submit_steadily(
    clients: Clients, job_set: str, count: int, seconds: float, dice: random.Random, ledger: Path
) -> None:
    """Batches of short jobs: some gangs, some real processes, some sent twice, some cancelled."""
    began, done = time.monotonic(), 0
    while done < count:
        time.sleep(max(0, began + seconds * done / count - time.monotonic()))
        names = [f"{job_set}-{n}" for n in range(done, min(done + dice.randint(1, 40), count))]
        done += len(names)
        is_gang = len(names) > 1 and dice.random() < 0.05
        if is_gang:
            items = [
                item(name, "sleep 1", "steady", **gang(names[0], len(names))) for name in names
            ]
        else:
            items = [
                item(name, f"sleep {dice.randint(0, 3)}", "steady,east,west") for name in names
            ]
            if dice.random() < 0.2:
                script = f"echo $BERTH_RUN_ID >> '{ledger}'; sleep 2"
                items[0] = item(names[0], script, "host")
        ids = clients.submit(job_set, items)
        if dice.random() < 0.05:
            clients.submit(job_set, items)
        if not is_gang and dice.random() < 0.2:
            clients.cancel(job_set, [dice.choice(ids)])
