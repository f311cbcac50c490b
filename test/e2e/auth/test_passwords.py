"""Basic credentials and anonymous access."""

from typing import Any

import pytest

from harness import Berth, Postgres, Sandbox
from wire import Api, basic

HEALTH = "api.Submit.Health"
# Hashes of "U*U" and of "Hello world!".
BCRYPT = "$2a$05$CCCCCCCCCCCCCCCCCCCCC.E5YPO9kmyuRGyh0XouQYb4YMJKvyOeW"
SHA512 = (
    "$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfa"
    "S35inz1"
)
PASSWORDS = {
    "plain": "colons:and spaces",
    "hashed": "pässwörd",
    "bcrypt": "U*U",
    "sha512": "Hello world!",
    "file": "from-a-file",
    "target": "never-guessed",
}


def with_users(**users: Any) -> dict[str, Any]:
    return {"basicAuth": {"users": users}}


@pytest.fixture(scope="module")
def api(module_sandbox: Sandbox, postgres: Postgres) -> Api:
    hashed = module_sandbox.berth.run("hash-password", stdin="pässwörd\r\n").stdout.strip()
    auth = with_users(
        plain={"password": PASSWORDS["plain"]},
        hashed={"password": hashed},
        bcrypt={"password": BCRYPT},
        sha512={"password": SHA512},
        file={"passwordFile": str(module_sandbox.write("password", "\ufefffrom-a-file\r\n"))},
        target={"password": PASSWORDS["target"]},
    )
    config = module_sandbox.write("config.json", {"auth": auth})
    flags = ("--config", config, "--log-level", "debug")
    return Api(module_sandbox.server(postgres.new_database(), *flags))


@pytest.mark.parametrize("user", PASSWORDS)
def test_only_the_right_password_is_taken(api: Api, user: str) -> None:
    assert api.grpc(HEALTH, auth=basic(user, PASSWORDS[user])).code == "OK"
    for wrong in ("", PASSWORDS[user] + "\0"):
        assert api.grpc(HEALTH, auth=basic(user, wrong)).code == "UNAUTHENTICATED"


def test_the_scheme_may_be_in_any_case(api: Api) -> None:
    assert api.grpc(HEALTH, auth=basic("bcrypt", "U*U").replace("Basic", "basic")).code == "OK"


def test_a_hash_is_not_its_own_password(api: Api) -> None:
    assert api.grpc(HEALTH, auth=basic("bcrypt", BCRYPT)).code == "UNAUTHENTICATED"


def test_a_refusal_does_not_tell_which_users_exist(api: Api) -> None:
    assert api.grpc(HEALTH, auth=basic("plain", "x")) == api.grpc(HEALTH, auth=basic("none", "x"))


@pytest.mark.parametrize("header", ["", "Basic", "Basic !!!", "Bearer s3cr3t", "s3cr3t", "a b c"])
def test_other_headers_are_refused_and_not_repeated(api: Api, header: str) -> None:
    answer = api.http("GET", "/berth/v1/queues", headers={"Authorization": header})
    assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, 'Basic realm="berth"')
    assert "s3cr3t" not in answer.text + api.server.process.stderr


def test_guessing_is_throttled_for_that_user_alone(api: Api) -> None:
    assert api.grpc(HEALTH, auth=basic("file", PASSWORDS["file"])).code == "OK"
    answers = [api.grpc(HEALTH, auth=basic("target", f"guess-{n}")) for n in range(30)]
    assert answers[0].code == "UNAUTHENTICATED"
    assert any(a.code == "RESOURCE_EXHAUSTED" and "try again in" in a.error for a in answers)
    assert api.grpc(HEALTH, auth=basic("file", PASSWORDS["file"])).code == "OK"
    log = api.server.process.stderr
    assert "refused to sign a caller in" in log
    assert not any(secret in log for secret in ["guess-", BCRYPT, *PASSWORDS.values()])


def test_anonymous_callers_have_only_what_everyone_has(sandbox: Sandbox, database: str) -> None:
    auth = with_users(known={"password": "right"}) | {
        "anonymousAuth": True,
        "permissionGroupMapping": {"create_queue": ["everyone"]},
    }
    api = Api(sandbox.server(database, "--config", sandbox.write("config.json", {"auth": auth})))
    assert api.grpc("api.Submit.CreateQueue", {"name": "q", "priorityFactor": 1}).code == "OK"
    refused = api.grpc("api.Submit.DeleteQueue", {"name": "q"})
    assert 'user "anonymous" lacks the permission delete_queue' in refused.error
    assert api.grpc(HEALTH, auth=basic("known", "wrong")).code == "UNAUTHENTICATED"
    # Without a file for it, the audit log is in the server's log.
    api.server.process.wait_for_text("api.Submit.CreateQueue")


def test_hashes_are_salted_and_need_a_password(berth: Berth) -> None:
    assert len({berth.run("hash-password", stdin="same").stdout for _ in range(2)}) == 2
    for typed in ("", "\n", "two\nlines", "x" * 600):
        assert "one line" in berth.error("hash-password", stdin=typed)


@pytest.mark.parametrize(
    ("auth", "complaint"),
    [
        (with_users(a={"password": BCRYPT[:-4]}), "users.a: the password hash is damaged"),
        (with_users(a={"password": "$apr1$s3cr3t"}), "berth hash-password"),
        (with_users(a={"password": ["s3cr3t"]}), "users.a.password"),
        (with_users(a={"passwordEnv": "BERTH_UNSET"}), "BERTH_UNSET is not set"),
        (with_users(a={"passwordFile": "absent"}), "absent"),
        (with_users(a={"pasword": "s3cr3t"}), "users.a"),
        (with_users(), "nobody could sign in"),
        ({"anonymousAuth": False}, "nobody could sign in"),
        ({"anonymousAuth": True, "permissionGroupMapping": {"create_queues": []}}, "create_queue"),
        ({"anonymousAuth": True, "auditLog": "absent/audit.jsonl"}, "auth.auditLog"),
        ({"openIdAuth": {"providerUrl": "https://127.0.0.1:1"}}, "clientId"),
    ],
)
def test_a_faulty_setting_stops_the_server(
    sandbox: Sandbox, database: str, auth: Any, complaint: str
) -> None:
    config = sandbox.write("config.json", {"auth": auth})
    flags = ("--database", database, "--port", 0, "--http-port", 0)
    error = sandbox.berth.error("server", "--config", config, *flags)
    assert complaint in error
    assert "s3cr3t" not in error
