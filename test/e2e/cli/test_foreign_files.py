"""Kubernetes manifests and sbatch scripts, as they are."""

import pytest

from harness import Sandbox, Server
from specs import Object, job


@pytest.fixture(scope="module")
def up(module_sandbox: Sandbox) -> Server:
    return module_sandbox.up()


def template(script: str = "true") -> Object:
    return {"spec": job(script)["podSpec"] | {"restartPolicy": "Never"}}


def manifest(version: str, kind: str, name: str, spec: Object, **metadata: object) -> Object:
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }


def outputs(up: Server, content: object) -> list[str]:
    jobs = up.json("submit", up.sandbox.write("workload.json", content), "--wait")
    return [up.run("logs", each["id"]).stdout.strip() for each in jobs]


def test_a_pod_goes_to_kueues_queue_and_other_objects_are_skipped(up: Server) -> None:
    up.run("queue", "create", "lab")
    labels = {"kueue.x-k8s.io/queue-name": "lab"}
    pod = manifest("v1", "Pod", "lone", template()["spec"], labels=labels)
    items = [manifest("v1", "ConfigMap", "settings", {}), pod]
    file = up.sandbox.write("list.json", {"apiVersion": "v1", "kind": "List", "items": items})
    assert "ConfigMap" in up.run("submit", file, "--wait").stderr
    assert [each["queue"] for each in up.json("jobs", "lone")] == ["lab"]


def test_an_indexed_job_is_an_array_whose_tasks_are_retried(up: Server) -> None:
    tried = f"{up.sandbox.folder}/tried-$JOB_COMPLETION_INDEX"
    script = f"test -e {tried} || {{ touch {tried}; exit 1; }}; echo $JOB_COMPLETION_INDEX"
    spec = {"completions": 3, "parallelism": 2, "completionMode": "Indexed", "backoffLimit": 1}
    indexed = manifest("batch/v1", "Job", "indexed", spec | {"template": template(script)})
    assert outputs(up, indexed) == ["0", "1", "2"]


def test_what_is_not_honoured_is_named(up: Server) -> None:
    spec = {"template": template(), "ttlSecondsAfterFinished": 5, "podFailurePolicy": {"rules": []}}
    file = up.sandbox.write("job.json", manifest("batch/v1", "Job", "picky", spec))
    said = up.run("submit", file, "--dry-run").stderr
    assert "ttlSecondsAfterFinished" in said and "podFailurePolicy" in said
    assert "podFailurePolicy" in up.error("submit", file, "--strict")


def test_a_pytorch_job_has_its_controllers_variables(up: Server) -> None:
    pod = template("echo $RANK/$WORLD_SIZE")
    roles = {"Worker": {"replicas": 2, "template": pod}, "Master": {"template": pod}}
    workload = manifest("kubeflow.org/v1", "PyTorchJob", "ddp", {"pytorchReplicaSpecs": roles})
    assert outputs(up, workload) == ["0/3", "1/3", "2/3"]


def test_a_job_set_and_a_volcano_job_are_gangs(up: Server) -> None:
    pods = template("echo $JOB_COMPLETION_INDEX/$BERTH_GANG_SIZE")
    part = {"name": "w", "replicas": 2, "template": {"spec": {"parallelism": 2, "template": pods}}}
    job_set = manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "set", {"replicatedJobs": [part]})
    assert outputs(up, job_set) == ["0/4", "1/4", "0/4", "1/4"]

    task = {
        "name": "w",
        "replicas": 2,
        "template": template("echo $VC_TASK_INDEX/$BERTH_GANG_SIZE"),
    }
    spec = {"tasks": [task], "plugins": {"env": []}}
    assert outputs(up, manifest("batch.volcano.sh/v1alpha1", "Job", "vc", spec)) == ["0/2", "1/2"]


def test_what_needs_an_operator_is_sized_but_not_run(up: Server) -> None:
    role = {"replicas": 2, "template": template()}
    roles = {"Launcher": role | {"replicas": 1}, "Worker": role}
    cluster = {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [role]}
    for workload, operator in (
        (
            manifest("kubeflow.org/v2beta1", "MPIJob", "m", {"mpiReplicaSpecs": roles}),
            "MPI Operator",
        ),
        (manifest("ray.io/v1", "RayJob", "r", {"rayClusterSpec": cluster}), "KubeRay"),
    ):
        file = up.sandbox.write("operated.json", workload)
        assert [each["pools"] for each in up.json("pools", file)] == [["default"]] * 3
        assert operator in up.error("submit", file)


def test_an_sbatch_array_has_slurms_variables(up: Server) -> None:
    script = """#!/bin/bash
#SBATCH -J scan --array=1-5:2%2 --mem=64M -t 5
#SBATCH --mail-type=END
echo $SLURM_JOB_NAME $SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT $SLURM_MEM_PER_NODE "$1"
"""
    file = up.sandbox.write("scan.sbatch", script)
    done = up.run("submit", file, "--image", "busybox", "--wait", "--", "a b")
    assert "scan.sbatch:3: --mail-type" in done.stderr
    assert up.run("logs", "scan_3").stdout == "scan 3/3 64 a b\n"


def test_a_scripts_unknown_parent_is_refused_with_its_line(up: Server) -> None:
    file = up.sandbox.write("late.sbatch", "#!/bin/sh\n#SBATCH -d afterok:123\ntrue\n")
    assert "late.sbatch:2: --dependency" in up.error("submit", file, "--image", "busybox")


def test_srun_starts_each_nodes_tasks(up: Server) -> None:
    script = """#!/bin/bash -l
#SBATCH --job-name=steps --nodes=2 --mem=64M#each
: "${WORD:=on}"
head=$(srun --nodes=1 --ntasks=1 -w "$(scontrol show hostnames | head -n 1)" hostname -i)
step="echo \\$SLURM_PROCID=\\$RANK of \\$WORLD_SIZE $WORD $head"
srun --jobid 7 -N2 --ntasks-per-node 2 sh -c "$step" | sort
"""
    file = up.sandbox.write("steps.sbatch", script)
    ids = up.submit(file, "--image", "busybox", "--wait")
    lines = [line for each in ids for line in up.run("logs", each).stdout.splitlines()]
    assert lines == [f"{rank}={rank} of 4 on 127.0.0.1" for rank in range(4)]


def test_mpi_across_nodes_is_warned_of_and_fails(up: Server) -> None:
    file = up.sandbox.write("mpi.sbatch", "#!/bin/sh\n#SBATCH -N 2\nsrun --mpi=pmix true\n")
    assert "mpi.sbatch:3" in up.run("submit", file, "--image", "i", "--wait", code=1).stderr
    members = up.json("jobs", "mpi.sbatch")
    assert any("offers no pmix" in up.run("logs", m["id"], code=None).stdout for m in members)


def test_a_generated_name_lets_two_copies_be_live(up: Server) -> None:
    roles = {"Worker": {"replicas": 2, "template": template()}}
    workload = manifest("kubeflow.org/v1", "PyTorchJob", "", {"pytorchReplicaSpecs": roles})
    file = up.sandbox.write("twice.json", workload | {"metadata": {"generateName": "copy-"}})
    for _ in range(2):
        up.submit(file, "--hold")
    assert len({each["gang"] for each in up.json("jobs", "--name", "copy")}) == 2
