"""Answers to pool queries are kept, and never outlive what they rest on."""

import json
import subprocess

from harness import Postgres, Sandbox, Server, eventually, postgres_program
from metrics import read_samples
from scripted import wire_job, wire_node
from specs import Object, gang, job, job_file, node, node_list
from wire import Api, basic


def count(server: Server, outcome: str) -> float:
    [(_, value)] = read_samples(server, f"berth_pool_cache_{outcome}_total")
    return value


def test_kept_answers_follow_nodes_and_queues(sandbox: Sandbox, database: str) -> None:
    leader, follower = sandbox.server(database), sandbox.server(database)
    leader.run("queue", "create", "default")

    def add_cluster(name: str, *nodes: Object) -> None:
        file = sandbox.write(f"{name}.json", node_list(*nodes))
        leader.executor("--backend", "simulated", "--name", name, "--nodes", file)

    pair = [job(cpu=6, annotations=gang("pair", 2))] * 2
    file = sandbox.write("jobs.json", job_file(job(cpu=6), *pair, job(cpu=12), job(cpu=6)))

    def pools(server: Server) -> list[list[str]]:
        done = server.run("pools", file, "-o", "json", code=None)
        return [each["pools"] for each in json.loads(done.stdout or "[]")]

    def check_on(server: Server, expected: list[list[str]]) -> None:
        eventually(lambda: pools(server) == expected, f"{expected}")
        hits, misses = count(server, "hits"), count(server, "misses")
        assert pools(server) == expected
        assert (count(server, "hits"), count(server, "misses")) == (hits + 4, misses)

    def check(expected: list[list[str]]) -> None:
        check_on(leader, expected)
        check_on(follower, expected)

    add_cluster("east", node("a", "small"))
    check([["small"], [], [], [], ["small"]])
    add_cluster("west", node("b", "large", cpu=16))
    both = ["large", "small"]
    check([both, ["large"], ["large"], ["large"], both])

    leader.run("queue", "update", "default", "--limit", "cpu=10")
    assert pools(leader) == [both, [], [], [], both]
    check([both, [], [], [], both])


def test_a_parents_default_namespace_counts(sandbox: Sandbox, database: str) -> None:
    # Jobs that their caller may not submit are still given their pools.
    rights = {"create_queue": ["everyone"], "execute_jobs": ["everyone"]}
    auth = {"anonymousAuth": True, "permissionGroupMapping": rights}
    server = sandbox.server(database, "--config", sandbox.write("config.json", {"auth": auth}))
    server.run("queue", "create", "lab", "--owner", "ada", "--default-namespace", "lab")
    server.run("queue", "create", "default", "--owner", "ada", "--parent", "lab")
    api = Api(server)
    requests, _replies = api.converse("berth.v1.Executors.Connect")
    requests.put({"hello": {"name": "c", "instance": 1, "pool": "fenced", "namespaces": ["lab"]}})
    requests.put({"nodes": {"changed": [wire_node("a")], "complete": True}})
    requests.put({"runs": {}})
    file = sandbox.write("jobs.json", job_file(job()))
    eventually(lambda: server.json("clusters"), "the cluster")

    assert server.json("pools", file)[0]["pools"] == ["fenced"]
    [tried] = api.grpc("berth.v1.Jobs.DryRunFile", {"text": file.read_text()}).reply["outcomes"]
    assert tried["assignment"]["pools"] == ["fenced"]


def test_a_kept_answer_needs_the_same_credentials(sandbox: Sandbox, database: str) -> None:
    auth = {"basicAuth": {"users": {"ada": {"password": "right"}}}}
    api = Api(sandbox.server(database, "--config", sandbox.write("config.json", {"auth": auth})))

    def ask(credentials: str) -> str:
        request = {"queue": "default", "jobs": [wire_job()]}
        return api.grpc("berth.v1.Pools.AssignPools", request, auth=credentials).code

    assert [ask(basic("ada", "right")) for _ in range(3)] == ["OK"] * 3
    assert count(api.server, "hits") == 2
    assert ask(basic("ada", "wrong")) == ask("") == "UNAUTHENTICATED"
    assert count(api.server, "hits") == 2


def test_busy_workers_hold_up_neither_kept_answers_nor_large_requests(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    api = Api(sandbox.server(database))

    def ask(jobs: int) -> str:
        request = {"queue": "default", "jobs": [wire_job()] * jobs}
        return api.grpc("berth.v1.Pools.AssignPools", request).code

    def locks(which: str) -> int:
        query = f"SELECT count(*) FROM pg_locks WHERE relation = 'jobs'::regclass AND {which}"
        return int(postgres.sql(database, query)[0])

    assert ask(1) == "OK"
    psql = [postgres_program("psql"), "-Xq", database]
    with subprocess.Popen(psql, stdin=subprocess.PIPE, bufsize=0) as holder:
        assert holder.stdin
        holder.stdin.write(b"BEGIN; LOCK TABLE jobs;\n")
        eventually(lambda: locks("mode = 'AccessExclusiveLock' AND granted"), "the lock")
        counts = [api.open("berth.v1.Jobs.CountJobs", iter([{}])) for _ in range(30)]
        eventually(lambda: locks("NOT granted") >= 4, "the workers to wait")
        assert ask(1) == ask(1000) == "OK"
        assert not any(call.done() for call in counts)
