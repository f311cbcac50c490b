"""The view that tries a job file, in Chromium."""

import json
import re
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, Page, expect

from browser import browser, card, cells, open_page, rows, sign_in
from harness import ROOT, Postgres, Sandbox, Server
from specs import Object, gang, job, job_file, node, node_list

__all__ = ["browser"]

PASSWORD = "open sesame"


@pytest.fixture(scope="module")
def server(module_sandbox: Sandbox, postgres: Postgres) -> Server:
    """16 free GPUs on two nodes. Ada may submit to `default` and `vision`, and Bo to nothing."""
    users = {name: {"password": PASSWORD, "groups": [name]} for name in ("ada", "bo")}
    auth = {
        "basicAuth": {"users": users},
        "permissionGroupMapping": {"create_queue": ["ada"], "execute_jobs": ["ada"]},
        "executorNames": {"ada": ["*"]},
    }
    config = module_sandbox.write("config.json", {"auth": auth})
    server = module_sandbox.server(postgres.new_database(), "--config", config)
    server.env |= {"BERTH_USER": "ada", "BERTH_PASSWORD": PASSWORD}
    nodes = [node(name, "gpu", 32, "256Gi", gpus=8) for name in ("a", "b")] + [node("c", "cpu")]
    file = module_sandbox.write("nodes.json", node_list(*nodes))
    server.executor("--backend", "simulated", "--name", "site", "--nodes", file)
    for queue in ("default", "vision"):
        server.run("queue", "create", queue)
    server.wait_for_nodes(3)
    return server


@pytest.fixture
def page(browser: Browser, server: Server) -> Iterator[Page]:
    with open_page(browser, server.url) as opened:
        opened.goto("/ui/where")
        sign_in(opened, "ada", PASSWORD)
        yield opened


def documents(*files: Object) -> str:
    """Each on a line of its own: 1, 3, 5 and so on."""
    return "\n---\n".join(map(json.dumps, files))


def check(page: Page, text: str) -> None:
    page.get_by_label("Job file").fill(text)
    page.get_by_label("Job file").press("Control+Enter")


def test_each_kind_of_file_gets_its_verdicts(page: Page) -> None:
    page.get_by_role("button", name="Check").click()
    expect(card(page, "Job 1 (train)")).to_contain_text("would start now")
    expect(rows(page, "Verdicts")).to_have_text(["gpufits", re.compile("cpuno.*needs")])

    examples = (ROOT / "examples/jobs.yaml").read_text()
    check(page, examples.replace("clientId: big", "clientid_: big"))
    expect(card(page, "Job 1 (preprocess)")).to_contain_text("would start now")
    expect(page.get_by_text("clientid_").last).to_contain_text("job file:")

    check(page, "#!/bin/sh\n#SBATCH --job-name=scan --array=1-3 --mail-type=END\ntrue\n")
    expect(card(page, "Job 1 (scan)")).to_contain_text("3 of its 3 tasks would start")
    expect(page.get_by_text("cannot be submitted")).to_contain_text("image")
    expect(page.get_by_text("--mail-type").last).to_contain_text("job file:2")

    check(page, "jobs:\n- podSpec:\n    containers: 7\n")
    expect(page.get_by_role("alert")).to_contain_text("job file:3")


def test_a_files_documents_share_the_room(page: Page, server: Server) -> None:
    whole_node = job(gpus=8)
    text = documents(
        job_file(whole_node, job_set="one"),
        job_file(whole_node, job_set="two"),
        job_file(whole_node, queue="vision"),
    )
    check(page, text)
    expect(page.get_by_role("status")).to_have_text("1 job would wait. 2 jobs would start now.")
    expect(card(page, "Job 2")).to_contain_text("would wait")

    outcomes = server.json("submit", server.sandbox.write("three.yaml", text), "--dry-run")
    assert [each["would_start"] for each in outcomes] == [True, False, True]
    assert {outcomes[0]["node"], outcomes[2]["node"]} == {"a", "b"}


