import io
import math

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.core.errors import InputError
from selfright.sim import simulate


def test_left_alone_it_sends_what_the_log_of_that_flight_holds(client):
    choices = {"seed": 1, "wind_mps": 2, "mission": "line", "length_m": 20}
    flight, served = simulate("rover", **choices), client("rover", quiet=False, **choices)
    log, parser, logged = io.BytesIO(flight.to_tlog()), mavlink.MAVLink(None), []
    while log.read(8):
        head = log.read(2)
        logged.append(parser.decode(bytearray(head + log.read(head[1] + 10))))
    sent = served.run(len(flight.time_s) / 50, True)
    assert served.vehicle.done
    assert served.vehicle.outcome == flight.outcome
    on_request = {"PARAM_VALUE", "MISSION_COUNT", "MISSION_ITEM_INT"}
    kinds = {each.get_type() for each in sent}
    assert kinds == {each.get_type() for each in logged} - on_request
    # The two programs round differently, so one may reach the goal, and centre the steering, a tick before the other.
    steered_us = [max(m.time_usec for m in side if getattr(m, "servo1_raw", 1500) != 1500) for side in (sent, logged)]
    assert np.ptp(steered_us) <= 20_000
    for kind in kinds - {"HOME_POSITION", "POSITION_TARGET_GLOBAL_INT"}:
        ours, theirs = ([each.to_dict() for each in side if each.get_type() == kind] for side in (sent, logged))
        assert len(ours) == len(theirs), kind
        for field, example in theirs[0].items():
            one, other = (np.array([each[field] for each in side]) for side in (ours, theirs))
            if isinstance(example, str) or "time" in field or kind == "HEARTBEAT":
                assert np.array_equal(one, other), (kind, field)
                continue
            near = np.full(one.shape, 3 if one.dtype.kind == "i" else np.maximum(0.01, 1e-6 * np.abs(other)), float)
            if field == "cog":  # at rest, rounding turns it
                near[[each["vel"] < 50 for each in theirs]] = np.inf
            elif field == "servo1_raw":
                near[[min(steered_us) < each["time_usec"] <= max(steered_us) for each in theirs]] = np.inf
            elif field == "hdg":  # that tick turns it by a twentieth of a degree
                near[[1000 * each["time_boot_ms"] > min(steered_us) for each in theirs]] = 10
            assert (np.abs(one - other) <= near).all(), (kind, field)


def test_it_stays_disarmed_and_unattacked_until_it_hears_a_heartbeat(client):
    served = client(waits=True, attacks=["param:ATC_RAT_RLL_P=0.2,at=2"])
    assert not any(beat.base_mode & 128 for beat in served.run(7.5, "HEARTBEAT"))
    assert not served.vehicle.changed
    served.mav.heartbeat_send(mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0)
    (echo,) = served.run(6, "PARAM_VALUE")
    assert (echo.param_id, echo.param_value) == ("ATC_RAT_RLL_P", pytest.approx(0.2))
    assert (served.vehicle.waited_s, served.vehicle.armed, served.vehicle.mode) == (8, True, "AUTO")
    assert served.texts[0].startswith("selfright simulator")


def test_parameters_are_listed_and_read_by_name_and_index(client):
    served = client()
    served.mav.param_request_list_send(1, 1)
    listed = served.run(1, "PARAM_VALUE")
    assert [each.param_index for each in listed] == list(range(listed[0].param_count))
    assert {each.param_id: each.param_value for each in listed} == served.vehicle.parameters
    for system, name, index in [(1, b"INS_USE", -1), (1, b"", 3), (1, b"NO", -1), (1, b"", 9999), (2, b"INS_USE", -1)]:
        served.mav.param_request_read_send(system, 1, name, index)
    assert [each.param_id for each in served.run(kind="PARAM_VALUE")] == ["INS_USE", listed[3].param_id]


@pytest.mark.parametrize(
    ("name", "value", "echoes"),
    [
        ("ATC_RAT_RLL_P", -1e6, {"ATC_RAT_RLL_P": -1e6}),
        ("GPS_PRIMARY", 1.7, {"GPS_PRIMARY": 1}),
        ("INS_GYROFFS_X", 0.5, {"INS_GYROFFS_X": 0.5, "INS_GYROFFS_Y": -0.021, "INS_GYROFFS_Z": 0.006}),
        ("INS_GYROFFS_Y", 0.5, {"INS_GYROFFS_Y": 0.5}),
        ("GPS_TYPE2", 14, {}),
        ("ATC_RAT_RLL_P", math.nan, {}),
    ],
)
def test_a_write_is_echoed_as_the_firmware_does(client, name, value, echoes):
    served = client()
    served.set(**{name: value})
    heard = served.run(0.1, "PARAM_VALUE")
    assert [(each.param_id, pytest.approx(each.param_value)) for each in heard] == list(echoes.items())
    assert list(served.vehicle.changed) == list(echoes)[:1]


def test_no_value_of_a_parameter_stops_the_telemetry(client):
    served = client(quiet=False)
    served.run(7.2)
    served.set(**dict.fromkeys(served.vehicle.parameters, 3e38))
    assert len(served.run(1, True)) > 250
    for mode in (mavlink.COPTER_MODE_LOITER, mavlink.COPTER_MODE_AUTO, math.nan, math.inf):
        assert served.mode(mode) in (mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_FAILED)
    assert served.vehicle.outcome


def test_it_answers_questions_and_commands(client):
    served = client()
    served.interval("HEARTBEAT", 100_000)
    assert len(served.run(2, "HEARTBEAT")) == 20
    served.interval("HEARTBEAT", 0)
    assert len(served.run(2, "HEARTBEAT")) == 2
    served.mav.timesync_send(0, 2**62 + 1)
    served.mav.timesync_send(5, 6)  # an answer, which gets none
    assert [(each.tc1, each.ts1) for each in served.run(kind="TIMESYNC")] == [(4_000_000_000, 2**62 + 1)]
    served.command(mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION)
    assert len(served.run(kind="AUTOPILOT_VERSION")) == 1
    served.interval("HIGHRES_IMU", 20_000)
    served.command(mavlink.MAV_CMD_DO_PARACHUTE)
    acks = [(each.result, each.target_system) for each in served.run(kind="COMMAND_ACK")]
    assert acks == [(mavlink.MAV_RESULT_DENIED, 255), (mavlink.MAV_RESULT_UNSUPPORTED, 255)]
    served.mav.mission_request_list_send(1, 1)
    for number in range(served.run(kind="MISSION_COUNT")[0].count + 1):
        served.mav.mission_request_int_send(1, 1, number)
    assert [item.command for item in served.run(kind="MISSION_ITEM_INT")] == [16, 22, 16, 16, 16, 16, 16, 21]


def test_px4_is_not_served(client):
    with pytest.raises(InputError, match="only the simulated ArduPilot"):
        client(autopilot="px4")
