"""Several servers on one database: any of them answers any call, and clients follow the leader."""

import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from certificates import Authority
from harness import PATIENCE, Postgres, Sandbox, Server, eventually, free_port
from metrics import read_samples
from scripted import Client, PollingExecutor, StreamingExecutor, wire_job, wire_node
from specs import gang, job, job_file
from tcp_proxy import TcpProxy
from wire import Api, basic

CREATE = "api.Submit.CreateQueue"
SLEEPERS = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


def start(sandbox: Sandbox, url: str, count: int, config: Any = None) -> list[Server]:
    """The first is the leader."""
    path = sandbox.write("config.json", config or {})
    return [sandbox.server(url, "--config", path) for _ in range(count)]


def slow_inserts(table: str) -> str:
    return f"""CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
                 AS 'BEGIN PERFORM pg_sleep(1.2); RETURN NULL; END';
               CREATE TRIGGER slow BEFORE INSERT ON {table} EXECUTE FUNCTION slow()"""


def leads(server: Server) -> bool:
    return read_samples(server, "berth_leader")[0][1] == 1


def is_ready(api: Api) -> bool:
    return api.http("GET", "/readyz").status == 200


def test_a_standby_is_ready_and_answers_every_method_as_the_leader_does(
    sandbox: Sandbox, database: str
) -> None:
    leader, standby = map(Client, start(sandbox, database, 2))
    assert is_ready(standby) and leads(leader.server) and not leads(standby.server)
    check = health_pb2_grpc.HealthStub(standby.channel).Check
    eventually(lambda: check(health_pb2.HealthCheckRequest()).status == 1, "SERVING")
    for name in leader.contract.methods:
        direct, relayed = leader.grpc(name), standby.grpc(name)
        assert (relayed.code, relayed.error) == (direct.code, direct.error), name
        assert relayed.code != "UNAVAILABLE", name


def test_a_job_lives_its_whole_life_through_a_standby(sandbox: Sandbox, database: str) -> None:
    _, server = start(sandbox, database, 2)
    standby = Client(server)
    executor = StreamingExecutor(standby, wire_node("n", cpu=1))
    server.wait_for_nodes(1)
    request = {"queue": "q", "jobSetId": "s", "jobRequestItems": [job(cpu=1)]}
    assert standby.rest("berth.v1.Jobs.DryRun", request).reply["outcomes"][0]["wouldStart"]
    first = standby.rest("api.Submit.SubmitJobs", request).reply["jobResponseItems"][0]["jobId"]
    [run] = executor.leases()
    executor.report(run, "RUNNING")

    [member] = standby.submit(wire_job(annotations=gang("g", 2)))
    assert "1 of 2" in server.run("why", member).stdout
    assert standby.call("berth.v1.Pools.AssignPools", job_ids=[member])["assignments"]
    executor.report(run, "SUCCEEDED")
    assert standby.kinds(first) == ["submitted", "queued", "leased", "running", "succeeded"]

    executor.close()
    standby.call("berth.v1.Clusters.Cordon", cluster="c")
    standby.submit(wire_job())
    assert PollingExecutor(standby).leases()


