"""Runs the real program, and the real Postgres, on free loopback ports."""

import json
import os
import pty
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("BERTH_BINARY", ROOT / "build/release/berth")).resolve()
# Long enough for a loaded machine. Only a failing test waits this long.
PATIENCE = float(os.environ.get("BERTH_TEST_PATIENCE", "60"))

T = TypeVar("T")


def missing(part: str) -> NoReturn:
    """Skips a test that cannot run here. In CI, every test must run."""
    if os.environ.get("CI"):
        pytest.fail(f"{part} is missing")
    pytest.skip(f"{part} is missing")


def require_program(name: str) -> str:
    return shutil.which(name) or missing(f"the program {name}")


def public_data(relative: str) -> Path:
    root = os.environ.get("BERTH_TEST_DATA")
    if not root or not (Path(root) / relative).exists():
        missing(f"$BERTH_TEST_DATA/{relative}")
    return Path(root) / relative


def _own_ports() -> Iterator[int]:
    """Ports below those that the kernel hands out, in blocks that no other test process has."""
    block = 100
    with ExitStack() as claims:
        for first in range(20_000, 32_000, block):
            claim = claims.enter_context(socket.socket(socket.AF_UNIX))
            try:
                claim.bind(f"\0berth-test-ports-{first}")
            except OSError:
                continue
            yield from range(first, first + block)


_ports = _own_ports()
_ports_lock = threading.Lock()


def free_port() -> int:
    with _ports_lock:
        for port in _ports:
            with socket.socket() as probe, suppress(OSError):
                probe.bind(("127.0.0.1", port))
                return port
    raise RuntimeError("no port is left between 20000 and 32000")


