"""Tokens from an OpenID Connect provider, and `berth login`."""

import base64
import hashlib
import hmac
import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import jwt
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from certificates import Authority
from harness import Berth, Postgres, Process, Sandbox, eventually
from identity_provider import AUDIENCE, USER_CODE, IdentityProvider, new_key
from wire import Answer, Api

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
ALGORITHMS += ["ES256", "ES384", "ES512", "EdDSA"]
NOES: list[object] = [False, "false", "False", "", 0, "0", [], ["false"]]


def serve(sandbox: Sandbox, postgres: Postgres, url: str, **settings: Any) -> Api:
    auth = {
        "openIdAuth": {"providerUrl": url, "clientId": AUDIENCE, "groupsClaim": "teams"} | settings,
        "permissionGroupMapping": {"delete_queue": ["admins"]},
        "permissionScopeMapping": {"delete_queue": ["berth/admin"]},
        "permissionClaimMapping": {"delete_queue": ["is_admin"]},
    }
    flags = ("--config", sandbox.write("config.json", {"auth": auth}), "--log-level", "debug")
    return Api(sandbox.server(postgres.new_database(), *flags))


@pytest.fixture(scope="module")
def shared_provider() -> Iterator[IdentityProvider]:
    with closing(IdentityProvider()) as made:
        for algorithm in ALGORITHMS:
            is_rsa = algorithm[:2] in ("RS", "PS")
            made.keys[algorithm] = (
                algorithm,
                made.keys["first"][1] if is_rsa else new_key(algorithm),
            )
        yield made


@pytest.fixture
def provider(shared_provider: IdentityProvider) -> IdentityProvider:
    shared_provider.device_refusal, shared_provider.lifetime = "", 3600
    shared_provider.login_claims, shared_provider.gives_id_token = {}, False
    return shared_provider


@pytest.fixture(scope="module")
def api(module_sandbox: Sandbox, postgres: Postgres, shared_provider: IdentityProvider) -> Api:
    return serve(module_sandbox, postgres, shared_provider.url)


def present(api: Api, token: str) -> Answer:
    return api.grpc("api.Submit.Health", auth=f"Bearer {token}")


def encode(part: bytes) -> str:
    return base64.urlsafe_b64encode(part).decode().rstrip("=")


def unsigned(claims: Any, algorithm: str) -> str:
    header = {"alg": algorithm, "kid": "first"}
    return f"{encode(json.dumps(header).encode())}.{encode(json.dumps(claims).encode())}"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_public_key_algorithm_is_checked(
    api: Api, provider: IdentityProvider, algorithm: str
) -> None:
    token = provider.token(algorithm)
    assert present(api, token).code == "OK"
    header, _, signature = token.split(".")
    other_claims = provider.token(algorithm, sub="admin").split(".")[1]
    assert present(api, f"{header}.{other_claims}.{signature}").code == "UNAUTHENTICATED"


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"exp": 1_000_000_000}, "expired at 2001"),
        ({"exp": None}, "no expiry"),
        ({"exp": "never"}, "no expiry"),
        ({"nbf": 1e30}, "not valid yet"),
        ({"aud": "another"}, "another audience"),
        ({"aud": ["another", "berth2"]}, "another audience"),
        ({"aud": None}, "another audience"),
        ({"iss": "https://other.invalid"}, "is not from"),
        ({"iss": None}, "is not from"),
        ({"sub": None}, "no user name"),
        ({"sub": "a\0b"}, "not valid text"),
    ],
)
def test_a_token_with_wrong_claims_is_refused(
    api: Api, provider: IdentityProvider, changes: dict[str, Any], complaint: str
) -> None:
    token = provider.token(**changes)
    for answer in (present(api, token), api.rest("api.Submit.GetQueues", auth=f"Bearer {token}")):
        assert answer.code == "UNAUTHENTICATED"
        assert complaint in answer.error
        assert token.split(".")[2] not in answer.error + api.server.process.stderr


