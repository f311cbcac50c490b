"""What is recorded of a release, read the same way from any later program."""

import hashlib
import json
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

from harness import ROOT, require_program
from wire import Api, Contract

RELEASES = sorted(Path(__file__).parent.glob("format-*"))
CONNECT = "/berth.v1.Executors/Connect"
# A recorded database only grows older.
KEEP_FOR_EVER = {"retention": {"finishedJobs": 0, "events": 0, "logTails": 0, "clientIds": 0}}


def read_json(release: Path, name: str) -> Any:
    return json.loads((release / name).read_text())


def migration_digests(source: Path = ROOT) -> dict[str, str]:
    files = sorted((source / "migrations").glob("*.sql"))
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def contract_lines(contract: Contract, files: list[Any]) -> list[str]:
    """One for each method, route, field and enum value. A later release may only add lines."""
    lines = []
    for name, method in contract.methods.items():
        takes = "stream " * method.client_streaming + method.input_type.full_name
        gives = "stream " * method.server_streaming + method.output_type.full_name
        lines.append(f"rpc {name}({takes}) {gives}")
    for name, route in contract.routes.items():
        lines.append(f"route {name} {route.verb} {route.path}{' body' * route.body}")
    for file in files:
        lines += declarations(file.package, file.message_type, file.enum_type)
    return sorted(lines)


def declarations(scope: str, messages: Any, enums: Any) -> Iterator[str]:
    for enum in enums:
        yield from (f"enum {scope}.{enum.name} {v.number} {v.name}" for v in enum.value)
    for message in messages:
        name = f"{scope}.{message.name}"
        for field in message.field:
            kind = field.type_name or FieldDescriptorProto.Type.Name(field.type)[5:].lower()
            words = [name, str(field.number), field.name, kind]
            words += ["repeated"] * (field.label == field.LABEL_REPEATED)
            if field.HasField("oneof_index"):
                words.append(f"in {message.oneof_decl[field.oneof_index].name}")
            yield "field " + " ".join(words)
        yield from declarations(name, message.nested_type, message.enum_type)


def links_of(api: Api, job_id: str) -> list[list[str]]:
    """The parent, the kind and the child of each link of a pipeline, whose boxes have no order."""
    pipeline = api.grpc("berth.v1.Ties.GetPipeline", {"job_id": job_id}).reply
    ids = [box["id"] for box in pipeline["boxes"]]
    return sorted(
        [ids[link.get("parent", 0)], link["kind"], ids[link.get("child", 0)]]
        for link in pipeline.get("links", [])
    )


def everything_stored(api: Api) -> dict[str, Any]:
    """All that the database holds, as clients are told it."""

    def ask(method: str, **fields: Any) -> Any:
        answer = api.grpc(method, fields)
        return answer.replies if answer.code == "OK" else answer.code

    jobs = api.grpc("berth.v1.Jobs.ListJobs", {"page_size": 5000}).reply["jobs"]
    ids = [job["jobId"] for job in jobs]
    expanded = {"expand_job_spec": True, "expand_job_run": True}
    job_sets = sorted({(job["queue"], job["jobSet"]) for job in jobs})
    queues = api.grpc("berth.v1.Queues.ListQueues").reply["queues"]
    nodes = api.grpc("berth.v1.Clusters.ListNodes").reply["nodes"]
    ended = [job["jobId"] for job in jobs if job.get("state") in ("SUCCEEDED", "FAILED")]
    arrays = sorted({job["arrayId"] for job in jobs if "arrayId" in job})
    places = {(run["cluster"], run["node"]) for job in jobs if (run := job.get("latestRun"))}
    # A queue's hours grow while it has a live job.
    at_rest = {job["queue"] for job in jobs} - {
        job["queue"] for job in jobs if job["jobId"] not in ended
    }
    report = {"by": ["user", "parent", "pool", "label", "day"], "from": "2020-01-01T00:00:00Z"}
    return {
        "arrays": {id: ask("berth.v1.Ties.GetArray", job_id=id) for id in arrays},
        "pipelines": {id: links_of(api, id) for id in arrays},
        "windows": ask("berth.v1.Maintenance.ListWindows"),
        "reports": {
            name: ask("berth.v1.Reports.GetReport", queue=name, **report) for name in at_rest
        },
        "places": {
            f"{cluster}/{node}": ask("berth.v1.Jobs.CountJobs", cluster=cluster, node=node)
            for cluster, node in places
        },
        "queues": [queue["definition"] for queue in queues],
        "policies": ask("api.RetryPolicyService.GetRetryPolicies"),
        "nodes": nodes,
        "jobs": jobs,
        "details": ask("api.Jobs.GetJobDetails", job_ids=ids, **expanded),
        "errors": ask("api.Jobs.GetJobErrors", job_ids=ids),
        "descriptions": {id: ask("berth.v1.Jobs.DescribeJob", job_id=id) for id in ids},
        "logs": {id: ask("berth.v1.Jobs.ReadLogs", job_id=id, timestamps=True) for id in ended},
        "usage": ask("berth.v1.Jobs.GetUsage", filter={"job_ids": ended}),
        "events": {
            f"{queue}/{name}": ask("api.Event.GetJobSetEvents", queue=queue, id=name)
            for queue, name in job_sets
        },
    }


@contextmanager
def serving_executors(answer: Callable[[Iterator[bytes]], Iterator[bytes]]) -> Iterator[str]:
    """Gives the address of a server that answers an executor's stream with `answer`."""
    handler = grpc.stream_stream_rpc_method_handler(lambda messages, _: answer(messages))
    service = grpc.method_handlers_generic_handler("berth.v1.Executors", {"Connect": handler})
    server = grpc.server(ThreadPoolExecutor(4), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


def proto_files(folder: Path, scratch: Path) -> list[Any]:
    """All of them, since what is stored in Postgres is a contract too."""
    names = [str(file.relative_to(folder)) for file in sorted(folder.rglob("*.proto"))]
    compiled = scratch / "protos.bin"
    subprocess.run([require_program("protoc"), "-o", compiled, *names], cwd=folder, check=True)
    return list(FileDescriptorSet.FromString(compiled.read_bytes()).file)
