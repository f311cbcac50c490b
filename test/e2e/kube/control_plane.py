"""A real etcd, kube-apiserver and kube-scheduler on loopback, and a client for them."""

import base64
import http.client
import json
import os
import secrets
import shutil
import ssl
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import PATIENCE, Process, free_port, require_program
from specs import Object

HOST = "127.0.0.1"


def kubernetes_program(name: str) -> str:
    folder = os.environ.get("BERTH_K8S_BIN")
    return (folder and shutil.which(name, path=folder)) or require_program(name)


def in_base64(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()


class ApiError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"HTTP {status}: {body}")
        self.status = status


# What a call raises while the API server is down.
UNREACHABLE = (OSError, http.client.HTTPException)


class Api:
    """Calls the API server as its administrator, on one connection for each thread."""

    def __init__(self, port: int, authority: Path, token: str) -> None:
        self.port, self.token = port, token
        self.tls = ssl.create_default_context(cafile=authority)
        self.local = threading.local()

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(HOST, self.port, context=self.tls, timeout=PATIENCE)

    def send(self, method: str, path: str, body: object = None) -> str:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        kept = self.local.__dict__.pop("connection", None)
        connection = kept or self.connect()
        try:
            text = None if body is None else json.dumps(body).encode()
            connection.request(method, path, text, headers)
            reply = connection.getresponse()
            answer = reply.read().decode()
        except UNREACHABLE:
            connection.close()
            if kept:
                return self.send(method, path, body)
            raise
        self.local.connection = connection
        if reply.status >= 300:
            raise ApiError(reply.status, answer)
        return answer

    def get(self, path: str) -> Any:
        return json.loads(self.send("GET", path))

    def find(self, path: str) -> Any:
        """The object, or None if there is none."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def items(self, path: str) -> list[Object]:
        return list(self.get(path)["items"])

    def create(self, path: str, body: Object) -> Any:
        return json.loads(self.send("POST", path, body))

    def patch(self, path: str, body: Object) -> None:
        self.send("PATCH", path, body)

    def delete(self, path: str, **options: object) -> None:
        self.send("DELETE", path, options)

    def follow(self, path: str, stopping: threading.Event) -> Iterator[tuple[str, Object]]:
        """Every change to a collection, across outages. A list gives the type LISTED."""
        while not stopping.is_set():
            connection = self.connect()
            try:
                listed = self.get(path)
                yield from (("LISTED", item) for item in listed["items"])
                version = listed["metadata"]["resourceVersion"]
                watch = f"{path}?watch=true&resourceVersion={version}"
                connection.request("GET", watch, None, {"Authorization": f"Bearer {self.token}"})
                for event in map(json.loads, connection.getresponse()):
                    if event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                        break
                    if stopping.is_set():
                        return
                    yield event["type"], event["object"]
            except (*UNREACHABLE, ApiError, json.JSONDecodeError):
                stopping.wait(0.2)
            finally:
                connection.close()


class ControlPlane:
    """An empty cluster, with its files and logs in `folder`. `close` stops it."""

    # These rely on controllers that do not run here: one would refuse every pod, and the other
    # would taint every node for good.
    disabled_admission: tuple[str, ...] = ("ServiceAccount", "TaintNodesByCondition")

    def __init__(self, folder: Path, *api_server_flags: str, scheduler: bool = True) -> None:
        for program in ("etcd", "kube-apiserver", "kube-scheduler"):
            kubernetes_program(program)
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.processes: list[Process] = []
        self.port = free_port()
        self.url = f"https://{HOST}:{self.port}"
        self.token = secrets.token_hex(24)
        self.authority = folder / "ca.crt"
        self.make_credentials()
        self.api = Api(self.port, self.authority, self.token)
        self.kubeconfig = self.write_kubeconfig("kubeconfig", {"token": self.token})
        try:
            self.api_server = self.start_api_server(self.start_etcd(), api_server_flags)
            self.wait_until_ready()
            if scheduler:
                self.start_scheduler()
        except BaseException:
            self.close()
            raise

    def openssl(self, *words: str) -> None:
        command = [require_program("openssl"), *words]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def issue(self, name: str, subject: str, *extensions: str) -> tuple[Path, Path]:
        """A certificate and its key. The one named `ca` signs the others."""
        words = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        words += ["-subj", subject, "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        if name != "ca":
            words += ["-CA", "ca.crt", "-CAkey", "ca.key"]
            extensions += ("basicConstraints=critical,CA:FALSE",)
        self.openssl(*words, *(word for one in extensions for word in ("-addext", one)))
        return self.folder / f"{name}.crt", self.folder / f"{name}.key"

    def make_credentials(self) -> None:
        self.issue("ca", "/CN=test-ca", "keyUsage=critical,keyCertSign")
        names = f"subjectAltName=IP:{HOST},DNS:localhost,DNS:api.test"
        self.certificate, self.key = self.issue("server", "/CN=kube-apiserver", names)
        self.openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "accounts.key")
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")

    def write_kubeconfig(self, name: str, user: Object, cluster: Object | None = None) -> Path:
        """`cluster` adds to the cluster's entry."""
        place = {"server": self.url, "certificate-authority-data": in_base64(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": place | (cluster or {})}],
            "users": [{"name": "test", "user": user}],
        }
        (self.folder / name).write_text(json.dumps(config, indent=1))
        return self.folder / name

    def start(self, name: str, *flags: str) -> Process:
        words = [kubernetes_program(name), *flags]
        self.processes.append(Process(words, self.folder / name, cwd=self.folder))
        return self.processes[-1]

    def start_etcd(self) -> str:
        clients, peers = (f"http://{HOST}:{free_port()}" for _ in range(2))
        self.start(
            "etcd",
            "--name=test",
            "--data-dir=etcd-data",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=test={peers}",
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--unsafe-no-fsync",
        )
        return clients

    def start_api_server(self, etcd: str, flags: tuple[str, ...]) -> Process:
        return self.start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            f"--service-account-issuer={self.url}",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--kubelet-preferred-address-types=InternalIP",
            # Endpoints may not hold a loopback address.
            "--endpoint-reconciler-type=none",
            f"--disable-admission-plugins={','.join(self.disabled_admission)}",
            *flags,
        )

    def start_scheduler(self) -> None:
        self.start(
            "kube-scheduler",
            f"--kubeconfig={self.kubeconfig}",
            f"--bind-address={HOST}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=5000",
            "--kube-api-burst=5000",
        )

    def start_controllers(self, *names: str) -> Process:
        return self.start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--bind-address={HOST}",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={','.join(names)}",
        )

    def wait_until_ready(self) -> None:
        def is_ready() -> bool:
            try:
                self.api.send("GET", "/readyz")
                return bool(self.api.get("/api/v1/namespaces/default"))
            except (*UNREACHABLE, ApiError):
                return False

        self.api_server.wait_until(is_ready, "the API server was ready")

    def restart_api_server(self) -> None:
        self.api_server.kill()
        self.api_server.start()
        self.wait_until_ready()

    def add_namespace(self, name: str) -> None:
        if not self.api.find(f"/api/v1/namespaces/{name}"):
            self.api.create("/api/v1/namespaces", {"metadata": {"name": name}})

    def account_token(self, name: str, namespace: str = "default", **request: object) -> str:
        """A token of a service account, which is created if it is missing."""
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        if not self.api.find(f"{accounts}/{name}"):
            self.api.create(accounts, {"metadata": {"name": name}})
        made = self.api.create(f"{accounts}/{name}/token", {"spec": request})
        return str(made["status"]["token"])

    def close(self) -> None:
        for process in reversed(self.processes):
            process.kill()
        shutil.rmtree(self.folder / "etcd-data", ignore_errors=True)
