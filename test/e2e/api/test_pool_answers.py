"""Answers to pool queries are kept, and never outlive what they rest on."""

import json

from harness import Sandbox, Server, eventually
from metrics import read_samples
from specs import Object, gang, job, job_file, node, node_list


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
