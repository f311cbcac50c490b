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
            letters = [f"-{c}" for word in words if re.match("-[a-z]", word) for c in word[1:]]
            for flag in letters + [word for word in words if word.startswith("--")]:
                assert re.search(rf"^  (-., )?{flag}\b", own_help, re.MULTILINE), example


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("sumbit", "did you mean submit?"),
        ("queue craete q", "did you mean create?"),
        ("jobs --qeue q", "did you mean --queue?"),
        ("sumbit --help", "did you mean submit?"),
        ("server --databse d", "did you mean --database?"),
        ("--server 127.0.0.1:1 jobs", "name the command first, and put --server after it"),
        ("queue --server 127.0.0.1:1 delete q", 'put the flags after "delete"'),
        ("queue get q list", 'unexpected argument "list"'),
        ("queue get q -- r", 'unexpected argument "r"'),
        ("queue get -- q r", 'unexpected argument "r"'),
        ("run --queue -- true", "--queue needs a value"),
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
        ("describe ''", "is not a job id"),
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
        (f"reprioritize {JOB}", "--priority N or --first"),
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


def test_a_misspelt_flags_value_is_not_repeated(berth: Berth) -> None:
    for words in (["--databse=hunter2"], ["--databse", "hunter2"]):
        assert "hunter2" not in berth.error("server", *words)


@pytest.mark.parametrize(
    "line",
    [
        "help queue create",
        "queue -h create",
        "queue create q --pool --help",
        "queue create --nonsense -o yaml --help",
    ],
)
def test_help_is_given_wherever_it_is_asked_for(berth: Berth, line: str) -> None:
    assert "\nUsage: berth queue create " in berth.run(*line.split()).stdout


def test_a_group_without_its_command_shows_its_help(berth: Berth) -> None:
    assert berth.run().stdout == berth.run("--help").stdout
    assert berth.run("config", code=2).stdout == berth.run("config", "--help").stdout


def test_a_bad_variable_is_named_and_stops_only_the_commands_that_read_it(berth: Berth) -> None:
    noisy = berth.with_env(BERTH_LOG_LEVEL="loud")
    assert "$BERTH_LOG_LEVEL: " in noisy.error("server", "--database", "d")
    assert "--log-level: " in noisy.error("server", "--database", "d", "--log-level", "shrill")
    noisy.run("server", "--help")
    noisy.run("version")


def test_output_that_cannot_be_written_is_a_failure(berth: Berth) -> None:
    full = berth.sandbox.start("sh", "-c", '"$0" version > /dev/full', BINARY)
    assert full.wait() == 1
    assert "cannot write the output" in full.stderr
