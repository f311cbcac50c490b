"""Every file in examples/ does what its comment says."""

import pytest

from harness import ROOT, Sandbox, Server

EXAMPLES = ROOT / "examples"
# How the jobs of each file end on the cluster of nodes.yaml.
JOB_FILES = {
    "hello.yaml": [("succeeded", "cpu")],
    "jobs.yaml": [("succeeded", "cpu"), *[("succeeded", "gpu")] * 2, ("rejected", None)],
    "gang.yaml": [("succeeded", "gpu")] * 2,
    "torchrun.yaml": [("succeeded", "gpu")] * 2,
    "preemptible.yaml": [("succeeded", "cpu")],
    "pipeline.yaml": [("succeeded", "cpu")] * 10,
    "seeds.sbatch": [("succeeded", "cpu")] * 3,
    "kueue-job.yaml": [("succeeded", "cpu")] * 3,
}
OTHER_FILES = {
    "nodes.yaml",
    "config.yaml",
    "queues.yaml",
    "lab.yaml",
    "retry-policy.yaml",
    "short-waits.yaml",
}


@pytest.fixture(scope="module")
def up(module_sandbox: Sandbox) -> Server:
    flags = ["--nodes", EXAMPLES / "nodes.yaml", "--config", EXAMPLES / "config.yaml"]
    return module_sandbox.up(*flags)


def test_no_example_is_left_out() -> None:
    assert {file.name for file in EXAMPLES.iterdir()} == JOB_FILES.keys() | OTHER_FILES


@pytest.mark.parametrize("name", JOB_FILES)
def test_job_file(up: Server, name: str) -> None:
    jobs = up.json("submit", EXAMPLES / name, "--strict", "--wait", code=None)
    assert [(job["state"], job["pool"]) for job in jobs] == JOB_FILES[name]


def test_run_gets_onto_tainted_gpu_nodes(up: Server) -> None:
    assert [job["pool"] for job in up.json("run", "--gpus", 1, "--", "true")] == ["gpu"]


def test_every_setting_has_an_effect(up: Server) -> None:
    up.run("config", "check", EXAMPLES / "config.yaml")
    assert "no effect" not in up.process.stderr


def test_queues(up: Server) -> None:
    up.run("queue", "create", "--strict", "-f", EXAMPLES / "queues.yaml")
    assert up.json("queue", "get", "production")["allowed_namespaces"] == ["production"]
    assert up.json("queue", "get", "research")["limits"][0]["amount"] == "8"


def test_retry_policy(up: Server) -> None:
    up.run("retry-policy", "create", "--strict", "-f", EXAMPLES / "retry-policy.yaml")
    up.run("queue", "create", "flaky", "--retry-policies", "patient")
    [job] = up.json("run", "--queue", "flaky", "--", "sh", "-c", "exit 1", code=1)
    assert len(up.json("describe", job["id"])["runs"]) == 3
