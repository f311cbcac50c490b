"""Runs the pod of a Deployment or a Job as a local process, as far as that can be done."""

import base64
import secrets
from collections.abc import Mapping
from pathlib import Path

from harness import Process, Sandbox, free_port
from kube.control_plane import ControlPlane
from specs import Object


class LocalPod:
    """`rewrites` stand in for the cluster's network: they apply to the container's arguments."""

    def __init__(
        self, sandbox: Sandbox, cluster: ControlPlane, owner: Object, rewrites: Mapping[str, str]
    ) -> None:
        self.cluster, self.namespace = cluster, owner["metadata"]["namespace"]
        self.root = sandbox.folder / f"pod-{secrets.token_hex(4)}"
        pod = owner["spec"]["template"]["spec"]
        [container] = pod["containers"]
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in container["volumeMounts"]:
            self.fill(self.root / mount["mountPath"].lstrip("/"), volumes[mount["name"]])

        env = {entry["name"]: self.value_of(entry) for entry in container.get("env", [])}
        if container["name"] == "executor":
            token = cluster.account_token(pod["serviceAccountName"], self.namespace)
            env["KUBECONFIG"] = str(cluster.write_kubeconfig(self.root.name, {"token": token}))
        words = [self.relocate(word) for word in container["args"]]
        self.health_address = f"127.0.0.1:{free_port()}"
        for old, new in {"0.0.0.0:8081": self.health_address, **rewrites}.items():
            words = [word.replace(old, new) for word in words]
        self.process: Process = sandbox.berth.with_env(**env).start(*words)

    def relocate(self, text: str) -> str:
        return text.replace("/etc/berth/", f"{self.root}/etc/berth/")

    def fill(self, folder: Path, volume: Object) -> None:
        folder.mkdir(parents=True)
        if "configMap" in volume:
            path = f"/api/v1/namespaces/{self.namespace}/configmaps/{volume['configMap']['name']}"
            for name, text in self.cluster.api.get(path)["data"].items():
                (folder / name).write_text(self.relocate(text))
            return
        for source in volume["projected"]["sources"]:
            data = read_secret(self.cluster, self.namespace, source["secret"]["name"])
            for item in source["secret"]["items"]:
                (folder / item["path"]).write_text(data[item["key"]])

    def value_of(self, variable: Object) -> str:
        if "value" in variable:
            return str(variable["value"])
        if reference := variable["valueFrom"].get("secretKeyRef"):
            return read_secret(self.cluster, self.namespace, reference["name"])[reference["key"]]
        assert variable["valueFrom"]["fieldRef"]["fieldPath"] == "status.podIP"
        return "127.0.0.1"


def read_secret(cluster: ControlPlane, namespace: str, name: str) -> dict[str, str]:
    data = cluster.api.get(f"/api/v1/namespaces/{namespace}/secrets/{name}")["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}
