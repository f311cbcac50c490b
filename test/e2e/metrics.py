"""Reads a server's /metrics."""

import re

from harness import Server

LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def read_samples(server: Server, name: str) -> list[tuple[dict[str, str], float]]:
    """The labels and the value of each series of one metric."""
    series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", server.get("/metrics"), re.MULTILINE)
    return [(dict(LABEL.findall(labels)), float(value)) for labels, value in series]
