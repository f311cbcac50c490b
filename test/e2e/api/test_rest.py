"""The HTTP port: Armada's routes and spelling, streams, probes, and requests that are not right."""

import gzip
import json
import re
import socket
from contextlib import closing
from typing import Any

import pytest

from harness import PATIENCE, Postgres, Sandbox
from specs import job
from wire import Api

FRIEND = "https://friend.example"
LIMIT = 64 << 20


@pytest.fixture(scope="module")
def api(module_sandbox: Sandbox, postgres: Postgres) -> Api:
    settings = {"corsAllowedOrigins": [FRIEND], "allowedHosts": ["berth.example"]}
    config = module_sandbox.write("config.json", settings)
    made = Api(module_sandbox.server(postgres.new_database(), "--config", config))
    assert made.http("POST", "/v1/queue", {"name": "q", "priorityFactor": 1}).status == 200
    return made


def submission(job_set: str, *jobs: Any) -> dict[str, Any]:
    return {"queue": "q", "jobSetId": job_set, "jobRequestItems": list(jobs or [job()])}


def submit(api: Api, job_set: str) -> str:
    answer = api.http("POST", "/v1/job/submit", submission(job_set))
    assert answer.status == 200, answer.text
    return str(answer.json()["jobResponseItems"][0]["jobId"])


def exchange_bytes(api: Api, request: bytes) -> str:
    """All that the server sends until it closes the connection."""
    with socket.create_connection(("127.0.0.1", api.server.http_port), PATIENCE) as connection:
        connection.sendall(request)
        return connection.makefile(newline="").read()


def test_probes_and_metrics(api: Api) -> None:
    statuses = [api.http("GET", path).status for path in ("/healthz", "/readyz", "/health")]
    assert statuses == [200, 200, 204]
    assert "# TYPE " in api.http("GET", "/metrics").text
    assert api.http("HEAD", "/metrics").text == ""


def test_replies_are_spelt_as_armada_spells_them(api: Api) -> None:
    job_id = submit(api, "spelling")
    # Keys match in any case, and unknown ones are ignored.
    request = {"JOBIDS": [job_id], "expandJobSpec": True, "fromTheFuture": 1}
    details = api.http("POST", "/v1/job/details", request).json()["jobDetails"][job_id]
    assert isinstance(details["submittedTs"]["seconds"], int)
    assert details["jobSpec"]["podSpec"]["containers"][0]["resources"]["limits"]["cpu"] == "100m"

    api.http("POST", "/v1/job/cancel", {"queue": "q", "jobSetId": "spelling", "jobIds": [job_id]})
    states = api.http("POST", "/v1/job/status", {"jobIds": [job_id]}).json()
    cancelled = api.contract.pool.FindEnumTypeByName("api.JobState").values_by_name["CANCELLED"]
    assert states == {"jobStates": {job_id: cancelled.number}}

    lines = api.http("GET", "/v1/batched/queues?num=1").text.splitlines()
    assert json.loads(lines[0])["result"]["Event"]["queue"]["name"] == "q"
    assert json.loads(lines[1]) == {"result": {"Event": {"end": {}}}}


def test_a_watch_delivers_each_event_as_it_happens(api: Api) -> None:
    name = "a set/with ünusual%characters"
    first = submit(api, name)
    with closing(api.connection()) as connection:
        path = "/v1/job-set/q/a%20set%2Fwith%20%C3%BCnusual%25characters"
        connection.request("POST", path, json.dumps({"watch": True}))
        stream = connection.getresponse()
        events = (json.loads(line)["result"]["message"] for line in stream)
        submitted = (event["submitted"]["jobId"] for event in events if "submitted" in event)
        assert next(submitted) == first
        second = submit(api, name)
        assert next(submitted) == second


def test_a_stream_that_is_refused_has_the_status_of_its_error(api: Api) -> None:
    answer = api.http("POST", "/v1/job-set/absent/set", {})
    assert (answer.status, answer.json()["code"]) == (404, 5)
    assert answer.json()["error"] == answer.json()["message"]


