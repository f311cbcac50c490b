"""What can go wrong. Each fault does its harm, yields while it lasts, and then repairs it."""

import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from chaos.deployment import Deployment, Replica
from harness import Process
from tcp_proxy import TcpProxy

Harm = AbstractContextManager[None]


@contextmanager
def ended(process: Process, how: signal.Signals) -> Iterator[None]:
    process.popen.send_signal(how)
    yield
    code = process.wait()
    assert code == (0 if how == signal.SIGTERM else -how), f"{process.words} exited {code}"
    process.start()


@contextmanager
def paused(send: Callable[[signal.Signals], None]) -> Iterator[None]:
    send(signal.SIGSTOP)
    yield
    send(signal.SIGCONT)


@contextmanager
def stalled(*proxies: TcpProxy) -> Iterator[None]:
    for proxy in proxies:
        proxy.stall()
    yield
    for proxy in proxies:
        proxy.flow()


@contextmanager
def cut(*proxies: TcpProxy) -> Iterator[None]:
    # A short stall first, so that the cut finds a commit or its answer on the way.
    with stalled(*proxies):
        time.sleep(0.05)
        for proxy in proxies:
            proxy.cut()
    yield


@contextmanager
def around(harm: Callable[[], None], repair: Callable[[], None] = lambda: None) -> Iterator[None]:
    harm()
    yield
    repair()


@contextmanager
def crashed_and_restarted(site: Deployment) -> Iterator[None]:
    site.database.primary.crash()
    site.database.primary.start()
    yield


@dataclass(frozen=True)
class Fault:
    name: str
    weight: int
    begin: Callable[[Deployment, random.Random], Harm]
    # It lasts until a write succeeds again, and the time until then is measured.
    forces_failover: bool = False


def standby_of(site: Deployment, dice: random.Random) -> Replica:
    leader = site.leader()
    return dice.choice([replica for replica in site.replicas if replica is not leader])


def kill_executor(site: Deployment, dice: random.Random) -> Harm:
    executor = dice.choice([each for each in site.executors if each.name != "steady"])
    return around(executor.kill, executor.process.start)


def isolate(replica: Replica) -> Harm:
    return stalled(replica.front, *replica.to_database)


# One of these at a time. A fault of the second list may come on top of it.
MAIN_FAULTS = [
    Fault("leader killed", 8, lambda s, _: ended(s.leader().process, signal.SIGKILL), True),
    Fault("leader stopped", 5, lambda s, _: ended(s.leader().process, signal.SIGTERM), True),
    Fault("leader frozen", 2, lambda s, _: paused(s.leader().process.popen.send_signal), True),
    Fault("leader partitioned", 2, lambda s, _: isolate(s.leader()), True),
    Fault("leader's sessions cut", 6, lambda s, _: cut(*s.leader().to_database), True),
    Fault("Postgres crashed", 2, lambda s, _: crashed_and_restarted(s), True),
    Fault("Postgres failed over", 3, lambda s, _: around(s.database.fail_over), True),
    Fault("Postgres frozen", 2, lambda s, _: paused(s.database.primary.signal_all)),
    Fault("leader's sessions stalled", 2, lambda s, _: stalled(*s.leader().to_database)),
    Fault("standby killed", 3, lambda s, d: ended(standby_of(s, d).process, signal.SIGKILL)),
    Fault("standby stopped", 2, lambda s, d: ended(standby_of(s, d).process, signal.SIGTERM)),
    Fault("standby frozen", 2, lambda s, d: paused(standby_of(s, d).process.popen.send_signal)),
]
SIDE_FAULTS = [
    Fault("executor killed", 2, kill_executor),
    Fault(
        "executor frozen", 1, lambda s, d: paused(d.choice(s.executors).process.popen.send_signal)
    ),
    Fault("clients' connections cut", 2, lambda s, d: cut(d.choice(s.replicas).front)),
]


def draw(faults: list[Fault], dice: random.Random) -> Iterator[Fault]:
    """From a shuffled deck rather than at random, so that a short run meets many kinds."""
    while True:
        deck = [fault for fault in faults for _ in range(fault.weight)]
        dice.shuffle(deck)
        yield from deck
