"""Starts real firmware at ten times real time, links to it, and prints what was learned. Run it with only loopback."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from selfright.links.mavlink.connection import Connection
from selfright.links.mavlink.parameters import Parameters
from selfright.links.mavlink.streams import Streams

PX4_INSTANCE = 5
GIVE_UP_S = 120


def start(firmware, binary):
    if firmware == "px4":
        os.environ.update(PX4_SYS_AUTOSTART="10040", PX4_SIM_SPEED_FACTOR="10")
        options = ["-d", "-i", str(PX4_INSTANCE), "-w", Path.cwd(), binary.parents[1] / "etc"]
        link = Connection(f"udp:127.0.0.1:{14540 + PX4_INSTANCE}", system=PX4_INSTANCE + 1)
    else:
        frame = "+" if firmware == "arducopter" else "rover"
        options = ["-w", "-M", frame, "-s", "10", "--serial1", "none", "--serial2", "none"]
        link = Connection("tcp:127.0.0.1:5760", system=1)
    subprocess.Popen([binary, *options], stdout=sys.stderr)
    link.open()
    return link


def probe(firmware, binary, name, value):
    link, time_s, deadline_s = start(firmware, binary), 0.0, time.monotonic() + GIVE_UP_S
    while link.target is None and time.monotonic() < deadline_s:
        messages = link.receive(0.05)
    streams = Streams(link.transmit, link.target, "px4" if firmware == "px4" else "ardupilot")
    parameters = Parameters(link.transmit, link.target, firmware == "px4")
    parameters.want([name, "NO_SUCH_NAME"])
    parameters.download()
    best_hz, delays_s, done_s = {}, [], None
    while time.monotonic() < deadline_s and not (done_s and time_s > done_s):
        for message in messages:
            time_s = message.time_boot_ms / 1000 if message.get_type() == "ATTITUDE" else time_s
            streams.take(message)
            parameters.take(message)
        streams.pump(time_s)
        parameters.pump(time_s)
        if parameters.complete and not done_s:
            link.transmit(parameters.write_message(name, value))
            parameters.reread([name])
            done_s = time_s + 8
        if done_s:
            delays_s.append(streams.delay_s)
            best_hz = {kind: max(hz, best_hz.get(kind, 0)) for kind, hz in (best_hz | streams.heard_hz).items()}
        messages = link.receive(0.05)
    return {"values": parameters.values, "hz": best_hz, "delay_s": min(delays_s, default=None)}


if __name__ == "__main__":
    print(json.dumps(probe(sys.argv[1], Path(sys.argv[2]), sys.argv[3], float(sys.argv[4]))))
