"""Maintenance windows, and cordons on many nodes at once."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from harness import Postgres, Sandbox, Server, eventually
from metrics import read_samples
from specs import Object, job, job_file, node, node_list
from wire import Api

RACKS = {"a1": "a", "a2": "a", "b1": "b", "c1": "c"}


def start_site(sandbox: Sandbox, server: Server) -> Server:
    nodes = [node(name, cpu=1) for name in RACKS]
    for each in nodes:
        each["metadata"]["labels"]["rack"] = RACKS[each["metadata"]["name"]]
    path = sandbox.write("nodes.json", node_list(*nodes))
    server.executor("--backend", "simulated", "--name", "east", "--nodes", path)
    server.run("queue", "create", "default")
    server.wait_for_nodes(len(RACKS))
    return server


@pytest.fixture(scope="module")
def racks(module_sandbox: Sandbox, postgres: Postgres) -> Server:
    return start_site(module_sandbox, module_sandbox.server(postgres.new_database()))


def on_rack(server: Server, rack: str, seconds: int, limit: int, count: int = 1) -> Path:
    pod = {"nodeSelector": {"rack": rack}, "activeDeadlineSeconds": limit}
    jobs = [job(f"sleep {seconds}", cpu=1, pod=pod)] * count
    return server.sandbox.write("jobs.json", job_file(*jobs))


def windows(server: Server) -> dict[str, Object]:
    return {window["name"]: window for window in server.json("maintenance", "list")}


def cordoned(server: Server) -> set[str]:
    return {each["name"] for each in server.json("nodes") if each["cordoned"]}


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def test_a_booked_rack_is_used_until_then_and_empty_on_time(racks: Server) -> None:
    booking = ("--selector", "rack=a", "--from", "7s", "--name", "switch", "--reason", "new switch")
    window = racks.json("cordon", *booking)
    assert (window["nodes"], window["runs_in_the_way"], window["until"]) == (2, 0, None)
    [long] = racks.submit(on_rack(racks, "a", 1, 3600))
    short = racks.submit(on_rack(racks, "a", 1, 3, count=24))
    racks.wait_for_state(short[0], "succeeded")
    why = racks.run("why", long, "-o", "json").stdout
    assert '"maintenance"' in why and "switch" in why

    eventually(lambda: windows(racks)["switch"]["started"], "the window")
    assert [each["runs"] for each in racks.json("nodes", "--selector", "rack=a")] == [0, 0]
    assert {each["state"] for each in racks.json("jobs", long, *short)} == {"succeeded", "queued"}
    assert "in maintenance (switch)" in racks.run("nodes", "a1").stdout
    assert "window switch still holds" in racks.run("uncordon", "a1").stderr
    assert read_samples(racks, "berth_maintenance_starts_in_seconds") == [({"window": "switch"}, 0)]
    [elsewhere] = racks.submit(on_rack(racks, "b", 0, 3600))
    racks.wait_for_state(elsewhere, "succeeded")
    assert racks.state(long) == "queued"

    racks.run("cancel", *[each for each in short if racks.state(each) == "queued"])
    racks.run("maintenance", "change", "switch", "--until", "2s")
    racks.wait_for_state(long, "succeeded")
    assert windows(racks) == {}


def test_a_window_survives_its_leader_and_works_through_a_standby(
    sandbox: Sandbox, postgres: Postgres, database: str
) -> None:
    leader = sandbox.server(database)
    standby = start_site(sandbox, sandbox.server(database))
    planned = standby.json("cordon", "a1", "a2", "--from", "1h", "--until", "2h")
    assert moment(planned["until"]) - moment(planned["from"]) == timedelta(hours=2)
    standby.run("cordon", "c1", "--until", "2s", "--name", "brief")
    stored = "SELECT name FROM maintenance_windows"
    eventually(lambda: postgres.sql(database, stored) == [planned["name"]], "one to be dropped")

    leader.process.kill()
    eventually(lambda: read_samples(standby, "berth_leader")[0][1] == 1, "the standby to lead")
    leader.restart()
    assert windows(leader) == {planned["name"]: planned}
    [long] = leader.submit(on_rack(leader, "a", 0, 7200))
    eventually(lambda: '"maintenance"' in leader.run("why", long, "-o", "json").stdout, "a reason")
    leader.run("maintenance", "withdraw", planned["name"])
    leader.wait_for_state(long, "succeeded")
    assert postgres.sql(database, stored) == []


def test_planning_echoes_the_times_and_warns(racks: Server) -> None:
    [running] = racks.submit(on_rack(racks, "c", 9999, 30 * 86400))
    racks.wait_for_state(running, "running")
    tokyo = racks.with_env(TZ="Asia/Tokyo")
    times = ("--from", "tuesday 08:00", "--until", "18:00")
    said = tokyo.run("cordon", "--cluster", "east", *times, "--name", "site")
    start = moment(windows(racks)["site"]["from"]).astimezone(timezone(timedelta(hours=9)))
    assert f"Tue {start:%F} 08:00 JST" in said.stdout and f"{start:%F} 18:00 JST" in said.stdout
    assert running in said.stderr and "berth maintenance change site --from" in said.stderr
    assert f"maintenance from Tue {start:%F} 08:00 JST (site)" in tokyo.run("nodes").stdout

    changed = racks.run("maintenance", "change", "site", "-l", "rack=z", "--until", "never")
    assert "covers no node" in changed.stderr
    site = windows(racks)["site"]
    assert (site["selector"], site["until"], moment(site["from"])) == ("rack=z", None, start)
    assert "exists" in racks.error("cordon", "a1", "--from", "1h", "--name", "site")
    racks.run("maintenance", "withdraw", "site")
    racks.run("cancel", running)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("cordon a1 --from soonish", "--from: cannot read"),
        ("cordon a1 --from 2001-01-01", "is past"),
        ("cordon a1 --from 2999-01-02 --until 2999-01-01", "not after the start"),
        ("cordon a1 --from 1h --name a/b", "cannot name a window"),
        ("cordon a1 east --from 1h", "nodes or one cluster"),
        ("cordon east/z9 --from 1h", "no node"),
        ("cordon --from 1h", "name a node"),
        ("cordon a1 --name x", "--name is for a window"),
        ("cordon a1 east/z9", "no node"),
        ("cordon a1 -l rack=a", "not both"),
        ("cordon -l rack=z", "no node matches"),
        ("drain -l rack=a,", "selector"),
        ("maintenance change absent --until 1h", "no window"),
        ("maintenance withdraw absent", "no window"),
        ("maintenance requeue absent", "no window"),
    ],
)
def test_a_slip_is_named_and_changes_nothing(racks: Server, words: str, named: str) -> None:
    assert named in racks.error(*words.split())
    assert not windows(racks) and not cordoned(racks)


def test_only_the_jobs_in_a_windows_way_are_requeued(racks: Server) -> None:
    [short], [long], [elsewhere] = (
        racks.submit(on_rack(racks, rack, 9999, limit))
        for rack, limit in (("a", 600), ("a", 86400), ("b", 86400))
    )
    for each in (short, long, elsewhere):
        racks.wait_for_state(each, "running")
    said = racks.run("cordon", "-l", "rack=a", "--from", "1h", "--name", "fans").stderr
    assert "berth maintenance requeue fans" in said

    look = racks.run("maintenance", "requeue", "fans", "--dry-run").stdout
    assert long in look and short not in look and "Would requeue 1 job." in look
    assert racks.state(long) == "running"
    done = racks.json("maintenance", "requeue", "fans")
    assert (done["total"], [each["id"] for each in done["jobs"]]) == (1, [long])
    assert "No job is in the way" in racks.run("maintenance", "requeue", "fans").stdout
    states = [racks.state(each) for each in (short, long, elsewhere)]
    assert states == ["running", "queued", "running"]
    racks.run("cancel", short, long, elsewhere)
    racks.run("maintenance", "withdraw", "fans")


@pytest.mark.parametrize("places", [("c1",), ("-l", "rack=c")])
def test_a_cordon_keeps_its_reason_unless_given_another(
    racks: Server, places: tuple[str, ...]
) -> None:
    racks.run("cordon", "c1", "--reason", "bad fans")
    racks.run("drain", *places)
    assert "bad fans" in racks.run("nodes", "c1").stdout
    racks.run("drain", *places, "--reason", "bad disk")
    assert "bad disk" in racks.run("nodes", "c1").stdout
    racks.run("uncordon", "c1")


def test_a_repeated_request_plans_one_window(racks: Server) -> None:
    api, window = Api(racks), {"scope": {"selector": "rack=b"}, "starts": "2999-01-01T00:00:00Z"}
    first, second = (api.rest("berth.v1.Maintenance.CreateWindow", window).reply for _ in range(2))
    assert first == second and list(windows(racks)) == [first["window"]["name"]]
    assert api.rest("berth.v1.Maintenance.WithdrawWindow", {"name": "window-1"}).code == "OK"


def test_a_window_is_listed_with_the_count_of_the_nodes_that_it_names(racks: Server) -> None:
    api = Api(racks)
    racks.run("cordon", "-l", "rack=a", "--from", "10h", "--name", "moving")

    def move() -> None:
        for rack in "ba" * 100:
            change = {"name": "moving", "scope": {"selector": f"rack={rack}"}}
            assert api.grpc("berth.v1.Maintenance.ChangeWindow", change).code == "OK"

    def list_until_moved(_: int) -> None:
        while not moving.done():
            [listed] = api.grpc("berth.v1.Maintenance.ListWindows").reply["windows"]
            shown = (listed["window"]["scope"]["selector"], int(listed["nodes"]))
            assert shown in {("rack=a", 2), ("rack=b", 1)}

    with ThreadPoolExecutor(4) as threads:
        moving = threads.submit(move)
        list(threads.map(list_until_moved, range(3)))
        moving.result()
    assert api.grpc("berth.v1.Maintenance.WithdrawWindow", {"name": "moving"}).code == "OK"


def test_many_nodes_are_cordoned_drained_and_put_back(racks: Server) -> None:
    racks.run("cordon", "-l", "rack=b", "-l", "rack=c")
    assert cordoned(racks) == {"b1", "c1"}
    jobs = racks.submit(on_rack(racks, "a", 9999, 99999, count=2))
    for each in jobs:
        racks.wait_for_state(each, "running")
    assert "2 runs left" in racks.run("drain", "a1", "a2", "--timeout", "10ms", code=124).stderr
    drained = racks.json("drain", "--selector", "rack=a", "--now")
    assert [place["node"] for place in drained["places"]] == ["a1", "a2"]
    assert (drained["requeued_jobs"], drained["runs"]) == (2, 0)

    racks.run("uncordon", "a1", "east/b1")
    assert cordoned(racks) == {"a2", "c1"}
    racks.run("cordon", "east")
    said = racks.run("uncordon", "-l", "rack=a")
    assert "east/a2." in said.stdout and "cluster east is still cordoned" in said.stderr
    assert "cluster east is still cordoned" in racks.run("uncordon", "a1").stderr
    racks.run("uncordon", "--all")
    for each in jobs:
        racks.wait_for_state(each, "running")
    racks.run("cancel", *jobs)