def test_a_token_that_the_provider_did_not_sign_is_refused(
    api: Api, provider: IdentityProvider
) -> None:
    claims, key = provider.claims(), provider.keys["first"][1]
    public_pem = key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    symmetric = unsigned(claims, "HS256")
    for token in (
        unsigned(claims, "none") + ".",
        unsigned(claims, "RS256") + ".",
        f"{symmetric}.{encode(hmac.digest(public_pem, symmetric.encode(), hashlib.sha256))}",
        jwt.encode(claims, new_key("RS256"), "RS256", {"kid": "first"}),
        # The right key, with an algorithm that the provider does not use it for.
        jwt.encode(claims, key, "PS256", {"kid": "first"}),
        unsigned([], "RS256") + ".",
        f"{encode(b'[' * 40_000)}.e30.",
        "..",
        "opaque",
    ):
        assert present(api, token).code == "UNAUTHENTICATED", token[:80]


def signed(provider: IdentityProvider, sign: Callable[[bytes], bytes], **header: Any) -> str:
    """For tokens that a library would not make."""
    text = ".".join(encode(json.dumps(part).encode()) for part in (header, provider.claims()))
    return f"{text}.{encode(sign(text.encode()))}"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_signature_of_another_length_is_refused(
    api: Api, provider: IdentityProvider, algorithm: str
) -> None:
    text, _, last = provider.token(algorithm).rpartition(".")
    right = base64.urlsafe_b64decode(last + "==")
    assert present(api, f"{text}.{base64.urlsafe_b64encode(right).decode()}").code == "OK"
    half = len(right) // 2
    for wrong in (b"", right[:-1], right + b"\0", b"\0" + right[:half] + b"\0" + right[half:]):
        assert "not signed by a current key" in present(api, f"{text}.{encode(wrong)}").error


def test_a_token_that_bends_its_algorithm_is_refused(api: Api, provider: IdentityProvider) -> None:
    def with_salt(length: int, **header: Any) -> Answer:
        scheme = padding.PSS(padding.MGF1(hashes.SHA256()), length)
        sign = partial(provider.keys["PS256"][1].sign, padding=scheme, algorithm=hashes.SHA256())
        return present(api, signed(provider, sign, alg="PS256", kid="PS256", **header))

    assert with_salt(32).code == "OK"
    assert "not signed by a current key" in with_salt(20).error
    assert "needs an extension (crit)" in with_salt(32, crit=["b64"]).error


def test_only_sound_signing_keys_are_used(sandbox: Sandbox, postgres: Postgres) -> None:
    strong, curve = new_key("RS256"), new_key("ES256")
    weak = rsa.generate_private_key(65537, 2047)

    def web_key(key: Any) -> dict[str, Any]:
        kind = jwt.get_algorithm_by_name("ES256" if key is curve else "RS256")
        return kind.to_jwk(key.public_key(), as_dict=True)

    modulus = strong.public_key().public_numbers().n.to_bytes(257, "big")
    # By key id: the private key, what is published of it, and whether that is usable.
    cases: dict[str, tuple[Any, dict[str, Any], bool]] = {
        "bare": (strong, {}, True),
        "padded": (strong, {"n": base64.urlsafe_b64encode(modulus).decode()}, True),
        "with other members": (strong, {"d": 1, "x5c": ["?"], "serial": 10**30}, True),
        "curve": (curve, {}, True),
        "weak": (weak, {}, False),
        "for encryption": (strong, {"use": "enc"}, False),
        "without exponent": (strong, {"e": None}, False),
        "off its curve": (curve, {"y": web_key(curve)["x"]}, False),
        "without y": (curve, {"y": ""}, False),
        "of an unknown curve": (curve, {"crv": "P-255"}, False),
    }
    with closing(IdentityProvider()) as provider:
        for name, (key, changes, _) in cases.items():
            provider.other_web_keys.append(web_key(key) | changes | {"kid": name})
        api = serve(sandbox, postgres, provider.url)

        def code_for(key: Any, algorithm: str, key_id: str) -> str:
            sign = partial(jwt.get_algorithm_by_name(algorithm).sign, key=key)
            return present(api, signed(provider, sign, alg=algorithm, kid=key_id)).code

        for name, (key, _, usable) in cases.items():
            code = code_for(key, "ES256" if key is curve else "RS256", name)
            assert code == ("OK" if usable else "UNAUTHENTICATED"), name
        # A key that names no algorithm serves those of its family, and no others.
        assert code_for(strong, "PS512", "bare") == "OK"
        sha384 = partial(jwt.algorithms.ECAlgorithm(hashes.SHA384).sign, key=curve)
        token = signed(provider, sha384, alg="ES384", kid="curve")
        assert present(api, token).code == "UNAUTHENTICATED"


