"""Reports in the web page, against sums that the tests make from the use that they store."""

import csv
import io
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from operator import attrgetter

import pytest
from playwright.sync_api import Browser, Locator, Page, expect

from browser import browser, card, cells, open_page, rows
from harness import Postgres, Sandbox, Server
from past_use import Use, store_past_use
from small_site import MARKUP

__all__ = ["browser"]

FORMULA = '=HYPERLINK("x"), žluť'
USERS = [FORMULA, MARKUP, *["ada", "bo", "chen", "dara", "eli", "fay", "gus"]]
FIRST_DAY = date(2025, 1, 28)
DAYS = [str(FIRST_DAY + timedelta(days)) for days in range(7)]
WEEK = f"/ui/reports?from={DAYS[0]}&to={DAYS[-1]}"
MEASURES = {
    "GPU hours": "gpus",
    "Idle GPU hours": "idle_gpus",
    "CPU hours": "cpus",
    "Memory GiB hours": "memory_gib",
}


def make_uses() -> list[Use]:
    """Also on the days around the week, and none on its third. Hours are at the days' ends."""
    dice = random.Random(1)
    return [
        Use(
            datetime.fromisoformat(f"{FIRST_DAY + timedelta(day)}T{hour}:00Z"),
            dice.choice(["vision", "language", "courses"]),
            user,
            dice.choice(["a100", "l4"]),
            *(dice.randint(least, most) for least, most in ((4, 40), (0, 3), (1, 200), (1, 900))),
        )
        for day in (-1, 0, 1, 3, 4, 5, 6, 7)
        for hour in ("00", "23")
        for user in USERS
    ]


USES = make_uses()
IN_WEEK = [use for use in USES if str(use.hour.date()) in DAYS]


def sums(uses: Iterable[Use], key: Callable[[Use], str], measure: str = "gpus") -> Counter[str]:
    totals: Counter[str] = Counter()
    for use in uses:
        totals[key(use)] += getattr(use, measure)
    return totals


def ranked(totals: Counter[str]) -> list[str]:
    return sorted(totals, key=lambda name: (-totals[name], name))


@pytest.fixture(scope="module")
def site(module_sandbox: Sandbox, postgres: Postgres) -> Server:
    database = postgres.new_database()
    server = module_sandbox.server(database)
    server.run("queue", "create", "research")
    for team in ("vision", "language"):
        server.run("queue", "create", team, "--parent", "research")
    lately = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(days=10)
    store_past_use(postgres, database, [*USES, Use(lately, "vision", "ada", "cpu", 0, 0, 5, 1)])
    return server


@pytest.fixture
def page(browser: Browser, site: Server) -> Iterator[Page]:
    with open_page(browser, site.url) as opened:
        # Here the last hour of a day in UTC is on the next.
        tools = opened.context.new_cdp_session(opened)
        tools.send("Emulation.setTimezoneOverride", {"timezoneId": "Pacific/Auckland"})
        yield opened


def legend(page: Page) -> Locator:
    return page.get_by_role("list", name="Legend").get_by_role("listitem")


def test_the_chart_draws_the_largest_and_sums_the_others(page: Page) -> None:
    page.goto(WEEK + "&by=user")
    expect(card(page, "Over time")).to_contain_text("Days and months are in UTC")
    named = ranked(sums(IN_WEEK, lambda use: use.user))[:6]
    layers = [*named, "3 others"]

    def layer_of(use: Use) -> str:
        return use.user if use.user in named else "3 others"

    def expect_legend(uses: list[Use]) -> None:
        totals = sums(uses, layer_of)
        expect(legend(page)).to_have_text([f"{name}{totals[name]:,}" for name in layers])

    expect_legend(IN_WEEK)
    heights = page.locator(".plot .column").evaluate_all(
        "all => all.map(column => [...column.querySelectorAll('i')].map(i => i.style.height))"
    )
    top = float(page.locator(".plot .rule").last.inner_text())
    page.get_by_role("img", name="GPU hours by user and day").focus()
    for day, drawn in zip(DAYS, heights, strict=True):
        uses = [use for use in IN_WEEK if str(use.hour.date()) == day]
        totals = sums(uses, layer_of)
        assert [float(part.rstrip("%")) / 100 * top for part in drawn] == pytest.approx(
            [totals[name] for name in layers if totals[name]], rel=1e-4
        )
        page.keyboard.press("ArrowRight")
        expect(page.get_by_role("status")).to_contain_text(day)
        expect_legend(uses)
    expect(page.locator("main img")).to_have_count(0)