@pytest.mark.parametrize(
    ("path", "body", "complaint"),
    [
        ("/v1/job/submit", '{"queue": "q", "jobSetId": ', "request body"),
        ("/v1/job/submit", "[]", "request body"),
        ("/v1/job/submit", '{"queue": "q"} {}', "request body"),
        ("/v1/job/submit", b'{"queue": "\xff"}', "request body"),
        ("/v1/job/submit", '{"queue":' * 100_000, "request body"),
        ("/v1/job/submit", {"queue": ["q"]}, "queue"),
        ("/v1/job/submit", submission("s", job(priority="high")), "jobRequestItems[0].priority"),
        ("/v1/job/submit", submission("s", job(), job(cpu="lots")), "[1].podSpec.containers[0]"),
        ("/berth/v1/jobs/list", {"pageSize": -1}, "pageSize"),
        ("/berth/v1/jobs/list", {"filter": {"states": ["SLEEPY"]}}, "filter.states"),
        ("/berth/v1/clusters/c/cordon", {"nodes": "n"}, "nodes"),
        ("/berth/v1/clusters/c/cordon?node=n", {}, "JSON body"),
        ("/v1/job-set/q/%zz", {}, "path"),
        ("/v1/job-set/q/%ff", {}, "id"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_request_gets_a_400_that_names_the_field(
    api: Api, path: str, body: Any, complaint: str
) -> None:
    answer = api.http("POST", path, body)
    assert (answer.status, answer.json()["code"]) == (400, 3)
    assert complaint in answer.json()["message"]


def test_a_query_is_checked_too(api: Api) -> None:
    assert api.http("GET", "/berth/v1/nodes?pageSize=5&page_token=").status == 200
    for query in ("pageSize=many", "cluser=a"):
        answer = api.http("GET", f"/berth/v1/nodes?{query}")
        assert answer.status == 400
        assert query.split("=")[0] in answer.text


def test_an_unknown_route_or_verb_is_named(api: Api) -> None:
    assert "/openapi.json" in api.http("GET", "/v2/queues").text
    answer = api.http("POST", "/v1/queue/q")
    assert answer.status == 405
    assert set(answer.headers["Allow"].split(", ")) == {"GET", "PUT", "DELETE"}


def test_a_body_may_be_gzipped_chunked_or_start_with_a_byte_order_mark(api: Api) -> None:
    body, gzipped = json.dumps(submission("bodies")).encode(), {"Content-Encoding": "gzip"}
    assert api.http("POST", "/v1/job/submit", gzip.compress(body), gzipped).status == 200
    assert api.http("POST", "/v1/job/submit", iter([body[:9], body[9:]])).status == 200
    assert api.http("POST", "/v1/job/submit", b"\xef\xbb\xbf" + body).status == 200
    assert "cut short" in api.http("POST", "/v1/job/submit", gzip.compress(body)[:-9], gzipped).text
    bomb = gzip.compress(b" " * (LIMIT + 1), 1)
    assert str(LIMIT) in api.http("POST", "/v1/job/submit", bomb, gzipped).text


@pytest.mark.parametrize(
    ("request_text", "status"),
    [
        (f"POST /v1/job/submit HTTP/1.1\r\nContent-Length: {LIMIT + 1}\r\n\r\n", 413),
        (f"GET /healthz HTTP/1.1\r\nCookie: {'x' * 70_000}\r\n\r\n", 431),
        ("POST /v1/job/submit HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", 400),
        ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
        ("GET /healthz HTTP/1.0\r\n\r\n", 200),
    ],
    ids=["long body", "long header", "unknown framing", "gRPC", "HTTP/1.0"],
)
def test_odd_requests_are_answered_at_once(api: Api, request_text: str, status: int) -> None:
    assert exchange_bytes(api, request_text.encode()).startswith(f"HTTP/1.1 {status} ")


def test_requests_on_one_connection_are_answered_in_order(api: Api) -> None:
    requests = [b"GET /v1/queue/q HTTP/1.1\r\n\r\n", b"GET /v1/queue/absent HTTP/1.1\r\n\r\n"]
    last = b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n"
    replies = exchange_bytes(api, b"".join(requests) + last)
    assert re.findall(r"HTTP/1.1 (\d+)", replies) == ["200", "404", "204"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": FRIEND + ".evil.example"},
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example", "Origin": "http://localhost.evil.example"},
    ],
    ids=str,
)
def test_a_foreign_page_cannot_submit(api: Api, headers: dict[str, str]) -> None:
    answer = api.http("POST", "/v1/job/submit", submission("foreign"), headers)
    assert answer.status == 403
    assert re.search("allowedHosts|corsAllowedOrigins", answer.text)
    assert "Access-Control-Allow-Origin" not in answer.headers
    assert api.grpc("berth.v1.Jobs.CountJobs", {"queue": "q", "jobSet": "foreign"}).reply == {}


def test_own_and_listed_names_and_origins_are_served(api: Api) -> None:
    for headers in ({"Origin": api.server.url}, {"Host": "Berth.example:1"}, {"Host": "[::1]:1"}):
        assert api.http("GET", "/v1/queue/q", headers=headers).status == 200
    for verb, status in (("OPTIONS", 204), ("GET", 200)):
        answer = api.http(verb, "/v1/queue/q", headers={"Origin": FRIEND})
        assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (status, FRIEND)


def test_the_openapi_document_has_every_route_and_every_type_it_names(api: Api) -> None:
    answer = api.http("GET", "/openapi.json")
    document = answer.json()
    described = {
        operation["operationId"]: (verb.upper(), path)
        for path, verbs in document["paths"].items()
        for verb, operation in verbs.items()
    }
    assert described == {name: (r.verb, r.path) for name, r in api.contract.routes.items()}
    schemas = document["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/([\w.]+)", answer.text)) == set(schemas)
    assert "jobSetId" in schemas["api.JobSubmitRequest"]["properties"]
