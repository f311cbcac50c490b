"""What the chart makes of its values. None of this needs a cluster."""

import json
import re
from collections.abc import Iterator

import pytest
import yaml

from deploy.chart import CHART, Helm, code_blocks, only
from harness import ROOT, Sandbox
from kube.test_kube_access import documented_rules
from specs import Object

SCHEMA = json.loads((CHART / "values.schema.json").read_text())
[FOR_REAL_WORK] = code_blocks("docs/helm.md", "Values", "yaml")
EXECUTOR_ALONE = "{server: {enabled: false}, executor: {server: 'hub:1', existingSecret: joined}}"


@pytest.fixture
def helm(sandbox: Sandbox) -> Helm:
    return Helm(sandbox)


def configuration(objects: list[Object]) -> Object:
    return dict(yaml.safe_load(only(objects, "ConfigMap", "berth-config")["data"]["config.yaml"]))


@pytest.mark.parametrize("values", ["", FOR_REAL_WORK, EXECUTOR_ALONE], ids=["none", "all", "one"])
def test_lint(helm: Helm, values: str) -> None:
    assert "0 chart(s) failed" in helm.run("lint", "--strict", CHART, *helm.values(values))


def test_the_chart_has_the_programs_version(helm: Helm, sandbox: Sandbox) -> None:
    version = sandbox.berth.run("--version").stdout.split()[1]
    pod = only(helm.render(""), "Deployment", "berth-server")["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == f"berth:{version}"
    assert f"image: berth:{version}\n" in (ROOT / "docker/compose.yaml").read_text()


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("sever: {}", "sever"),
        ("server: {database: {readKey: standby}}", "existingSecret"),
        ("server: {replcas: 3}", "replcas"),
        ("server: {replicas: two}", "replicas"),
        ("server: {users: {ci: {password: x}}}", "password"),
        ("server: {users: {'a:b': {}}}", "a:b"),
        ("server: {users: {local: {}}}", "server.users.local"),
        ("server: {executors: {berth-chart: {}}}", "berth-chart"),
        ("server: {queues: {q: {priorityFactor: 0}}}", "priorityFactor"),
        ("server: {queues: {q: {weight: 2}}}", "weight"),
        ("server: {queues: {q: {retryPolicies: [patient]}}}", "server.queues.q.retryPolicies"),
        ("server: {config: {scheduling: {maxRetrys: 1}}}", "maxRetrys"),
        ("server: {config: {retention: {events: 30}}}", "events"),
        ("server: {config: {auth: {permissionGroupMapping: {cancel_jobs: [a]}}}}", "cancel_jobs"),
        ("server: {config: {grpcPort: 1}}", "grpcPort"),
        ("server: {resources: {limits: {memory: 4GB}}}", "memory"),
        ("server: {tls: {existingSecret: mine, hosts: [a]}}", "server.tls.hosts"),
        ("server: {enabled: false}", "executor.server"),
        ("{server: {enabled: false}, executor: {enabled: false}}", "nothing to install"),
        ("executor: {server: 'hub:1'}", "executor.existingSecret"),
        ("executor: {server: 'https://hub'}", "executor.server"),
        ("executor: {tls: none}", "executor.tls"),
        ("executor: {backend: process}", "backend"),
        ("executor: {gpuSharing: mps}", "gpuSharing"),
    ],
)
def test_a_wrong_value_is_named(helm: Helm, values: str, named: str) -> None:
    done = helm.attempt(helm.program, "template", CHART, *helm.values(values))
    assert done.returncode == 1
    assert named in done.stderr.replace("executor/", "executor.")


def test_only_what_cannot_be_reloaded_restarts_the_servers(helm: Helm) -> None:
    def pod(server: str) -> Object:
        objects = helm.render(f"server: {{{server}}}")
        return dict(only(objects, "Deployment", "berth-server")["spec"]["template"])

    reloads = "config: {scheduling: {maxRetries: 9}, auth: {jobsNeedWatch: true}}"
    plain, cautious = pod(""), "restartOnConfigChange: true"
    assert pod(reloads) == pod("queues: {more: {}}") == plain
    assert pod("config: {leaderLease: 20s}") != plain
    assert pod("config: {auth: {anonymousAuth: true}}") != plain
    assert pod(f"{cautious}, {reloads}") != pod(cautious)


def keys_under(schema: Object, *path: str | int) -> Iterator[tuple[str | int, ...]]:
    """The path to every key that the schema names. 0 stands for an item of a list."""
    if "$ref" in schema:
        schema = SCHEMA["definitions"][schema["$ref"].rpartition("/")[2]]
    for name, child in schema.get("properties", {}).items():
        yield (*path, name)
        yield from keys_under(child, *path, name)
    if "items" in schema:
        yield from keys_under(schema["items"], *path, 0)
    if "propertyNames" not in schema and (each := schema.get("additionalProperties")):
        yield from keys_under(each, *path, "cpu")


def test_the_schema_has_the_documented_settings() -> None:
    manual = (ROOT / "docs/configuration.md").read_text()
    tables = manual[manual.index("## Top level") : manual.index("## Armada keys")]
    cells = " ".join(re.findall(r"^\| (`.*?) \|", tables, re.MULTILINE))
    documented = {word for key in re.findall(r"`([\w.]+)`", cells) for word in key.split(".")}
    known = {path[-1] for path in keys_under(SCHEMA["definitions"]["config"])}
    set_by_the_chart = {"grpcPort", "httpPort", "grpc", "port", "tls"}
    assert documented - known == set_by_the_chart


def test_the_server_has_the_schemas_settings(sandbox: Sandbox) -> None:
    for path in keys_under(SCHEMA["definitions"]["config"]):
        value: object = {}
        for step in reversed(path):
            value = [value] if step == 0 else {step: value}
        report = sandbox.berth.json("config", "check", sandbox.write("one.json", value), code=None)
        assert not [key for key in report["keys"] if key["status"] in ("unknown", "without_effect")]