def test_each_measure_and_grouping_adds_up(page: Page) -> None:
    page.goto(WEEK)
    for (label, measure), by in zip(MEASURES.items(), ["queue", "pool"] * 2, strict=True):
        page.get_by_role("combobox", name="By", exact=True).select_option(by)
        page.get_by_role("combobox", name="Chart").select_option(label)
        totals = {each: sums(IN_WEEK, attrgetter(by), each) for each in MEASURES.values()}
        names = ranked(totals[measure])
        expect(legend(page)).to_have_text([f"{name}{totals[measure][name]:,}" for name in names])
        expect(rows(page, "Totals")).to_have_text(
            [name + "".join(f"{each[name]:,.2f}" for each in totals.values()) for name in names]
        )
    page.reload()
    expect(page.get_by_role("heading", name="Memory GiB hours by pool and day")).to_be_visible()


def test_the_table_follows_the_filters(page: Page) -> None:
    page.goto(WEEK)
    page.get_by_role("link", name="Show as a table").click()
    page.get_by_label("Only this queue").fill("research")
    page.get_by_label("Only this user").fill(" ada ")
    page.get_by_label("First day").fill(DAYS[1])
    page.get_by_label("For each").select_option("Month")
    uses = [
        use
        for use in IN_WEEK
        if use.user == "ada" and use.queue != "courses" and str(use.hour.date()) != DAYS[0]
    ]
    totals = sums(uses, lambda use: f"{use.hour:%Y-%m}{use.queue}")
    expect(rows(page, "Hours over time")).to_contain_text(sorted(totals))
    expect(cells(page, "Hours over time", 4)).to_have_text(
        [f"{totals[key]:.2f}" for key in sorted(totals)]
    )


def test_the_downloads_equal_the_commands_csv(page: Page, site: Server) -> None:
    page.goto(WEEK + "&by=user")
    until = date.fromisoformat(DAYS[-1]) + timedelta(1)
    for title, by in (("Over time", "day,user"), ("Totals", "user")):
        with page.expect_download() as download:
            card(page, title).get_by_role("button", name="Download CSV").click()
        text = download.value.path().read_bytes().decode()
        flags = ["--by", by, "--from", f"{DAYS[0]}T00:00:00Z", "--until", f"{until}T00:00:00Z"]
        assert text == site.run("report", *flags, "-o", "csv").stdout
    assert download.value.suggested_filename == f"berth-user-{DAYS[0]}-to-{DAYS[-1]}.csv"
    assert {row["user"]: float(row["gpu_hours"]) for row in csv.DictReader(io.StringIO(text))} == (
        sums(IN_WEEK, lambda use: use.user.replace("=HYPER", "'=HYPER"))
    )


def test_recent_days_go_by_the_servers_clock(page: Page) -> None:
    page.clock.set_fixed_time(datetime(2025, 2, 1, tzinfo=UTC))
    page.goto("/ui/reports")
    expect(page.get_by_role("heading", name="CPU hours by queue and day")).to_be_visible()
    expect(legend(page)).to_have_text(["vision5"])
    expect(page.locator(".plot .column")).to_have_count(30)
    page.get_by_role("combobox", name="Range").select_option("Last 7 days")
    expect(page.get_by_text("No job ran in that time")).to_be_visible()


def test_a_wrong_report_says_what_is_wrong(page: Page) -> None:
    for query, said in {
        "from=2025-02-30": "2025-02-30 is no day",
        "from=2025-02-02&to=2025-02-01": "is after 2025-02-01",
        "range=ever": "ever is not known",
        "by=team": "is no key",
    }.items():
        page.goto(f"/ui/reports?{query}")
        expect(page.get_by_role("alert")).to_contain_text(said)
