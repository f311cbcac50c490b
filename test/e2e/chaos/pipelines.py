"""Arrays, dependencies and holds, and what the checker may expect of them."""

import time

from chaos.checker import Tie
from chaos.clients import QUEUE, Clients, item
from harness import eventually
from specs import Object

JOB_SET = "pipelines"
TASKS, THROTTLE = 6, 2


def submit_pipeline(clients: Clients, number: int) -> str:
    """Gives the job that all the others wait for, which is held."""

    def step(name: str, **ties: str) -> Object:
        annotations = {f"berth/{key}": value for key, value in (ties | {"name": name}).items()}
        return item(f"{name}-{number}", "sleep 0.3", "steady,east,west", **annotations)

    indices = f"1-{TASKS}"
    items = [
        step("gate", hold="true"),
        step("sweep", array=f"{indices}%{THROTTLE}", after="gate"),
        step("twins", array=indices, afterSameIndex="sweep"),
        step("report", after="twins"),
        step("clean-up", afterFailure="sweep"),
    ]
    history = clients.history
    gate, sweep_id, twins_id, report, clean_up = clients.submit(JOB_SET, items)
    # After a slow commit, batches are too small to store all the tasks with their array.
    eventually(lambda: all(len(clients.find_tasks(each)) >= TASKS for each in (sweep_id, twins_id)))
    sweep, twins = clients.find_tasks(sweep_id), clients.find_tasks(twins_id)
    assert len(sweep) == len(twins) == TASKS
    history.arrays |= {sweep_id: sweep, twins_id: twins}
    history.ties |= {task: Tie([gate], sweep, THROTTLE) for task in sweep}
    history.ties |= {twin: Tie([task]) for task, twin in zip(sweep, twins, strict=True)}
    # The clean-up's parents all succeed, so it must be cancelled and never start.
    history.ties |= {report: Tie(twins), clean_up: Tie([clean_up])}
    history.cancelled.add(clean_up)
    return gate


def submit_pipelines(clients: Clients, count: int, seconds: float) -> None:
    """Each is held for as long as it takes to get to the next."""
    began = time.monotonic()
    for number in range(count):
        gate = submit_pipeline(clients, number)
        time.sleep(max(0, began + seconds * (number + 1) / count - time.monotonic()))
        clients.history.released_at[gate] = time.time()
        clients.call(
            "berth.v1.JobControl.ReleaseJobs", queue=QUEUE, job_set_id=JOB_SET, job_ids=[gate]
        )
