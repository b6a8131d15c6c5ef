"""The messages of one autopilot, out of whatever a link carries, and ours to it."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.core.address import parse
from selfright.core.errors import InputError
from selfright.formats.mavlink.copies import LateCopies
from selfright.formats.mavlink.packets import MAGIC_2
from selfright.links.mavlink import framing
from selfright.links.mavlink.framing import Framer, Packet, Sender
from selfright.links.mavlink.ports import MAX_DATAGRAMS, Clock, Origin, Port, open_port
from selfright.links.mavlink.recorder import Recorder, open_recorder
from selfright.links.mavlink.senders import SILENCE_S, Senders
from selfright.links.mavlink.signing import KEY_VARIABLE, Signer
from selfright.links.mavlink.streams import heartbeat

COMPONENT = mavlink.MAV_COMP_ID_ONBOARD_COMPUTER
# A real vehicle sends about 500 packets a second, and simulated firmware at its fastest 20,000.
MAX_PACKETS_PS = 30_000
MAX_GARBAGE_PS = 100_000  # bytes: all that a port at 921600 baud can carry
MAX_STRANGERS_PS = 1500  # datagrams, packets and bytes of garbage that are read of what other addresses send
STRANGERS_BYTES = 1500  # of each datagram
MAX_ORIGINS = 64
MAX_HELD = 50_000  # packets that wait for the choice of a vehicle
MAX_DISORDER = 16  # packets
CHORES_S = 0.2
KNOCK_S = 1.0
PATIENCE_S = 5.0
MAX_NOTICES = 64  # different ones between two losses of the link
SIK_RADIO, RADIO_BYTES_PS = (ord("3"), ord("D")), 5760.0
VISION = (mavlink.MAVLINK_MSG_ID_ODOMETRY, mavlink.MAVLINK_MSG_ID_VISION_POSITION_ESTIMATE)
COUNTERS = ("received", "lost", "sent", "unsent", "garbage_bytes", "flood_bytes", "strangers", "late")
FAULTS = {
    "unsigned": "unsigned packets are dropped; turn signing on in the vehicle, or give no key",
    "badly_signed": "packets with a wrong signature are dropped; check that the key is the vehicle's",
    "replayed": "packets with an old stamp are dropped: they were replayed, or came twice",
}


class Batch(list[Any]):
    """Messages that keep count of how far a loop over them has come."""

    reached = 0

    def __iter__(self) -> Iterator[Any]:
        for count, message in enumerate(super().__iter__(), 1):
            self.reached = count
            yield message


class Connection:
    def __init__(
        self,
        address: str,
        *,
        key: bytes | None = None,
        system: int | None = None,
        record: Path | None = None,
        clock: Clock = time.monotonic,
    ) -> None:
        if system is not None and not 1 <= system <= 255:
            raise InputError(f"{address}: no vehicle is system {system}; give a number from 1 to 255")
        self.address, self.version = parse(address), 2
        self.carries_vision = False  # another sender in the vehicle's system has told it where it is
        self.counters = Counter(dict.fromkeys((*COUNTERS, *FAULTS), 0))
        self._system, self._record, self._clock = system, record, clock
        self._signer = Signer(key) if key else None
        self._senders = Senders(self.address.text, system, bool(key), self._tell)
        self._framers: dict[Origin, Framer] = {}
        self._radios: set[Origin] = set()  # those of the framers' origins behind which one lies
        self._forwards_radios = False
        self._copies = LateCopies()
        self._port: Port | None = None
        self._recorder: Recorder | None = None
        self._held: deque[tuple[Packet, Origin]] = deque(maxlen=MAX_HELD)
        self._batch = Batch()
        self._unrecorded: deque[tuple[int, bytes]] = deque()  # each after the count of messages that takes it in
        self._notices: deque[str] = deque(maxlen=MAX_NOTICES)
        self._told: set[str] = set()
        self._sequence, self._last_sequence = 0, -1
        self._opened_s = self._chores_s = self._knocked_s = self._second_s = -math.inf
        self._packets = self._garbage = self._strangers = 0  # in this second
        self._lost = False

    @property
    def target(self) -> Sender | None:
        return self._senders.target

    @property
    def connected(self) -> bool:
        up = self._port is not None and not self._port.trouble
        return up and self._clock() - self._senders.heard_s < SILENCE_S

    @property
    def bytes_ps(self) -> float:
        """What the link can carry, as far as is known."""
        by_radio = self._senders.origin in self._radios and not self._forwards_radios
        radio_bytes_ps = RADIO_BYTES_PS if by_radio else math.inf
        return min(self._port.bytes_ps, radio_bytes_ps) if self._port else math.inf

    def open(self) -> None:
        self._port = open_port(self.address, self._clock)
        self._opened_s = self._clock()
        try:
            self._recorder = open_recorder(self._record, self._tell) if self._record else None
        except InputError:
            self.close()
            raise

    def receive(self, timeout_s: float) -> list[Any]:
        """It may come back early with nothing. Raises `InputError` if there are several vehicles and no choice."""
        if self._port is None:
            raise ValueError("the connection is not open")
        self._record_up_to(len(self._batch))
        self._batch = Batch()
        chunks = self._port.read(max(timeout_s, 0))
        now_s = self._clock()
        if now_s - self._second_s >= 1:
            self._second_s, self._packets, self._garbage, self._strangers = now_s, 0, 0, 0
        for data, origin in chunks:
            for packet in self._split(data, origin):
                self._take(packet, origin, now_s)
        if self.target is None and len(chunks) < MAX_DATAGRAMS:  # what still waits may hold a second vehicle
            self._senders.choose(now_s)
            self._release(now_s)
        if now_s - self._chores_s >= CHORES_S:
            self._chores(now_s, self._port)
        return self._batch

    def transmit(self, message: Any) -> bool:
        """False if it cannot go now. It is then dropped, never queued."""
        if not self.target:
            self.counters["unsent"] += 1
            return False
        # PX4 and older ArduPilot speak MAVLink 1 on a port until they hear MAVLink 2 there. To others it is noise.
        if self.version == 1 and message.get_type() == "HEARTBEAT":
            self._send(message, self.target[0], 2)
        return self._send(message, self.target[0], self.version)

    def note(self, message: Any) -> None:
        """Into the tlog alone, after the message that the caller's loop over the last batch has reached."""
        if self.target and (packet := framing.encode(message, (self.target[0], COMPONENT), self._sequence)):
            self._record_ours(packet)

    def notices(self) -> list[str]:
        return [self._notices.popleft() for _ in range(len(self._notices))]

    def close(self) -> None:
        if self._recorder:
            self._record_up_to(len(self._batch))
            self._recorder.close()
        if self._port:
            self._port.close()
        self._port = self._recorder = None

    def _split(self, data: bytes, origin: Origin) -> list[Packet]:
        """Other addresses have an allowance of their own, so that their flood does not cost the vehicle's packets."""
        stranger = origin != self._senders.origin and self.target is not None
        self.counters["strangers"] += stranger
        if stranger and self._strangers >= MAX_STRANGERS_PS:
            return []
        if not stranger and (self._packets >= MAX_PACKETS_PS or self._garbage >= MAX_GARBAGE_PS):
            self.counters["flood_bytes"] += len(data)
            self._tell(
                f"the link is flooded: what is over {MAX_PACKETS_PS:,} packets "
                f"or {MAX_GARBAGE_PS:,} bytes of garbage a second is dropped"
            )
            return []
        if origin not in self._framers:  # a serial bridge cuts its datagrams anywhere
            if len(self._framers) >= MAX_ORIGINS:
                oldest = next(each for each in self._framers if each != self._senders.origin)
                del self._framers[oldest]
                self._radios.discard(oldest)
            self._framers[origin] = Framer()
        packets, garbage = self._framers[origin].split(data[:STRANGERS_BYTES] if stranger else data)
        self.counters["garbage_bytes"] += garbage
        if stranger:
            self._strangers += 1 + len(packets) + garbage
        else:
            self._packets, self._garbage = self._packets + len(packets), self._garbage + garbage
        return packets

    def _take(self, packet: Packet, origin: Origin, now_s: float) -> None:
        senders = self._senders
        if packet.sender == SIK_RADIO:  # it reports on itself, and never signs
            self._radios.add(origin)
            return
        if origin != senders.origin and senders.is_double(packet.sender, origin, now_s):
            return  # before its stamp is taken, which would make the vehicle's own copy a replay
        if self._signer and (fault := self._signer.fault(packet)):
            self.counters[fault] += 1
            if senders.target in (None, packet.sender):
                self._tell(FAULTS[fault])
            return
        foreign = packet.sender != senders.target or origin != senders.origin
        if foreign and packet.number == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            senders.hear(framing.decode(packet), packet.sender, origin, now_s)
            self._release(now_s)
        if senders.target is None:
            self._held.append((packet, origin))
        elif packet.sender == senders.target and origin == senders.origin:
            self._deliver(packet, now_s)
        elif packet.number in VISION and packet.sender[0] == senders.target[0]:
            self.carries_vision = True

    def _release(self, now_s: float) -> None:
        while self.target and self._held:
            packet, origin = self._held.popleft()
            if packet.sender == self.target and origin == self._senders.origin:
                self._deliver(packet, now_s)

    def _deliver(self, packet: Packet, now_s: float) -> None:
        self._senders.heard_s = now_s
        if self._copies.is_late(packet.data, packet.number, now_s):
            self.counters["late"] += 1
            if self.counters["late"] > MAX_DISORDER:
                self._tell("the vehicle's packets come twice, as over a second link; the late ones are dropped")
            return
        self.counters["received"] += 1
        if packet.sequence == (self._last_sequence + 1) % 256 or self._last_sequence < 0:
            self._last_sequence = packet.sequence
        else:
            self._count_lost(packet.sequence)
        if packet.number == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            self.version = 2 if packet.data[0] == MAGIC_2 else 1
            if packet.signed and not self._signer:
                self._tell(f"the vehicle signs its packets, and may ignore ours; put its key in {KEY_VARIABLE}")
        elif packet.number == mavlink.MAVLINK_MSG_ID_SETUP_SIGNING:  # it holds a key
            return
        if (message := framing.decode(packet)) is not None:
            self._batch.append(message)
            if packet.number == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
                # PX4 passes on the reports of its other ports' radios.
                self._forwards_radios = message.autopilot == mavlink.MAV_AUTOPILOT_PX4
        if self._recorder:
            self._unrecorded.append((len(self._batch), packet.data))

    def _count_lost(self, sequence: int) -> None:
        step = (sequence - self._last_sequence + MAX_DISORDER) % 256 - MAX_DISORDER
        if step > 0:
            self.counters["lost"] += step - 1
            self._last_sequence = sequence
        elif step < 0 and self.counters["lost"]:  # it was only late
            self.counters["lost"] -= 1

    def _send(self, message: Any, system: int, version: int) -> bool:
        packet = framing.encode(message, (system, COMPONENT), self._sequence, version, bool(self._signer))
        if packet is None:
            self._tell(f"the vehicle speaks MAVLink 1, which has no {message.get_type()}; set its port to MAVLink 2")
        elif self._signer:
            packet = self._signer.sign(packet)
        if packet and self._port and self._port.write(packet, self._senders.origin):
            self._sequence = (self._sequence + 1) % 256
            self.counters["sent"] += 1
            self._record_ours(packet)
            return True
        self.counters["unsent"] += 1
        return False

    def _record_ours(self, packet: bytes) -> None:
        if self._recorder:
            self._record_up_to(self._batch.reached)
            self._recorder.add(packet)

    def _record_up_to(self, count: int) -> None:
        while self._recorder and self._unrecorded and self._unrecorded[0][0] <= count:
            self._recorder.add(self._unrecorded.popleft()[1])

    def _chores(self, now_s: float, port: Port) -> None:
        self._chores_s = now_s
        if self._recorder:
            self._recorder.flush()
        # A UDP server cannot speak until it has heard from us, and forgets us when it restarts.
        # A vehicle that restarts with an older stamp is taken for a replay until it has heard ours.
        knocks = self.address.kind == "udpout" or (self._signer and self.target)
        unheard = not self.connected and not self._senders.listening
        if knocks and unheard and now_s - self._knocked_s >= KNOCK_S:
            self._knocked_s = now_s
            self._send(heartbeat(), self.target[0] if self.target else self._system or 1, 2)
        if self.target is None:
            if port.trouble:
                self._tell(f"{self.address.text}: {port.trouble}; still trying")
            elif now_s - self._opened_s > PATIENCE_S and not self._senders.listening:
                self._tell(f"{self.address.text}: {self._why_no_vehicle()}")
        elif self._lost == self.connected:
            self._lost = not self._lost
            self._told.clear()
            self._tell(
                f"the link is lost: {port.trouble or 'the vehicle is silent'}" if self._lost else "the link is back"
            )

    def _why_no_vehicle(self) -> str:
        if self._held or any(self.counters[fault] for fault in FAULTS):
            return "packets come, but no heartbeat of the vehicle's; still listening"
        if self.counters["garbage_bytes"]:
            return f"what comes is not MAVLink; check the {'baud rate' if self.address.kind == 'serial' else 'port'}"
        return "nothing has come yet; check that the vehicle is on, and sends here"

    def _tell(self, text: str) -> None:
        if text not in self._told and len(self._told) < MAX_NOTICES:
            self._told.add(text)
            self._notices.append(text)
