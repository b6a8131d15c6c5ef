"""One boot of one vehicle: its messages in, its ticks through the guard, and the responders that act on them."""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.core.errors import InputError
from selfright.core.finding import Finding
from selfright.core.inputs.recording import Event, Recording
from selfright.core.open_findings import OpenFindings
from selfright.formats.flight import history, outputs
from selfright.formats.mavlink import notes
from selfright.formats.mavlink.recording import AUTOPILOTS, SEVERITY_WARNING
from selfright.formats.mavlink.signals import ARMED_FLAG, STANDBY
from selfright.links.mavlink.connection import Connection
from selfright.links.mavlink.gate import Gate, Situation
from selfright.links.mavlink.parameters import Parameters
from selfright.links.mavlink.rules import SECOND_GPS_TYPES, Lever
from selfright.links.mavlink.streams import Streams
from selfright.live.vehicle.baseline import Baseline
from selfright.live.vehicle.detector import Detector
from selfright.live.vehicle.interface import Responder
from selfright.live.vehicle.journals import Journals
from selfright.live.vehicle.outbox import Outbox
from selfright.live.vehicle.preflight import Preflight
from selfright.live.vehicle.responders import levers_for, responders_for
from selfright.live.vehicle.sampler import Sampler
from selfright.live.vehicle.status import FlightStatus
from selfright.live.vehicle.status_text import WARNING, StatusTextQueue
from selfright.vehicle.checking import vehicle_name
from selfright.vehicle.checks.notes import flight_note
from selfright.vehicle.model import Model
from selfright.vehicle.sampling.from_log import kind_of_mode
from selfright.vehicle.sampling.sample import AUTOMATIC, TICK_S, Sample, ticks

# Beside the automatic modes, the sticks fly in none of these. They do in a LOITER of ArduCopter's, but of no other.
_HANDS_OFF = frozenset({"GUIDED", "GUIDED_NOGPS", "OFFBOARD", "HOLD", "AUTO_RTL", "FOLLOW", "FOLLOWME", "DOCK"})
_RATE_TICKS = ticks(2)


class SessionOptions(NamedTuple):
    source: str
    model: Model | None
    allowed: frozenset[Lever]  # empty without --act


