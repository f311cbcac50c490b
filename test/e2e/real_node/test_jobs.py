"""Jobs that leave the node in health. All are submitted at once, and each test looks at its own."""

from collections.abc import Iterator

import pytest

from harness import eventually
from real_node import pods
from real_node.installation import ENDED, Installation, Job, patiently
from real_node.node import BUSYBOX
from real_node.pods import EXITS_0_ON_TERM, IDLE, TRAP, container, pod, sidecar
from specs import gang

SHARED = [{"name": "shared", "mountPath": "/shared"}]
SERVE_UNTIL_ALL_HAVE_ASKED = """
echo "hello from rank 0" >/tmp/index.html
httpd -f -vv -p 7000 -h /tmp 2>/tmp/requests &
until [ "$(grep -c response:200 /tmp/requests)" -ge $((BERTH_GANG_SIZE - 1)) ]; do sleep 2; done
sleep 2
"""
MEET_AT_RANK_0 = f"""
if [ "$BERTH_GANG_RANK" = 0 ]; then {SERVE_UNTIL_ALL_HAVE_ASKED}
else until wget -qO- "http://$BERTH_GANG_LEADER:7000/" 2>/dev/null; do sleep 2; done
fi
"""

MISSING = {
    "absent-secret": pods.needs_secret("absent-secret"),
    "absent-claim": pods.needs_volume(persistentVolumeClaim={"claimName": "absent-claim"}),
    "absent-image": pods.needs_image("localhost:5000/absent-image:1"),
}
SPECS = MISSING | {
    "one container fails": pod(container("exit 5"), container(EXITS_0_ON_TERM, "helper")),
    "prints": pod(container('echo "job $ARMADA_JOB_ID"; sleep 1; echo "to stderr" >&2')),
    "out of memory": pod(container(f"exec {pods.USE_200_MIB}")),
    "deadline": pod(container(EXITS_0_ON_TERM), activeDeadlineSeconds=45),
    "cancelled": pod(container(EXITS_0_ON_TERM)),
    "deleted": pod(container(EXITS_0_ON_TERM)),
    "evicted": pod(container(EXITS_0_ON_TERM)),
    "init fails": pod(container("true"), initContainers=[container("exit 4", "prepare")]),
    "init and sidecar": pod(
        container("cat /shared/note", volumeMounts=SHARED),
        initContainers=[
            container("echo prepared >/shared/note", "prepare", volumeMounts=SHARED),
            sidecar(IDLE),
        ],
        volumes=[{"name": "shared", "emptyDir": {}}],
        terminationGracePeriodSeconds=2,
    ),
    "sidecar out of memory": pod(
        container("exit 5"), initContainers=[sidecar(pods.OUT_OF_MEMORY_ON_TERM)]
    ),
    "over its storage": pod(container(f"{TRAP}; {pods.WRITE_20_MIB}; {IDLE}", storage="5Mi")),
}

Jobs = dict[str, Job]


@pytest.fixture(scope="module")
def jobs(installation: Installation) -> Iterator[Jobs]:
    member = {"podSpec": pod(container(MEET_AT_RANK_0)), "annotations": gang("pair", 2)}
    items = {name: {"podSpec": spec} for name, spec in SPECS.items()}
    submitted = installation.submit(*items.values(), member, member)
    yield dict(zip([*items, "member", "other member"], submitted, strict=True))
    installation.cancel_all()


def only_run(job: Job, state: str) -> dict[str, object]:
    ending = job.ending()
    assert (ending["state"], len(ending["runs"])) == (state, 1), ending["runs"]
    return dict(ending["runs"][0])


# First, since a job whose image is missing soon fails.
def test_why_names_what_is_missing(installation: Installation, jobs: Jobs) -> None:
    def warnings() -> str:
        return str(installation.api.items("/api/v1/events?fieldSelector=type=Warning"))

    def why(name: str) -> str:
        return installation.berth.run("why", jobs[name].id).stdout

    patiently(lambda: all(name in warnings() for name in MISSING), "Kubernetes to warn")
    for name in reversed(MISSING):
        eventually(lambda name=name: name in why(name), f"why to name {name}")  # type: ignore[misc]
        assert jobs[name].describe()["state"] not in ENDED


