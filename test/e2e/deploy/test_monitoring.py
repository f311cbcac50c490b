"""The chart's alerts and dashboard, against promtool and against what a server exports."""

import json
import re
import subprocess

import pytest
import yaml

from deploy.chart import CHART
from harness import ROOT, Sandbox, eventually, require_program
from metrics import LABEL
from specs import job, job_file, node, node_list

ALERTS = CHART / "files/alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
PANEL_QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
VARIABLE_QUERIES = [one["query"] for one in DASHBOARD["templating"]["list"] if "datasource" in one]
ALERT_TESTS = ROOT / "test/helm/alerts_test.yaml"
ADDED_BY_PROMETHEUS = {"job", "namespace", "instance"}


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


def test_the_dashboards_queries_are_valid(sandbox: Sandbox) -> None:
    queries = [query.replace("$__rate_interval", "1m") for query in PANEL_QUERIES]
    rules = [{"record": f"panel{index}", "expr": query} for index, query in enumerate(queries)]
    promtool("check", "rules", sandbox.write("r.json", {"groups": [{"name": "a", "rules": rules}]}))


def names_in(query: str) -> tuple[set[str], set[str]]:
    """The metrics and the labels that a query names."""
    query = re.sub(r'"[^"]*"|\[[^]]*\]', "", query)
    label_lists = r"\{[^}]*\}|\b(?:by|on) \([^)]*\)|, \w+\)$"
    labels = set(re.findall(r"\w+", " ".join(re.findall(label_lists, query)))) - {"by", "on"}
    words = re.findall(
        r"\b[a-z][\w:]*\b(?!\s*\()", re.sub(label_lists, "()", query).replace("()", ",")
    )
    return set(words) - {"sum", "min", "max", "and", "or", "unless"}, labels


def test_queries_name_only_what_the_server_exports(sandbox: Sandbox) -> None:
    server = sandbox.up("--no-executor")
    offer = ["--resources", "cpu=1,memory=1Gi", "--usage-interval", "1s"]
    server.executor(
        "--backend", "process", "--data", sandbox.folder / "runs", *offer, "--stop-runs-on-exit"
    )
    sick, sound = (node(name, "other", cpu="500m") for name in ("sick", "sound"))
    sick["metadata"]["labels"]["berth/simulatedFault"] = "true"
    nodes = sandbox.write("nodes.json", node_list(sick, sound))
    server.executor("--backend", "simulated", "--nodes", nodes)
    server.wait_for_nodes(3)
    small = job("sleep 0.2", cpu="500m", annotations={"berth/pools": "other"})
    server.submit(sandbox.write("jobs.json", job_file(*[small] * 12)))
    eventually(lambda: "berth_node_sick{" in server.get("/metrics"), "a sick node")
    server.run("queue", "update", "default", "--guarantee", "cpu=1", "--budget", "cpu=10/day")
    for _ in range(2):
        server.run("run", "--detach", "--cpu", 1, "--", "sleep", 600)
    eventually(lambda: "armada_queue_resource_used{" in server.get("/metrics"), "a run's use")

    exported: dict[str, set[str]] = {rule["record"]: set() for rule in RULES if "record" in rule}
    for name, labels in re.findall(r"^(\w+)(\{.*\})? ", server.get("/metrics"), re.MULTILINE):
        exported.setdefault(name, set()).update(label for label, _ in LABEL.findall(labels))
    for query in (*PANEL_QUERIES, *VARIABLE_QUERIES, *(rule["expr"] for rule in RULES)):
        metrics, labels = names_in(query)
        assert metrics and metrics <= exported.keys(), query
        assert labels <= ADDED_BY_PROMETHEUS.union(*(exported[name] for name in metrics)), query
