"""A client and both kinds of executor whose every message a test chooses."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from harness import Server, eventually
from specs import Object, job
from wire import Answer, Api

_instances = itertools.count(1)


def quantities(**amounts: object) -> Object:
    return {name: {"string": str(amount)} for name, amount in amounts.items()}


def wire_job(cpu: object = 1, **item: Any) -> Object:
    """A job in protobuf's own JSON, where a quantity is a message."""
    made = job(**item)
    wanted = quantities(cpu=cpu, memory="64Mi")
    made["podSpec"]["containers"][0]["resources"] = {"requests": wanted, "limits": wanted}
    return made


def wire_node(name: str, cpu: object = 4, **fields: Any) -> Object:
    return {"name": name, "total_resources": quantities(cpu=cpu, memory="64Gi"), **fields}


class Client(Api):
    """Works in the queue `q`, which it creates."""

    def __init__(self, server: Server) -> None:
        super().__init__(server)
        self.call("api.Submit.CreateQueue", name="q", priority_factor=1)

    def call(self, method: str, **fields: Any) -> Any:
        return self.grpc(method, fields).reply

    def try_submit(self, *jobs: Object, job_set: str = "s") -> Answer:
        request = {"queue": "q", "job_set_id": job_set, "job_request_items": list(jobs)}
        return self.grpc("api.Submit.SubmitJobs", request)

    def submit(self, *jobs: Object, job_set: str = "s") -> list[str]:
        items = self.try_submit(*jobs, job_set=job_set).reply["jobResponseItems"]
        return [item["jobId"] for item in items]

    def cancel(self, *job_ids: str, job_set: str = "s") -> None:
        self.call("api.Submit.CancelJobs", queue="q", job_set_id=job_set, job_ids=list(job_ids))

    def state(self, job_id: str) -> str:
        return str(self.call("api.Jobs.GetJobStatus", job_ids=[job_id])["jobStates"][job_id])

    def wait_for_state(self, job_id: str, state: str) -> None:
        eventually(lambda: self.state(job_id) == state, f"job {job_id} to be {state}")

    def events(self, job_set: str = "s", **fields: Any) -> Answer:
        return self.grpc("api.Event.GetJobSetEvents", {"queue": "q", "id": job_set, **fields})

    def watch(self, job_set: str = "s") -> Any:
        request = {"queue": "q", "id": job_set, "watch": True}
        return self.open("api.Event.GetJobSetEvents", iter([request]))

    def history(self, job_id: str, job_set: str = "s") -> list[tuple[str, Object]]:
        """The kind and the content of each of the job's events."""
        events = [next(iter(m["message"].items())) for m in self.events(job_set).replies]
        return [(kind, event) for kind, event in events if event["jobId"] == job_id]

    def kinds(self, job_id: str, job_set: str = "s") -> list[str]:
        return [kind for kind, _ in self.history(job_id, job_set)]


class StreamingExecutor:
    """Speaks berth.v1.Executors."""

    def __init__(
        self,
        api: Api,
        *nodes: Object,
        name: str = "c",
        instance: int = 0,
        runs: Iterable[str] = (),
        **about_nodes: Any,
    ) -> None:
        self.instance = instance or next(_instances)
        self.sequence = 0
        self.unread: list[Object] = []
        self.requests, self.replies = api.converse("berth.v1.Executors.Connect")
        self.requests.put({"hello": {"name": name, "instance": self.instance}})
        self.requests.put({"nodes": {"changed": list(nodes), "complete": True, **about_nodes}})
        self.list_runs(*runs)

    def list_runs(self, *run_ids: str) -> None:
        self.requests.put({"runs": {"runs": [{"run_id": run_id} for run_id in run_ids]}})

    def take(self, kind: str) -> Any:
        """The next message of that kind."""
        while not any(kind in message for message in self.unread):
            self.unread.append(next(self.replies))
        index = next(i for i, message in enumerate(self.unread) if kind in message)
        return self.unread.pop(index)[kind]

    def leases(self, count: int = 1) -> list[str]:
        """Their run ids."""
        run_ids: list[str] = []
        while len(run_ids) < count:
            run_ids += [one["lease"]["jobRunId"] for one in self.take("leases")["leases"]]
        return run_ids

    def send_batch(self, **batch: Any) -> None:
        """Returns once it is committed, and with it all that was sent before."""
        self.sequence += 1
        self.requests.put({"reports": {"sequence": self.sequence, **batch}})
        assert int(self.take("acknowledgement")["sequence"]) == self.sequence

    def report(self, run_id: str, kind: str, **fields: Any) -> None:
        self.send_batch(runs=[{"run_id": run_id, "kind": kind, **fields}])

    def close(self) -> None:
        self.replies.cancel()
        self.requests.put(None)


class PollingExecutor:
    """Speaks Armada's executor protocol."""

    def __init__(self, api: Api, name: str = "armada") -> None:
        self.api, self.name = api, name

    def poll(self, runs: dict[str, str] | None = None, most: int = 100) -> list[Object]:
        node = wire_node("n", run_ids_by_state=runs or {})
        request = {"executor_id": self.name, "nodes": [node], "max_jobs_to_lease": most}
        # Armada's executor never closes its side of the call.
        requests, replies = self.api.converse("executorapi.ExecutorApi.LeaseJobRuns")
        requests.put(request)
        try:
            return list(replies)
        finally:
            requests.put(None)

    def leases(self, count: int = 1) -> list[Object]:
        def enough() -> list[Object] | None:
            leases = list(only("lease", self.poll()))
            return leases if len(leases) >= count else None

        return eventually(enough, f"{count} leases")

    def report(self, *events: Object) -> None:
        request = {"events": [{"queue": "q", "job_set_name": "s", "events": list(events)}]}
        assert self.api.grpc("executorapi.ExecutorApi.ReportEvents", request).code == "OK"


def only(kind: str, messages: Iterable[Object]) -> Iterator[Any]:
    return (message[kind] for message in messages if kind in message)
