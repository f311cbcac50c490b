"""The page offers a caller what the server would allow, and nothing else."""

import pytest
from playwright.sync_api import Browser, expect

from browser import browser, card, open_page, sign_in
from harness import Postgres, Sandbox, Server
from showcase import PASSWORD, acting_as

__all__ = ["browser"]

# The verbs that the queue `lab` grants to each. Jobs are in `team`, below it.
VERBS = {
    "author": ["submit", "cancel_own", "reprioritize_own"],
    "peer": ["submit", "cancel_own", "reprioritize_own"],
    "canceller": ["cancel"],
    "planner": ["reprioritize"],
    "watcher": ["watch"],
}
# What each may do to the author's job. `admin` owns the queues, and `janitor` has a permission.
OFFERS = {
    "author": {"Cancel…", "Reprioritize…"},
    "peer": set(),
    "canceller": {"Cancel…"},
    "planner": {"Reprioritize…"},
    "watcher": set(),
    "admin": {"Cancel…", "Reprioritize…"},
    "janitor": {"Cancel…"},
}


@pytest.fixture(scope="module")
def server(module_sandbox: Sandbox, postgres: Postgres) -> Server:
    users = {name: {"password": PASSWORD, "groups": [name]} for name in OFFERS}
    granted = {"create_queue": ["admin"], "cancel_any_jobs": ["janitor"]}
    config = {"auth": {"basicAuth": {"users": users}, "permissionGroupMapping": granted}}
    made = module_sandbox.server(
        postgres.new_database(), "--config", module_sandbox.write("config.json", config)
    )
    grants = [
        {"subjects": [{"kind": "User", "name": user}], "verbs": verbs}
        for user, verbs in VERBS.items()
    ]
    lab = module_sandbox.write("lab.json", {"kind": "Queue", "name": "lab", "permissions": grants})
    acting_as(made, "admin").run("queue", "create", "-f", lab)
    acting_as(made, "admin").run("queue", "create", "team", "--parent", "lab")
    return made


@pytest.mark.parametrize("user", OFFERS)
def test_a_job_offers_just_what_the_server_allows(
    browser: Browser, server: Server, user: str
) -> None:
    job_id = acting_as(server, "author").run("run", "-d", "-q", "team", "--", "true").stdout.strip()
    with open_page(browser, server.url) as page:
        page.goto(f"/ui/jobs/{job_id}")
        with page.expect_response(lambda reply: reply.url.endswith("/rights") and reply.ok):
            sign_in(page, user, PASSWORD)
        expect(card(page, "Why it waits")).to_contain_text("No executor")
        for label in ("Cancel…", "Reprioritize…"):
            expect(page.get_by_role("button", name=label)).to_have_count(int(label in OFFERS[user]))

    for label, words in (
        ("Reprioritize…", ["reprioritize", "--priority", "3"]),
        ("Cancel…", ["cancel"]),
    ):
        done = acting_as(server, user).run(*words, job_id, code=None)
        assert (done.returncode == 0) == (label in OFFERS[user]), done.stderr
