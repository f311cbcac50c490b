"""Saved servers: Berth's own contexts, and those of an existing ~/.armadactl.yaml."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pytest

from certificates import Authority
from harness import Berth, Postgres, Sandbox, Server
from identity_provider import AUDIENCE, IdentityProvider

PASSWORD = "s3cret word"


@pytest.fixture(scope="module")
def provider() -> Iterator[IdentityProvider]:
    with closing(IdentityProvider()) as made:
        made.device_refusal = ""
        yield made


def guarded(sandbox: Sandbox, database: str, **more: Any) -> Server:
    auth = {"basicAuth": {"users": {"ada": {"password": PASSWORD}}}} | more.pop("auth", {})
    return sandbox.server(database, "--config", sandbox.write("config.json", {"auth": auth} | more))


@pytest.fixture(scope="module")
def server(module_sandbox: Sandbox, postgres: Postgres, provider: IdentityProvider) -> Server:
    auth = {"openIdAuth": {"providerUrl": provider.url, "clientId": AUDIENCE}}
    return guarded(module_sandbox, postgres.new_database(), auth=auth)


@pytest.fixture
def user(berth: Berth) -> Berth:
    """Without BERTH_SERVER. Each test saves a context before it calls a server."""
    return Berth(berth.sandbox, {k: v for k, v in berth.env.items() if k != "BERTH_SERVER"})


def write_armadactl(user: Berth, server: Server, **auth: Any) -> None:
    context = {"armadaUrl": server.address, "forceNoTls": True, **auth}
    user.sandbox.write(
        "home/.armadactl.yaml", {"currentContext": "Main", "contexts": {"main": context}}
    )


def test_contexts_are_saved_chosen_and_deleted(user: Berth, berth: Berth, server: Server) -> None:
    nowhere = berth.env["BERTH_SERVER"]
    user.sandbox.write("password", PASSWORD + "\r\n")
    sign_in = ["--user", "ada", "--password-file", "password"]
    user.run("context", "set", "work", "--server", server.address, *sign_in)
    user.run("context", "set", "gone", "--server", nowhere)

    assert "context gone" in user.error("queue")
    user.run("queue", "--context", "work")
    user.run("context", "use", "work")
    user.run("queue")
    assert [(c["name"], c["current"]) for c in user.json("context")] == [
        ("gone", False),
        ("work", True),
    ]
    assert PASSWORD not in (user.sandbox.home / ".config/berth/contexts.json").read_text()

    user.run("context", "delete", "gone")
    assert "there are work" in user.error("queue", "--context", "gone")


def test_an_address_given_outright_gets_no_saved_credentials(user: Berth, server: Server) -> None:
    write_armadactl(user, server, basicAuth={"username": "ada", "password": PASSWORD})
    user.run("queue")
    assert "berth login" in user.error("queue", "--server", server.address)
    assert "berth login" in user.with_env(BERTH_SERVER=server.address).error("queue")
    assert "only reads" in user.error("context", "delete", "main")


def test_armadactls_older_layout_as_windows_saves_it(user: Berth, server: Server) -> None:
    text = f"armadaUrl: {server.address}\nforceNoTls: true\n"
    text += f"basicAuth:\n  username: ada\n  password: {PASSWORD}\n"
    user.sandbox.write("home/.armadactl.yaml", "\ufeff" + text.replace("\n", "\r\n"))
    user.run("queue")


@pytest.mark.parametrize("kind", ["openIdPasswordAuth", "openIdClientCredentialsAuth"])
def test_grants(user: Berth, server: Server, provider: IdentityProvider, kind: str) -> None:
    secrets = {"username": "ada", "password": PASSWORD, "clientSecret": PASSWORD}
    grant = {"providerUrl": provider.url, "clientId": AUDIENCE, **secrets}
    write_armadactl(user, server, **{kind: grant})
    user.run("queue")


def test_a_program_gives_the_token(user: Berth, server: Server, provider: IdentityProvider) -> None:
    variables = [{"name": "TOKEN", "value": provider.token()}]
    write_armadactl(user, server, execAuth={"cmd": "printenv", "args": ["TOKEN"], "env": variables})
    user.run("queue")
    write_armadactl(user, server, execAuth={"cmd": "sh", "args": ["-c", "echo locked >&2; exit 1"]})
    assert "exited 1: locked" in user.error("queue")


def test_a_token_file(berth: Berth, server: Server, provider: IdentityProvider) -> None:
    flags = ["--server", server.address, "--token-file"]
    berth.run("queue", *flags, berth.sandbox.write("token", provider.token() + "\n"))
    assert "is empty" in berth.error("queue", *flags, berth.sandbox.write("token", "\n"))


@pytest.mark.parametrize(
    ("kind", "settings", "said"),
    [
        ("kubernetesNativeAuth", {"enabled": True}, "not support kubernetesNativeAuth"),
        ("openIdKubernetesAuth", {"providerUrl": "x"}, "not support openIdKubernetesAuth"),
        ("openIdAuth", {"providerUrl": "x"}, "berth login --context main"),
        ("forceNoTls", "perhaps", ".armadactl.yaml:6: contexts.main.forceNoTls"),
    ],
)
def test_refusals(user: Berth, server: Server, kind: str, settings: Any, said: str) -> None:
    write_armadactl(user, server, **{kind: settings})
    assert said in user.error("queue")


def test_tls_needs_a_trusted_certificate(user: Berth, sandbox: Sandbox, database: str) -> None:
    authority = Authority(sandbox.folder)
    certificate, key = map(str, authority.issue("server"))
    tls = {"tls": {"enabled": True, "certPath": certificate, "keyPath": key}}
    server = guarded(sandbox, database, grpc=tls)
    ada = user.with_env(BERTH_USER="ada", BERTH_PASSWORD=PASSWORD)

    ada.run("context", "set", "safe", "--server", server.address, "--ca-file", authority.file)
    ada.run("queue")
    assert "certificate" in ada.error("queue", "--server", server.address, "--tls")
    assert "TLS" in ada.error("queue", "--server", server.address)