def eventually(check: Callable[[], T | None], what: str = "", timeout: float = PATIENCE) -> T:
    """The first true value that `check` gives."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := check()):
        assert time.monotonic() < deadline, f"waited {timeout:.0f} s for {what or check}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return value


def http_get(url: str) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=PATIENCE) as reply:
        return str(reply.read().decode())


class Process:
    """A program in the background, with its two outputs in files."""

    def __init__(
        self, words: list[str], logs: Path, env: Mapping[str, str] | None = None, **popen: Any
    ) -> None:
        self.words, self.env, self.popen_options = words, env, popen
        self.out_path, self.err_path = logs.with_suffix(".out"), logs.with_suffix(".err")
        self.start()

    def start(self) -> None:
        """Also starts it again after `stop` or `kill`. Standard output begins anew."""
        with self.out_path.open("wb") as out, self.err_path.open("ab") as err:
            self.popen = subprocess.Popen(
                self.words,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=self.env,
                start_new_session=True,
                **self.popen_options,
            )

    @property
    def stdout(self) -> str:
        return self.out_path.read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self.err_path.read_text(errors="replace")

    def wait_until(self, check: Callable[[], T | None], what: str) -> T:
        """Like `eventually`, but fails at once if the program has ended."""

        def check_alive() -> T | None:
            ended = self.popen.poll() is not None
            value = check()
            assert value or not ended, f"ended before {what}:\n{self.stderr[-4000:]}"
            return value

        return eventually(check_alive, what)

    def wait_for_text(self, text: str) -> None:
        self.wait_until(lambda: text in self.stdout or text in self.stderr, repr(text))

    def wait(self, timeout: float = PATIENCE) -> int:
        return self.popen.wait(timeout)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.popen.send_signal(how)
        try:
            return self.wait(30)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()


class Berth:
    """The command line, in a home folder of its own and pointed at one server."""

    def __init__(self, sandbox: "Sandbox", env: Mapping[str, str]) -> None:
        self.sandbox, self.env = sandbox, dict(env)

    def with_env(self, **env: str) -> "Berth":
        return Berth(self.sandbox, self.env | env)

    def run(
        self, *words: object, code: int | None = 0, stdin: str = "", timeout: float = 2 * PATIENCE
    ) -> subprocess.CompletedProcess[str]:
        """Asserts the exit code, unless `code` is None."""
        done = subprocess.run(
            [BINARY, *map(str, words)],
            input=stdin,
            env=self.env,
            cwd=self.sandbox.folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        assert code in (None, done.returncode), (
            f"{words} exited {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-4000:]}"
        )
        return done

    def json(self, *words: object, code: int | None = 0, timeout: float = 2 * PATIENCE) -> Any:
        end = words.index("--") if "--" in words else len(words)
        done = self.run(*words[:end], "-o", "json", *words[end:], code=code, timeout=timeout)
        return json.loads(done.stdout)

    def error(self, *words: object, stdin: str = "") -> str:
        """What a command that must be refused says."""
        done = self.run(*words, code=None, stdin=stdin)
        assert done.returncode in (1, 2), f"{words} exited {done.returncode}: {done.stderr}"
        return done.stderr

    def type_into(self, *words: str, keys: str) -> int:
        """Runs it at a terminal, and gives its exit code."""
        ours, theirs = pty.openpty()
        streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        try:
            os.write(ours, keys.encode())
            return subprocess.call([BINARY, *words], env=self.env, timeout=4 * PATIENCE, **streams)
        finally:
            os.close(ours)
            os.close(theirs)

    def start(self, *words: object, **popen: Any) -> Process:
        return self.sandbox.start(BINARY, *words, env=self.env, **popen)

    def submit(self, path: Path, *flags: object) -> list[str]:
        return [job["id"] for job in self.json("submit", path, *flags)]

    def state(self, job_id: str) -> str:
        return str(self.json("jobs", job_id)[0]["state"])

    def wait_for_state(self, job_id: str, state: str) -> None:
        eventually(lambda: self.state(job_id) == state, f"job {job_id} to be {state}")


class Server(Berth):
    """`berth up` or `berth server`, and the command line pointed at it."""

    def __init__(self, sandbox: "Sandbox", *words: object, env: Mapping[str, str] = {}) -> None:
        self.port, self.http_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://127.0.0.1:{self.http_port}"
        super().__init__(sandbox, sandbox.berth.env | dict(env) | {"BERTH_SERVER": self.address})
        self.process = self.start(*words, "--port", self.port, "--http-port", self.http_port)
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        self.process.wait_until(lambda: "is ready" in self.process.stdout, "it was ready")

    def restart(self) -> None:
        """After `process.kill()` or `process.stop()`: the same data and ports."""
        self.process.start()
        self.wait_until_ready()

    def executor(self, *flags: object) -> Process:
        return self.start("executor", *flags)

    def wait_for_nodes(self, count: int) -> None:
        eventually(lambda: len(self.json("nodes")) >= count, f"{count} nodes")

    def get(self, path: str) -> str:
        return http_get(self.url + path)


def postgres_program(name: str) -> str:
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name))
    return str(versions[-1] / name) if versions else require_program(name)


class Postgres:
    """A private Postgres on a Unix socket."""

    def __init__(self, standby_of: "Postgres | None" = None) -> None:
        # Not under pytest's folder, which is closed to the user that root must become.
        self.folder = Path(tempfile.mkdtemp(prefix="berth-pg-"))
        self.as_owner: dict[str, Any] = {"cwd": self.folder}
        if os.geteuid() == 0:
            owner = pwd.getpwnam("nobody")
            os.chown(self.folder, owner.pw_uid, owner.pw_gid)
            self.as_owner |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        setup = [postgres_program("initdb"), "-U", "berth", "-Atrust", "-EUTF8", "--no-locale"]
        if standby_of:
            setup = [postgres_program("pg_basebackup"), "-Rcfast", "-d", standby_of.url("postgres")]
        subprocess.run(
            [*setup, "-Ddata", "--no-sync"], check=True, capture_output=True, **self.as_owner
        )
        words = [postgres_program("postgres"), "-D", "data", "-h", "", "-k", str(self.folder)]
        self.process = Process([*words, "-p", "5432"], self.folder / "log", **self.as_owner)
        self.databases = 0
        self.wait_until_ready()

    def url(self, database: str) -> str:
        return f"postgresql://berth@/{database}?host={self.folder}&port=5432"

    def wait_until_ready(self) -> None:
        probe = [postgres_program("pg_isready"), "-q", "-d", self.url("postgres")]
        self.process.wait_until(lambda: subprocess.call(probe) == 0, "Postgres was ready")

    def sql(self, url: str, statement: str) -> list[str]:
        """One line for each row, with `|` between the columns."""
        words = [postgres_program("psql"), "-XAtq", "-d", url, "-c", statement]
        return subprocess.check_output(words, text=True).splitlines()

    def new_database(self) -> str:
        """The URL of an empty database."""
        self.databases += 1
        self.sql(self.url("postgres"), f"CREATE DATABASE test{self.databases}")
        return self.url(f"test{self.databases}")

    def stop(self) -> None:
        self.process.stop(signal.SIGQUIT)

    def restart(self) -> None:
        self.process.start()
        self.wait_until_ready()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)


class Sandbox:
    """A folder and the programs started in it, which `close` stops, newest first."""

    def __init__(self, folder: Path) -> None:
        if not BINARY.exists():
            missing(f"{BINARY} (scripts/build makes it)")
        self.folder = folder
        self.processes: list[Process] = []
        self.home = folder / "home"
        self.home.mkdir()
        foreign = ("BERTH_", "XDG_", "KUBE", "PG")
        env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        # Never the default address, where the developer's own server may listen.
        nowhere = f"127.0.0.1:{free_port()}"
        self.berth = Berth(self, env | {"HOME": str(self.home), "BERTH_SERVER": nowhere})

    def write(self, name: str, content: object) -> Path:
        """Text as it is, and anything else as JSON."""
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return path

    def start(self, *words: object, env: Mapping[str, str] | None = None, **popen: Any) -> Process:
        logs = self.folder / f"process-{len(self.processes)}"
        options = {"cwd": self.folder} | popen
        self.processes.append(Process(list(map(str, words)), logs, env, **options))
        return self.processes[-1]

    def up(self, *flags: object, data: Path | None = None) -> Server:
        postgres_program("initdb")
        return Server(self, "up", "--data", data or self.folder / "data", *flags)

    def server(self, database_url: str, *flags: object) -> Server:
        return Server(self, "server", *flags, env={"BERTH_DATABASE_URL": database_url})

    def close(self) -> None:
        stuck = []
        for process in reversed(self.processes):
            try:
                process.stop()
            except subprocess.TimeoutExpired:
                stuck.append(process.words)
            # pytest shows this only for a test that failed.
            print(f"--- {' '.join(process.words)}\n{process.stderr[-4000:]}")
        assert not stuck, f"ignored SIGTERM: {stuck}"
