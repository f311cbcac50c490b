"""A site with some of everything that the web page can show, on two simulated clusters."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from harness import Berth, Postgres, Sandbox, Server, eventually
from past_use import Use, store_past_use
from specs import Object, job, job_file, node, node_list

PASSWORD = "showcase"
OPERATOR = "olga"
GPU = "nvidia.com/gpu"
BLOCK, RACK = "example.org/block", "example.org/rack"
SICK_NODE = "cpu-6"

QUEUES = {
    "research": f"--guarantee {GPU}=96 --budget {GPU}=60000/month",
    "language": f"--parent research --guarantee {GPU}=64",
    "vision": f"--parent research --guarantee {GPU}=24",
    "teaching": f"--priority-factor 2 --guarantee {GPU}=8 --budget {GPU}=2000/week",
    "courses": "--parent teaching --share-by-user",
    "default": "",
    "data": "--limit cpu=400",
}
TRAINING_LOG = "".join(
    f"step {step * 100:>5}  loss {2 + 9 / (step + 1):.3f}  lr 3.0e-4\n" for step in range(60)
)


@dataclass
class Showcase:
    server: Server
    # The ids of some jobs, by what is special about each.
    jobs: dict[str, str]


def labelled(item: Object, labels: dict[str, str]) -> Object:
    item["metadata"]["labels"] |= labels
    return item


def clusters() -> dict[str, list[Object]]:
    racked = [
        labelled(
            node(f"h100-{block}{rack}-{slot}", "h100", 96, "1Ti", gpus=8),
            {BLOCK: f"block-{block}", RACK: f"rack-{rack}"},
        )
        for block in "ab"
        for rack in (1, 2)
        for slot in range(1, 5)
    ]
    sound = [node(f"cpu-{number}", "cpu", 64, "256Gi") for number in range(1, 6)]
    faulty = labelled(node(SICK_NODE, "cpu", 64, "256Gi"), {"berth/simulatedFault": "true"})
    rented = [
        node(f"gke-research-europe-west4-l4-spot-pool-7c1f09ab-{end}", "l4", 48, "192Gi", gpus=4)
        for end in ("2kqd", "8zvn", "m4tx", "r7hw")
    ]
    return {"campus": [*racked, *sound, faulty], "cloud": rented}


def configuration() -> Object:
    groups = {OPERATOR: "operators", "campus": "executors", "cloud": "executors"}
    groups |= dict.fromkeys(("ada", "bo", "chen", "dara"), "staff")
    operating = ["create_queue", "delete_queue", "cordon_queue", "cordon_nodes", "watch_all_events"]
    operating += ["update_executor_settings", "submit_any_jobs", "cancel_any_jobs"]
    operating += ["preempt_any_jobs", "reprioritize_any_jobs"]
    users = {user: {"password": PASSWORD, "groups": [group]} for user, group in groups.items()}
    granted = {permission: ["operators"] for permission in operating}
    granted |= {"execute_jobs": ["executors"], "submit_any_jobs": ["operators", "staff"]}
    return {
        "auth": {"basicAuth": {"users": users}, "permissionGroupMapping": granted},
        "scheduling": {"topologyLevels": [BLOCK, RACK]},
    }


def acting_as(server: Server, user: str) -> Berth:
    return server.with_env(BERTH_USER=user, BERTH_PASSWORD=PASSWORD)


def make_a_node_sick(server: Server) -> None:
    """Its share of these jobs fails, while their like succeed on the other nodes."""
    chen = acting_as(server, "chen")
    shards = [
        job("sleep 0.2", 8, "16Gi", clientId=f"shard-{n}", annotations={"berth/pools": "cpu"})
        for n in range(60)
    ]
    file = job_file(*shards, queue="data", job_set="crawl-2-deduplicate")
    chen.submit(server.sandbox.write("shards.json", file))
    eventually(lambda: chen.json("nodes", SICK_NODE)[0]["sickness"], "a sick node")


def submit_work(server: Server) -> dict[str, str]:
    def run(user: str, queue: str, name: str, flags: str, script: str = "sleep 80000") -> str:
        words = ["run", "-d", "-q", queue, "--name", name, "--job-set", name, *flags.split()]
        return acting_as(server, user).run(*words, "--", "sh", "-c", script).stdout.split()[0]

    whole = "--pool h100 --gpus 8 --cpu 80 --memory 800Gi"
    one = "--pool h100 --gpus 1 --cpu 10 --memory 96Gi"
    lent = "--priority-class armada-preemptible"
    operator = acting_as(server, OPERATOR)
    jobs = {"gang": run("ada", "language", "pretrain", f"{whole} --gang 6 --near block --time 5h")}
    run("ada", "language", "distil", f"{whole} --gang 2 --within rack --time 90m")
    run("bo", "vision", "segment", f"{whole} --gang 2 --time 3h")
    jobs["array"] = run("bo", "vision", "lr-sweep", f"{one} --time 1h --array 0-119%20 {lent}")
    for user, part in (("dara", 0.25), ("dara", 0.5), ("chen", 0.25), ("bo", 0.5), ("ada", 0.25)):
        flags = f"--pool l4 --gpus {part} --cpu 2 --memory 8Gi --time 4h {lent}"
        jobs["sharer"] = run(user, "courses", f"notebook-{user}-{part * 100:.0f}", flags)
    flags = f"--pool l4 --gpus 1 --cpu 8 --memory 32Gi --time 2h --array 1-9 {lent}"
    run("dara", "courses", "homework", flags)

    def step(name: str, script: str, cpu: int = 16, **ties: object) -> Object:
        limit = {"activeDeadlineSeconds": 7200}
        pools = {"berth/pools": "cpu"}
        return job(script, cpu, "48Gi", pod=limit, name=name, annotations=pools, **ties)

    steps = [
        step("fetch", "true"),
        step("clean", "sleep 7000", after=["fetch"], array="0-23%10"),
        step("count", "sleep 7000", after=["fetch"]),
        step("tokenize", "true", afterSameIndex=["clean"], array="0-23"),
        step("publish", "true", after=["tokenize", "count"]),
    ]
    steps[2]["annotations"]["berth/simulatedOutput"] = TRAINING_LOG
    file = server.sandbox.write("steps.json", job_file(*steps, queue="data", job_set="corpus"))
    jobs["step"] = operator.submit(file)[0]
    operator.wait_for_state(jobs["gang"], "running")
    jobs["waiting"] = run("ada", "language", "ablate", f"{whole} --gang 4 --within block --time 2h")
    jobs["failed"] = run("chen", "data", "export", "--pool cpu --cpu 4", "echo no space; exit 3")
    operator.wait_for_state(jobs["failed"], "failed")
    jobs["logging"] = operator.json("jobs", "count")[0]["id"]
    operator.wait_for_state(jobs["logging"], "running")
    return jobs


def last_month_of_use() -> list[Use]:
    """Each day's hours are booked on its first."""
    dice = random.Random(1)
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    teams = [("language", "ada", "h100", 1100), ("vision", "bo", "h100", 500)]
    teams += [("courses", "dara", "l4", 150), ("data", "chen", "l4", 60)]
    return [
        Use(today - timedelta(days), queue, user, pool, gpus, gpus / 6, gpus * 10, gpus * 96)
        for days in range(1, 30)
        for queue, user, pool, usual in teams
        for gpus in [usual * dice.uniform(0.4, 1.5)]
    ]


def set_up(sandbox: Sandbox, postgres: Postgres) -> Showcase:
    database = postgres.new_database()
    server = sandbox.server(database, "--config", sandbox.write("config.json", configuration()))
    # Budgets read the past only at a start.
    server.process.stop()
    store_past_use(postgres, database, last_month_of_use())
    server.restart()
    operator = acting_as(server, OPERATOR)
    for name, flags in QUEUES.items():
        operator.run("queue", "create", name, *flags.split())
    sizes = 0
    for name, nodes in clusters().items():
        file = sandbox.write(f"{name}.json", node_list(*nodes))
        flags = f"--backend simulated --name {name}"
        acting_as(server, name).start("executor", *flags.split(), "--nodes", file)
        sizes += len(nodes)
    eventually(lambda: len(operator.json("nodes")) == sizes, "all nodes")

    make_a_node_sick(server)
    operator.run("cordon", "h100-b2-4", "--reason", "GPU 3 has ECC errors")
    jobs = submit_work(server)
    window = ["--name", "new-switch", "--from", "in 4h", "--until", "90m", "--reason", "New switch"]
    operator.run("cordon", "--selector", f"{BLOCK}=block-b,{RACK}=rack-1", *window)
    return Showcase(server, jobs)
