"""What `cmake --install` and the package put in place, shell completion, and the Compose file."""

import configparser
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import BINARY, ROOT, Berth, Sandbox, Server, missing, require_program

INSTALLED = {
    "bin/berth",
    "lib/systemd/system/berth-server.service",
    "share/bash-completion/completions/berth",
    "share/fish/vendor_completions.d/berth.fish",
    "share/man/man1/berth.1.gz",
    "share/doc/berth/changelog.gz",
    "share/doc/berth/copyright",
    "share/doc/berth/examples/hello.yaml",
    "share/doc/berth/docs/installing.md",
}


def output(*words: object, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(list(map(str, words)), env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


@pytest.fixture
def build_tree() -> Path:
    tree = ROOT / "build/release"
    if not (tree / "berth").exists():
        missing(f"{tree} (scripts/build makes it)")
    return tree


def test_cmake_install(build_tree: Path, tmp_path: Path) -> None:
    output("cmake", "--install", build_tree, "--prefix", tmp_path)
    assert files_in(tmp_path) > INSTALLED | {"share/zsh/site-functions/_berth"}
    assert output(tmp_path / "bin/berth", "--version") == output(BINARY, "--version")


def test_the_package(build_tree: Path, tmp_path: Path) -> None:
    require_program("dpkg-shlibdeps")
    output("cpack", "--config", build_tree / "CPackConfig.cmake", "-B", tmp_path)
    [package] = tmp_path.glob("berth_*.deb")
    output("dpkg-deb", "--extract", package, tmp_path / "root")
    assert files_in(tmp_path / "root/usr") > INSTALLED | {"share/zsh/vendor-completions/_berth"}
    version = output("dpkg-deb", "--field", package, "Version")
    assert output(tmp_path / "root/usr/bin/berth", "--version") == f"berth {version}"
    assert re.search("libgrpc.*libpq5.*libpqxx", output("dpkg-deb", "--field", package, "Depends"))
    assert output("dpkg-deb", "--field", package, "Recommends") == "postgresql\n"


def test_the_units_command_starts_a_server(sandbox: Sandbox, database: str) -> None:
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "packaging/berth-server.service")
    program, *words, flags = unit["Service"]["ExecStart"].split()
    variable = unit["Service"]["Environment"].partition("=")[0]
    assert (program, flags) == ("berth", "$BERTH_FLAGS")
    assert Server(sandbox, *words, env={variable: database}).get("/readyz") == "ok\n"


def test_the_compose_files_commands_run_a_job(sandbox: Sandbox, database: str) -> None:
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]

    def command(name: str, server: str = "") -> list[str]:
        line = shlex.join(services[name]["command"]).replace("0.0.0.0", "127.0.0.1")
        for volume in services[name].get("volumes", []):
            source, target, _ = volume.split(":")
            line = line.replace(target, shlex.quote(str(ROOT / "docker" / source)))
        return shlex.split(line.replace("server:50051", server))

    assert "BERTH_DATABASE_URL" in services["server"]["environment"]
    server = Server(sandbox, *command("server"), env={"BERTH_DATABASE_URL": database})
    server.run(*services["server"]["healthcheck"]["test"][2:])
    server.run(*command("queue", server=server.address))
    server.start(*command("executor", server=server.address))
    assert [
        job["state"] for job in server.json("submit", ROOT / "examples/gang.yaml", "--wait")
    ] == ["succeeded"] * 2


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("re", ["release", "report", "reprioritize", "rerun", "retry-policy"]),
        ("queue c", ["create", "cordon"]),
        ("help queue cr", ["create"]),
        ("submit jobs.yaml --dr", ["--dry-run"]),
        ("jobs -o ''", ["table", "json"]),
        ("executor --backend s", ["simulated"]),
        ("completion ''", ["bash", "zsh", "fish"]),
        ("submit --wait ex", [":files"]),
        ("up --data ''", [":files"]),
        ("run -- ls --", [":files"]),
        ("jobs --queue ''", []),
        ("nonsense ''", []),
    ],
)
def test_what_completion_offers(berth: Berth, line: str, offered: list[str]) -> None:
    lines = berth.run("__complete", *shlex.split(line)).stdout.splitlines()
    assert sorted(line.partition("\t")[0] for line in lines) == sorted(offered)


@pytest.mark.parametrize(
    ("shell", "typing"),
    [
        ("bash", 'COMP_WORDS=(berth queue cr) COMP_CWORD=2; _berth berth; echo "${COMPREPLY[@]}"'),
        ("zsh", "_describe() { print -l ${(P)2} }; words=(berth queue cr) CURRENT=3; _berth"),
        ("fish", "complete -C 'berth queue cr'"),
    ],
)
def test_a_shell_completes(sandbox: Sandbox, shell: str, typing: str) -> None:
    (sandbox.folder / "berth").symlink_to(BINARY)
    script = sandbox.write("script", sandbox.berth.run("completion", shell).stdout)
    setup = "autoload compinit; compinit -u -D;" if shell == "zsh" else ""
    env = sandbox.berth.env | {"PATH": f"{sandbox.folder}:{sandbox.berth.env['PATH']}"}
    said = output(require_program(shell), "-c", f"{setup} source {script}; {typing}", env=env)
    assert re.fullmatch(r"create([:\t]Create a queue.*)?\n", said)
