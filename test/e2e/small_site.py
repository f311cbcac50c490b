"""A small site for the web page's tests. A module that imports the fixtures gets its own."""

import pytest

from harness import Sandbox, Server
from specs import Object, job, job_file, node, node_list

MARKUP = "<img src=x onerror=alert(1)><script>f()</script>"
FOR_EVER = "sleep 3600"


def submit(
    server: Server, *jobs: Object, queue: str = "default", job_set: str = "web"
) -> list[str]:
    file = job_file(*jobs, queue=queue, job_set=job_set)
    return server.submit(server.sandbox.write("jobs.json", file))


@pytest.fixture(scope="module")
def site(module_sandbox: Sandbox) -> Server:
    """vision holds 6 of the 8 GPUs and wants 4 more. speech holds 2. 120 small jobs have ended."""
    nodes = [
        node("big", "gpu", 32, "256Gi", gpus=8),
        node("small-1", "cpu"),
        node("small-2", "cpu"),
    ]
    server = module_sandbox.up("--nodes", module_sandbox.write("nodes.json", node_list(*nodes)))
    server.run("queue", "create", "vision", "--limit", "cpu=30")
    server.run("queue", "create", "speech", "--priority-factor", 4)
    small = [job(f"exit {int(n % 6 == 0)}", clientId=f"small-{n}") for n in range(120)]
    server.run("wait", *submit(server, *small, job_set="sweep"), code=1)
    for queue, gpus in (("vision", 6), ("speech", 2)):
        server.wait_for_state(
            submit(server, job(FOR_EVER, 1, gpus=gpus), queue=queue)[0], "running"
        )
    submit(server, job(FOR_EVER, 1, gpus=4), queue="vision")
    server.run("cordon", "small-2")
    return server
