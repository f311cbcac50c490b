"""Whole systems: one client and one polling executor drive Berth, and then a peer."""

import json
import os
import re
import select
import socket
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

from benchmark import Benchmark, Figure, LeftOut, Options, Peer, Values, program
from deployment import CLIENT_DEFAULTS, deploy
from harness import Sandbox

SECONDS_BETWEEN_MEMORY_SAMPLES = 1


def process_trees(roots: list[int]) -> dict[int, list[str]]:
    """These and their descendants, each with the fields of its `stat` that follow its name."""
    everyone = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            everyone[int(file.parent.name)] = file.read_text().rpartition(")")[2].split()
    assert everyone.keys() >= set(roots), f"one of the processes {roots} has ended"
    found = list(roots)
    for parent in found:
        found += [pid for pid, stat in everyone.items() if int(stat[1]) == parent]
    return {pid: everyone[pid] for pid in found}


def cpu_seconds(roots: list[int]) -> float:
    """In user and kernel mode, with that of children that have exited."""
    ticks = sum(int(field) for stat in process_trees(roots).values() for field in stat[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def memory_mebibytes(roots: list[int]) -> float:
    """PSS, which counts a shared page once."""
    kibibytes = 0
    for pid in process_trees(roots):
        with suppress(FileNotFoundError, ProcessLookupError):
            summary = Path(f"/proc/{pid}/smaps_rollup").read_text()
            kibibytes += sum(map(int, re.findall(r"^Pss:\s*(\d+)", summary, re.MULTILINE)))
    return kibibytes / 1024


def find_address_problem(address: str) -> str:
    parts = re.fullmatch(r"\[?(.+?)\]?:([0-9]{1,5})", address)
    if not parts or "/" in address or not 0 < int(parts[2]) < 65536:
        return f"{address!r} is not HOST:PORT"
    try:
        socket.create_connection((parts[1], int(parts[2])), timeout=5).close()
    except (OSError, UnicodeError) as error:
        return f"cannot connect to {address} ({error}); start the peer first"
    return ""


def find_pids_problem(pids: str) -> str:
    if not re.fullmatch(r"[0-9]+(,[0-9]+)*", pids):
        return f"{pids!r} is not a list of process ids, such as 310,311"
    for pid in map(int, pids.split(",")):
        try:
            if os.getpid() in process_trees([pid]):
                return f"process {pid} includes this benchmark; name only the peer's processes"
            memory_mebibytes([pid])
        except AssertionError:
            return f"this machine has no process {pid}"
        except PermissionError:
            return f"cannot read the memory of process {pid}; run as its user, or as root"
    return ""


def read_peer(address: str | None, executors: str | None, pids: str | None) -> Peer | None:
    """Raises a ValueError that names the flag at fault."""
    if address is None and executors is None and pids is None:
        return None
    if address is None or pids is None:
        raise ValueError("a peer needs both --peer and --peer-pids")
    executors = address if executors is None else executors
    for flag, value, find_problem in (
        ("--peer-pids", pids, find_pids_problem),
        ("--peer", address, find_address_problem),
        ("--peer-executors", executors, find_address_problem),
    ):
        if problem := find_problem(value):
            raise ValueError(f"{flag}: {problem}")
    return Peer(address, executors, [int(pid) for pid in pids.split(",")])


def drive(sandbox: Sandbox, system: Peer, options: Options) -> Values:
    count = options.scaled(100_000)
    load = {
        # Job sets and client ids are named after it, so they are new too.
        "queues": [f"bench-{uuid.uuid4().hex[:8]}"],
        "job_sets": 10,
        "nodes": options.scaled(1000),
        "warm_up": options.scaled(10_000),
        "count": count,
    }
    file = sandbox.write("polled.json", CLIENT_DEFAULTS | load)
    with subprocess.Popen(
        [program("polled_bench"), system.address, system.executor_address, file],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    ) as driver:
        failure = f"the jobs did not all succeed once at {system.address}"
        assert driver.stdin and driver.stdout and driver.stdout.readline() == b"warm\n", failure
        memory = []
        before = cpu_seconds(system.pids)
        driver.stdin.write(b"\n")
        while not select.select([driver.stdout], [], [], SECONDS_BETWEEN_MEMORY_SAMPLES)[0]:
            memory.append(memory_mebibytes(system.pids))
        used = cpu_seconds(system.pids) - before
        memory.append(memory_mebibytes(system.pids))
        output = driver.stdout.readline()
    assert driver.returncode == 0, failure
    assert used > 0, f"the processes {system.pids} did no work, so they are not {system.address}"
    times = json.loads(output)
    return {
        "jobs_per_second": count / times["seconds"],
        "cpu_microseconds_per_job": 1e6 * used / count,
        "memory_mebibytes": max(memory),
        "driver_microseconds_per_job": 1e6 * times["cpu_seconds"] / count,
    }


def measure(sandbox: Sandbox, options: Options) -> Values:
    if not program("polled_bench").is_file():
        raise LeftOut(f"{program('polled_bench')} is missing")
    with deploy(sandbox) as site:
        pids = [site.server.process.popen.pid, site.postgres.process.popen.pid]
        ours = drive(sandbox, Peer(site.server.address, site.server.address, pids), options)
    values = {f"polled_{key}": value for key, value in ours.items()}
    if not options.peer:
        return values
    theirs = drive(sandbox, options.peer, options)
    return {
        **values,
        **{f"peer_{key}": value for key, value in theirs.items()},
        "system_vs_armada": ours["jobs_per_second"] / theirs["jobs_per_second"],
        "cpu_vs_armada": theirs["cpu_microseconds_per_job"] / ours["cpu_microseconds_per_job"],
        "memory_vs_armada": theirs["memory_mebibytes"] / ours["memory_mebibytes"],
    }


BENCHMARK = Benchmark(
    "polled",
    [
        Figure("polled_jobs_per_second", "Submit to the succeeded event, on Armada's protocol"),
        Figure("polled_cpu_microseconds_per_job", "Of the server and Postgres"),
        Figure("polled_memory_mebibytes", "The peak PSS of the same"),
        Figure("polled_driver_microseconds_per_job", "Processor time of the client and executor"),
    ],
    measure,
    peer_figures=[
        Figure("system_vs_armada", "Our jobs a second, by the peer's", at_least=20),
        Figure("cpu_vs_armada", "The peer's processor time for a job, by ours", at_least=30),
        Figure("memory_vs_armada", "The peer's memory, by ours", at_least=8),
        Figure("peer_jobs_per_second", "With the same client and executor"),
        Figure("peer_cpu_microseconds_per_job", "Of --peer-pids and their descendants"),
        Figure("peer_memory_mebibytes", "The peak PSS of the same"),
        Figure("peer_driver_microseconds_per_job", "Processor time of the client and executor"),
    ],
)
