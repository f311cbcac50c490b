"""An OpenID Connect provider on loopback: discovery, keys, the device and code flows, refresh."""

import base64
import hashlib
import json
import secrets
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

AUDIENCE = "berth"
USER_CODE = "WDJB-MJHT"
Reply = tuple[int, dict[str, Any]]


def new_key(algorithm: str) -> Any:
    curves = {"ES256": ec.SECP256R1(), "ES384": ec.SECP384R1(), "ES512": ec.SECP521R1()}
    if algorithm in curves:
        return ec.generate_private_key(curves[algorithm])
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    return rsa.generate_private_key(65537, 2048)


def challenge_of(form: dict[str, str]) -> str:
    digest = hashlib.sha256(form["code_verifier"].encode()).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


class IdentityProvider:
    def __init__(self, certificate: tuple[Path, Path] | None = None) -> None:
        # By key id: the algorithm, and the private key.
        self.keys: dict[str, tuple[str, Any]] = {}
        self.add_key("first")
        # Published as they are, beside those.
        self.other_web_keys: list[dict[str, Any]] = []
        self.is_down = False
        self.key_fetches = 0
        # What the device flow answers, until a test sets it to "" to approve.
        self.device_refusal = "authorization_pending"
        self.login_claims: dict[str, Any] = {}
        self.gives_id_token = False
        self.device_challenge = ""
        self.lifetime = 3600
        # Each can be used once.
        self.refresh_tokens: set[str] = set()
        self.issued: list[str] = []
        # By authorization code: the PKCE challenge, and the page that asked.
        self.codes: dict[str, tuple[str, str]] = {}

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()

    def add_key(self, key_id: str, algorithm: str = "RS256") -> None:
        self.keys[key_id] = (algorithm, new_key(algorithm))

    def claims(self, **changes: Any) -> dict[str, Any]:
        """A change to None leaves the claim out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "member", "jti": secrets.token_hex()}
        claims = usual | {"exp": int(time.time()) + self.lifetime} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, key_id: str = "first", **changes: Any) -> str:
        algorithm, key = self.keys[key_id]
        payload = json.dumps(self.claims(**changes)).encode()
        self.issued.append(jwt.PyJWS().encode(payload, key, algorithm, {"kid": key_id}))
        return self.issued[-1]

    def _answer(self, path: str, form: dict[str, str], authorization: str) -> Reply:
        if self.is_down:
            return 503, {}
        if path == "/.well-known/openid-configuration":
            return 200, {
                "issuer": self.url,
                "jwks_uri": f"{self.url}/keys",
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "device_authorization_endpoint": f"{self.url}/device",
            }
        if path == "/keys":
            self.key_fetches += 1
            own = [self._public_key(key_id) for key_id in list(self.keys)]
            return 200, {"keys": self.other_web_keys + own}
        if authorization and form.keys() & {"client_id", "client_secret"}:
            return 400, {"error": "invalid_request"}
        in_header = base64.b64decode(authorization.removeprefix("Basic ")).decode().split(":")[0]
        if form.get("client_id", in_header) != AUDIENCE:
            return 401, {"error": "invalid_client"}
        if path == "/device":
            self.device_challenge = form["code_challenge"]
            codes = {"device_code": "device", "user_code": USER_CODE}
            return 200, codes | {"verification_uri": f"{self.url}/activate", "interval": 0.1}
        if path == "/authorize":
            code = secrets.token_hex()
            self.codes[code] = (form["code_challenge"], form["redirect_uri"])
            answer = urlencode({"code": code, "state": form["state"]})
            return 302, {"location": f"{form['redirect_uri']}?{answer}"}
        return self._grant(form)

    def _public_key(self, key_id: str) -> dict[str, Any]:
        algorithm, key = self.keys[key_id]
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        return public | {"kid": key_id, "alg": algorithm, "use": "sig"}

    def _grant(self, form: dict[str, str]) -> Reply:
        if form["grant_type"] == "refresh_token":
            if form["refresh_token"] not in self.refresh_tokens:
                return 400, {"error": "invalid_grant"}
            self.refresh_tokens.remove(form["refresh_token"])
        elif form["grant_type"] == "authorization_code":
            if self.codes.pop(form["code"], None) != (challenge_of(form), form["redirect_uri"]):
                return 400, {"error": "invalid_grant"}
        elif (
            form["grant_type"].endswith("device_code")
            and challenge_of(form) != self.device_challenge
        ):
            return 400, {"error": "invalid_grant"}
        elif self.device_refusal:
            return 400, {"error": self.device_refusal}
        self.refresh_tokens.add(refresh_token := secrets.token_hex())
        return 200, {
            "access_token": self.token(**self.login_claims),
            "refresh_token": refresh_token,
            "expires_in": self.lifetime,
        } | ({"id_token": self.token()} if self.gives_id_token else {})

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                path, _, query = self.path.partition("?")
                status, body = answer(
                    path, dict(parse_qsl(form or query)), self.headers.get("Authorization", "")
                )
                self.send_response(status)
                self.send_header("Access-Control-Allow-Origin", "*")
                if "location" in body:
                    self.send_header("Location", body["location"])
                # Without it, a TLS connection that just closes counts as cut short.
                content = json.dumps(body).encode()
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            do_POST = do_GET

            def log_message(self, *_: Any) -> None:
                pass

        return Handler
