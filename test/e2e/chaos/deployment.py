"""Three replicas and their executors. Every connection between them passes a proxy."""

import json
import signal
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from chaos.checker import RunEnd, RunStart
from chaos.database import Database
from harness import BINARY, Process, Sandbox, eventually, free_port
from specs import node, node_list
from tcp_proxy import TcpProxy


class Replica:
    def __init__(self, sandbox: Sandbox, database: Database, config: object) -> None:
        self.port, self.http_port = free_port(), free_port()
        self.front = TcpProxy(self.port)
        self.to_database = [TcpProxy(node.port) for node in database.nodes]
        hosts = ",".join(proxy.address for proxy in self.to_database)
        url = f"postgresql://berth@{hosts}/postgres?target_session_attrs=read-write"
        self.process = sandbox.berth.start(
            *("server", "--database", url, "--config", config, "--log-format", "json"),
            *("--port", self.port, "--http-port", self.http_port),
            *("--advertise", self.front.address),
        )

    def latest_epoch(self) -> int:
        """Of the terms that it has led."""
        lines = [line for line in self.process.stderr.splitlines() if '"leading"' in line]
        return int(json.loads(lines[-1])["epoch"]) if lines else 0


class Executor:
    def __init__(
        self,
        sandbox: Sandbox,
        name: str,
        servers: list[str],
        *flags: object,
        program: Path = BINARY,
    ) -> None:
        self.name = name
        self.killed_at: list[float] = []
        self.process = sandbox.start(
            *(program, "executor", "--name", name, "--server", ",".join(servers), *flags),
            *("--log-level", "debug", "--log-format", "json"),
            env=sandbox.berth.env,
        )

    def kill(self) -> None:
        self.process.kill()
        self.killed_at.append(time.time())

    def testimony(self) -> tuple[list[RunStart], list[RunEnd]]:
        starts, ends = [], []
        for line in self.process.stderr.splitlines():
            if not line.startswith("{") or '"run"' not in line:
                continue
            entry = json.loads(line)
            at = datetime.fromisoformat(entry["time"].replace("Z", "+00:00")).timestamp()
            if entry["message"] == "starting a run":
                killed = min((kill for kill in self.killed_at if kill >= at), default=None)
                starts.append(RunStart(entry["run"], entry["job"], at, killed))
            elif entry["message"] == "a run ended":
                ends.append(RunEnd(entry["run"], entry["outcome"], at))
        return starts, ends


class Deployment:
    """`steady` is never killed, so its runs must all survive. `host` runs real processes."""

    def __init__(self, sandbox: Sandbox, lease: int, cleanup: ExitStack) -> None:
        self.lease = lease
        self.database = Database()
        cleanup.callback(self.database.close)
        self.database.start()
        cleanup.callback(self._stop, sandbox.processes)

        retries = {"maxRetries": 10_000, "retryBackoff": "100ms", "maxRetryBackoff": "1s"}
        config = sandbox.write("config.json", {"leaderLease": f"{lease}s", "scheduling": retries})
        self.replicas = [Replica(sandbox, self.database, config) for _ in range(3)]
        self.addresses = [replica.front.address for replica in self.replicas]
        for replica in self.replicas:
            replica.process.wait_for_text("is ready")

        nodes = sandbox.write("nodes.json", node_list(*(node(f"n{n}") for n in range(16))))
        simulated = ("--backend", "simulated", "--nodes", nodes)
        real = ("--backend", "process", "--resources", "cpu=2,memory=4Gi")
        kinds = {"steady": simulated, "east": simulated, "west": simulated, "host": real}
        self.executors = [
            Executor(sandbox, name, self.addresses[n:] + self.addresses[:n], *flags)
            for n, (name, flags) in enumerate(kinds.items())
        ]
        # Until a cluster's first report is stored, a job that names it is rightly rejected.
        listing = ("nodes", "--server", self.addresses[0])
        eventually(lambda: len(sandbox.berth.json(*listing)) == 3 * 16 + 1, "all the nodes")
        self.ledger_of_host = sandbox.folder / "processes-started"
        self.ledger_of_host.touch()

    def leader(self) -> Replica:
        eventually(lambda: any(replica.latest_epoch() for replica in self.replicas), "a leader")
        return max(self.replicas, key=Replica.latest_epoch)

    def check_nothing_died(self) -> None:
        replicas = [replica.process for replica in self.replicas]
        for process in replicas + [executor.process for executor in self.executors]:
            code = process.popen.poll()
            assert code is None, f"{process.words} ended with {code}:\n{process.stderr[-3000:]}"

    @staticmethod
    def _stop(processes: list[Process]) -> None:
        for process in processes:
            process.stop(signal.SIGKILL)
