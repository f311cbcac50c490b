"""`berth simulate` with node templates."""

import csv
import json

import pytest

from harness import Sandbox
from specs import Object, job, job_file, node, node_list

TEMPLATE = {
    "name": "big",
    "labels": {"kind": "big"},
    "resources": {"cpu": 8, "memory": "64Gi", "nvidia.com/gpu": 4},
    "maxNodes": 3,
}
HOUR = 3600


def simulate(sandbox: Sandbox, jobs: object, *flags: object) -> tuple[Object, list[Object]]:
    templates = sandbox.write("templates.json", {"templates": [TEMPLATE]})
    runs = sandbox.folder / "runs.csv"
    words = ("--jobs", sandbox.write("jobs", jobs), "--node-templates", templates, "--runs", runs)
    done = sandbox.berth.run("simulate", *words, *flags, "-o", "json")
    return json.loads(done.stdout), list(csv.DictReader(runs.read_text().splitlines()))


def whole_node(arrival: int = 0) -> Object:
    return job(f"sleep {HOUR}", cpu=8, annotations={"berth/simulatedArrival": f"{arrival}s"})


def starts(runs: list[Object]) -> list[float]:
    return [float(run["start"]) for run in runs]


def test_nodes_come_after_the_delay_and_go_when_idle(sandbox: Sandbox) -> None:
    jobs = job_file(whole_node(), whole_node(HOUR + 400), whole_node(10 * HOUR))
    figures, runs = simulate(sandbox, jobs, "--node-delay", "2m", "--node-idle-time", "5m")
    assert starts(runs) == [120, HOUR + 400, 10 * HOUR + 120]
    assert runs[0]["node"] == runs[1]["node"] != runs[2]["node"]
    seconds = 3 * HOUR + 280 + 300
    assert figures["growth"] == {
        "nodes_added": 2,
        "most_nodes": 1,
        "node_hours": pytest.approx(seconds / HOUR),
    }
    assert figures["utilisation"] == pytest.approx(3 * HOUR / seconds)


def test_free_nodes_come_first_and_a_template_has_its_most(sandbox: Sandbox) -> None:
    nodes = sandbox.write("nodes.json", node_list(node("own", cpu=8)))
    figures, runs = simulate(sandbox, job_file(*[whole_node()] * 5), "--nodes", nodes)
    assert starts(runs) == [0, 300, 300, 300, HOUR]
    assert (figures["growth"]["nodes_added"], figures["capacity"]) == (3, 32)


@pytest.mark.parametrize(
    "trace",
    [
        "submission_time,duration,num_gpu\n0,60,12\n0,60,16\n",
        "".join(f"{size} 0 -1 60 -1 -1 -1 {size} 60{' -1' * 9}\n" for size in (24, 32)),
    ],
)
def test_a_gang_of_a_trace_gets_its_nodes_unless_it_is_too_large(
    sandbox: Sandbox, trace: str
) -> None:
    figures, runs = simulate(sandbox, trace, "--plot", sandbox.folder / "plot.svg")
    assert (figures["jobs_finished"], figures["jobs_rejected"]) == (1, 1)
    assert set(starts(runs)) == {300} and len({run["node"] for run in runs}) == 3
    assert "nan" not in (sandbox.folder / "plot.svg").read_text()


def test_a_delay_without_templates_is_refused(sandbox: Sandbox) -> None:
    jobs = sandbox.write("jobs.json", job_file(whole_node()))
    said = sandbox.berth.error("simulate", "--jobs", jobs, "--node-delay", "1m")
    assert "give --node-templates" in said
