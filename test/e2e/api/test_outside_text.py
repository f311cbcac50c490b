"""Text from executors, operators and users reaches Postgres and terminals only when cleaned."""

import base64
import json
import re

from harness import Sandbox
from scripted import Client, StreamingExecutor, quantities, wire_job, wire_node

# It clears the screen twice over, forges a row, and turns the rest of the line around.
ODD = "\x1b[2J\x9b2J\r\nforged\u202e"
CONTROLS = "[\0-\x09\x0b-\x1f\x80-\x9f]"


def test_no_command_passes_controls_to_the_terminal(sandbox: Sandbox, database: str) -> None:
    server = sandbox.server(database)
    client = Client(server)
    owners = [{"subjects": [{"kind": "User", "name": ODD}], "verbs": ["submit"]}]
    queue = {"name": "q", "priority_factor": 1, "permissions": owners, "user_owners": [ODD]}
    client.call("api.Submit.UpdateQueue", **queue)
    nodes = [wire_node(ODD, labels={"a": ODD}), wire_node("spare", cpu="1m", pool=ODD)]
    executor = StreamingExecutor(client, *nodes)
    server.wait_for_nodes(2)
    client.call("berth.v1.Clusters.Cordon", cluster="c", node="spare", reason=ODD)
    odd_job = wire_job(cpu=4, annotations={"note": ODD}, external_job_uri=ODD)
    failed, waiting = client.submit(odd_job, wire_job(cpu=4), job_set=ODD)

    [run] = executor.leases()
    executor.report(run, "RUNNING", pod_uid=ODD, ingress_addresses={80: ODD})
    used = quantities(cpu=1)
    executor.send_batch(usage=[{"run_id": run, "samples": 1, "peak": used, "mean": used}])
    broken = ODD + "\0"
    container = {"name": broken, "exitCode": 1, "reason": broken, "message": broken}
    failure = {"message": broken, "category": broken, "containers": [container]}
    tail = {"lines": base64.b64encode(b"2026-01-31T09:00:00Z \0\xff\n").decode()}
    executor.report(run, "FAILED", failure=failure, log_tail=tail)
    assert client.state(failed) == "FAILED"

    commands: list[tuple[str, ...]] = [("jobs",), ("nodes",), ("clusters",), ("usage",)]
    commands += [("queue", "list"), ("queue", "get", "q"), ("why", waiting)]
    commands += [(verb, failed) for verb in ("describe", "why", "watch", "wait")]
    shown = ""
    for command in commands:
        table = server.run(*command, code=None)
        assert table.returncode in (0, 1) and table.stdout, (command, table.stderr)
        assert not re.search(f"{CONTROLS}|\u202e|^forged", table.stdout + table.stderr, re.M), (
            command
        )
        assert not re.search(CONTROLS, server.run(*command, "-o", "json", code=None).stdout), (
            command
        )
        shown += table.stdout
    assert r"\x1b[2J\u009b2J\x0d\nforged\u202e" + "\ufffd" in shown
    assert json.dumps(ODD) in json.dumps(server.json("nodes"))
