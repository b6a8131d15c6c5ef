"""A tlog's packets through the live path, in this process and as fast as it takes them.

python -m benchmarks.firmware.replay FLIGHT.tlog [MODEL]
"""

import json
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import selfright
from benchmarks.firmware.wire import LOOPBACK, Wire, ids
from selfright.formats.mavlink.tlog import STAMP
from selfright.links.mavlink.connection import Connection
from selfright.links.mavlink.framing import Framer, Packet
from selfright.live.vehicle.session import SessionOptions
from selfright.live.vehicle.watcher import VehicleWatcher
from selfright.vehicle.model import Model

AUTOPILOT = (1, 1)  # system and component
BURST_S = 0.02  # the watcher's clock goes on by this for each burst, so that its limit on the rate sheds nothing
_ENDS_A_BURST, _LONGEST_BURST = ids("ATTITUDE"), 100


def free_port(kind: socket.SocketKind) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def packets(tlog: Path) -> Iterator[Packet]:
    """The autopilot's. The tlog must be undamaged."""
    data, at = tlog.read_bytes(), STAMP
    while at + STAMP < len(data):
        end = at + data[at + 1] + (12 + 13 * (data[at + 2] & 1) if data[at] == 0xFD else 8)
        yield from (packet for packet in Framer().split(data[at:end])[0] if packet.sender == AUTOPILOT)
        at = end + STAMP


def bursts(tlog: Path) -> Iterator[bytes]:
    """Its packets, cut as it would send them: one burst for each attitude."""
    burst = []
    for packet in packets(tlog):
        burst.append(packet.data)
        if packet.number in _ENDS_A_BURST or len(burst) == _LONGEST_BURST:
            yield b"".join(burst)
            burst = []
    if burst:
        yield b"".join(burst)


class Feeder:
    """Sends to a watcher that only reads, and has it take each burst in."""

    def __init__(self, model: Model | None) -> None:
        self._now_s, port = 0.0, free_port(socket.SOCK_DGRAM)
        connection = Connection(f"udp:{LOOPBACK}:{port}", system=AUTOPILOT[0], clock=lambda: self._now_s)
        self.watcher = VehicleWatcher(SessionOptions("replay", model, frozenset()), connection, lambda: self._now_s)
        self.watcher.start()
        self._wire = Wire.udp(0, port)

    def feed(self, burst: bytes) -> None:
        self._now_s += BURST_S
        self._wire.write(burst)
        self.watcher.receive(1)

    def close(self) -> None:
        self.watcher.close()
        self._wire.socket.close()


def replay(tlog: Path, model: Model | None = None) -> dict[str, float]:
    """Times are this process's on the processor. Starting, which loads or compiles the guard, is counted apart."""
    flight, began_s = list(bursts(tlog)), time.process_time()
    with closing(Feeder(model)) as feeder:
        started_s = time.process_time()
        for burst in flight:
            feeder.feed(burst)
        used_s, counters = time.process_time() - started_s, feeder.watcher.status().counters
    counts = {name: counters[name] for name in ("received", "ticks", "faults")}
    return {"start_s": started_s - began_s, "processor_s": used_s, **counts}


if __name__ == "__main__":
    print(json.dumps(replay(Path(sys.argv[1]), selfright.load(sys.argv[2]) if sys.argv[2:] else None)))