@pytest.mark.parametrize(
    ("claims", "code"),
    [
        ({"teams": ["readers", "admins"], "aud": ["another", AUDIENCE]}, "OK"),
        ({"scope": "openid berth/admin"}, "OK"),
        ({"is_admin": True}, "OK"),
        ({"is_admin": "true"}, "OK"),
        *(({"is_admin": no}, "PERMISSION_DENIED") for no in NOES),
        ({"groups": ["admins"], "sub": "admins", "scope": "berth"}, "PERMISSION_DENIED"),
    ],
)
def test_groups_scopes_and_claims_give_permissions(
    api: Api, provider: IdentityProvider, claims: dict[str, Any], code: str
) -> None:
    header = f"bearer {provider.token(**claims)}"
    assert api.grpc("api.Submit.DeleteQueue", {"name": "absent"}, header).code == code


def test_an_address_is_a_name_only_if_it_is_verified(
    sandbox: Sandbox, postgres: Postgres, provider: IdentityProvider
) -> None:
    api = serve(sandbox, postgres, provider.url, usernameClaim="email")
    for verified in [True, "true", *NOES]:
        code = present(api, provider.token(email="a@example.org", email_verified=verified)).code
        assert code == ("UNAUTHENTICATED" if verified in NOES else "OK"), verified


def test_keys_rotate_and_a_provider_that_is_down_lets_nobody_new_in(
    sandbox: Sandbox, postgres: Postgres
) -> None:
    authority = Authority(sandbox.folder)
    with closing(IdentityProvider(authority.issue("provider"))) as provider:
        provider.is_down = True
        api = serve(sandbox, postgres, provider.url, certificateAuthorityFile=str(authority.file))
        old = provider.token()
        assert present(api, old).code == "UNAVAILABLE"
        provider.is_down = False
        eventually(lambda: present(api, old).code == "OK", "the provider to be read")

        provider.is_down = True
        provider.add_key("second", "ES256")
        new = provider.token("second")
        del provider.keys["first"]
        eventually(lambda: present(api, new).code == "UNAVAILABLE", "a try to read the new key")
        assert present(api, old).code == "OK"

        provider.is_down = False
        eventually(lambda: present(api, new).code == "OK", "the new key to be read")
        assert present(api, old).code == "UNAUTHENTICATED"

        fetches, started = provider.key_fetches, time.monotonic()
        for _ in range(50):
            present(api, old)
        assert provider.key_fetches - fetches <= 1 + (time.monotonic() - started) / 2


def test_a_provider_with_an_unknown_certificate_is_not_believed(
    sandbox: Sandbox, postgres: Postgres
) -> None:
    with closing(IdentityProvider(Authority(sandbox.folder).issue("provider"))) as provider:
        api = serve(sandbox, postgres, provider.url)
        assert present(api, provider.token()).code == "UNAVAILABLE"
        assert "certificate" in api.server.process.stderr


@pytest.fixture
def user(sandbox: Sandbox, api: Api) -> Berth:
    """The command line of somebody who has not logged in."""
    return sandbox.berth.with_env(BERTH_SERVER=api.server.address)


def login(provider: IdentityProvider) -> tuple[str, ...]:
    return "login", "--provider", provider.url, "--client-id", AUDIENCE


