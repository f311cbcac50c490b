"""The manual's commands do what it shows, and its pages hang together."""

import getpass
import re
import shlex
import signal
import sys
from pathlib import Path

import pytest

from harness import BINARY, ROOT, Sandbox, Server, eventually

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def console_steps(page: Path) -> list[tuple[str, str]]:
    """Each command, and the output that is shown for it."""
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    steps = [step.partition("\n") for block in blocks for step in re.split(r"(?m)^\$ ", block)[1:]]
    return [(line, shown) for line, _, shown in steps]


def without_figures(text: str) -> list[list[str]]:
    """And without the user's name, which is root in the manual."""
    varying = rf"\S*\d\S*|\b(root|{re.escape(getpass.getuser())})\b"
    return [re.sub(varying, "#", line).split() for line in text.splitlines()]


@pytest.mark.parametrize("page", [*filter(console_steps, PAGES)], ids=lambda page: page.name)
def test_the_console_examples(sandbox: Sandbox, page: Path) -> None:
    """Each `berth up` replaces the one before, on a port of the test's own."""
    (sandbox.folder / "examples").symlink_to(ROOT / "examples")
    server = None
    for line, shown in console_steps(page):
        program, *words = (word for word in shlex.split(line, comments=True) if word != "&")
        assert program == "berth"
        if words[0] == "up":
            assert server is None or server.process.stop() == 0
            server = Server(sandbox, *words)
            continue
        printed = (server or sandbox.berth).run(*words).stdout
        if shown.endswith("...\n"):
            assert printed.startswith(shown.removesuffix("...\n")), line
        elif words[0] in ("usage", "latency", "report"):
            assert not shown or without_figures(printed) == without_figures(shown), line
        else:
            assert not shown or printed == shown, line


def test_the_python_page_prints_what_it_shows(sandbox: Sandbox) -> None:
    page = (ROOT / "docs/python.md").read_text()
    program, shown = (
        "".join(re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
        for language in ("python", "text")
    )
    up = sandbox.up()
    env = up.env | {"no_grpc_proxy": "127.0.0.1"}
    script = sandbox.start(sys.executable, sandbox.write("page.py", program), env=env)
    assert script.wait() == 0, script.stderr
    assert script.stdout == shown
    assert up.json("jobs", "sweep", "--count") == {"succeeded": 19, "failed": 1}
    assert up.run("logs", "clean-up").stdout == "cleaned\n"
    assert [rerun["tasks"] for rerun in up.json("rerun", "--failed", "sweep")] == [1]


def test_the_demo_stays_up_until_it_is_stopped(sandbox: Sandbox) -> None:
    env = sandbox.berth.env | {"BERTH_BINARY": str(BINARY)}
    demo = sandbox.start(ROOT / "scripts/demo", "--stay", env=env)
    demo.wait_for_text("Watch them at http://127.0.0.1:")
    [address] = re.findall(r"ready at (\S+)", demo.stdout)
    client = sandbox.berth.with_env(BERTH_SERVER=address)
    eventually(lambda: client.json("jobs", "--queue", "training", "--state", "running"), "a job")
    assert demo.stop(signal.SIGTERM) == 0
    client.error("jobs")


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page: Path) -> None:
    assert page.name == "README.md" or f"({page.relative_to(ROOT)})" in README
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