def test_a_gang_and_a_parent_may_be_in_other_documents(page: Page) -> None:
    member = job(gpus=8, annotations=gang("pair", 2), name="train")
    check(page, documents(job_file(member), job_file(member), job_file(job(after="train"))))
    expect(card(page, "Gang pair")).to_contain_text("On 2 nodes in pool gpu")
    assert sorted(cells(page, "Jobs", 2).all_inner_texts()) == ["site/a", "site/b"]
    expect(card(page, "Job 3")).to_contain_text("It depends on train.")


@pytest.mark.parametrize(
    ("faulty", "said"),
    [
        (job(pod={"priorityClassName": "royal"}), "royal"),
        (job(after="nobody"), "nobody"),
        (job(annotations=gang("pair", 3)), "pair"),
    ],
    ids=["class", "parent", "gang"],
)
def test_an_error_against_the_sites_rules_names_the_line(
    page: Page, server: Server, faulty: Object, said: str
) -> None:
    text = documents(job_file(job(annotations=gang("pair", 2))), job_file(faulty))
    check(page, text)
    expect(page.get_by_role("alert")).to_contain_text(re.compile(f"^job file:3: .*{said}"))
    page.get_by_role("button", name="line 3").click()
    selected = "(box) => box.value.slice(box.selectionStart, box.selectionEnd)"
    assert page.get_by_label("Job file").evaluate(selected) == text.splitlines()[2]
    file = server.sandbox.write("faulty.yaml", text)
    assert "faulty.yaml:3: " in server.error("submit", file, "--dry-run")


def test_rejections_come_first_and_are_never_hidden(page: Page) -> None:
    fitting = [job(annotations=gang(f"g{number}", 2)) for number in range(55) for _ in range(2)]
    too_large = [job(cpu=100 + number) for number in range(55)]
    check(page, documents(job_file(*fitting, *too_large)))
    verdicts = page.locator("section .heading .badge")
    expect(verdicts).to_have_text(["would be rejected"] * 55 + ["would start now"] * 50)
    page.get_by_role("button", name="Show 5 more verdicts").click()
    expect(verdicts).to_have_count(110)


def test_jobs_that_may_not_be_submitted_get_only_their_pools(page: Page) -> None:
    page.get_by_role("button", name="Sign out").click()
    sign_in(page, "bo", PASSWORD)
    check(page, documents(job_file(job(gpus=8)), {"jobs": [job(gpus=9)]}))
    expect(card(page, "Job 1")).to_contain_text("would fit")
    expect(card(page, "Job 2")).to_contain_text("would be rejected")
    expect(page.locator(".notice")).to_contain_text(["needs the verb submit", "names no queue"])


def test_an_edit_marks_the_answer(page: Page) -> None:
    page.get_by_role("button", name="Check").click()
    expect(card(page, "Job 1 (train)")).to_be_visible()
    page.get_by_label("Job file").press_sequentially("#")
    expect(page.get_by_text("The file has changed")).to_be_visible()
    page.keyboard.press("Backspace")
    expect(page.get_by_text("The file has changed")).to_be_hidden()


def test_the_file_waits_for_its_author_alone(page: Page) -> None:
    def let_the_sign_in_expire() -> None:
        page.route("**/dry-run-file", lambda route: route.fulfill(status=401, json={}), times=1)
        page.get_by_role("button", name="Check").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")

    file = page.get_by_label("Job file")
    file.fill("my secret plan")
    page.get_by_role("link", name="Pools").click()
    page.go_back()
    expect(file).to_have_value("my secret plan")

    let_the_sign_in_expire()
    sign_in(page, "bo", PASSWORD)
    expect(file).to_have_value(re.compile("^queue: default"))
    let_the_sign_in_expire()
    sign_in(page, "ada", PASSWORD)
    expect(file).to_have_value("my secret plan")

    page.get_by_role("button", name="Sign out").click()
    assert "secret" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    sign_in(page, "ada", PASSWORD)
    expect(file).to_have_value(re.compile("^queue: default"))
