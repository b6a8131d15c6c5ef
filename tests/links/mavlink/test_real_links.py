import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# With its own process ids too, so that the firmware cannot outlive the probe.
ISOLATED = [
    "unshare",
    "--net",
    "--pid",
    "--kill-child",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
]


@pytest.mark.parametrize(
    ("firmware", "imu", "hz", "name", "value"),
    [
        ("arducopter", "RAW_IMU", 50, "LOG_BITMASK", 65535),
        ("ardurover", "RAW_IMU", 25, "LOG_BITMASK", 4095),
        ("px4", "SCALED_IMU", 50, "COM_FLT_TIME_MAX", 0x7F800001),  # as a float, a signalling NaN
    ],
)
def test_real_firmware_gives_its_streams_parameters_and_delay(tmp_path, firmware, imu, hz, name, value):
    binary = os.environ.get(variable := f"SELFRIGHT_{firmware.upper()}") or pytest.skip(f"{variable} is not set")
    probe = [sys.executable, Path(__file__).with_name("firmware_probe.py"), firmware, Path(binary).resolve()]
    run = subprocess.run([*ISOLATED, "sh", *probe, name, str(value)], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-1000:]
    found = json.loads(run.stdout)
    assert len(found["values"]) > 500 and found["values"][name] == value
    assert not any(name.startswith(("SIM_", "SIH_")) for name in found["values"])
    assert min(found["hz"][kind] for kind in (imu, "ATTITUDE", "SERVO_OUTPUT_RAW")) > 0.6 * hz
    assert found["hz"]["HEARTBEAT"] > 3 and 0 <= found["delay_s"] < 0.5
