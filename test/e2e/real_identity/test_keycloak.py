"""Signing in with a real Keycloak. A plain `pytest` leaves these out."""

import json
import re
import time

import pytest

from harness import Berth, Postgres, Sandbox, Server
from real_identity import keycloak
from specs import Object

TOKEN_SECONDS = 20


def mapper(kind: str, **config: str) -> Object:
    config |= {"id.token.claim": "true", "access.token.claim": "true"}
    return {
        "name": kind,
        "protocol": "openid-connect",
        "protocolMapper": f"oidc-{kind}-mapper",
        "config": config,
    }


def user(name: str, is_verified: bool = True, **more: object) -> Object:
    profile = {
        "username": name,
        "email": f"{name}@example.org",
        "firstName": name,
        "lastName": "test",
    }
    password = [{"type": "password", "value": f"password-of-{name}"}]
    usual = {"enabled": True, "credentials": password, "realmRoles": ["default-roles-lab"]}
    return profile | usual | {"emailVerified": is_verified, **more}


PEOPLE = {
    "clientId": "berth",
    "publicClient": True,
    "attributes": {
        "oauth2.device.authorization.grant.enabled": "true",
        "pkce.code.challenge.method": "S256",
    },
    "protocolMappers": [
        mapper("group-membership", **{"claim.name": "groups", "full.path": "false"}),
        # An attribute is text unless the mapper is told otherwise.
        mapper("usermodel-attribute", **{"user.attribute": "is_admin", "claim.name": "is_admin"}),
    ],
}
ROBOT = {
    "clientId": "robot",
    "secret": "a secret: with/odd+signs",
    "serviceAccountsEnabled": True,
    "protocolMappers": [mapper("audience", **{"included.client.audience": "berth"})],
}
REALM = {
    "realm": "lab",
    "enabled": True,
    "accessTokenLifespan": TOKEN_SECONDS,
    "oauth2DevicePollingInterval": 1,
    "groups": [{"name": "platform"}],
    "clients": [PEOPLE, ROBOT],
    "users": [
        user("operator", groups=["platform"], attributes={"is_admin": ["true"]}),
        user("member", attributes={"is_admin": ["false"]}),
        user("unverified", is_verified=False),
    ],
}


@pytest.fixture(scope="module")
def issuer(module_sandbox: Sandbox) -> str:
    return keycloak.start(module_sandbox, REALM)


def serve(sandbox: Sandbox, postgres: Postgres, issuer: str, name_claim: str) -> Server:
    provider = {"providerUrl": issuer, "clientId": "berth", "groupsClaim": "groups"}
    auth = {
        "openIdAuth": provider | {"usernameClaim": name_claim},
        "permissionGroupMapping": {"create_queue": ["platform"]},
        "permissionClaimMapping": {"delete_queue": ["is_admin"]},
    }
    return sandbox.server(
        postgres.new_database(), "--config", sandbox.write("config.json", {"auth": auth})
    )


def log_in(server: Server, issuer: str, name: str, *flags: str) -> tuple[int, str]:
    login = server.start("login", "--provider", issuer, "--client-id", "berth", *flags)
    [url] = login.wait_until(
        lambda: re.findall(r"http\S+user_code=[\w-]+", login.stdout + login.stderr), "the link"
    )
    keycloak.approve(url, name, f"password-of-{name}")
    return login.wait(), login.stderr


def test_a_login_works_is_renewed_and_gives_what_its_claims_say(
    sandbox: Sandbox, postgres: Postgres, issuer: str
) -> None:
    server = serve(sandbox, postgres, issuer, "email")
    assert log_in(server, issuer, "operator")[0] == 0
    server.run("queue", "create", "first")
    time.sleep(TOKEN_SECONDS + 1)
    server.run("queue", "create", "second")
    server.run("queue", "delete", "first")

    assert log_in(server, issuer, "member")[0] == 0
    assert "create_queue" in server.error("queue", "create", "third")
    assert "delete_queue" in server.error("queue", "delete", "second")


def test_a_token_that_the_server_cannot_take_is_refused_with_the_cause(
    sandbox: Sandbox, postgres: Postgres, issuer: str
) -> None:
    server = serve(sandbox, postgres, issuer, "email")
    code, said = log_in(server, issuer, "member", "--access-token")
    assert code == 1 and "another audience" in said
    code, said = log_in(server, issuer, "unverified")
    assert code == 1 and "verified" in said


def test_a_program_signs_in_with_its_clients_secret(
    sandbox: Sandbox, postgres: Postgres, issuer: str
) -> None:
    server = serve(sandbox, postgres, issuer, "preferred_username")
    client = {"providerUrl": issuer, "clientId": "robot", "clientSecret": ROBOT["secret"]}
    context = {
        "armadaUrl": server.address,
        "forceNoTls": True,
        "openIdClientCredentialsAuth": client,
    }
    (sandbox.home / ".armadactl.yaml").write_text(json.dumps({"contexts": {"main": context}}))
    robot = Berth(sandbox, {k: v for k, v in sandbox.berth.env.items() if k != "BERTH_SERVER"})
    robot.run("queue", "list", "--context", "main")
    assert "service-account-robot" in robot.error("queue", "create", "mine", "--context", "main")
