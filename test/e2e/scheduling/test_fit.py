"""Pool assignment against the nodes that kube-scheduler itself chose."""

import json

from harness import Berth, public_data


def test_every_pair_of_job_and_node_agrees_with_kube_scheduler(berth: Berth) -> None:
    folder = public_data("cases/fit")
    expected = json.loads((folder / "expected.json").read_text())
    answers = berth.json("pools", folder / "jobs.json", "--nodes", folder / "nodes.json")
    assert [answer["pools"] for answer in answers] == expected
    assert sum(len(answer["pools"]) + len(answer["reasons"]) for answer in answers) == 2240
