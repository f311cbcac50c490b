"""Jobs that share GPUs, on a server that is killed under them."""

from collections import Counter

import pytest

from harness import Sandbox, Server, eventually
from metrics import read_samples
from specs import job, job_file, node, node_list

GPU = "nvidia.com/gpu"


def devices(server: Server) -> dict[int, tuple[float, set[str]]]:
    [only] = server.json("nodes")
    return {gpu["index"]: (gpu["allocated"], set(gpu["jobs"])) for gpu in only["gpus"]}


def test_sharers_keep_their_devices_over_a_restart(sandbox: Sandbox, database: str) -> None:
    server = sandbox.server(database)
    server.run("queue", "create", "lab")
    three = node("n", cpu=64, memory="1Ti", gpus=3)
    three["metadata"]["labels"]["nvidia.com/gpu.memory"] = "40000"
    server.executor("--backend", "simulated", "--nodes", sandbox.write("n.json", node_list(three)))
    server.wait_for_nodes(1)
    assert "SHARED" not in server.run("nodes").stdout + server.run("clusters").stdout
    parts: dict[str, int] = {}

    def run(*flags: str) -> str:
        return server.run("run", "-d", "-q", "lab", *flags, "--", "sleep", 3600).stdout.strip()

    def started(job_id: str, thousandths: int) -> str:
        server.wait_for_state(job_id, "running")
        parts[job_id] = thousandths
        return job_id

    def check_devices() -> None:
        held: Counter[int] = Counter()
        shown = devices(server)
        for each in server.json("jobs", *parts):
            [index] = each["gpus"]
            held[index] += parts[each["id"]]
            assert each["id"] in shown[index][1]
        assert max(held.values()) <= 1000
        assert held == {index: round(1000 * part) for index, (part, _) in shown.items()}

    # Once this has gone, placing the others afresh would give them other devices.
    whole = run("--gpus", "1")
    server.wait_for_state(whole, "running")
    first = started(run("--gpus", "0.6"), 600)
    by_memory = started(run("--gpu-memory", "28000Mi"), 700)
    fraction = job_file(job("sleep 3600", annotations={"gpu-fraction": "0.4"}), queue="lab")
    third = started(server.submit(sandbox.write("jobs.json", fraction))[0], 400)
    server.run("cancel", whole)
    eventually(lambda: len(devices(server)) == 2, "the whole GPU to be free")
    before = devices(server)
    assert before == {1: (1, {first, third}), 2: (0.7, {by_memory})}

    server.process.kill()
    server.restart()
    assert devices(server) == before
    assert server.json("jobs", by_memory)[0]["request"][GPU] == "700m"
    assert server.json("describe", by_memory)["runs"][0]["gpus"] == [2]
    started(run("--gpus", "0.8"), 800)
    waiting = run("--gpus", "0.5")
    check_devices()

    assert "0=0.8(1),1=1(2),2=0.7(1)" in server.run("nodes").stdout
    assert third in server.run("nodes", "n").stdout
    [pool] = server.json("clusters")[0]["pools"]
    assert (pool["free_gpus"], pool["shared_gpus"]) == (0.5, 3)
    assert "SHARED" in server.run("clusters").stdout
    assert [value for _, value in read_samples(server, "berth_gpus_shared")] == [3]
    allocated = read_samples(server, "armada_queue_resource_allocated")
    assert [value for labels, value in allocated if labels["resourceType"] == GPU] == [2.5]
    # Half a GPU is free, but on two devices.
    assert server.state(waiting) == "queued"

    server.run("cancel", by_memory)
    del parts[by_memory]
    started(waiting, 500)
    check_devices()
    server.wait_for_state(run("--gpu-memory", "50000Mi"), "rejected")


def test_hours_count_the_part_that_a_run_came_to(sandbox: Sandbox, database: str) -> None:
    one = node("n", gpus=1)
    one["metadata"]["labels"]["nvidia.com/gpu.memory"] = "40000"
    server = sandbox.server(database)
    server.run("queue", "create", "default")
    server.executor("--backend", "simulated", "--nodes", sandbox.write("n.json", node_list(one)))
    server.run("run", "--cpu", 1, "--gpu-memory", "10000Mi", "--", "sleep", 1)
    [row] = server.json("report")
    assert row["gpu_hours"] > 0
    assert row["gpu_hours"] == pytest.approx(row["cpu_hours"] / 4, rel=0.02)
