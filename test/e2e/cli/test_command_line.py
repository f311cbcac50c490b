"""What every command has in common. None of this needs a server."""

import re
import shlex
from collections.abc import Iterator

import pytest

from harness import BINARY, ROOT, Berth

JOB = "01jq3x5v8k2m9c4t7w6y0zr1ab"


def every_command(berth: Berth, *path: str) -> Iterator[tuple[str, str]]:
    """Each command's name, and its help."""
    text = berth.run(*path, "--help").stdout
    yield " ".join(path), text
    for heading, body in re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE):
        if re.search("Examples|Arguments|[Ff]lags", heading):
            continue
        for name in re.findall(r"^  (\S+)", body, re.MULTILINE):
            yield from every_command(berth, *path, name)


def test_every_command_has_an_example_and_is_in_the_manual(berth: Berth) -> None:
    manual = (ROOT / "docs/commands.md").read_text()
    helps = dict(every_command(berth))
    assert {"run", "queue create", "drain", "up"} < helps.keys()
    for name, text in helps.items():
        assert re.search(rf"Examples:\n  .*berth {name}", text), name
        assert f"berth {name}" in manual or name.endswith(" list")


def test_examples_use_only_flags_that_exist(berth: Berth) -> None:
    helps = dict(every_command(berth))
    for text in helps.values():
        for example in re.findall(r"^  (?:.*\| )?berth (.*)", text, re.MULTILINE):
            words = shlex.split(example.partition(" -- ")[0].partition(" | ")[0])
            own_help = helps.get(" ".join(words[:2])) or helps.get(words[0], "")
            for flag in (word for word in words if re.match("--?[a-z]", word)):
                assert re.search(rf"^  (-., )?{flag}\b", own_help, re.MULTILINE), example


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("sumbit", "did you mean submit?"),
        ("queue craete q", "did you mean create?"),
        ("jobs --qeue q", "did you mean --queue?"),
        ("jobs --queue", "--queue needs a value"),
        ("jobs --queue a --queue b", "--queue is given twice"),
        ("jobs --state done", "is not one of queued"),
        ("jobs -o yaml", "is not one of table, json"),
        ("jobs --limit -1", "--limit"),
        ("jobs --server http://127.0.0.1:1", "without http://"),
        ("jobs --server 127.0.0.1", "is not HOST:PORT"),
        ("jobs --tls --no-tls", "contradicts"),
        ("jobs --user ada", "BERTH_PASSWORD"),
        ("describe", "JOB is required"),
        ("describe 42", "is not a job id"),
        ("run echo hello", "put -- before the command"),
        ("run", "give the command after --"),
        ("run --memory 4GB -- true", "4Gi"),
        ("run --memory 4 -- true", "add a unit"),
        ("run --cpu -1 -- true", "--cpu"),
        ("run --time 90 -- true", "--time"),
        ("run --gang 0 -- true", "--gang must be from 1"),
        ("run --env NOT_SET_ANYWHERE -- true", "NAME=VALUE"),
        ("cancel", "name the jobs"),
        ("cancel --queue q", "add --all"),
        ("cancel --queue q --job-set ''", "the name is empty"),
        (f"reprioritize {JOB}", "--priority is required"),
        ("drain", "name a node or a cluster"),
        ("drain '' --cluster east", "the name is empty"),
        ("submit nothing.yaml", "nothing.yaml"),
        ("server", "--database is required"),
        ("up --data d --port 70000", "from 0 to 65535"),
    ],
)
def test_a_mistake_is_named(berth: Berth, line: str, said: str) -> None:
    assert said in berth.error(*shlex.split(line))


def test_exit_codes_tell_a_misspelt_command_from_a_failed_one(berth: Berth) -> None:
    assert berth.run("jobs", "--nonsense", code=2).stdout == ""
    assert berth.run("submit", "nothing.yaml", code=1).stdout == ""
    assert re.fullmatch(r"berth \d+\.\d+\.\d+\n", berth.run("--version").stdout)


def test_output_that_cannot_be_written_is_a_failure(berth: Berth) -> None:
    full = berth.sandbox.start("sh", "-c", '"$0" version > /dev/full', BINARY)
    assert full.wait() == 1
    assert "cannot write the output" in full.stderr
