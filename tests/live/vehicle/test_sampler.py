import lzma

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

import selfright
from selfright.formats.mavlink.recording import AUTOPILOTS
from selfright.formats.mavlink.timeline import REBOOT, Timeline
from selfright.links.mavlink.parameter_values import value_in
from selfright.live.vehicle.sampler import Sampler
from tests.live.vehicle.rig import messages_in
from tests.vehicle.flights import flown

SETTLING = 30  # ticks, in which a file already knows which messages and instances there will be


def assert_the_same_ticks(path):
    messages = messages_in(path)
    heartbeat = next(message for message in messages if message.get_type() == "HEARTBEAT")
    autopilot = AUTOPILOTS[heartbeat.autopilot]
    timeline, sampler, live = Timeline(), Sampler(heartbeat.type, autopilot), {}
    for message in (each for received in messages for each in timeline.take(received, 0)):
        if message.get_type() == "PARAM_VALUE":
            sampler.hear_parameter(message.param_id, value_in(message, autopilot == "px4"))
        for sample in sampler.due() if sampler.take(message, timeline.time_s) else ():
            live[sample.time_s] = sample
            sampler.pinned |= bool(sample.armed)
    live |= {sample.time_s: sample for sample in sampler.last()}
    flight = selfright.samples(selfright.read(path)[0])
    assert (sampler.instances, sampler.origin) == (flight.instances, flight.origin)
    assert flight.samples.armed.sum() > 100
    for name, recorded in flight.samples._asdict().items():
        heard = [getattr(live[time_s], name) for time_s in flight.time_s[SETTLING:]]
        np.testing.assert_allclose(heard, recorded[SETTLING:], rtol=1e-5, atol=2e-5, err_msg=name)


def test_our_simulators_messages_give_the_ticks_of_their_tlog(tmp_path):
    path = tmp_path / "flight.tlog"
    flown().write_tlog(path)
    path.write_bytes(path.read_bytes()[:500_000])
    assert_the_same_ticks(path)


@pytest.mark.parametrize("name", ["copter-14", "rover-07", "px4-01"])
def test_real_firmwares_messages_give_the_ticks_of_their_tlog(name, shared, tmp_path):
    with lzma.open(shared / "sitl" / f"{name}.tlog.xz") as packed:
        (tmp_path / "flight.tlog").write_bytes(packed.read(600_000))
    assert_the_same_ticks(tmp_path / "flight.tlog")


def clock_of(stamps_ms, wall_s=None):
    timeline = Timeline()
    return [
        "reboot" if each is REBOOT else round(timeline.time_s * 1000)
        for stamp, now_s in zip(stamps_ms, wall_s or [0] * len(stamps_ms), strict=True)
        for each in timeline.take(mavlink.MAVLink_attitude_message(stamp, 0, 0, 0, 0, 0, 0), now_s)
    ]


def test_the_clock_tells_a_wrap_a_stray_a_hole_and_a_reboot_apart():
    early, late = list(range(1200, 1300, 20)), list(range(900_000, 900_100, 20))
    assert clock_of([4294967290, 14]) == [4294967290, 4294967310]
    assert clock_of([800_000, 5, 800_020, 3_000_000, 800_040]) == [800_000, 800_000, 800_020, 800_020, 800_040]
    assert clock_of([800_000, *late], [0, *[100] * 5]) == [800_000, *late]
    assert clock_of([800_000, *early]) == [800_000, "reboot", *early]
    assert clock_of([800_000, *late], [0, *[2000] * 5]) == [800_000, "reboot", *late]
