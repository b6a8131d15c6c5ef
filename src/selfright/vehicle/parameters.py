"""Which parameter changes someone made, as opposed to those that the autopilot makes by itself."""

import re
from collections.abc import Iterable

from selfright.core.recording import ParameterChange

_SELF_MADE = re.compile(
    "|".join(
        [
            # Counters and bookkeeping
            r"STAT_.*|SYS_NUM_RESETS|LOG_LASTFILE|(MIS|CMD|WP|FENCE|RALLY)_(TOTAL|INDEX)|(SR\d|MAV\d)_(RAW_|EXT|RC_|POS|PARAMS|ADSB).*",
            r"COM_FLIGHT_UUID|LND_FLIGHT_T_(HI|LO)|_HASH_CHECK|.*_DEV_?ID\d?|INS\d?_(ACC|GYR)\d?_ID",
            # Learned in flight
            r"(MOT|Q_M)_THST_HOVER|TRIM_THROTTLE|COMPASS_DEC|EKF2_MAG_DECL|EKF2_MAGBIAS_.*|ASPD_SCALE.*",
            # Calibrated at boot, on arming or after landing
            r"INS\d?_GYR\d?OFFS_[XYZ]|INS\d?_(ACC|GYR)\d?_CALTEMP|BARO\d?_GND_(PRESS|TEMP)|GND_(ABS_PRESS\d?|TEMP)",
            r"COMPASS_OFS\d?_[XYZ]|ARSPD\d?_OFFSET|CAL_(GYRO|ACC|MAG|BARO)\d_([XYZ]?OFF|TEMP|ID)",
        ]
    )
)
_BURST_S = 2.0  # changes this close together were made in one go


def deliberate_changes(changes: Iterable[ParameterChange]) -> list[list[ParameterChange]]:
    """In bursts, each with its largest change first."""
    bursts: list[list[ParameterChange]] = []
    for change in changes:
        if _SELF_MADE.fullmatch(change.name):
            continue
        if not bursts or change.time_s - bursts[-1][-1].time_s > _BURST_S:
            bursts.append([])
        bursts[-1].append(change)
    return [sorted(burst, key=lambda c: -abs(c.new - c.old) / (abs(c.new) + abs(c.old) + 1e-12)) for burst in bursts]
