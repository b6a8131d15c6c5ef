"""The index of a fleet, as Chromium shows it."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from selfright import write_report
from selfright.core.finding import Airframe
from tests.report import results
from tests.report.programs import PATIENCE_MS, chromium

ALPHA = Airframe("copter 0A", "copter CubeOrange 0A", unique=True)
ODD = Airframe(results.HOSTILE[:60], f"rover {results.HOSTILE}", unique=False)


def flight(name, airframe, day, hover=None, *findings):
    flown_s = day and datetime(2030, 3, day, 23, 59, tzinfo=UTC).timestamp()
    vitals = {"hover_thrust": hover} if hover else {}
    return replace(
        results.unchecked(name), checked=("gps",), findings=findings, airframe=airframe, flown_s=flown_s, vitals=vitals
    )


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    motor, odd = results.finding(culprit="motor"), results.finding(culprit=results.HOSTILE, severity="note")
    runs = [
        flight("log10", ALPHA, 20, 0.5, motor, results.finding()),
        flight("log9", ALPHA, 2, 0.3),
        flight("log8", ALPHA, 10, 0.4, replace(motor, severity="note")),
        flight("log7", ALPHA, None, 0.9),
        flight("log6", ODD, 5, None, odd),
        flight("log5", ODD, 6),
        results.unchecked("log4"),
        results.clean(source="log3", findings=(results.finding(),)),
    ]
    with chromium() as browser, browser.new_context(offline=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page(), write_report(runs, tmp_path_factory.mktemp("fleet")).as_uri()


@pytest.fixture
def page(index):
    page, address = index
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.goto(address)
    yield page
    assert complaints == []


def shown(page):
    return [int(name.removeprefix("log")) for name in page.locator("#runs a:visible").all_text_contents()]


def test_columns_sort_both_ways_with_the_unknown_last(page):
    assert shown(page) == [10, 3, 4, 8, 6, 5, 9, 7]
    for column, order in [
        ("Date", [9, 6, 5, 8, 10, 3, 4, 7]),
        ("Date", [10, 8, 5, 6, 9, 3, 4, 7]),
        ("Vehicle", [10, 8, 9, 7, 6, 5, 3, 4]),
        ("Culprit", [6, 3, 10, 8, 4, 5, 9, 7]),
        ("Log", [3, 4, 5, 6, 7, 8, 9, 10]),
        ("Severity", [10, 3, 4, 8, 6, 5, 9, 7]),
        ("Severity", [5, 9, 7, 8, 6, 4, 10, 3]),
    ]:
        page.get_by_role("button", name=column).click()
        assert shown(page) == order


def test_filters_narrow_the_rows_and_the_trends(page):
    for name, value, rows in [
        ("culprit", "gps", [10, 3]),
        ("culprit", "motor", [10, 8]),
        ("severity", "note", [8]),
        ("culprit", "", [8, 6]),
        ("severity", "", [10, 3, 4, 8, 6, 5, 9, 7]),
        ("vehicle", "unknown", [3, 4]),
        ("vehicle", ALPHA.key, [10, 8, 9, 7]),
    ]:
        page.select_option(f"[name={name}]", value)
        assert shown(page) == rows
    expect(page.locator(".history:visible h2")).to_have_text([ALPHA.name])
    page.fill("[name=to]", "2030-03-10")
    assert shown(page) == [8, 9]
    page.fill("[name=from]", "2030-03-10")
    assert shown(page) == [8]
    expect(page.locator("output")).to_have_text("1 of 8 shown")


def test_a_trend_follows_the_dates_and_leads_to_each_flight(page):
    history = page.locator(".history").first
    expect(history.locator("figcaption")).to_have_text("Hover thrust 50.0% earlier 35.0%")
    expect(history).to_contain_text("1 with no date")
    assert history.locator("polyline").get_attribute("points").split() == ["0.0,100.0", "50.0,50.0", "100.0,0.0"]
    history.locator("circle").nth(1).click()
    expect(page.locator(".source")).to_contain_text("log8")


def test_names_stay_text_and_can_be_chosen(page):
    spelled = results.HOSTILE.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")
    page.select_option("[name=vehicle]", label=f"rover {spelled}")
    page.select_option("[name=culprit]", spelled)
    assert shown(page) == [6]
    expect(page.locator(".history:visible")).to_contain_text("may be of several vehicles")
    expect(page.locator("img")).to_have_count(0)


def test_a_page_plots_with_the_shared_script_and_no_network(page):
    page.goto(page.get_by_role("link", name="log3").evaluate("link => link.href"), timeout=0)
    expect(page.locator("script[src^=plotly-]")).to_have_count(1)
    expect(page.locator(".plot .scatterlayer .js-line").first).to_be_attached()
