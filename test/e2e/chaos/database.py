"""Postgres as a primary and a synchronous standby, on loopback ports."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import Process, eventually, free_port, postgres_program


class Node:
    def __init__(self, folder: Path, as_owner: dict[str, Any]) -> None:
        self.folder, self.as_owner = folder, as_owner
        self.port = free_port()
        self.process: Process | None = None

    def run(self, program: str, *words: object) -> None:
        command = [postgres_program(program), *map(str, words)]
        subprocess.run(command, check=True, capture_output=True, **self.as_owner)

    def ask(self, query: str) -> str:
        """Empty if the server does not answer."""
        url = f"postgresql://berth@127.0.0.1:{self.port}/postgres?connect_timeout=5"
        words = [postgres_program("psql"), "-XAtq", "-d", url, "-c", query]
        return subprocess.run(words, capture_output=True, text=True).stdout.strip()

    def start(self) -> None:
        words = [postgres_program("postgres"), "-D", str(self.folder), "-p", str(self.port)]
        words += ["-h", "127.0.0.1", "-k", "", "-c", "synchronous_standby_names=*"]
        words += ["-c", "wal_keep_size=1GB", "-c", "wal_retrieve_retry_interval=100ms"]
        self.process = Process(words, self.folder, **self.as_owner)
        self.process.wait_until(lambda: self.ask("SELECT 1"), "Postgres was ready")

    def signal_all(self, number: signal.Signals) -> None:
        """Each child of the postmaster has a process group of its own."""
        if self.process is None or self.process.popen.poll() is not None:
            return
        pid = self.process.popen.pid
        os.kill(pid, number)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), number)

    def crash(self) -> None:
        """No checkpoint is written, and no client is told how its commit went."""
        self.signal_all(signal.SIGCONT)
        if self.process:
            self.process.stop(signal.SIGQUIT)

    def follow(self, primary: "Node") -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        source = ("-h", "127.0.0.1", "-p", primary.port, "-U", "berth")
        self.run("pg_basebackup", *source, "-D", self.folder, "-R", "-N", "-c", "fast")
        self.start()


class Database:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="berth-pg-"))
        as_owner: dict[str, Any] = {"cwd": self.folder}
        if os.geteuid() == 0:
            owner = pwd.getpwnam("nobody")
            os.chown(self.folder, owner.pw_uid, owner.pw_gid)
            as_owner |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        self.nodes = [Node(self.folder / name, as_owner) for name in "ab"]
        self.primary, self.standby = self.nodes

    def start(self) -> None:
        setup = ("-U", "berth", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.primary.run("initdb", "-D", self.primary.folder, *setup)
        self.primary.start()
        self.standby.follow(self.primary)
        self.wait_until_in_step()

    def wait_until_in_step(self) -> None:
        query = "SELECT state, sync_state FROM pg_stat_replication"
        eventually(lambda: "streaming|sync" in self.primary.ask(query), "a synchronous standby")

    def fail_over(self) -> None:
        """Commits wait until the old primary has been rebuilt as the standby."""
        self.wait_until_in_step()
        self.primary.crash()
        self.primary, self.standby = self.standby, self.primary
        assert self.primary.ask("SELECT pg_promote()") == "t"
        self.standby.follow(self.primary)

    def close(self) -> None:
        for node in self.nodes:
            node.crash()
        shutil.rmtree(self.folder)