def test_a_new_queue_can_be_watched_on_a_standby_at_once(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    _, standby = map(Client, start(sandbox, database, 2))
    # Behind the leader's back, so that the standby is never told.
    postgres.sql(database, "INSERT INTO queues SELECT 'new', definition FROM queues")
    assert standby.grpc("api.Event.GetJobSetEvents", {"queue": "new", "id": "s"}).code == "OK"
    assert standby.grpc("api.Event.GetJobSetEvents", {"queue": "no", "id": "s"}).code == "NOT_FOUND"


def test_live_output_of_any_size_comes_through_a_standby(sandbox: Sandbox, database: str) -> None:
    _, standby = start(sandbox, database, 2)
    standby.run("queue", "create", "default")
    standby.executor("--backend", "process")
    program = "for n in range(30_000): print(n, 'x' * 100)"
    done = standby.run("run", "--", sys.executable, "-c", program)
    assert done.stdout == "".join(f"{n} {'x' * 100}\n" for n in range(30_000))


def test_a_relayed_call_is_checked_and_audited_as_its_callers(
    sandbox: Sandbox, database: str
) -> None:
    audit_log = sandbox.folder / "audit.jsonl"
    users = {"ann": {"password": "a", "groups": ["admins"]}, "bob": {"password": "b"}}
    rights = {"create_queue": ["admins"], "submit_any_jobs": ["admins"]}
    auth = {"basicAuth": {"users": users}, "permissionGroupMapping": rights}
    servers = start(sandbox, database, 2, {"auth": auth | {"auditLog": str(audit_log)}})
    leader, standby = map(Api, servers)
    queue, ann = {"name": "q", "priorityFactor": 1}, basic("ann", "a")
    for call in (standby.grpc, standby.rest):
        codes = [call(CREATE, queue, who).code for who in ("", basic("bob", "b"), ann)]
        assert codes == ["UNAUTHENTICATED", "PERMISSION_DENIED", "OK"]
    assert standby.rest(CREATE, queue, "Basic é").code == "UNAUTHENTICATED"

    connection = standby.connection()
    request = {"queue": "q", "jobSetId": "s", "jobRequestItems": [job()]}
    connection.request("POST", "/v1/job/submit", json.dumps(request), {"Authorization": ann})
    assert connection.getresponse().status == 200
    records = [json.loads(line) for line in audit_log.read_text().splitlines()]
    assert [record["user"] for record in records] == ["bob", "ann", "bob", "ann", "ann"]
    assert records[-1]["peer"] == "{}:{}".format(*connection.sock.getsockname())
    assert leader.grpc("berth.v1.Jobs.ListJobs", auth=ann).reply["jobs"][0]["owner"] == "ann"

    # Without the leader's secret, nobody can name another address as theirs.
    claim = [("authorization", ann), ("berth-relay", "guess 192.0.2.1:1")]
    with pytest.raises(grpc.RpcError, match="not the leader"):
        leader.channel.unary_unary("/api.Submit/CreateQueue")(b"", metadata=claim)


def test_replicas_trust_each_others_certificates_and_no_other(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    authority, to_leader = Authority(sandbox.folder), TcpProxy(0)

    def replica(name: str, *flags: object) -> Api:
        certificate, key = authority.issue(name)
        tls = {"enabled": True, "certPath": str(certificate), "keyPath": str(key)}
        config = sandbox.write(f"{name}.json", {"grpc": {"tls": tls}, "leaderLease": "3s"})
        return Api(sandbox.server(url, "--config", config, *flags), authority.file)

    with closing(to_leader):
        url = postgres.new_database()
        stranger = replica("stranger")
        url = database
        leader = replica("leader", "--advertise", to_leader.address)
        to_leader.target_port = leader.server.port
        standby, queue = replica("standby"), {"name": "q", "priorityFactor": 1}
        assert standby.grpc(CREATE, queue).code == "OK"

        renewed, _ = authority.issue("leader")
        published = "SELECT certificate FROM leader_contact"
        eventually(lambda: renewed.read_text().split()[-3] in postgres.sql(database, published))
        to_leader.cut()
        eventually(lambda: standby.grpc(CREATE, queue).code == "OK")

        # Had the stranger been trusted, it would have answered that it is not the leader.
        to_leader.target_port = stranger.server.port
        to_leader.cut()
        eventually(lambda: "does not answer" in standby.grpc(CREATE, queue).error)
        assert not is_ready(standby)


def test_executors_are_relayed_between_their_own_ports(sandbox: Sandbox, database: str) -> None:
    ports = [free_port(), free_port()]
    _, standby = (sandbox.server(database, "--executor-port", port) for port in ports)
    standby.executor("--backend", "process", "--server", f"127.0.0.1:{ports[1]}")
    standby.wait_for_nodes(1)


def test_a_leader_that_stops_hands_over_without_waiting_for_its_lease(
    sandbox: Sandbox, database: str
) -> None:
    leader, *standbys = start(sandbox, database, 3, {"leaderLease": "1h"})
    clients = [Client(server) for server in standbys]
    watches = [client.watch() for client in clients]
    assert leader.process.stop() == 0
    for client in clients:
        client.server.run(
            "submit", sandbox.write("job.json", job_file(job(), queue="q", job_set="s"))
        )
    assert sorted(map(leads, standbys)) == [False, True]
    for watch in watches:
        kinds = [next(iter(next(watch)["message"])) for _ in range(4)]
        assert kinds == ["submitted", "queued"] * 2


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_job_and_the_commands_that_follow_it_outlive_the_leader(
    sandbox: Sandbox, database: str, blow: signal.Signals
) -> None:
    leader, standby = start(sandbox, database, 2, {"leaderLease": "3s"})
    berth = leader.with_env(BERTH_SERVER=f"{leader.address},{standby.address}")
    berth.run("queue", "create", "default")
    berth.start("executor", "--backend", "process")
    go = sandbox.folder / "go"
    script = f"echo before; until [ -e {go} ]; do sleep 0.1; done; echo after; exit 7"
    follower = berth.start("run", "--", "sh", "-c", script)
    follower.wait_for_text("before\n")

    leader.process.popen.send_signal(blow)
    try:
        [second] = berth.submit(sandbox.write("job.json", job_file(job())))
        go.touch()
        assert (follower.wait(), follower.stdout) == (7, "before\nafter\n")
        standby.wait_for_state(second, "succeeded")
    finally:
        leader.process.popen.send_signal(signal.SIGCONT)
    if blow == signal.SIGSTOP:
        # It wakes believing that it leads, and ends up relaying.
        eventually(lambda: not leads(leader) and is_ready(Api(leader)))
        assert len(leader.json("queue", "list")) == 1


def test_a_leader_that_freezes_in_the_middle_of_a_statement_is_replaced(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    leader, standby = map(Client, start(sandbox, database, 2, {"leaderLease": "3s"}))
    postgres.sql(database, slow_inserts("jobs"))
    # More rows than a socket holds, so that Postgres is left waiting for the rest.
    jobs = [wire_job(external_job_uri="x" * 1000)] * 3000
    with ThreadPoolExecutor() as pool:
        doomed = pool.submit(leader.try_submit, *jobs)
        eventually(lambda: postgres.sql(database, SLEEPERS))
        leader.server.process.popen.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: leads(standby.server), "the standby to lead")
        finally:
            leader.server.process.popen.send_signal(signal.SIGCONT)
        assert doomed.result().code == "UNAVAILABLE"
    assert standby.call("berth.v1.Jobs.CountJobs") == {}


def test_a_call_that_comes_between_two_leaders_waits_for_the_next(
    sandbox: Sandbox, database: str
) -> None:
    with closing(TcpProxy(0)) as to_leader, ThreadPoolExecutor() as pool:
        leader = sandbox.server(database, "--advertise", to_leader.address)
        to_leader.target_port = leader.port
        standby = Client(sandbox.server(database))
        to_leader.target_port = free_port()
        to_leader.cut()
        eventually(lambda: standby.call("api.Submit.Health"))
        waiting = pool.submit(standby.try_submit, wire_job())
        with pytest.raises(TimeoutError):
            waiting.result(1)
        assert is_ready(standby)
        leader.process.stop()
        assert waiting.result(PATIENCE).code == "OK"


def test_a_standby_that_stops_first_passes_on_the_replies_that_it_awaits(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    standby = Client(start(sandbox, database, 2)[1])
    with ThreadPoolExecutor() as pool:
        executor = StreamingExecutor(standby)
        executor.send_batch()
        postgres.sql(database, slow_inserts("queues"))
        write = pool.submit(standby.grpc, CREATE, {"name": "late", "priorityFactor": 1})
        eventually(lambda: write.done() or postgres.sql(database, SLEEPERS))
        assert standby.server.process.stop() == 0
        assert write.result().code == "OK"
        assert executor.replies.code().name == "UNAVAILABLE"


def test_a_standby_that_reaches_the_wrong_server_is_not_ready_and_says_why(
    sandbox: Sandbox, database: str
) -> None:
    port, http_port = free_port(), free_port()
    sandbox.server(database, "--advertise", f"127.0.0.1:{port}")
    ports = ("--port", port, "--http-port", http_port)
    standby = sandbox.berth.start("server", "--database", database, *ports)
    standby.wait_for_text("relaying to the leader")
    berth = sandbox.berth.with_env(BERTH_SERVER=f"127.0.0.1:{port}")
    eventually(lambda: "address of its own with --advertise" in berth.error("queue", "create", "q"))
    assert "is ready" not in standby.stdout


def test_a_standby_without_postgres_is_not_ready_and_refuses_at_once(sandbox: Sandbox) -> None:
    with closing(Postgres()) as postgres:
        clients = [Client(server) for server in start(sandbox, postgres.new_database(), 2)]
        postgres.stop()
        eventually(lambda: not is_ready(clients[1]))
        refused = clients[1].try_submit(wire_job())
        assert refused.code == "UNAVAILABLE" and "Postgres" in refused.error
        postgres.restart()
        eventually(lambda: all(client.try_submit(wire_job()).code == "OK" for client in clients))


@pytest.mark.parametrize("address", ["http://a", "a:", "a:0", "a:70000", "a b", "0.0.0.0", ":1"])
def test_a_malformed_advertised_address_is_refused(
    sandbox: Sandbox, database: str, address: str
) -> None:
    ports = ("--port", free_port(), "--http-port", free_port())
    said = sandbox.berth.error("server", "--database", database, *ports, "--advertise", address)
    assert f'--advertise: "{address}" is not HOST or HOST:PORT' in said


@pytest.mark.parametrize(
    ("given", "published"),
    [("localhost", "localhost:{}"), ("::1", "[::1]:{}"), ("[::1]:7", "[::1]:7")],
)
def test_the_leader_publishes_the_address_that_it_is_given(
    sandbox: Sandbox, postgres: Postgres, database: str, given: str, published: str
) -> None:
    server = Server(sandbox, "server", "--database", database, env={"BERTH_ADVERTISE": given})
    expected = [published.format(server.port)]
    eventually(lambda: postgres.sql(database, "SELECT address FROM leader_contact") == expected)
