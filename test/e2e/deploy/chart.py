"""Helm, and the chart's manual."""

import re
import subprocess
import textwrap
from pathlib import Path
from typing import Any

import yaml

from harness import ROOT, Sandbox
from kube.control_plane import kubernetes_program
from specs import Object

CHART = ROOT / "helm/berth"


def code_blocks(page: str, heading: str, language: str) -> list[str]:
    """Those under one heading of a page of the manual."""
    section = (ROOT / page).read_text().split(f"# {heading}\n")[1].split("\n## ")[0]
    blocks = re.findall(rf"^ *```{language}\n(.*?)^ *```", section, re.MULTILINE | re.DOTALL)
    assert blocks, f"{page} has no {language} under {heading}"
    return [textwrap.dedent(block) for block in blocks]


class Helm:
    def __init__(self, sandbox: Sandbox, *kubeconfigs: Path) -> None:
        self.sandbox, self.program = sandbox, kubernetes_program("helm")
        folders = [str(Path(kubernetes_program(name)).parent) for name in ("helm", "kubectl")]
        self.env = {k: v for k, v in sandbox.berth.env.items() if not k.startswith("HELM_")} | {
            "PATH": ":".join([*folders, sandbox.berth.env["PATH"]]),
            "KUBECONFIG": ":".join(map(str, kubeconfigs)) or "/dev/null",
        }

    def attempt(self, *words: object, **variables: object) -> subprocess.CompletedProcess[str]:
        env = self.env | {name: str(value) for name, value in variables.items()}
        command = list(map(str, words))
        return subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)

    def run(self, *words: object) -> str:
        done = self.attempt(self.program, *words)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def shell(self, script: str, **variables: object) -> None:
        done = self.attempt("bash", "-euo", "pipefail", "-c", script, **variables)
        assert done.returncode == 0, done.stdout + done.stderr

    def values(self, values: object) -> list[object]:
        return ["--values", self.sandbox.write("values.yaml", values)]

    def render(self, values: object) -> list[Object]:
        text = self.run("template", "berth", CHART, "--namespace=berth", *self.values(values))
        return [made for made in yaml.safe_load_all(text) if made]


def only(objects: list[Object], kind: str, name: str = "") -> Any:
    [found] = (o for o in objects if o["kind"] == kind and name in ("", o["metadata"]["name"]))
    return found
