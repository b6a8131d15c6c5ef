import random
import time
from dataclasses import replace

import pytest

from selfright import InputError, Mutes
from selfright.live.state import WatchState
from selfright.live.watcher import Status
from tests.report.results import finding

ALARM = finding(
    culprit="FT[1]", instance=None, end=None, details={"target_port": 502, "sources": ["10.0.0.1", "10.0.0.2"]}
)
ENTRY = '[[mute]]\nreason = "on order"\n'


@pytest.fixture
def mutes(tmp_path):
    def write(text):
        (tmp_path / "mutes.toml").write_text(text, encoding="utf-8-sig")
        return Mutes(tmp_path / "mutes.toml")

    return write


@pytest.mark.parametrize(
    ("match", "muted"),
    [
        ('culprit = "FT[1]"', True),
        ('culprit = "ft*"', True),
        ('culprit = "\uff26T[1]"', True),
        ('culprit = "FT"', False),
        ('culprit = "FT?1?"', False),
        ('kind = "sensor"\nsource = "*/flight.bin"', True),
        ('culprit = "FT*"\nkind = "link"', False),
        ("details.target_port = 502", True),
        ("details.target_port = 50", False),
        ('details.sources = "10.0.0.*"', True),
        ('details.sources = "10.0.0.1"', False),
        ('instance = "*"', False),
    ],
)
def test_every_key_of_an_entry_must_match(mutes, match, muted):
    marked = mutes(f"{ENTRY}until = 2999-01-01\n{match}").mark(ALARM)
    assert marked.to_json().get("muted") == ("on order" if muted else None)


@pytest.mark.parametrize("until", ["2030-01-31", '"2030-01-31"', "2030-02-01T00:00:00", '"2030-02-01 00:00"'])
def test_a_mute_ends_at_local_midnight_and_says_so_once(mutes, monkeypatch, until):
    entries, midnight = mutes(f'{ENTRY}until = {until}\nkind = "sensor"'), time.mktime((2030, 2, 1, 0, 0, 0, 0, 0, -1))
    monkeypatch.setattr(time, "time", lambda: midnight - 1)
    assert (entries.mark(ALARM).grade, list(entries.refresh())) == ("muted", [])
    monkeypatch.setattr(time, "time", lambda: midnight)
    assert entries.mark(ALARM).grade == "alarm"
    assert ["has expired" in warning for warning in [*entries.refresh(), *entries.refresh()]] == [True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[mute]]\nculprit = "a"\nuntil = 2999-01-01', "entry 1 has no reason"),
        (f'{ENTRY}culprit = "a"', "no usable expiry"),
        (f'{ENTRY}culprit = "a"\nuntil = "never"', "no usable expiry"),
        (f"{ENTRY}until = 2999-01-01", "would mute everything"),
        (f'{ENTRY}until = 2999-01-01\ntag = "a"', "unknown key `tag`"),
        (f'{ENTRY}until = 2999-01-01\nkind = "dos"', "unknown kind"),
        (f'{ENTRY}until = 2999-01-01\nculprit = ["a"]', "must match texts"),
        ('[mute]\nculprit = "a"', r"\[\[mute\]\]"),
        ("mute it", "not TOML"),
        pytest.param("a." * 100_000 + "a = 1", "limit of 50 dots", id="long key"),
        pytest.param("a = " + "[" * 100_000, "not TOML", id="deep"),
        pytest.param("#" * 2**21, "limit", id="huge"),
    ],
)
def test_a_wrong_file_is_refused(mutes, text, cause):
    with pytest.raises(InputError, match=rf"mutes.toml: [^\n]*{cause}[^\n]*$"):
        mutes(text)


def test_damage_gives_mutes_or_one_line(mutes):
    draw, refused = random.Random(0), 0
    entry = {"reason": '"known"', "until": "2999-01-01", "culprit": '"FT*"', "details.target_port": "502"}
    values = [*entry.values(), "", "[]", "{}", "true", "1.5", "12:00:00", "9999-12-31", "0001-01-01", '"["', '"\\n"']
    for _ in range(200):
        changed = entry | {draw.choice([*entry, "details", "kind", "instance", '"\\n"']): draw.choice(values)}
        try:
            grade = mutes("[[mute]]\n" + "\n".join(map(" = ".join, changed.items()))).mark(ALARM).grade
        except InputError as error:
            refused += 1
            assert "\n" not in str(error)
        else:
            assert grade == "alarm" or changed["culprit"] == entry["culprit"]
    assert 20 < refused < 190


def test_a_standing_alarm_follows_the_file_and_a_broken_edit_changes_nothing(mutes, tmp_path):
    entries = mutes("")
    state = WatchState("plc", entries)

    def after_edit(text):
        (tmp_path / "mutes.toml").write_text(text)
        warnings = len(list(entries.refresh()))
        return warnings, [(news.finding.grade, news.fresh) for news in state.post([], Status())]

    state.post([ALARM], Status())
    assert after_edit(f'{ENTRY}until = 2999-01-01\nkind = "sensor"') == (0, [("muted", False)])
    assert after_edit("[[mu") == (1, [])
    assert after_edit(f'{ENTRY}until = 2001-01-01\nkind = "sensor"') == (1, [("alarm", True)])


def test_a_muted_alarm_that_ends_with_another_culprit_is_news(mutes):
    state = WatchState("plc", mutes(f'{ENTRY}until = 2999-01-01\nculprit = "FT*"'))
    state.post([ALARM], Status())
    (news,) = state.post([replace(ALARM, culprit="P2", kind="actuator", end=200.0)], Status())
    assert (news.fresh, state.snapshot.active, state.snapshot.totals) == (True, (), {"muted": 1, "alarm": 1})
