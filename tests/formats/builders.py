"""Small logs of each format, written without the code under test."""

import struct

import numpy as np
from pymavlink.DFReader import FORMAT_TO_STRUCT
from pymavlink.dialects.v20 import ardupilotmega as mavlink

LAYOUTS = {
    "IMU": ("QBffffff", "TimeUS,I,GyrX,GyrY,GyrZ,AccX,AccY,AccZ"),
    "GPS": ("QBBIBLLefff", "TimeUS,I,Status,GMS,NSats,Lat,Lng,Alt,Spd,GCrs,VZ"),
    "RCOU": ("QHHHHHHHH", "TimeUS,C1,C2,C3,C4,C5,C6,C7,C8"),
    "PARM": ("QNf", "TimeUS,Name,Value"),
    "MSG": ("QZ", "TimeUS,Message"),
    "MODE": ("QMB", "TimeUS,Mode,ModeNum"),
    "EV": ("QB", "TimeUS,Id"),
    "ERR": ("QBB", "TimeUS,Subsys,ECode"),
}


def wobble(step):
    return float(np.float32(0.1 * np.sin(step)))


class Dataflash:
    """An ArduPilot log, in binary and as text."""

    def __init__(self, banner="ArduCopter V4.5.7 (2a3dc4b7)", parameters=None, first_type=1, **layouts):
        self.layouts = {"FMT": ("BBnNZ", "Type,Length,Name,Format,Columns")} | LAYOUTS | layouts
        self.types = dict(zip(self.layouts, [128, *range(first_type, 127)], strict=False))
        self.records, self.lines = [], []
        for name, (codes, columns) in self.layouts.items():
            self.add("FMT", self.types[name], 3 + struct.calcsize(self._packing(name)), name, codes, columns)
        self.add("MSG", 1e6, banner)
        for name, value in (parameters or {}).items():
            self.add("PARM", 1e6, name, value)

    def _packing(self, name):
        return "<" + "".join(FORMAT_TO_STRUCT[code][0] for code in self.layouts[name][0])

    def add(self, name, *values):
        stored = []
        for code, value in zip(self.layouts[name][0], values, strict=True):
            packed, scale, _ = FORMAT_TO_STRUCT[code]
            stored.append(value.encode() if "s" in packed else value if packed in "fd" else round(value / (scale or 1)))
        self.records.append(b"\xa3\x95" + bytes([self.types[name]]) + struct.pack(self._packing(name), *stored))
        self.lines.append(", ".join([name, *map(str, values)]))
        return self

    def fly(self, start_s, end_s, rate_hz=10):
        for step in range(round(start_s * rate_hz), round(end_s * rate_hz)):
            self.add("IMU", round(step * 1e6 / rate_hz), 0, wobble(step), 0.25, 0.5, 0.0, 0.0, -9.75)
        return self

    def binary(self):
        return b"".join(self.records)

    def text(self):
        return "\n".join(self.lines) + "\n"


class Telemetry:
    def __init__(self, version=2, key=None):
        self.packets, self.wall_s, self.version = [], 1.7e9, version
        self.link = mavlink.MAVLink(None)
        self.link.signing.secret_key, self.link.signing.sign_outgoing = key, key is not None

    def add(self, name, sender=(1, 1), **fields):
        kind = getattr(mavlink, f"MAVLink_{name.lower()}_message")
        sizes = dict(zip(kind.ordered_fieldnames, kind.array_lengths, strict=True))
        zeros = {
            field: b"" if ctype == "char" else [0] * sizes[field] if sizes[field] else 0
            for field, ctype in zip(kind.fieldnames, kind.fieldtypes, strict=True)
        }
        self.link.srcSystem, self.link.srcComponent = sender
        packet = kind(**zeros | fields).pack(self.link, force_mavlink1=self.version == 1)
        self.wall_s += 0.001
        self.packets.append(struct.pack(">Q", round(self.wall_s * 1e6)) + packet)
        return self

    def heartbeat(self, sender=(1, 1), **fields):
        return self.add("HEARTBEAT", sender, **{"type": 2, "autopilot": 3} | fields)

    def fly(self, times_ms, sender=(1, 1)):
        for time_ms in times_ms:
            self.add("ATTITUDE", sender, time_boot_ms=time_ms % 2**32, roll=wobble(time_ms), yaw=1.0)
        return self

    def binary(self):
        return b"".join(self.packets)


class Ulog:
    def __init__(self, parameters=None, **topics):
        self.topics = {"sensor_combined": "float[3] gyro_rad;float[3] accelerometer_m_s2"} | topics
        self.messages = [b"ULog\x01\x12\x35\x01" + bytes(8)]
        self._add("B", bytes(40))
        for name, fields in self.topics.items():
            self._add("F", f"{name}:uint64_t timestamp;{fields};".encode())
        for name, value in ({"MAV_TYPE": 2} | (parameters or {})).items():
            self.parameter(name, value)
        for number, name in enumerate(self.topics):
            self._add("A", struct.pack("<BH", 0, number) + name.encode())

    def _add(self, kind, body):
        self.messages.append(struct.pack("<H", len(body)) + kind.encode() + body)
        return self

    def parameter(self, name, value):
        ctype, code = ("float", "<f") if isinstance(value, float) else ("int32_t", "<i")
        key = f"{ctype} {name}".encode()
        return self._add("P", bytes([len(key)]) + key + struct.pack(code, value))

    def say(self, time_s, level, text):
        return self._add("L", str(level).encode() + struct.pack("<Q", round(time_s * 1e6)) + text.encode())

    def add(self, topic, time_s, packing, *values):
        number = list(self.topics).index(topic)
        return self._add("D", struct.pack(f"<HQ{packing}", number, round(time_s * 1e6), *values))

    def fly(self, start_s, end_s):
        for step in range(round(start_s * 10), round(end_s * 10)):
            self.add("sensor_combined", step / 10, "6f", wobble(step), 0.25, 0.5, 0, 0, -9.75)
        return self

    def binary(self):
        return b"".join(self.messages)
