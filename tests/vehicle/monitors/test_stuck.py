import numpy as np
import pytest

from tests.vehicle.flights import alarms, check, edited, recorded


@pytest.mark.parametrize(("afterwards", "expected"), [("silent", 0), ("repeating", 1)])
def test_a_gap_after_a_few_repeats_is_no_freeze(afterwards, expected):
    def stalled(time_s, values):
        values[(time_s > 40) & (time_s < 42)] = values[np.searchsorted(time_s, 40)]
        if afterwards == "silent":
            values[(time_s > 40.4) & (time_s < 42)] = np.nan
        return values

    found = alarms(check(edited(recorded(), "compass", stalled), with_model=True))
    assert len(found) == expected and all("froze" in each for each in found)
