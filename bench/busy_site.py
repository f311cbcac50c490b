"""1,000,000 jobs of many kinds on 50,000 nodes, for the web page to show."""

from dataclasses import dataclass

from benchmark import Options
from deployment import FOR_EVER, Deployment
from harness import eventually
from specs import job
from stalling import request, submit
from ties import AT_ONCE, step

QUEUES = [f"q{number}" for number in range(20)]
CLUSTERS, HISTORIES, STEPS = 10, 35, 200


@dataclass(frozen=True)
class Landmarks:
    """Ids for the views that show one thing."""

    oldest_job: str
    array: str
    pipeline_step: str


def wait_for_state(site: Deployment, job_set: str, state: str, count: int) -> None:
    eventually(lambda: site.states(job_set).get(state) == count, f"{job_set} to be {state}", 900)


def populate(site: Deployment, options: Options) -> Landmarks:
    """Of the jobs, 70% have ended, 10% run, 10% wait and 10% are the tasks of an array."""
    tenth, batch = options.scaled(100_000), options.scaled(1000)
    halves = {"queues": QUEUES, "batch": batch, "cpus": 16}
    site.add_queues(["lab"])
    for queue in QUEUES:
        site.server.run("queue", "create", queue, "--parent", "lab")
    site.add_clusters(CLUSTERS, tenth // 2 // CLUSTERS)
    [oldest] = submit(site, request([step(name="first")], "first"))
    for number in range(HISTORIES):
        site.submit(7 * tenth // HISTORIES, job_set=f"past-{number}", annotations=AT_ONCE, **halves)
    for number in range(HISTORIES):
        site.wait_for_ends(f"past-{number}")
    site.submit(tenth, job_set="running", annotations=FOR_EVER, **halves)
    wait_for_state(site, "running", "running", tenth)
    site.submit(tenth, job_set="waiting", annotations=FOR_EVER, **halves)

    tasks = tenth - STEPS - 1
    sweep = job(annotations=FOR_EVER | {"berth/array": f"1-{tasks}", "berth/name": "sweep"})
    [array] = submit(site, request([sweep], "sweep"))
    later = (step(name=f"n{number}", after=f"n{number // 2}") for number in range(2, STEPS + 1))
    steps = submit(site, request([step(name="n1"), *later], "pipeline"))
    wait_for_state(site, "sweep", "queued", tasks)
    assert site.sql("SELECT count(*) FROM jobs") == [str(10 * tenth)]
    eventually(lambda: not site.sql("SELECT 1 FROM unsummed_runs LIMIT 1"), "the sums", 900)
    # As autovacuum would soon, and not while a view is timed.
    site.sql("VACUUM ANALYZE")
    return Landmarks(oldest, array, steps[STEPS // 2])
