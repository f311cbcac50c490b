"""Stands in for the kubelets of a cluster, and runs nothing.

It moves each pod that is bound to a node through its phases, finishes deletions, and serves logs.
The first container's command is read as a script in which `echo WORDS`, `sleep SECONDS` and
`exit CODE` have their usual effect, `trap "SCRIPT" TERM` is played at a deletion, and all else has
none. An image with `non-existing` in its name cannot be pulled, and `pause` sleeps. A pod with the
annotation MANUAL is left to the test, but for its deletion. test_stand_in.py compares it with a
real kubelet.
"""

import json
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import specs
from harness import eventually
from kube.control_plane import HOST, UNREACHABLE, ApiError, ControlPlane, in_base64
from specs import Object

MANUAL = "stand-in/manual"
TRAP = re.compile(r'trap "([^"]*)" TERM')

# Takes the query and the JSON body. Gives a JSON object, or text in pieces.
Route = Callable[[dict[str, str], Any], Object | Iterator[str]]


def timestamp(seconds: float | None = None) -> str:
    moment = datetime.fromtimestamp(time.time() if seconds is None else seconds, timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def pod_path(pod: Object) -> str:
    return "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])


def status_of(pod: Object, phase: str, state: Object, **more: object) -> Object:
    """The status of a pod whose containers are all in one state."""
    containers = [
        {"name": one["name"], "image": one["image"], "imageID": "", "state": state}
        for one in pod["spec"]["containers"]
    ]
    return {"phase": phase, "hostIP": HOST, "containerStatuses": containers, **more}


def running(pod: Object) -> Object:
    return status_of(pod, "Running", {"running": {"startedAt": timestamp()}})


def waiting(pod: Object, reason: str, message: str = "") -> Object:
    return status_of(pod, "Pending", {"waiting": {"reason": reason, "message": message}})


def ended(pod: Object, code: int, why: str = "", text: str = "", **more: object) -> Object:
    why = why or ("Error" if code else "Completed")
    end: Object = {"exitCode": code, "reason": why, "message": text}
    end |= {"startedAt": timestamp(), "finishedAt": timestamp()}
    return status_of(pod, "Failed" if code else "Succeeded", {"terminated": end}, **more)


class WebServer(ThreadingHTTPServer):
    """Serves `routes`, by path, on loopback."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__((HOST, 0), RouteHandler)
        self.routes: dict[str, Route] = {}
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients hang up when they are killed, or have read enough."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class RouteHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: WebServer

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = self.server.routes.get(url.path)
        answer = route(dict(parse_qsl(url.query)), body and json.loads(body)) if route else {}
        self.send_response(200 if route else 404)
        is_json = isinstance(answer, dict)
        self.send_header("Content-Type", "application/json" if is_json else "text/plain")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in [json.dumps(answer)] if is_json else answer:
            data = piece.encode(errors="surrogateescape")
            if data:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


@dataclass
class Container:
    """What a pod's first container has printed, and whether it has ended."""

    lines: list[str] = field(default_factory=list)
    killed: threading.Event = field(default_factory=threading.Event)
    over: threading.Event = field(default_factory=threading.Event)
    # Of its pod, as the kubelet has last seen it and as it has last said.
    generation: int = 1
    phase: str = "Pending"
    # The log holds only the lines from here on, as after a rotation.
    first_kept: int = 0
    is_log_lost: bool = False
    log_reads: int = 0

    def print(self, text: str) -> None:
        self.lines.append(f"{timestamp()} {text}\n")

    def serve(self, query: dict[str, str], _: object) -> Iterator[str]:
        if self.is_log_lost:
            yield "unable to retrieve container logs for containerd://0123"
            return
        sent = max(self.first_kept, len(self.lines) - int(query.get("tailLines", len(self.lines))))
        while True:
            last = self.over.is_set() or query.get("follow") != "true"
            fresh = self.lines[sent:]
            sent += len(fresh)
            stamped = query.get("timestamps") == "true"
            yield "".join(line if stamped else line.partition(" ")[2] for line in fresh)
            if last:
                self.log_reads += 1
                return
            self.over.wait(0.05)


def script_of(pod: Object) -> str:
    first = pod["spec"]["containers"][0]
    words = first.get("command", []) + first.get("args", [])
    if not words and "/pause:" in first["image"]:
        return "sleep 3600"
    script = " ".join(words[words.index("-c") + 1 :] if "-c" in words else words)
    variables = {one["name"]: one.get("value", "") for one in first.get("env", [])}
    return re.sub(r"\$(\w+)", lambda name: variables.get(name[1], ""), script)


def play(script: str, container: Container) -> int | None:
    """The exit code, or None if it is told to stop."""
    for command, *words in filter(None, map(str.split, re.split(r";|&&|\n", script))):
        if command == "echo":
            container.print(" ".join(words))
        with suppress(ValueError, IndexError):
            if command == "sleep" and container.killed.wait(float(words[0].rstrip("s"))):
                return None
            if command == "exit":
                return int(words[0])
    return 0


class StandIn:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane, self.api = plane, plane.api
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.certificate, plane.key)
        self.web = WebServer(tls)
        # Each pod that was bound to a node, as it was then, and its container. Both are by UID.
        self.admitted: dict[str, Object] = {}
        self.containers: dict[str, Container] = {}
        # The pods of these nodes get no attention at all.
        self.dead_nodes: set[str] = set()
        self.stopping = threading.Event()
        self.callers = ThreadPoolExecutor(4)
        threading.Thread(target=self.follow_pods, daemon=True).start()

    def add_node(
        self, name: str, pool: str = "", cpu: object = 8, gpus: int = 0, **more: Any
    ) -> None:
        """`more` may have `memory`, `labels`, `taints` and further `resources`."""
        node = specs.node(name, pool, cpu, more.get("memory", "64Gi"), gpus)
        node["metadata"]["labels"] |= more.get("labels", {})
        node["spec"] = {"taints": more.get("taints", [])}
        node["status"]["allocatable"] |= more.get("resources", {})
        node["status"] |= {
            "capacity": node["status"]["allocatable"],
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": HOST}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.web.server_port}},
        }
        self.api.create("/api/v1/nodes", node)

    def set_status(self, pod: Object, status: Object) -> None:
        container = self.containers.get(pod["metadata"]["uid"], Container())
        container.phase = status["phase"]
        status = {"observedGeneration": container.generation} | status
        # The UID keeps a late change from reaching another pod of the same name.
        change = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        self.insist(lambda: self.api.patch(pod_path(pod) + "/status", change))

    def serve_api(self, group: str, resource: str, routes: dict[str, Route]) -> None:
        """Serves GROUP/v1beta1 behind the API server. Paths in `routes` start below that."""
        root = f"/apis/{group}/v1beta1"
        listed = {"name": resource, "namespaced": True, "kind": "Metrics", "verbs": ["list"]}
        index = {"kind": "APIResourceList", "groupVersion": f"{group}/v1beta1"}
        self.web.routes[root] = lambda *_: index | {"resources": [listed]}
        self.web.routes |= {root + path: route for path, route in routes.items()}
        name = group.replace(".", "-")
        if self.api.find(f"/api/v1/namespaces/default/services/{name}"):
            return
        alias = {"type": "ExternalName", "externalName": "localhost"}
        service = {"namespace": "default", "name": name, "port": self.web.server_port}
        spec: Object = {"group": group, "version": "v1beta1", "service": service}
        spec |= {"insecureSkipTLSVerify": True, "groupPriorityMinimum": 1, "versionPriority": 1}
        self.api.create(
            "/api/v1/namespaces/default/services", {"metadata": {"name": name}, "spec": alias}
        )
        self.api.create(
            "/apis/apiregistration.k8s.io/v1/apiservices",
            {"metadata": {"name": f"v1beta1.{group}"}, "spec": spec},
        )

        def is_served() -> bool:
            with suppress(ApiError):
                return bool(self.api.get(root))
            return False

        eventually(is_served, f"{group} to be served")

    def add_webhook(self, namespace: str, refusal: Callable[[Object], str]) -> None:
        """Asks `refusal` about each new pod of the namespace. Empty text admits the pod."""

        def review(_: object, body: Object) -> Object:
            why = refusal(body["request"]["object"])
            verdict = {
                "uid": body["request"]["uid"],
                "allowed": not why,
                "status": {"message": why},
            }
            return {"apiVersion": body["apiVersion"], "kind": body["kind"], "response": verdict}

        self.web.routes[f"/admit/{namespace}"] = review
        url = f"https://{HOST}:{self.web.server_port}/admit/{namespace}"
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
        hook = {
            "name": "policy.example.com",
            "clientConfig": {"url": url, "caBundle": in_base64(self.plane.authority)},
            "rules": [rule | {"operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        self.api.create(
            "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
            {"metadata": {"name": namespace}, "webhooks": [hook]},
        )

    def insist(self, call: Callable[[], None]) -> None:
        """Outlasts an outage, and gives up on a pod that is gone or was replaced."""
        while not self.stopping.is_set():
            try:
                return self.callers.submit(call).result()
            except ApiError as error:
                if error.status in (404, 409) or "metadata.uid" in str(error):
                    return
                if error.status in (400, 422):
                    raise
            except (*UNREACHABLE, RuntimeError):
                pass
            self.stopping.wait(0.2)

    def follow_pods(self) -> None:
        for change, pod in self.api.follow("/api/v1/pods", self.stopping):
            uid, node = pod["metadata"]["uid"], pod["spec"].get("nodeName")
            if not node or node in self.dead_nodes:
                continue
            if uid not in self.containers:
                self.admitted[uid], self.containers[uid] = pod, Container()
                for one in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]:
                    logs = "/containerLogs/{namespace}/{name}/".format(**pod["metadata"])
                    self.web.routes[logs + one["name"]] = self.containers[uid].serve
                threading.Thread(target=self.run, args=(pod,), daemon=True).start()
            container = self.containers[uid]
            container.generation = pod["metadata"].get("generation", 1)
            doomed = change == "DELETED" or "deletionTimestamp" in pod["metadata"]
            if doomed and not container.killed.is_set():
                container.killed.set()
                if change != "DELETED":
                    threading.Thread(target=self.finish_deletion, args=(pod,), daemon=True).start()

    def run(self, pod: Object) -> None:
        container = self.containers[pod["metadata"]["uid"]]
        image = pod["spec"]["containers"][0]["image"]
        if MANUAL in pod["metadata"].get("annotations", {}):
            container.killed.wait()
            if container.phase == "Running":
                self.terminate(pod, container)
        elif "non-existing" in image:
            problem = f"rpc error: code = NotFound desc = failed to pull image {image}: not found"
            self.set_status(pod, waiting(pod, "ErrImagePull", problem))
            self.set_status(pod, waiting(pod, "ImagePullBackOff", "Back-off pulling image"))
        else:
            self.set_status(pod, running(pod))
            code = play(TRAP.sub("", script_of(pod)), container)
            if code is None:
                self.terminate(pod, container)
            else:
                # The phase follows only when the pod's sandbox has been stopped.
                end = ended(pod, code)
                self.set_status(pod, end | {"phase": "Running"})
                self.set_status(pod, end)
        container.over.set()

    def terminate(self, pod: Object, container: Container) -> None:
        trap = TRAP.search(script_of(pod))
        code = play(trap[1], container) if trap else None
        self.set_status(pod, ended(pod, 143 if code is None else code))

    def finish_deletion(self, pod: Object) -> None:
        uid = pod["metadata"]["uid"]
        self.containers[uid].over.wait()
        now = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
        self.insist(lambda: self.api.delete(pod_path(pod), **now))

    def close(self) -> None:
        self.stopping.set()
        for container in list(self.containers.values()):
            container.killed.set()
        self.web.close()
        self.callers.shutdown(wait=False, cancel_futures=True)
