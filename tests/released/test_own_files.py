"""Files of format version 1, which must open whole for ever. Never edit the samples beside this file.

`canal-lock.toml` and `recorded/` were written by the first release, on a watch of the simulated lock with `--act`, and
cut short. `tags.toml` and `mutes.toml` have every setting that its manual gave.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

import selfright
from selfright.cli import run
from selfright.links.journal import FileJournal
from selfright.links.modbus.registers import Register
from selfright.links.modbus.tagmap import Serial, Writable, read_tag_map
from selfright.live.mutes import Mutes
from selfright.sim.canal.lock import TAGS
from tests.report.results import finding

HERE = Path(__file__).parent


def test_a_tag_map_with_every_setting():
    tag_map = read_tag_map(HERE / "tags.toml")
    assert tag_map.tags == {
        "level": Register(3, "input", 0, "int16", "CDAB", 0.01, -1),
        "FIC101.PV": Register(3, "holding", 109, "float32", "CDAB"),
        "pump": Register(3, "discrete", 0),
        "tripped": Register(3, "holding", 119, "uint16", "CDAB", bit=3),
        "energy": Register(4, "input", 4, "uint64", "DCBA"),
    }
    value, flag = Register(3, "holding", 200, "int16", "CDAB", 0.01), Register(3, "holding", 201, "uint16", "CDAB")
    assert tag_map.writable == {"level": Writable(value, flag, 0, 12, 0.2, True)}
    assert tag_map.clock == Register(3, "input", 9, "uint32", "CDAB", 0.001)
    assert (tag_map.interval_s, tag_map.timeout_s, tag_map.serial) == (0.5, 2, Serial(19200, "even", 2))


def test_the_simulators_tag_map():
    tag_map = read_tag_map(HERE / "canal-lock.toml")
    assert [(tag, register.address) for tag, register in tag_map.tags.items()] == list(
        zip(TAGS, range(14), strict=True)
    )
    assert {tag: entry.flag.address for tag, entry in tag_map.writable.items()} == {"L2": 1, "L3": 3}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"culprit": "FT101"}, "Transmitter drifts"),
        ({"culprit": "probe", "details": {"sources": ["10.0.2.66"]}}, "Our own scan"),
        ({"culprit": "probe", "details": {"sources": ["10.0.2.66", "10.0.2.67"]}}, None),
        ({"kind": "sensor", "instance": 2}, "The spare compass"),
        ({"culprit": "L2"}, None),
    ],
)
def test_a_mute_file_with_every_key(fields, reason):
    assert Mutes(HERE / "mutes.toml").mark(finding(**{"instance": None} | fields)).muted == reason


def test_a_plants_recording_is_read_cell_for_cell_and_its_folder_is_learned(tmp_path, capsys):
    (path,) = HERE.glob("recorded/*.csv")
    header, *rows = csv.reader(path.read_text().splitlines())
    (table,) = selfright.read(path)
    assert (table.tags, table.interval_s, table.time_s[0]) == (
        tuple(header[1:]),
        0.5,
        pytest.approx(1799094530.495, abs=1e-3),
    )
    assert table.values.tolist() == [pytest.approx(list(map(float, row[1:]))) for row in rows]
    assert run(["learn", str(path.parent), "-o", str(tmp_path / "model")]) == 0
    assert "from 120 rows" in (told := "".join(capsys.readouterr())) and "jsonl" not in told
    assert selfright.load(tmp_path / "model").tags == TAGS


def test_a_plants_journal_is_carried_on_in_its_own_form(tmp_path):
    before = Path(shutil.copy(HERE / "recorded/journal.jsonl", tmp_path)).read_text()
    first = json.loads(before.splitlines()[0])
    journal = FileJournal(tmp_path, first["source"])
    journal.require_writable()
    journal({name: first[name] for name in ("lever", "old", "new", "reason")})
    after = (tmp_path / "journal.jsonl").read_text()
    assert after.startswith(before) and json.loads(after.removeprefix(before)) | {"time": first["time"]} == first
