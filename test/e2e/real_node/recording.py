"""Watches one plain pod, and writes what the kubelet said of it to a file."""

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import eventually
from kube.control_plane import Api, ApiError
from real_node.node import PATIENCE
from specs import Object

NAMESPACE = "/api/v1/namespaces/default"
PODS = f"{NAMESPACE}/pods"

METADATA: tuple[str, ...] = ("name", "namespace", "uid", "generation", "creationTimestamp")
METADATA += ("deletionTimestamp", "deletionGracePeriodSeconds")
SPEC = ("nodeName", "activeDeadlineSeconds", "terminationGracePeriodSeconds")
CONTAINER = ("name", "restartPolicy", "resources")
EVENT = ("type", "reason", "message", "firstTimestamp", "lastTimestamp", "eventTime")
STATUS_NOISE = {"imageID", "volumeMounts", "user", "resources"}
STATUS_NOISE |= {"hostIP", "hostIPs", "podIP", "podIPs"}


def pick(source: Object, keys: tuple[str, ...]) -> Object:
    return {key: source[key] for key in keys if source.get(key) is not None}


def without_noise(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_noise(part) for key, part in value.items() if key not in STATUS_NOISE}
    return list(map(without_noise, value)) if isinstance(value, list) else value


def strip(pod: Object) -> Object:
    spec = pick(pod["spec"], SPEC)
    for kind in ("initContainers", "containers"):
        if kind in pod["spec"]:
            spec[kind] = [pick(container, CONTAINER) for container in pod["spec"][kind]]
    status = without_noise(pod["status"])
    return {"metadata": pick(pod["metadata"], METADATA), "spec": spec, "status": status}


def one_on_a_line(items: list[Object]) -> str:
    return "[" + ",".join(f"\n  {json.dumps(item, separators=(',', ':'))}" for item in items) + "]"


class Recording:
    def __init__(self, api: Api, name: str) -> None:
        self.api, self.name, self.path = api, name, f"{PODS}/{name}"
        self.states: list[Object] = []
        self.removed = False

    def start(self, spec: Object) -> None:
        body = {"metadata": {"name": self.name}, "spec": {"restartPolicy": "Never"} | spec}
        created = self.api.create(PODS, body)
        self.states.append(strip(created))
        version = created["metadata"]["resourceVersion"]
        threading.Thread(target=self.watch, args=[version], daemon=True).start()

    def watch(self, version: str) -> None:
        connection = self.api.connect()
        connection.timeout = None
        query = f"watch=true&resourceVersion={version}&fieldSelector=metadata.name={self.name}"
        headers = {"Authorization": f"Bearer {self.api.token}"}
        connection.request("GET", f"{PODS}?{query}", None, headers)
        for event in map(json.loads, connection.getresponse()):
            if (state := strip(event["object"])) != self.states[-1]:
                self.states.append(state)
            self.removed = event["type"] == "DELETED"

    def wait_until(self, check: Callable[[], object], what: str) -> None:
        eventually(check, f"{self.name} {what}", PATIENCE)

    def wait_for_end(self) -> None:
        phases = ("Succeeded", "Failed")
        self.wait_until(lambda: self.states[-1]["status"]["phase"] in phases, "to end")

    def wait_for_start(self) -> None:
        """Until its script has set its trap."""
        self.wait_until(lambda: self.states[-1]["status"]["phase"] == "Running", "to run")
        self.wait_until(lambda: "started" in self.log()["body"], "to print")

    def wait_for_removal(self) -> None:
        self.wait_until(lambda: self.removed, "to be removed")

    def wait_for_status(self, text: str) -> None:
        self.wait_until(lambda: text in json.dumps(self.states), f"to say {text}")

    def events(self) -> list[Object]:
        found = self.api.items(f"{NAMESPACE}/events?fieldSelector=involvedObject.name={self.name}")
        return [pick(event, EVENT) for event in found]

    def log(self) -> Object:
        first = self.states[0]["spec"]["containers"][0]["name"]
        try:
            body = self.api.send("GET", f"{self.path}/log?timestamps=true&container={first}")
        except ApiError as error:
            return {"status": error.status, "body": str(error).split(": ", 1)[1]}
        return {"status": 200, "body": body}

    def save(self, folder: Path, kubelet: str) -> None:
        fields = {
            "kubelet": json.dumps(kubelet),
            "states": one_on_a_line(self.states),
            "removed": json.dumps(self.removed),
            "events": one_on_a_line(self.events()),
            "log": json.dumps(self.log()),
        }
        text = ",\n ".join(f'"{key}": {value}' for key, value in fields.items())
        (folder / f"{self.name}.json").write_text(f"{{{text}}}\n")