def test_login_waits_for_the_browser_and_lasts_until_logout(
    user: Berth, provider: IdentityProvider
) -> None:
    assert "berth login" in user.error("queue", "list")
    provider.device_refusal = "authorization_pending"
    waiting: Process = user.start(*login(provider))
    waiting.wait_for_text(USER_CODE)
    provider.device_refusal = ""
    assert waiting.wait() == 0
    assert provider.issued[-1] not in waiting.stdout + waiting.stderr
    [saved] = user.sandbox.home.rglob("logins/*")
    assert saved.stat().st_mode & 0o077 == 0

    user.run("queue", "list")
    # The provider is remembered.
    user.run("login")
    # Another name could be another server.
    elsewhere = user.env["BERTH_SERVER"].replace("127.0.0.1", "localhost")
    assert "no credentials" in user.error("queue", "list", "--server", elsewhere)
    user.run("logout")
    assert "no credentials" in user.error("queue", "list")


def test_a_login_is_renewed_once_however_many_commands_run(
    user: Berth, provider: IdentityProvider
) -> None:
    provider.lifetime = 29
    user.run(*login(provider))
    provider.lifetime, issued = 3600, len(provider.issued)
    commands = [user.start("queue", "list") for _ in range(4)]
    assert [command.wait() for command in commands] == [0] * 4
    assert len(provider.issued) == issued + 1


def test_login_sends_the_token_whose_audience_is_the_client(
    user: Berth, provider: IdentityProvider
) -> None:
    provider.gives_id_token, provider.login_claims = True, {"aud": "account"}
    assert "another audience" in user.error(*login(provider), "--access-token")
    provider.lifetime = 29
    user.run(*login(provider))
    issued = len(provider.issued)
    user.run("queue", "list")
    assert len(provider.issued) > issued


def test_a_clients_secret_goes_one_way_only(
    sandbox: Sandbox, api: Api, provider: IdentityProvider
) -> None:
    client = {"providerUrl": provider.url, "clientId": AUDIENCE, "clientSecret": "s3cret"}
    context = {
        "armadaUrl": api.server.address,
        "forceNoTls": True,
        "openIdClientCredentialsAuth": client,
    }
    settings = {"currentContext": "main", "contexts": {"main": context}}
    (sandbox.home / ".armadactl.yaml").write_text(json.dumps(settings))
    user = Berth(sandbox, {k: v for k, v in sandbox.berth.env.items() if k != "BERTH_SERVER"})
    user.run("queue", "list", "--context", "main")


def test_a_login_that_cannot_be_used_says_to_log_in_again(
    user: Berth, provider: IdentityProvider
) -> None:
    provider.lifetime, provider.login_claims = 0, {"exp": time.time() + 3600}
    user.run(*login(provider))
    provider.refresh_tokens.clear()
    assert "cannot be renewed" in user.error("queue", "list")

    [saved] = user.sandbox.home.rglob("logins/*")
    saved.write_text("{")
    assert "is damaged; run `berth login`" in user.error("queue", "list")
    user.run(*login(provider))


def test_a_login_that_fails_says_why_and_saves_nothing(
    user: Berth, provider: IdentityProvider
) -> None:
    assert "give --provider and --client-id" in user.error("login")
    assert "invalid_client" in user.error(*login(provider)[:-1], "unknown")
    provider.login_claims = {"aud": "another"}
    assert "another audience" in user.error(*login(provider))
    for refusal, complaint in [("access_denied", "access_denied"), ("expired_token", "expired")]:
        provider.device_refusal = refusal
        assert complaint in user.error(*login(provider))
    assert not list(user.sandbox.home.rglob("logins/*"))


def test_login_takes_the_provider_from_armadactls_file(
    sandbox: Sandbox, api: Api, provider: IdentityProvider
) -> None:
    device = {"providerUrl": provider.url, "clientId": AUDIENCE, "scopes": ["profile"]}
    context = {"armadaUrl": api.server.address, "forceNoTls": True, "openIdDeviceAuth": device}
    settings = {"currentContext": "main", "contexts": {"main": context}}
    (sandbox.home / ".armadactl.yaml").write_text(json.dumps(settings))
    user = Berth(sandbox, {k: v for k, v in sandbox.berth.env.items() if k != "BERTH_SERVER"})
    user.run("login", "--context", "main")
    user.run("queue", "list", "--context", "main")
