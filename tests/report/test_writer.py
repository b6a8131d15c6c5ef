import re

import pytest

from selfright import InputError, write_report
from tests.report import results


def test_one_file_holds_every_run_and_plotly_once(tmp_path):
    runs = [results.clean(), results.crashed(), results.unchecked()]
    html = write_report(runs, tmp_path / "all.HTML").read_text()
    assert html.count("<article") == 3
    assert html.count("* plotly.js v") == 1
    assert re.findall(r'href="#(run-\d)">([^<]*)', html) == [
        ("run-2", "logs/flight.bin, run 2 of 2"),
        ("run-3", "bench.bin"),
        ("run-1", "logs/flight.bin, run 1 of 2"),
    ]


def test_a_folder_gets_a_page_of_its_own_for_logs_of_like_names(tmp_path):
    sources = ["a/log.bin", "b/LOG.ulg", "log-2.bin", "index.bin", "...", "x?#%:y.bin", "\udcff.bin", "é" * 250]
    index = write_report(map(results.unchecked, sources), tmp_path / "new" / "reports")
    links = re.findall(r'<a href="([^"]+)"', index.read_text())
    assert len({link.casefold() for link in links} - {"index.html"}) == len(sources)
    assert sorted([*links, "index.html"]) == sorted(page.name for page in index.parent.iterdir())
    assert "b/LOG.ulg" in (index.parent / links[1]).read_text()


def test_a_report_never_replaces_its_log(tmp_path):
    log = tmp_path / "misnamed.html"
    log.write_bytes(b"flight")
    with pytest.raises(InputError, match="would overwrite an input"):
        write_report(results.unchecked(str(log)), log)
    write_report(results.unchecked(str(log)), tmp_path)
    assert log.read_bytes() == b"flight"


def test_a_folder_of_reports_replaces_earlier_reports_and_nothing_else(tmp_path):
    (tmp_path / "bench.html").write_text("mine")
    write_report(results.unchecked(), tmp_path)
    index = write_report(results.unchecked(), tmp_path)
    assert {page.name for page in tmp_path.iterdir()} == {"bench.html", "bench-2.html", "index.html"}
    index.write_text("mine")
    with pytest.raises(InputError, match="is no report"):
        write_report(results.unchecked(), tmp_path)
    assert index.read_text() == (tmp_path / "bench.html").read_text() == "mine"


def test_a_flood_of_messages_does_not_bury_a_warning(tmp_path):
    chatter = tuple(results.Event(20 + n / 1000, "chatter") for n in range(100_000))
    result = results.clean(messages=(*chatter, results.Event(150, "Motor lost", warning=True)))
    html = write_report(result, tmp_path / "report.html").read_text()
    assert "<td>Motor lost</td>" in html
    assert html.count("chatter") < 500
    assert "99505 more are in the log" in html