def test_settings_and_grants_add_to_the_charts_own(helm: Helm) -> None:
    values = yaml.safe_load(FOR_REAL_WORK) | {"priorityClasses": {"jobs": {"name": "batch"}}}
    values["server"]["config"]["limits"] = {"maxPendingBytes": 10**10}
    objects = helm.render(values)
    config = configuration(objects)
    assert config["auth"]["permissionGroupMapping"]["cancel_any_jobs"] == [
        "platform",
        "berth-admins",
    ]
    assert config["auth"]["basicAuth"]["users"].keys() == {"admin", "ci", "east", "berth-chart"}
    assert config["limits"] == {"maxPendingBytes": 10**10}
    assert config["scheduling"] == {"priorityClassNameOverride": "batch"}
    assert only(objects, "PriorityClass", "batch")["preemptionPolicy"] == "Never"
    assert "StatefulSet" not in {made["kind"] for made in objects}


def test_the_server_is_told_of_a_standby(helm: Helm) -> None:
    objects = helm.render("server: {database: {existingSecret: pg, readKey: standby}}")
    pod = only(objects, "Deployment", "berth-server")["spec"]["template"]["spec"]
    source = {"secretKeyRef": {"name": "pg", "key": "standby"}}
    assert {"name": "BERTH_READ_DATABASE_URL", "valueFrom": source} in pod["containers"][0]["env"]


def test_an_executor_alone_gets_no_server_and_no_secret(helm: Helm) -> None:
    objects = helm.render(EXECUTOR_ALONE)
    assert only(objects, "Deployment")["metadata"]["name"] == "berth-executor"
    assert not {"Secret", "Service", "Job", "StatefulSet"} & {made["kind"] for made in objects}


def test_monitoring_finds_the_release(helm: Helm) -> None:
    values = yaml.safe_load(FOR_REAL_WORK)
    values["monitoring"]["alerts"]["labels"] = {"release": "prometheus"}
    objects = helm.render(values)
    service, monitor = only(objects, "Service", "berth"), only(objects, "ServiceMonitor")["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] in {port["name"] for port in service["spec"]["ports"]}
    rules = only(objects, "PrometheusRule")
    assert rules["metadata"]["labels"]["release"] == "prometheus"
    for rule in rules["spec"]["groups"][0]["rules"]:
        assert 'job="berth", namespace="berth"' in rule["expr"]
    dashboard = only(objects, "ConfigMap", "berth-dashboard")["data"]["berth.json"]
    assert json.loads(dashboard)["title"] == "Berth"


def test_the_executor_is_told_where_the_dcgm_exporter_is(helm: Helm) -> None:
    def flags(values: str) -> list[str]:
        pod = only(helm.render(values), "Deployment", "berth-executor")["spec"]["template"]["spec"]
        return [word for word in pod["containers"][0]["args"] if "dcgm" in word]

    assert flags("") == flags("{executor: {dcgm: null}}") == []
    assert flags("{executor: {dcgm: {namespace: gpus, urls: ['http://e:9400/metrics']}}}") == [
        "--dcgm-pods=gpus/app=nvidia-dcgm-exporter",
        "--dcgm-url=http://e:9400/metrics",
    ]


def test_the_executor_is_told_how_to_share_gpus_and_may_use_dra(helm: Helm) -> None:
    def flags(objects: list[Object]) -> list[str]:
        pod = only(objects, "Deployment", "berth-executor")["spec"]["template"]["spec"]
        return [
            word for word in pod["containers"][0]["args"] if word.startswith(("--gpu", "--dra"))
        ]

    assert flags(helm.render("{executor: {gpuSharing: null, dra: null}}")) == []
    objects = helm.render("{executor: {gpuSharing: dra, dra: {driver: a.org, deviceClass: b.org}}}")
    assert flags(objects) == ["--gpu-sharing=dra", "--dra-driver=a.org", "--dra-device-class=b.org"]
    rules = [rule for made in objects if made["kind"] == "ClusterRole" for rule in made["rules"]]
    documented = documented_rules("berth-nodes") + documented_rules("berth-pods")
    assert [rule for rule in rules if rule["apiGroups"] == ["resource.k8s.io"]] == [
        rule for rule in documented if rule["apiGroups"] == ["resource.k8s.io"]
    ]


def test_node_templates_bring_their_file_class_and_rights(helm: Helm, sandbox: Sandbox) -> None:
    assert "node-templates" not in json.dumps(helm.render("{executor: {autoscaling: null}}"))
    example, roles = code_blocks("docs/autoscaling.md", "Templates", "yaml")
    templates = yaml.safe_load(example)["templates"]
    objects = helm.render(json.dumps({"executor": {"autoscaling": {"templates": templates}}}))
    text = only(objects, "ConfigMap", "berth-node-templates")["data"]["node-templates.yaml"]
    settings = yaml.safe_load(text)
    assert only(objects, "PriorityClass", settings["priorityClass"])["value"] == -10
    assert only(objects, "Namespace", settings["namespace"])
    granted = [made["rules"] for made in objects if made["kind"] == "ClusterRole"]
    assert all(role["rules"] in granted for role in yaml.safe_load_all(roles))
    pod = only(objects, "Deployment", "berth-executor")["spec"]["template"]["spec"]
    assert "--node-templates=/etc/berth/growth/node-templates.yaml" in pod["containers"][0]["args"]
    flags = ("--backend", "process", "--node-templates", sandbox.write("templates.yaml", text))
    assert "is only for --backend kubernetes" in sandbox.berth.error("executor", *flags)
