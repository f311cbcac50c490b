"""What a benchmark is. Each has a file of its own and a line in run.py."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness import BINARY, Sandbox


class LeftOut(Exception):
    """A benchmark lacks something that it needs. The message says what."""


@dataclass(frozen=True)
class Figure:
    key: str
    meaning: str
    at_most: float | None = None
    at_least: float | None = None

    def target(self) -> str:
        if self.at_most is not None:
            return f"<= {self.at_most:g}"
        return "" if self.at_least is None else f">= {self.at_least:g}"

    def misses(self, value: float) -> bool:
        too_high = self.at_most is not None and value > self.at_most
        return too_high or (self.at_least is not None and value < self.at_least)


@dataclass(frozen=True)
class Peer:
    """A running server that speaks Armada's API."""

    address: str
    executor_address: str
    # With their descendants, all of its processes.
    pids: list[int]


@dataclass(frozen=True)
class Options:
    quick: bool
    # A folder of Armada's Go test programs.
    armada: Path | None
    peer: Peer | None = None

    @property
    def divisor(self) -> int:
        return 10 if self.quick else 1

    def scaled(self, size: int) -> int:
        return size // self.divisor


Values = dict[str, float]


@dataclass(frozen=True)
class Benchmark:
    name: str
    figures: list[Figure]
    # One repetition, in a fresh sandbox. It asserts that what it timed came out right, and gives a
    # value for each figure.
    measure: Callable[[Sandbox, Options], Values]
    # Further figures, when there is a peer.
    peer_figures: list[Figure] = field(default_factory=list)


def program(name: str) -> Path:
    """One of the programs in this folder."""
    return BINARY.parent / "bench" / name


def run_program(name: str, *words: object) -> Values:
    """The figures that a program prints as JSON."""
    return dict(json.loads(subprocess.check_output([program(name), *map(str, words)])))
