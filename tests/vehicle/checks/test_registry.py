"""One entry of the registry is enough for `check`, `watch` and `selfright.Guard` to run a check."""

import re
from dataclasses import replace

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

import selfright
from selfright.core.inputs.recording import Series
from selfright.vehicle.checks import registry
from tests.docs.pages import ROOT, examples
from tests.live.vehicle.rig import Rig, messages_in, packed
from tests.vehicle.flights import flown, learned, recorded, without


def stepped(recording):
    flight = selfright.samples(recording)
    guard = selfright.Guard(learned(), recording.source, flight.instances)
    found = [finding for sample in flight for finding in guard.step(sample._replace(restart=sample.restart))]
    return [finding for finding in found + guard.finish() if finding.end is not None]


def gist(findings, culprit):
    return [(each.id, each.raised, each.end, each.message) for each in findings if each.culprit == culprit]


@pytest.fixture
def low_voltage(monkeypatch):
    """The manual's example."""
    (source,) = (each.text for each in examples(ROOT / "docs/architecture.md") if re.search(r"\(Check\)", each.text))
    exec(source, names := {})
    monkeypatch.setattr(registry, "CHECKS", (*registry.CHECKS, names["LowVoltage"]))


def test_a_new_check_gives_the_same_finding_in_all_three(low_voltage, tmp_path):
    flown().write_tlog(tmp_path / "flown.tlog")
    rig, time_s, packets = Rig(learned(), record=tmp_path / "live.tlog"), 0, []
    for message in messages_in(tmp_path / "flown.tlog"):
        time_s = getattr(message, "time_boot_ms", 1000 * time_s) / 1000
        if time_s > 25:
            break
        if message.get_type() == "SYS_STATUS":
            volts = 9 if 15 < time_s < 20 else 12
            message = mavlink.MAVLink(None).decode(bytearray(packed(message, voltage_battery=1000 * volts)))
        packets.append(message)
    rig.replay(packets)
    rig.close()
    (recording,) = selfright.read(tmp_path / "live.tlog")
    (result,) = selfright.check(recording, learned())
    ((_, raised, end, _),) = expected = gist(result.findings, "battery")
    assert (raised, end) == pytest.approx((15.5, 20.5), abs=0.7)
    assert "battery" in result.checked
    assert gist(stepped(recording), "battery") == expected
    assert gist([each for each in rig.findings if each.end is not None], "battery") == expected


def test_a_check_whose_signal_is_missing_says_so(low_voltage):
    (result,) = selfright.check(without(recorded(), "battery"), learned())
    assert result.not_checked["battery"] == "no battery in the log"


def test_a_stepped_guard_reports_the_spoofing_flag():
    time_s = np.arange(0.05, 100, 0.2)
    flag = Series(time_s, np.where((time_s > 40) & (time_s < 42), 3.0, 1.0)[:, None], ("state",))
    recording = replace(recorded(), signals={**recorded().signals, "spoofing": {0: flag}})
    (result,) = selfright.check(recording, learned())
    assert [(alarm.culprit, alarm.raised) for alarm in result.alarms] == [("gps", 40.1)]
    assert gist(stepped(recording), "gps") == gist(result.alarms, "gps")
