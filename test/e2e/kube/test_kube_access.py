"""How the executor gets into a cluster, and what it says when it cannot."""

import json
import re
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from harness import ROOT, eventually, free_port
from identity_provider import AUDIENCE, IdentityProvider
from kube.control_plane import Api, ApiError, in_base64
from kube.site import Site
from specs import Object, job, job_file

RBAC = "/apis/rbac.authorization.k8s.io/v1"


def documented_rules(role: str) -> list[Object]:
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/executors.md").read_text(), re.S)
    roles = [each for block in blocks for each in yaml.safe_load_all(block)]
    return next(
        list(each["rules"]) for each in roles if each.get("metadata", {}).get("name") == role
    )


def grant(site: Site, rules: list[Object], subject: Object, namespace: str = "") -> None:
    kind, prefix = (
        ("Role", f"/namespaces/{namespace}/") if namespace else ("ClusterRole", "/cluster")
    )
    metadata = {"name": f"{site.name}-{len(site.api.items(RBAC + prefix + 'roles'))}"}
    site.api.create(f"{RBAC}{prefix}roles", {"metadata": metadata, "rules": rules})
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind} | metadata
    site.api.create(
        f"{RBAC}{prefix}rolebindings",
        {"metadata": metadata, "roleRef": role, "subjects": [subject]},
    )


def account(site: Site) -> tuple[Path, Object]:
    token = site.cluster.account_token("executor", site.name)
    subject = {"kind": "ServiceAccount", "name": "executor", "namespace": site.name}
    return site.cluster.write_kubeconfig(site.name, {"token": token}), subject


def refusal(site: Site, kubeconfig: Path, backend: str = "kubernetes") -> str:
    return site.sandbox.berth.error("executor", "--backend", backend, "--kubeconfig", kubeconfig)


def test_a_missing_permission_is_named_and_the_documented_role_is_enough(site: Site) -> None:
    kubeconfig, subject = account(site)
    assert "create, delete pods in the whole cluster" in refusal(site, kubeconfig)
    grant(site, documented_rules("berth-nodes") + documented_rules("berth-pods"), subject)
    server = site.start("--kubeconfig", kubeconfig)
    assert server.run("run", "--", "echo", "hello").stdout == "hello\n"


def test_an_executor_can_be_confined_to_namespaces(site: Site) -> None:
    kubeconfig, subject = account(site)
    grant(site, documented_rules("berth-nodes"), subject)
    grant(site, documented_rules("berth-pods"), subject, site.name)
    site.start("--kubeconfig", kubeconfig, "--namespace", site.name)
    inside, outside = site.submit(job(), job(namespace="default"))
    assert site.ending(inside)["state"] == "succeeded"
    assert "does not serve the namespace default" in site.ending(outside)["reason"]


def test_with_impersonation_the_submitters_rights_decide(site: Site) -> None:
    site.start("--impersonate", config={"scheduling": {"maxRetries": 0}})
    refused = site.ending(site.submit(job())[0])
    assert f'User "{refused["owner"]}" cannot create' in refused["reason"]
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}
    grant(site, [rule], {"kind": "User", "name": refused["owner"]}, site.name)
    assert site.ending(site.submit(job())[0])["state"] == "succeeded"


def test_the_documented_role_can_act_as_a_service_account(site: Site) -> None:
    kubeconfig, subject = account(site)
    roles = ("berth-nodes", "berth-pods", "berth-impersonation")
    grant(site, [rule for role in roles for rule in documented_rules(role)], subject)
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}
    grant(site, [rule], {"kind": "ServiceAccount", "name": "ci", "namespace": site.name}, site.name)
    name = f"system:serviceaccount:{site.name}:ci"
    with closing(IdentityProvider()) as provider:
        everything = {
            right: ["everyone"]
            for right in ("create_queue", "execute_jobs", "submit_any_jobs", "watch_all_events")
        }
        auth = {
            "openIdAuth": {"providerUrl": provider.url, "clientId": AUDIENCE},
            "anonymousAuth": True,
            "permissionGroupMapping": everything,
        }
        server = site.start("--kubeconfig", kubeconfig, "--impersonate", config={"auth": auth})
        jobs = site.sandbox.write("jobs.json", job_file(job()))
        token = site.sandbox.write("token", provider.token(sub=name))
        [job_id] = server.with_env(BERTH_TOKEN_FILE=str(token)).submit(jobs)
    ending = site.ending(job_id)
    assert (ending["owner"], ending["state"]) == (name, "succeeded")


@pytest.mark.parametrize("way", ["certificate", "token file", "plugin"])
def test_each_kind_of_credential_works(site: Site, way: str) -> None:
    cluster = site.cluster
    certificate, key = cluster.issue(site.name, "/O=system:masters/CN=executor")
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    answer = json.dumps(credential | {"status": {"token": cluster.token}})
    plugin = {
        "apiVersion": credential["apiVersion"],
        "command": sys.executable,
        "args": ["-c", f"print({answer!r})"],
    }
    users: dict[str, Object] = {
        "certificate": {"client-certificate": certificate.name, "client-key-data": in_base64(key)},
        "token file": {"tokenFile": str(site.sandbox.write("token", cluster.token + "\n"))},
        "plugin": {"exec": plugin},
    }
    site.start("--kubeconfig", cluster.write_kubeconfig(site.name, users[way]))
    assert site.ending(site.submit(job())[0])["state"] == "succeeded"


def test_a_token_that_is_rotated_is_read_again(site: Site) -> None:
    def token_of(name: str) -> str:
        token = site.cluster.account_token(name, site.name)
        subject = {"kind": "ServiceAccount", "name": name, "namespace": site.name}
        grant(site, documented_rules("berth-nodes") + documented_rules("berth-pods"), subject)
        return token

    def is_revoked() -> bool:
        try:
            old.get("/api")
        except ApiError:
            return True
        return False

    old = Api(site.cluster.port, site.cluster.authority, token_of("old"))
    file = site.sandbox.write("token", old.token)
    site.start("--kubeconfig", site.cluster.write_kubeconfig(site.name, {"tokenFile": str(file)}))
    file.write_text(token_of("new"))
    site.api.delete(f"/api/v1/namespaces/{site.name}/serviceaccounts/old")
    eventually(is_revoked, "the old token to be refused")
    assert site.ending(site.submit(job())[0])["state"] == "succeeded"


def test_a_bad_kubeconfig_is_named_with_the_remedy(site: Site) -> None:
    cluster = site.cluster
    stranger, _ = cluster.issue("stranger", "/CN=stranger")
    cases: list[tuple[Object, Object, str]] = [
        ({"token": "wrong-secret"}, {}, "give the user a token"),
        ({"token": cluster.token}, {"server": f"https://127.0.0.1:{free_port()}"}, "cannot use"),
        (
            {"token": cluster.token},
            {"certificate-authority-data": in_base64(stranger)},
            "certificate",
        ),
        ({"client-key-data": "???"}, {}, "client-key-data"),
        (
            {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "absent-plugin"}},
            {},
            "absent-plugin",
        ),
    ]
    for user, place, words in cases:
        said = refusal(site, cluster.write_kubeconfig(site.name, user, place))
        assert words in said and site.name in said
        assert "wrong-secret" not in said and cluster.token not in said
    assert "absent.yaml" in refusal(site, Path("absent.yaml"))
