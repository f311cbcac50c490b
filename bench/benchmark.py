"""What a benchmark is. Each has a file of its own and a line in run.py."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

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
class Benchmark:
    name: str
    figures: list[Figure]
    # One repetition, given a fresh sandbox and whether to be quick. It asserts that what it timed
    # came out right, and gives a value for each figure.
    measure: Callable[[Sandbox, bool], dict[str, float]]


def run_program(name: str, quick: bool) -> dict[str, float]:
    """The figures that one of the programs in this folder prints as JSON."""
    words = [str(BINARY.parent / "bench" / name), *(["--quick"] if quick else [])]
    return dict(json.loads(subprocess.check_output(words)))
