"""What each view of the web page costs the server, beside counting the jobs.

Chromium opens the views, so the calls that are timed are those that the page makes today.
"""

import statistics
import time
import urllib.request
from dataclasses import asdict

from playwright.sync_api import Page, Request, expect, sync_playwright

from benchmark import Benchmark, Figure, Options, Values
from browser import open_page
from busy_site import Landmarks, populate
from deployment import Deployment, deploy
from harness import Sandbox, require_program

ROUNDS, MOST_VS_COUNT = 5, 2
# Paths under /ui. Braces name landmarks.
VIEWS = {
    "pools": ["pools"],
    "clusters": ["clusters"],
    "nodes": [
        *("nodes", "nodes?name=c3/node-49", "nodes?cluster=c3", "nodes?skip=4000"),
        *("nodes/topology", "nodes/c3/node-49", "nodes/maintenance"),
    ],
    "timeline": ["timeline"],
    "queues": ["queues", "queues/details?name=q3"],
    "reports": ["reports"],
    "job": ["jobs/{oldest_job}"],
    "array": ["arrays/{array}"],
    "pipeline": ["jobs/{pipeline_step}"],
    "jobs": ["jobs"],
    "filters": [
        f"jobs?{query}"
        for query in (
            *("queue=q3", "queue=lab", "jobSet=past-3", "queue=q3&jobSet=past-3", "array={array}"),
            *("owner=anonymous", "owner=nobody", "pool=default", "pool=none", "cluster=c3"),
            *("node=node-49", "cluster=c3&node=node-49", "node=none", "hours=24"),
            *(f"state={state}" for state in ("queued", "running", "succeeded", "failed")),
        )
    ],
    "search": [
        f"jobs?search={text}"
        for text in ("{oldest_job}", "{end_of_oldest}", "first", "sweep", "past-3-7", "nothing")
    ],
    "groups": [f"jobs?by={by}" for by in ("queue", "jobSet", "owner", "pool", "cluster", "node")],
}

# A path, and the body if it is a POST.
Call = tuple[str, str | None]
COUNT: Call = ("/berth/v1/jobs/count", "{}")


def calls_of(page: Page, site: Deployment, view: str) -> set[Call]:
    calls: set[Call] = set()
    unanswered: set[Request] = set()

    def note(request: Request) -> None:
        path = request.url.removeprefix(site.server.url)
        # A log's stream has no last byte to wait for.
        if not path.startswith("/ui/") and "follow=true" not in path:
            calls.add((path, request.post_data))
            unanswered.add(request)

    def forget(request: Request) -> None:
        unanswered.discard(request)

    page.on("request", note)
    page.on("requestfinished", forget)
    page.goto(f"/ui/{view}")
    expect(page.get_by_role("heading", level=1)).not_to_have_text("Not found")
    expect(page.locator(".loading")).to_have_count(0)
    while unanswered:
        page.wait_for_event("requestfinished")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.remove_listener("request", note)
    page.remove_listener("requestfinished", forget)
    return calls


def record_calls(site: Deployment, landmarks: Landmarks) -> dict[str, set[Call]]:
    ids = asdict(landmarks) | {"end_of_oldest": landmarks.oldest_job[-8:]}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=require_program("chromium"), args=["--no-proxy-server"]
        )
        with open_page(browser, site.server.url) as page:
            return {
                view: calls_of(page, site, view.format(**ids))
                for views in VIEWS.values()
                for view in views
            }


def seconds_of(site: Deployment, call: Call) -> float:
    path, body = call
    request = urllib.request.Request(site.server.url + path, body.encode() if body else None)
    began = time.monotonic()
    with site.opener.open(request) as reply:
        reply.read()
    return time.monotonic() - began


def time_views(site: Deployment, landmarks: Landmarks) -> tuple[float, dict[str, float]]:
    """The seconds of a count, and of each view's slowest call."""
    calls = record_calls(site, landmarks)
    times: dict[Call, list[float]] = {call: [] for each in calls.values() for call in each}
    counts = []
    for _ in range(ROUNDS):
        for number, call in enumerate(times):
            if number % 10 == 0:
                counts.append(seconds_of(site, COUNT))
            times[call].append(seconds_of(site, call))
    medians = {call: statistics.median(each) for call, each in times.items()}
    slowest = {view: max(medians[call] for call in each) for view, each in calls.items()}
    return statistics.median(counts), slowest


def measure(sandbox: Sandbox, options: Options) -> Values:
    with deploy(sandbox) as site:
        landmarks = populate(site, options)
        jobs = options.scaled(1_000_000)
        assert sum(site.rest(COUNT[0], {})["byState"].values()) == jobs
        groups = site.rest("/berth/v1/jobs/group", {"by": "NODE"})
        assert groups["totalGroups"] == options.scaled(50_000) + 1
        count, seconds = time_views(site, landmarks)
    ratios = {name: max(seconds[view] for view in views) / count for name, views in VIEWS.items()}
    return {
        "worst_view_vs_count": max(ratios.values()),
        "count_milliseconds": 1000 * count,
        **{f"{name}_view_vs_count": ratio for name, ratio in ratios.items()},
    }


BENCHMARK = Benchmark(
    "views",
    [
        Figure("worst_view_vs_count", "A view's slowest call, by counting", at_most=MOST_VS_COUNT),
        Figure("count_milliseconds", "1,000,000 jobs by state, over REST"),
        *(
            Figure(f"{name}_view_vs_count", f"The same for /ui/{views[0]}" + "…" * (len(views) > 1))
            for name, views in VIEWS.items()
        ),
    ],
    measure,
)
