"""The chart's alerts and dashboard, against promtool and against what a server exports."""

import json
import re
import subprocess
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import partial
from string import Template
from typing import Any

import pytest
import yaml

from deploy.chart import CHART
from harness import ROOT, Sandbox, Server, eventually, require_program
from metrics import LABEL, read_samples
from scripted import wire_node
from specs import job, job_file, node, node_list
from wire import Api

ALERTS = CHART / "files/alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
PANEL_QUERIES = [each["expr"] for panel in DASHBOARD["panels"] for each in panel.get("targets", [])]
VARIABLE_QUERIES = [one["query"] for one in DASHBOARD["templating"]["list"] if "datasource" in one]
ALERT_TESTS = ROOT / "test/helm/alerts_test.yaml"
ADDED_BY_PROMETHEUS = {"job", "namespace", "instance"}
VARIABLES = {
    "job": "berth",
    "namespace": ".*",
    "pool": ".*",
    "resource": "cpu",
    "__rate_interval": "5m",
}

# Patterns of names, each with the reason.
ON_NO_PANEL = {
    "armada_cluster_capacity": "Jobs can have only what is available, which is drawn",
    "armada_cluster_farm_capacity": "Equals armada_cluster_capacity",
    "armada_cluster_cordoned_status": "Alerts use it to keep quiet about planned outages",
    "armada_job_queued_seconds": "The longest wait is drawn, and the waits of jobs that started",
    "armada_job_queued_seconds_m[ie]*": "Likewise",
    "armada_job_run_time_seconds*": "How long jobs run is their owners' concern",
    "armada_queue_resource_queued*": "Demand is drawn as a share, which covers all resources",
    "armada_queue_priority": "A setting",
    "armada_scheduler_queue_weight": "A setting",
    "armada_scheduler_fair_share": "The entitlement is what counts, and is drawn",
    "armada_scheduler_fairness_error": "Follows from the shares and the entitlements",
    "armada_scheduler_constrained_demand": "An alert uses it; demand and limits are drawn",
    "armada_scheduler_pool_info": "Fills the choice of pools",
    "armada_scheduler_*_jobs": "Jobs entering each state are drawn",
    "armada_scheduler_job_state_seconds_by_queue": "berth_job_phase_seconds has quantiles",
    "berth_pool_cache_size": "The cache is bounded, and its misses are drawn",
    "berth_heap_bytes": "The container's memory is what runs out, and Kubernetes reports that",
    "berth_history_reads_total": "Only a site with a standby to read from has it",
    "berth_topology_domains": "Changes only with the hardware",
}


