"""Service accounts' tokens, reviewed by a real API server."""

import base64
import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import jwt
import pytest

from harness import Postgres, Sandbox, eventually, free_port
from identity_provider import new_key
from kube.control_plane import ControlPlane
from wire import Answer, Api

EXECUTOR = "system:serviceaccount:default:executor"


@pytest.fixture(scope="module")
def cluster(module_sandbox: Sandbox) -> Iterator[ControlPlane]:
    with closing(ControlPlane(module_sandbox.folder / "cluster", scheduler=False)) as made:
        yield made


def serve(sandbox: Sandbox, postgres: Postgres, **settings: Any) -> Api:
    auth = {"kubernetesAuth": settings, "permissionGroupMapping": {"execute_jobs": [EXECUTOR]}}
    flags = ("--config", sandbox.write("config.json", {"auth": auth}), "--log-level", "debug")
    return Api(sandbox.server(postgres.new_database(), *flags))


@pytest.fixture(scope="module")
def api(module_sandbox: Sandbox, postgres: Postgres, cluster: ControlPlane) -> Api:
    live = {
        "url": cluster.url,
        "issuer": cluster.url,
        "certificateAuthorityFile": str(cluster.authority),
        "tokenFile": str(module_sandbox.write("token", cluster.token + "\n")),
        "audiences": ["berth"],
        "executors": ["east"],
    }
    down = {"url": f"https://127.0.0.1:{free_port()}", "issuer": "down"}
    return serve(module_sandbox, postgres, clusters=[live, down])


def poll_as(api: Api, executor: str, header: str) -> Answer:
    request = {"executorId": executor, "pool": "default"}
    return api.grpc("executorapi.ExecutorApi.LeaseJobRuns", request, header)


def test_an_account_speaks_only_for_its_clusters_executors(api: Api, cluster: ControlPlane) -> None:
    token = cluster.account_token("executor", audiences=["berth"])
    assert poll_as(api, "east", f"Bearer {token}").code == "OK"
    assert "not bound" in poll_as(api, "west", f"Bearer {token}").error
    other = cluster.account_token("other", audiences=["berth"])
    assert "execute_jobs" in poll_as(api, "east", f"Bearer {other}").error
    assert not any(secret in api.server.process.stderr for secret in (token, cluster.token))


def test_tokens_that_the_cluster_does_not_vouch_for_are_refused(
    api: Api, cluster: ControlPlane
) -> None:
    revoked = cluster.account_token("revoked", audiences=["berth"])
    cluster.api.delete("/api/v1/namespaces/default/serviceaccounts/revoked")
    good = cluster.account_token("executor", audiences=["berth"])
    claims, key = jwt.decode(good, options={"verify_signature": False}), new_key("ES256")

    def forged(**changes: Any) -> str:
        return jwt.encode(claims | changes, key, "ES256", jwt.get_unverified_header(good))

    for token in (cluster.account_token("executor"), forged(), forged(iss="x"), revoked):
        assert poll_as(api, "east", f"Bearer {token}").code == "UNAUTHENTICATED"
    assert "expired" in poll_as(api, "east", f"Bearer {forged(exp=1)}").error
    assert poll_as(api, "east", f"Bearer {forged(iss='down')}").code == "UNAVAILABLE"


def test_armadas_own_scheme_works(
    sandbox: Sandbox, postgres: Postgres, cluster: ControlPlane
) -> None:
    def header(account: str) -> str:
        authority = base64.urlsafe_b64encode(cluster.authority.read_bytes()).decode().rstrip("=")
        parcel = json.dumps({"token": cluster.account_token(account), "ca": authority}).encode()
        return "KubernetesAuth " + base64.urlsafe_b64encode(parcel).decode().rstrip("=")

    api = serve(sandbox, postgres, kidMappingFileLocation=f"{sandbox.folder}/")
    assert "no issuer or cluster" in api.grpc("api.Submit.Health", auth=header("executor")).error

    sandbox.write(jwt.get_unverified_header(cluster.account_token("executor"))["kid"], cluster.url)
    assert "auth-delegator" in api.grpc("api.Submit.Health", auth=header("other")).error

    rbac = "rbac.authorization.k8s.io"
    binding = {
        "metadata": {"name": "reviewer"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "system:auth-delegator"},
        "subjects": [{"kind": "ServiceAccount", "name": "executor", "namespace": "default"}],
    }
    cluster.api.create(f"/apis/{rbac}/v1/clusterrolebindings", binding)
    eventually(lambda: api.grpc("api.Submit.Health", auth=header("executor")).code == "OK")
    assert "auth.executorNames" in poll_as(api, "east", header("executor")).error