class Session:
    """The `VehicleView`."""

    def __init__(self, options: SessionOptions, connection: Connection, outbox: Outbox, heartbeat: Any) -> None:
        self.source, self.target = options.source, (heartbeat.get_srcSystem(), heartbeat.get_srcComponent())
        self.autopilot: str = AUTOPILOTS.get(heartbeat.autopilot, "unknown")
        self.mode, self.custom_mode, self.armed, self.time_s = "", -1, False, 0.0
        self.heartbeat, self.release = heartbeat, (0, 0)
        self._options, self._connection, self._outbox = options, connection, outbox
        self.parameters = Parameters(self._ask, self.target, self.autopilot == "px4", connection.bytes_ps)
        self.streams = Streams(self._ask, self.target, self.autopilot, connection.bytes_ps)
        self.journals = Journals(self.autopilot, self.target, self.parameters, self.streams.ask_for_version)
        self.gate = Gate(connection, self.parameters, self.journals.ledger, options.allowed)
        self._status_texts = StatusTextQueue(self._ask)
        self.sampler = Sampler(heartbeat.type, self.autopilot)
        self.detector = Detector(options.source, options.model, self.sampler, self._recording, self._announce)
        self.flight_status = FlightStatus(options.source, self.sampler, self.detector, self._announce)
        self.baseline = Baseline()
        self._responders: list[Responder] = []
        self._open = OpenFindings(self._announce)
        self._set_up_as = ""
        self._imu_counts: deque[int] = deque(maxlen=_RATE_TICKS + 1)
        self._preflight: Preflight | None = None
        self._matched = ""  # the kind of machine that was found to suit the model
        self._identified = False

    @property
    def machine(self) -> str:
        return self.sampler.stream.vehicle.machine

    @property
    def identified(self) -> bool:
        return self._identified and self.journals.sure

    @property
    def mavlink_version(self) -> int:
        return self._connection.version

    @property
    def carries_vision(self) -> bool:
        return self._connection.carries_vision

    @property
    def joined_late(self) -> bool:
        return self.baseline.missed

    @property
    def origin(self) -> tuple[float, float, float] | None:
        return self.sampler.origin

    @property
    def instances(self) -> Mapping[str, Sequence[int]]:
        return self.sampler.instances

    @property
    def by_hand(self) -> bool:
        holds = self.mode == "LOITER" and (self.autopilot, self.machine) != ("ardupilot", "copter")
        return not (holds or self.mode in _HANDS_OFF or kind_of_mode(self.mode) == AUTOMATIC)

    def cancel(self, sensor: str, instance: int, offset: Array) -> None:
        values = tuple(np.pad(np.ravel(offset), (0, 3 - np.size(offset))).astype(np.float32).tolist())  # as recorded
        if values != self.sampler.stream.offsets.get((sensor, instance), (0, 0, 0)):
            self.sampler.stream.offsets[sensor, instance] = values
            self._connection.note(notes.note(notes.offset_name(sensor, instance), self.time_s, values))

    def resume(self, fault_estimates: Array) -> None:
        self.detector.resume(fault_estimates)
        self.baseline.vouch()

    def act(self, text: str, sent: bool = True) -> None:
        self._outbox.act(text, sent, self.time_s)
        self._status_texts.say(text if sent else f"would {text}", WARNING)

    def tell(self, finding: Finding) -> None:
        """A responder's. What it leaves standing ends with the boot."""
        self._open.pass_on(finding)

    def _announce(self, finding: Finding) -> None:
        self._outbox.tell(finding)
        self._status_texts.announce(finding)

    def take(self, message: Any, time_s: float, newest_s: Callable[[], float], arrived_s: float) -> None:
        """`newest_s` gives the vehicle's clock by now, as far as is known; `arrived_s` is on `perf_counter`."""
        self.time_s, kind = time_s, message.get_type()
        self.streams.take(message)
        if kind == "HEARTBEAT":
            self._hear_heartbeat(message)
        elif kind == "PARAM_VALUE":
            self._hear_parameter(message)
        elif kind == "AUTOPILOT_VERSION":
            self.release = divmod(message.flight_sw_version >> 16, 256)
            self.journals.hear(message)
        elif kind == "STATUSTEXT" and not getattr(message, "chunk_seq", 0):
            self.detector.messages.append(
                Event(time_s, history.printable(message.text), message.severity <= SEVERITY_WARNING)
            )
        due = self.sampler.take(message, time_s)
        for responder in self._responders:
            try:
                responder.hear(message)
            except Exception as error:
                self._outbox.fault(type(responder).__name__, error)
        if due:
            for sample in self.sampler.due():
                self._tick(sample, newest_s() - float(sample.time_s), arrived_s)

    def pump(self) -> None:
        """After each batch of messages: what has to be asked or said."""
        self.streams.pump(self.time_s)
        self.parameters.pump(self.time_s)
        self._status_texts.pump(self.time_s)

    def lose_touch(self) -> None:
        """What was heard last is old, and what comes next may have waited: no lever works until a probe is answered."""
        self.streams.forget_delay()
        self.gate.advance(self.gate.situation._replace(delay_s=math.inf))

    def leave(self) -> bool:
        ready = []
        for responder in self._responders:
            with self._outbox.surviving(type(responder).__name__):
                ready.append(responder.leave())
        return all(ready)

    def finish(self) -> None:
        """Nothing more will come of this boot."""
        for sample in self.sampler.last():
            self.detector.step(sample)
            self.detector.report(sample)
        self.detector.finish()
        self.flight_status.finish(self.time_s)
        self._open.end_all(round(self.time_s, 1))

    def _ask(self, message: Any) -> bool:
        return self.gate.ask(message)

    def _hear_heartbeat(self, heartbeat: Any) -> None:
        self.sampler.identify(heartbeat.type)
        self.mode = self.sampler.name_of_mode(heartbeat.custom_mode)
        self.heartbeat, self.custom_mode = heartbeat, heartbeat.custom_mode
        self.armed = bool(heartbeat.base_mode & ARMED_FLAG)
        self.parameters.take(heartbeat)
        frame_loaded = self.armed or heartbeat.system_status >= STANDBY
        if self._matched != self.machine and frame_loaded:
            self._require_a_match()

    def _require_a_match(self) -> None:
        self._matched, model = self.machine, self._options.model
        if model is None or (self.armed and self.gate.ledger.held):
            return
        motors = self.sampler.stream.vehicle.motor_count or 0
        names = [vehicle_name(self.machine, motors), vehicle_name(model.machine, model.motors)]
        if self.machine == model.machine and (motors == model.motors or not (motors and model.motors)):
            if self.autopilot == model.autopilot or not self._options.allowed:
                return
            names = [f"{names[0]} on {self.autopilot}", f"{names[1]} on {model.autopilot}"]
        raise InputError(
            f"{self.source}: the vehicle is a {names[0]}, but the model is of a {names[1]}; "
            "watch it with no model and no --act, or learn one from this vehicle"
        )

    def _hear_parameter(self, message: Any) -> None:
        if heard := self.parameters.take(message):
            name, old, told = heard
            ours = self._tell_the_gate(name, told)
            new = self.parameters.values[name]  # the gate sets a late answer aside
            if old is None or (old != new and not (math.isnan(old) and math.isnan(new))):
                self.sampler.hear_parameter(name, new)
                self._each_responder(lambda responder: responder.changed(name, old, new, ours))

    def _tell_the_gate(self, name: str, value: float) -> bool:
        """True if the value is our doing. Another vehicle's value must not pass for somebody's change to this one."""
        held = self.gate.ledger.held.get(name)
        if held and value not in held.ours and not self.journals.sure:
            return False
        ours = self.gate.hear(name, value)
        if held and not ours and value != held.original and held.lever is not Lever.REPAIR:
            message = f"Someone else has set {name} to {value:g}, so it will not be put back to {held.original:g}"
            self.tell(
                flight_note(self.source, "config", name, [self.time_s], message, "Check it before the next flight.")
            )
        return ours

    def _mind_the_journal(self) -> None:
        journals, values = self.journals, self.parameters.values
        opened = journals.step(self.time_s)
        if opened or journals.sure > self._identified:
            self.parameters.want(journals.ledger.held)
            for name in values.keys() & journals.ledger.held.keys():
                self._tell_the_gate(name, values[name])
        self._identified = journals.sure
        if opened and journals.passed_over:
            listed = ", ".join(f"{name} (was {value:g})" for name, value in journals.passed_over.items())
            message = f"{journals.shared} seems to be of another vehicle, which may still have these changed: {listed}"
            self.tell(
                flight_note(self.source, "config", None, [self.time_s], message, "Connect that vehicle with --act.")
            )

    def _tick(self, sample: Sample, behind_s: float, arrived_s: float) -> None:
        if self._set_up_as != self.machine and not (self._set_up_as and self.armed):
            self._set_up_responders()
        self._mind_the_journal()
        disarmed = bool(self.mode) and not self.armed  # only a heartbeat of this boot says so
        self._mind_the_baseline(sample, disarmed)
        delay_s, fits = self.streams.delay_s + max(behind_s, 0), self.detector.fits
        self.gate.advance(Situation(self.time_s, delay_s, self._imu_hz(), fits, self.by_hand, self.baseline.known))
        if answer := self.detector.step(sample):
            self._each_responder(lambda responder: responder.tick(sample, answer.evidence, answer.action))
            self._outbox.answered(time.perf_counter() - arrived_s)
        elif disarmed:
            self._each_responder(lambda responder: responder.rest())
            if not (self._preflight and self._preflight.measuring):  # the list slows the streams
                self.parameters.download()
        if self._preflight:
            self._preflight.step(sample)
        if any(name in self.gate.ledger.held for name in SECOND_GPS_TYPES):
            self._play_gps()
        self._outbox.counters["ticks"] += 1
        self.detector.report(sample)
        self.flight_status.step(sample, answer)

    def _mind_the_baseline(self, sample: Sample, disarmed: bool) -> None:
        missed, troubled = self.baseline.missed, self.detector.troubled or bool(self.gate.ledger.held)
        self.baseline.step(sample, self.machine == "rover", disarmed, troubled)
        if missed and not self.baseline.missed:
            self.detector.forget()

    def _set_up_responders(self) -> None:
        self._set_up_as = self.machine
        levers = levers_for(self)
        self._responders = responders_for(self, levers, self._options.model, self.parameters)
        self._preflight = Preflight(self, levers, self.parameters, self._options.allowed)
        urgent = [*(levers.wanted if levers else ()), *outputs.wiring_names(self.autopilot, self.machine)]
        self.parameters.want([*urgent, *(name for responder in self._responders for name in responder.wanted)])
        for name, value in self.parameters.values.items():
            self._each_responder(lambda responder, name=name, value=value: responder.changed(name, None, value, False))

    def _each_responder(self, call: Callable[..., None]) -> None:
        for responder in self._responders:
            with self._outbox.surviving(type(responder).__name__):
                call(responder)

    def _imu_hz(self) -> float:
        slots, counts = self.instances["gyro"], self._imu_counts
        track = self.sampler.stream.best("gyro", slots[0]) if slots else None
        counts.append(track.count if track else 0)
        return (counts[-1] - counts[0]) / (max(len(counts) - 1, 1) * TICK_S)

    def _play_gps(self) -> None:
        """For the rest of the boot, what the second receiver reports may be our own estimate."""
        if not self.sampler.stream.plays_gps:
            self.sampler.stream.plays_gps = True
            self._connection.note(notes.note(notes.PLAYED_GPS_NAME, self.time_s))

    def _recording(self) -> Recording:
        """What fitting a twin needs to know beside the ticks."""
        stream = self.sampler.stream
        signals: dict[str, Any] = {"landed": {}} if stream.best("landed") or stream.best("lesser landed") else {}
        return Recording(self.source, signals, stream.vehicle.machine, parameters=dict(self.parameters.values))
