"""A researcher's day, in real containers."""

import itertools
import re
import shlex

from harness import http_get
from real_node.installation import Installation, Job, patiently
from real_node.node import BUSYBOX
from real_node.pods import EXITS_0_ON_TERM, container, pod

SMALL = ("--image", BUSYBOX, "--cpu", "10m", "--memory", "32Mi")


def start(installation: Installation, *words: object) -> Job:
    return Job(installation, installation.berth.run("run", "-d", *SMALL, *words).stdout.split()[0])


def test_a_pipeline_and_a_deleted_script(installation: Installation) -> None:
    def step(script: str, **ties: object) -> dict[str, object]:
        return {"podSpec": pod(container(script)), **ties}

    steps = installation.submit(
        step("exit 3", name="prepare"),
        step("true", name="train", after=["prepare"]),
        step("true", name="clean", afterFailure=["prepare"]),
    )
    script = installation.sandbox.write("kept.sh", '#!/bin/sh\necho "$1" $(df -m /dev/shm)\n')
    last = start(installation, "--after", "clean", "--shm", "8Mi", "--script", script, "--", "$(A)")
    script.unlink()
    states = [job.ending()["state"] for job in (*steps, last)]
    assert states == ["failed", "cancelled", "succeeded", "succeeded"]
    assert re.match(r"\$\(A\) .* tmpfs 8 ", last.logs())


def test_every_rank_and_a_pytorch_jobs_master_have_names(installation: Installation) -> None:
    serve = "hostname >/tmp/index.html; httpd -p 7000 -h /tmp"
    ask = "until wget -qO- http://{}:7000/ 2>/dev/null; do sleep 2; done; sleep 30".format
    script = f"{serve}; {ask('rank-1.$BERTH_GANG_DOMAIN')}"
    first = start(installation, "--gang", 2, "--", "sh", "-c", script)

    role = {"template": {"spec": pod(container(f"{serve}; {ask('$MASTER_ADDR')}"))}}
    workload = {
        "apiVersion": "kubeflow.org/v1",
        "kind": "PyTorchJob",
        "metadata": {"name": "ddp"},
        "spec": {"pytorchReplicaSpecs": {"Master": role, "Worker": role}},
    }
    _, worker = installation.berth.submit(installation.sandbox.write("ddp.json", workload))
    for job, name in ((first, "rank-1"), (Job(installation, worker), "ddp-master-0")):
        assert job.ending()["state"] == "succeeded"
        assert job.logs() == f"{name}\n"


def test_cancelling_an_sbatch_script_warns_all_its_processes(installation: Installation) -> None:
    script = f"#!/bin/sh\n#SBATCH --mem=32M\nsrun sh -c {shlex.quote(EXITS_0_ON_TERM)}\ntrue\n"
    file = installation.sandbox.write("job.sbatch", script)
    job = Job(installation, installation.berth.submit(file, "--image", BUSYBOX)[0])
    job.wait_for_trap()
    installation.berth.run("cancel", job.id)
    patiently(lambda: "got TERM" in job.logs(), "the trap to run")


def test_a_shell_and_a_port_in_a_running_job(installation: Installation) -> None:
    berth = installation.berth
    script = "echo hello >/tmp/index.html; httpd -p 7000 -h /tmp; echo started; exec sleep 3600"
    job = start(installation, "--", "sh", "-c", script)
    job.wait_for_trap()
    typed = "echo $ARMADA_JOB_ID; echo oops >&2; exit 5\n"
    done = berth.run("exec", "-i", job.id, "--", "sh", stdin=typed, code=5)
    assert (done.stdout, done.stderr) == (f"{job.id}\n", "oops\n")
    assert berth.type_into("exec", "-it", job.id, "--", "sh", keys="test -t 0 && exit 42\n") == 42
    assert (
        berth.run("exec", "-i", job.id, "--", "wc", "-c", stdin="x" * 600_000).stdout == "600000\n"
    )

    forwarder = berth.start("port-forward", job.id, ":7000")
    local = forwarder.wait_until(lambda: re.search(r"127[.\d]+:\d+", forwarder.stdout), "a port")
    assert http_get(f"http://{local[0]}/") == "hello\n"
    forwarder.stop()
    installation.cancel_all()
    berth.run("run", "-i", *SMALL, "--", "sh", stdin="exit 7\n", code=7, timeout=600)


def test_a_sweep_keeps_its_throttle_and_only_its_failures_are_rerun(
    installation: Installation,
) -> None:
    berth = installation.berth
    # These four need the memory that the rerun gives them.
    has_more = "test $(cat /sys/fs/cgroup/memory.max) -gt 50000000"
    script = f"test $((BERTH_ARRAY_INDEX % 50)) != 7 || {has_more}"
    start(installation, "--name", "sweep", "--array", "0-199%10", "--", "sh", "-c", script)
    berth.run("wait", "sweep", code=1, timeout=3600)
    tasks = berth.json("jobs", "sweep", "--limit", 0)
    runs = [run for task in tasks for run in berth.json("describe", task["id"])["runs"]]
    steps = sorted([(run["leased"], 1) for run in runs] + [(run["ended"], -1) for run in runs])
    assert max(itertools.accumulate(step for _, step in steps)) == 10

    berth.run("rerun", "--failed", "sweep", "--memory", "64Mi")
    berth.run("wait", "sweep", timeout=600)
    assert sorted(task["array_index"] for task in berth.json("jobs", "sweep")) == [7, 57, 107, 157]