def promtool(*words: object) -> None:
    command = [require_program("promtool"), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_alerts_are_valid_and_pass_their_tests() -> None:
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", ALERT_TESTS)


@pytest.mark.parametrize("rule", [r for r in RULES if "alert" in r], ids=lambda r: r["alert"])
def test_an_alert_has_a_runbook_a_test_and_a_row_in_the_manual(rule: dict) -> None:
    assert rule["annotations"]["runbook"]
    assert f"alertname: {rule['alert']}\n" in ALERT_TESTS.read_text()
    assert f"| `{rule['alert']}` |" in (ROOT / "docs/metrics.md").read_text()


def names_in(query: str) -> tuple[set[str], set[str]]:
    """The metrics and the labels that a query names."""
    query = re.sub(r'"[^"]*"|\[[^]]*\]', "", query)
    label_lists = r"\{[^}]*\}|\b(?:by|on) \([^)]*\)|, \w+\)$"
    labels = set(re.findall(r"\w+", " ".join(re.findall(label_lists, query)))) - {"by", "on"}
    words = re.findall(
        r"\b[a-z][\w:]*\b(?!\s*\()", re.sub(label_lists, "()", query).replace("()", ",")
    )
    return set(words) - {"sum", "min", "max", "and", "or", "unless", "time", "group_left"}, labels


@pytest.fixture(scope="module")
def site(module_sandbox: Sandbox) -> Iterator[Server]:
    """Has something to report for every metric."""
    sandbox = module_sandbox
    config = {"scheduling": {"topologyLevels": ["example.org/rack"], "usageHalfLife": "1m"}}
    server = sandbox.up("--no-executor", "--config", sandbox.write("config.json", config))
    offer = ["--resources", "cpu=1,memory=1Gi", "--usage-interval", "1s"]
    server.executor(
        "--backend", "process", "--data", sandbox.folder / "runs", *offer, "--stop-runs-on-exit"
    )
    sick, sound = (node(name, "other", cpu="500m") for name in ("sick", "sound"))
    sick["metadata"]["labels"]["berth/simulatedFault"] = "true"
    racked = node("racked", "gpu", gpus=2)
    racked["metadata"]["labels"]["example.org/rack"] = "r1"
    nodes = sandbox.write("nodes.json", node_list(sick, sound, racked))
    server.executor("--backend", "simulated", "--nodes", nodes)
    server.wait_for_nodes(4)

    def submit(script: str, pool: str, queue: str = "default", copies: int = 1, **size: Any) -> str:
        jobs = [job(script, annotations={"berth/pools": pool}, **size)] * copies
        return server.submit(sandbox.write("jobs.json", job_file(*jobs, queue=queue)))[0]

    submit("sleep 0.2", "other", copies=12, cpu="500m")
    eventually(lambda: read_samples(server, "berth_node_sick"), "a sick node")
    submit("sleep 600", "default", copies=2, cpu=1)
    server.wait_for_state(submit("sleep 600", "gpu", gpus=2), "running")
    server.run("cordon", "racked", "--from", "in 1h", "--until", "1h")

    server.run("queue", "create", "lab", "--limit", "cpu=2000", "--budget", "cpu=10/day")
    promises = ["--guarantee", "cpu=1000", "--guarantee", "nvidia.com/gpu=1"]
    server.run("queue", "create", "vision", "--parent", "lab", *promises)
    submit("true", "gpu", "vision", copies=3, gpus=1)
    submit("true", "gpu", "vision", gpus=2)

    # Only Kubernetes has a backend with templates.
    requests, replies = Api(server).converse("berth.v1.Executors.Connect")
    template = {"node": wire_node("large", pool="cloud", labels={"size": "large"}), "max_nodes": 2}
    template |= {"timeout_seconds": 900, "pause_seconds": 600}
    requests.put({"hello": {"name": "cloud", "instance": 1, "node_templates": [template]}})
    requests.put({"nodes": {"complete": True}})
    for name in ("armada_queue_resource_used", "berth_template_nodes", "berth_queue_past_share"):
        eventually(partial(read_samples, server, name), name)
    yield server
    replies.cancel()
    requests.put(None)


def series_of(server: Server) -> list[tuple[str, str, str]]:
    """The name, the labels and the value of each."""
    return re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", server.get("/metrics"), re.MULTILINE)


def test_queries_name_only_what_the_server_exports(site: Server) -> None:
    exported: dict[str, set[str]] = {rule["record"]: set() for rule in RULES if "record" in rule}
    for name, pairs, _ in series_of(site):
        exported.setdefault(name, set()).update(label for label, _ in LABEL.findall(pairs))
    for query in (*PANEL_QUERIES, *VARIABLE_QUERIES, *(rule["expr"] for rule in RULES)):
        metrics, labels = names_in(query)
        assert metrics and metrics <= exported.keys(), query
        assert labels <= ADDED_BY_PROMETHEUS.union(*(exported[name] for name in metrics)), query


def test_every_query_of_a_panel_parses_and_finds_something(site: Server, sandbox: Sandbox) -> None:
    series = [
        {"series": f'{name}{{job="berth", instance="a", {labels}}}', "values": f"{value}x5"}
        for name, labels, value in series_of(site)
    ]
    checks = [
        {
            "expr": f"count({Template(query).substitute(VARIABLES)}) > bool 0",
            "eval_time": "5m",
            "exp_samples": [{"labels": "{}", "value": 1}],
        }
        for query in PANEL_QUERIES
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    promtool("test", "rules", sandbox.write("panels.json", {"tests": [test]}))


def test_every_metric_is_on_a_panel_or_has_a_reason_not_to_be(site: Server) -> None:
    metrics = set(re.findall(r"^# TYPE (\w+)", site.get("/metrics"), re.MULTILINE))
    # The sources also name those that this site has no cause to export.
    for source in ROOT.glob("server/**/*.cpp"):
        metrics.update(re.findall(r'"((?:berth|armada)_\w+)"', source.read_text()))
    drawn = {name.removesuffix("_bucket") for each in PANEL_QUERIES for name in names_in(each)[0]}
    excused = {
        pattern: {name for name in metrics if fnmatch(name, pattern)} for pattern in ON_NO_PANEL
    }
    assert metrics - drawn == set().union(*excused.values())
    assert all(excused.values())


def test_no_two_panels_share_an_id_or_a_place() -> None:
    ids = [panel["id"] for panel in DASHBOARD["panels"]]
    squares = [
        (x, y)
        for place in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    ]
    assert len(set(ids)) == len(ids) and len(set(squares)) == len(squares)


def test_only_jobs_that_a_guarantee_should_start_count_as_waiting_for_it(site: Server) -> None:
    def waiting() -> list[tuple[dict[str, str], float]]:
        return read_samples(site, "berth_queue_guaranteed_jobs_waiting")

    # The job of two GPUs is too large for the guarantee.
    assert waiting() == [({"queue": "vision"}, 3)]
    site.run("queue", "cordon", "lab")
    assert waiting() == []
    site.run("queue", "uncordon", "lab")
    site.run("queue", "update", "vision", "--user-limit", "cpu=50m")
    assert waiting() == []
