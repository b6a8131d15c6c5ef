"""The pages as Chromium shows them."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from selfright import write_report
from tests.report import results
from tests.report.programs import PATIENCE_MS, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report with no network, and fails if the page logs an error or asks for anything but a page."""

    @contextmanager
    def open_report(runs, name="report.html", **options):
        complaints = []
        with browser.new_context(offline=True, **options) as context:
            context.set_default_timeout(PATIENCE_MS)
            page = context.new_page()
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", complaints.append)
            page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))
            page.goto(write_report(runs, tmp_path / name).as_uri())
            yield page, complaints
        assert complaints == []

    return open_report


def background(page):
    return page.locator(".plot .main-svg").first.evaluate("svg => svg.style.background")


@pytest.mark.parametrize(("state", "plots"), results.STATES.items())
def test_every_state_is_drawn_within_a_phone_screen(opened, state, plots):
    with opened(state(), viewport={"width": 360, "height": 740}) as (page, _):
        expect(page.locator(".plot")).to_have_count(plots)
        expect(page.locator(".plot:has(.scatterlayer .js-line)")).to_have_count(plots)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert "nan" not in page.locator("main").inner_text().lower().split()


def test_the_page_says_what_went_wrong_and_shows_when(opened):
    with opened(results.crashed()) as (page, _):
        expect(page.locator("h1")).to_have_text("GPS was dragged 62 m south from 87.9 s; it crashed at 152.0 s.")
        expect(page.locator(".coverage")).to_contain_text("compass: the log holds no compass readings")
        lane, bar = page.locator(".lane").first.bounding_box(), page.locator(".bar.alarm").first.bounding_box()
        assert 20 + 140 * (bar["x"] - lane["x"]) / lane["width"] == pytest.approx(87.9, abs=0.1)
        track = page.locator(".plot").first.evaluate("plot => [plot._fullLayout.xaxis._m, plot._fullLayout.yaxis._m]")
        assert track[0] == pytest.approx(-track[1], rel=0.01)  # pixels for each metre, east and north
        page.locator(".bar.alarm").first.click()
        expect(page.locator(":target .annotation-text")).to_have_text(["onset", "alarm"] * 2)
        expect(page.locator(".plot").first.locator(".modebar-btn")).to_have_count(4)  # none of them uploads


def test_hostile_text_stays_text(opened):
    spelled = results.HOSTILE.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")
    with opened(results.hostile()) as (page, _):
        page.locator(".plot").first.evaluate("p => Plotly.Fx.hover(p, [{curveNumber: 4, pointNumber: 0}])")
        for place in ("h1", ".source", ".advice", ".bar.mode", ".chips", ".finding .ytitle", ".hovertext"):
            assert spelled in page.locator(place).text_content()
        expect(page.locator("img, svg a")).to_have_count(0)
        assert page.evaluate("window.hacked") is None


def test_the_policy_stops_a_script_that_is_not_ours(opened):
    with opened(results.clean()) as (page, complaints):
        with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
            page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
        assert page.evaluate("window.ran") is None
        complaints.clear()


def test_a_dark_screen_gets_dark_plots_and_paper_gets_light_ones(opened):
    with opened(results.clean(), color_scheme="dark") as (page, _):
        dark = background(page)
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert background(page) == "rgb(255, 255, 255)" != dark
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        assert background(page) == dark


def test_late_plots_of_a_long_page_are_drawn_when_reached(opened):
    with opened([results.crashed()] * 4) as (page, _):
        last = page.locator(".plot").last
        expect(last.locator(".scatterlayer .js-line")).to_have_count(0)
        last.scroll_into_view_if_needed()
        expect(last.locator(".scatterlayer .js-line")).to_have_count(2)


def test_the_index_leads_to_the_alarm_first(opened):
    with opened([results.unchecked(), results.without_gps()], "reports") as (page, _):
        page.locator(".overview a").first.click()
        expect(page.locator("h1")).to_contain_text("The roll rate read 30 deg/s too high")


def test_labels_at_the_edges_stay_inside_the_plot(opened):
    trace = results.crashed().alarms[0].traces[0]
    whole = results.finding(start=trace.time_s[0], raised=trace.time_s[-1], traces=(trace,))
    with opened(results.clean(findings=(whole,)), viewport={"width": 360, "height": 740}) as (page, _):
        area = page.locator(".finding .nsewdrag").bounding_box()
        onset, alarm = (label.bounding_box() for label in page.locator(".finding .annotation-text").all())
        assert area["x"] <= onset["x"] < alarm["x"] + alarm["width"] <= area["x"] + area["width"]


def test_hundreds_of_findings_keep_their_dates_and_open_from_the_timeline(opened):
    with opened(results.plant(300), timezone_id="Asia/Tokyo") as (page, _):
        expect(page.locator("h1")).to_have_text("300 alarms. The first: tag0 reads 2 too high.")
        expect(page.locator(".lane")).to_have_count(13)
        assert page.locator(".plot").first.evaluate("p => p._fullLayout.xaxis.range[0]").startswith("2024-01-01T00:00")
        expect(page.locator("#run-1-finding-290")).to_be_hidden()
        page.locator('.bar[href$="-290"]').last.click()
        expect(page.locator(":target code")).to_be_visible()
        expect(page.locator(":target")).to_contain_text("from 2024-01-13 01:00:00 to 01:20:00, raised at 01:02:00")
