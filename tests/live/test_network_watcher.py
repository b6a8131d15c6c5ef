import gzip
import json
import random
from contextlib import ExitStack

import pytest

from selfright.core.errors import InputError
from selfright.formats.connections import read_connections
from selfright.links import tail
from selfright.live import network
from selfright.live.network import open_watcher
from selfright.network import model
from selfright.sim import traffic
from tests.core.disks import full_disk
from tests.live.scripted import patrolling, receiver, wait_for


@pytest.fixture(autouse=True)
def no_pauses_and_own_state(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(network, "POLL_S", 0.001)


@pytest.mark.parametrize("with_model", [True, False])
def test_a_growing_rotated_log_gives_the_findings_of_the_whole_file(tmp_path, with_model):
    clean, attacked, _ = traffic.write_demo(tmp_path)
    learned = model.learn([read_connections(clean[0])]) if with_model else None
    content, path, chance = attacked.read_bytes(), tmp_path / "conn.log", random.Random(0)
    path.touch()
    watcher, live, start = open_watcher(path, learned, record=tmp_path / "kept"), [], 0
    watcher.start()
    while start < len(content):
        piece = content[start : start + chance.choice([700, 200_000])]
        if rotate := chance.random() < 0.3:
            piece = piece[: piece.rindex(b"\n") + 1]
        with path.open("ab") as file:
            file.write(piece)
        start += len(piece)
        live += watcher.poll()
        if rotate:
            path.unlink()
    counters = watcher.status().counters
    live += watcher.close()
    whole = (learned.check if learned else model.check_alone)(read_connections(attacked))
    ended = sorted((finding for finding in live if finding.end is not None), key=lambda finding: finding.raised)
    assert [one.to_json() | {"source": ""} for one in ended] == [
        one.to_json() | {"source": ""} for one in whole.findings
    ]
    assert len(live) == 2 * len(ended) == (8 if with_model else 4)
    assert counters["connections"] == len(whole.scores)
    assert counters["rotations"] > 0
    assert [copy.read_bytes() for copy in (tmp_path / "kept").iterdir()] == [content]


def test_lines_written_just_before_closing_are_judged_even_in_another_format(tmp_path):
    rows, path = traffic.traffic(0, 0.2, ["scan"]).drop("label"), tmp_path / "conn.log"
    path.write_bytes(traffic.zeek_log(rows[:5].with_columns(label=0)) + b"garbage\n")
    watcher = open_watcher(path, None)
    watcher.start()
    assert [(finding.severity, finding.kind) for finding in watcher.poll()] == [("note", "link")]
    rows.write_ndjson(path)
    assert [finding.culprit for finding in watcher.close()] == ["probe", "probe"]


def test_a_restart_posts_only_the_alarms_that_have_not_got_through(tmp_path, monkeypatch):
    path, rows = tmp_path / "conn.log", traffic.traffic(0, 0.2, ["scan"])

    def watched(hook):
        with patrolling(open_watcher(path, None), webhook=hook) as runner:
            wait_for(lambda: runner.state.snapshot.totals)
        return [request["body"]["raised"] for request in requests]

    path.write_bytes(traffic.zeek_log(rows))
    with receiver(404) as (url, requests):
        (refused,) = watched(f"{url}/key")
        assert watched(f"{url}/key") == watched(f"{url}/key") == [refused] * 2
        with path.open("ab") as file:
            file.write(traffic.zeek_log(rows.with_columns(rows["ts"] + 86_400)))
        _, _, missed = watched(f"{url}/key")
        assert missed > refused
        assert watched(f"{url}/other")[3:] == [refused, missed]
        monkeypatch.setenv("XDG_STATE_HOME", str(path))  # no folder
        assert watched(f"{url}/key")[5:] == [refused, missed]


def test_a_log_that_outruns_the_watch_is_told(tmp_path, monkeypatch):
    for module in (tail, network):
        monkeypatch.setattr(module, "READ_BYTES", 1000)
    monkeypatch.setattr(network, "MAX_LAG_BYTES", 5000)
    path, content = tmp_path / "conn.log", traffic.zeek_log(traffic.traffic(0, 0.2))
    path.write_bytes(content)
    watcher = open_watcher(path, None)
    watcher.start()
    assert (watcher.poll(), watcher.status().state) == ([], "catching up, 1 MB to go")
    path.write_bytes(content * 2)
    assert ["grows faster than it is checked" in told for told in watcher.poll()] == [True]
    assert ["stopped 1 MB before its end" in told for told in watcher.close()] == [True]


def test_a_compressed_log_is_refused(tmp_path):
    (tmp_path / "log").write_bytes(gzip.compress(b"#fields"))
    watcher = open_watcher(tmp_path / "log", None)
    with pytest.raises(InputError, match="use `selfright check`"):
        watcher.start()
    assert watcher.close() == []


def test_a_full_disk_costs_lines_of_the_records_and_no_alarm(tmp_path):
    path, kept, rows = tmp_path / "conn.log", tmp_path / "kept", traffic.traffic(0, 0.2, ["scan"])
    path.write_bytes(content := traffic.zeek_log(rows.select(reversed(rows.columns))))
    watcher = open_watcher(path, None, record=kept)
    with receiver() as (url, requests), ExitStack() as stack:
        with full_disk(after_bytes=20):
            runner = stack.enter_context(patrolling(watcher, webhook=url, record=kept))
            wait_for(lambda: requests and not runner.webhook.waiting)
        with path.open("ab") as file:
            file.write([line for line in content.splitlines(keepends=True) if not line.startswith(b"#")][-1])
    told = [runner.told.get() for _ in range(runner.told.qsize())]
    assert runner.error is None and requests[0]["body"]["culprit"] == "probe"
    assert sum("cannot be written" in each for each in told if isinstance(each, str)) == 3  # with the posted alarms
    assert [json.loads(line)["culprit"] for line in (kept / "findings.jsonl").read_text().splitlines()] == ["probe"]
    assert read_connections(next(kept.glob("*-conn.log"))).frame.equals(read_connections(path).frame[-1])


def test_a_log_with_no_connection_yet_is_not_shown_as_watched(tmp_path):
    (tmp_path / "conn.log").write_text("no log at all\n")
    watcher = open_watcher(tmp_path / "conn.log", None)
    watcher.start()
    assert (watcher.poll(), watcher.status().state) == ([], "waiting for the first connection in the log")
    watcher.close()