def test_output_is_kept_when_the_pod_has_gone(installation: Installation, jobs: Jobs) -> None:
    job = jobs["prints"]
    assert only_run(job, "succeeded")["exit_code"] == 0
    installation.api.delete(job.pod_path)
    patiently(lambda: not job.pod_status(), "the pod to go")
    assert job.logs() == f"job {job.id}\nto stderr\n"


def test_cancelling_lets_a_trap_run(installation: Installation, jobs: Jobs) -> None:
    job = jobs["cancelled"]
    job.wait_for_trap()
    follower = installation.berth.start("logs", "--follow", job.id)
    follower.wait_for_text("started")
    installation.berth.run("cancel", job.id)
    assert job.ending()["state"] == "cancelled"
    follower.wait()
    assert follower.stdout == "started\ngot TERM\n"


def test_a_pod_that_somebody_else_deletes_is_tried_again(jobs: Jobs) -> None:
    job = jobs["deleted"]
    job.wait_for_trap()
    job.api.delete(job.pod_path)
    job.assert_gets_another_attempt()


def test_a_pod_that_is_evicted_through_the_api_is_tried_again(jobs: Jobs) -> None:
    job = jobs["evicted"]
    job.wait_for_trap()
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": job.pod_name}}
    job.api.create(f"{job.pod_path}/eviction", eviction)
    job.assert_gets_another_attempt()


def test_run_streams_the_output_and_exits_as_the_command_does(installation: Installation) -> None:
    flags = ["--image", BUSYBOX, "--cpu", "10m", "--memory", "32Mi"]
    script = "echo one; sleep 2; echo two; exit 3"
    assert installation.berth.run("run", *flags, "--", "sh", "-c", script, code=3).stdout == (
        "one\ntwo\n"
    )


def test_running_out_of_memory_fails_a_job(jobs: Jobs) -> None:
    run = only_run(jobs["out of memory"], "failed")
    assert (run["failure_category"], run["exit_code"]) == ("oom", 137)


def test_a_deadline_fails_a_job_that_exits_0(jobs: Jobs) -> None:
    assert only_run(jobs["deadline"], "failed")["failure_category"] == "deadline_exceeded"


def test_a_failed_init_container_is_named(jobs: Jobs) -> None:
    run = only_run(jobs["init fails"], "failed")
    assert (run["failure_category"], run["exit_code"]) == ("user_error", 4)
    assert "prepare" in str(run["reason"])


def test_a_job_succeeds_after_its_init_container_though_its_sidecar_is_killed(jobs: Jobs) -> None:
    only_run(jobs["init and sidecar"], "succeeded")
    assert jobs["init and sidecar"].logs() == "prepared\n"


def test_a_sidecar_is_not_blamed_for_what_follows_a_failure(jobs: Jobs) -> None:
    run = only_run(jobs["sidecar out of memory"], "failed")
    assert (run["failure_category"], run["exit_code"]) == ("user_error", 5), run
    assert "main" in str(run["reason"])


def test_a_gangs_member_reaches_rank_0_by_its_name(jobs: Jobs) -> None:
    members = [jobs["member"], jobs["other member"]]
    for member in members:
        only_run(member, "succeeded")
    assert sorted(member.logs() for member in members) == ["", "hello from rank 0\n"]


def test_a_job_over_its_storage_limit_fails_though_it_exits_0(jobs: Jobs) -> None:
    assert only_run(jobs["over its storage"], "failed")["failure_category"] == "evicted"


def test_a_job_over_its_storage_limit_keeps_its_output(jobs: Jobs) -> None:
    jobs["over its storage"].ending()
    assert "started\n" in jobs["over its storage"].logs()


def test_one_failed_container_fails_the_job_while_another_sleeps(jobs: Jobs) -> None:
    job = jobs["one container fails"]
    patiently(
        lambda: "'exitCode': 5" in str(job.pod_status()) or job.describe()["state"] in ENDED,
        "the container to fail",
    )
    ending = job.ending(timeout=60)
    assert (ending["state"], ending["exit_code"], len(ending["runs"])) == ("failed", 5, 1)
