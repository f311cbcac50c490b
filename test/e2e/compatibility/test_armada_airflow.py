"""The operator of armada-airflow, as it comes from PyPI. The test plays Airflow's task runner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import pytest
from armada_client.armada.submit_pb2 import JobSubmitRequestItem
from google.protobuf.json_format import ParseDict

from harness import Sandbox, Server
from specs import job


class WorkerDied(BaseException):
    pass


@dataclass
class TaskInstance:
    """What the operator asks of Airflow's, for one try of a task that may be retried once."""

    task: Any
    task_id: str
    try_number: int
    dag_id: str = "pipeline"
    run_id: str = "nightly"
    map_index: int = -1
    max_tries: int = 1
    # Called whenever the operator has looked at its job.
    on_poll: Callable[[str], None] = lambda state: None
    xcom: dict[str, Any] = field(default_factory=dict)

    def xcom_push(self, key: str, value: Any) -> None:
        self.xcom[key] = value
        if key == "job_context":
            self.on_poll(value["armada_job_state"])

    def xcom_pull(self, key: str, **_: Any) -> Any:
        return self.xcom.get(key)


@pytest.fixture(scope="module")
def up(module_sandbox: Sandbox) -> Iterator[Server]:
    with pytest.MonkeyPatch.context() as patch:
        # Importing Airflow writes to its home.
        patch.setenv("AIRFLOW_HOME", str(module_sandbox.home))
        yield module_sandbox.up()


def run_task(up: Server, name: str, script: str, try_number: int = 1, **hooks: Any) -> Any:
    from armada.model import GrpcChannelArgs
    from armada.operators.armada import ArmadaOperator

    amounts = {"limits": {"cpu": {"string": "100m"}, "memory": {"string": "64Mi"}}}
    request = job(script)
    request["podSpec"]["containers"][0]["resources"] = amounts
    operator = ArmadaOperator(
        task_id=name,
        name=name,
        channel_args=GrpcChannelArgs(up.address, [("grpc.enable_http_proxy", 0)]),
        armada_queue="default",
        job_set_prefix=f"{name}-",
        job_request=ParseDict(request, JobSubmitRequestItem()),
        poll_interval=0.05,
        deferrable=False,
        retries=1,
        reattach_policy="running_or_succeeded",
    )
    task = TaskInstance(operator, name, try_number, **hooks)
    context = {"ti": task, "run_id": task.run_id, "dag": SimpleNamespace(dag_id=task.dag_id)}
    operator.render_template_fields(context)
    return operator.execute(context)


def jobs_of(up: Server, name: str) -> Any:
    return up.json("jobs", "--queue", "default", "--job-set", f"{name}-nightly")


def test_a_task_succeeds(up: Server) -> None:
    result = run_task(up, "good", "echo {{ run_id }}")
    assert result["job_state"] == "SUCCEEDED"
    assert up.run("logs", result["job_id"]).stdout == "nightly\n"


def test_a_task_fails_with_the_reason_and_its_retry_is_a_new_job(up: Server) -> None:
    for try_number in (1, 2):
        with pytest.raises(Exception, match="(?is)failed.*exit.* 3") as raised:
            run_task(up, "bad", "exit 3", try_number)
        assert raised.typename == "ArmadaOperatorJobFailedError"
        assert len(jobs_of(up, "bad")) == try_number


def test_a_retry_reattaches_to_the_running_job(up: Server) -> None:
    go = up.sandbox.folder / "go"
    script = f"until test -e {go}; do sleep 0.05; done"

    def die_once_running(state: str) -> None:
        if state == "RUNNING":
            raise WorkerDied

    with pytest.raises(WorkerDied):
        run_task(up, "slow", script, on_poll=die_once_running)
    [running] = jobs_of(up, "slow")
    assert running["state"] == "running"

    result = run_task(up, "slow", script, try_number=2, on_poll=lambda _: go.touch())
    assert (result["job_id"], result["job_state"]) == (running["id"], "SUCCEEDED")
    assert len(jobs_of(up, "slow")) == 1
