"""Checks one recording of a vehicle, with a twin or by calibrating on the recording itself."""

from dataclasses import dataclass, replace

import numpy as np

from selfright.core.finding import Finding, Result
from selfright.core.inputs.recording import Recording
from selfright.vehicle.checks import log_end, registry
from selfright.vehicle.checks import notes as remarks
from selfright.vehicle.checks.coverage import AT_REST, COMPILED_TESTS, MIN_UNDER_WAY_S, coverage
from selfright.vehicle.drivers.batch import scan
from selfright.vehicle.findings.episodes import Episode, Episodes
from selfright.vehicle.findings.traces import silent_from_s, traces, tracks
from selfright.vehicle.findings.wording import NAMES, to_finding
from selfright.vehicle.guard import Evidence
from selfright.vehicle.parameters import in_log
from selfright.vehicle.parameters.ownership import timeline
from selfright.vehicle.sampling.from_log import Flight
from selfright.vehicle.sampling.sample import TICK_S, ticks
from selfright.vehicle.tuning.learned import Learned
from selfright.vehicle.twin import Twin
from selfright.vehicle.twin.airframe import motor_count, training_flight
from selfright.vehicle.twin.frames import frame_name
from selfright.vehicle.twin.identify import identify

_CALIBRATION_S = 15.0  # of healthy flight, to calibrate on alone
_POLLUTES_S = 3.0  # of faulty flight, to be worth leaving out
_SAME_ONSET_S = 5.0


@dataclass(frozen=True)
class Run:
    """The guard's pass over one flight."""

    flight: Flight
    twin: Twin
    evidence: Evidence
    findings: tuple[Finding, ...]
    episodes: tuple[Episode, ...] = ()

    @property
    def alarms(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "alarm"]

    @property
    def healthy_until_s(self) -> float:
        return min((alarm.start for alarm in self.alarms), default=np.inf)

    @property
    def under_way_s(self) -> float:
        return float(self.evidence.under_way.sum() * TICK_S)


def run_self_calibrated(flight: Flight) -> Run:
    """Calibrates on the whole flight; if that shows a fault, again on what came before it, which is cleaner."""
    whole = training_flight(flight)
    run = run_guard(flight, identify([whole])[0])
    before = training_flight(flight, run.healthy_until_s)
    healthy_s, faulty_s = before.usable.sum() * TICK_S, (whole.usable & ~before.usable).sum() * TICK_S
    if healthy_s < _CALIBRATION_S or faulty_s < _POLLUTES_S:
        return run
    again = run_guard(flight, identify([before])[0])
    # Less flight makes a surer but narrower twin: it must tell the same story, and no longer a one.
    same_onset = abs(again.healthy_until_s - run.healthy_until_s) < _SAME_ONSET_S
    return again if same_onset and len(again.alarms) <= len(run.alarms) else run


def run_guard(flight: Flight, twin: Twin) -> Run:
    evidence = scan(twin, flight.samples)
    episodes = Episodes()
    changed = episodes.extend(flight.time_s, evidence) + episodes.finish()
    raised = {id(each): each for each in changed}.values()  # in order, and once each
    recording = flight.recording
    findings = tuple(
        replace(
            to_finding(each, recording.source, flight.instances, recording.messages, silent_from_s(each, flight)),
            traces=traces(each, flight, evidence),
        )
        for each in raised
    )
    return Run(flight, twin, evidence, findings, tuple(raised))


def vehicle_name(machine: str, motors: int) -> str:
    return {"copter": frame_name(motors), "other": "vehicle"}.get(machine, machine)


def check_flight(
    flight: Flight, twin: Twin | None, basis: str, notes: tuple[Finding, ...] = (), model: Learned | None = None
) -> Result:
    recording = flight.recording
    notes += tuple(remarks.on_defects(recording))
    predict = in_log.predictor(recording, model)
    about = [vehicle_name(recording.machine, motor_count(flight)), recording.firmware]
    if not len(flight):
        notes += (*in_log.on_changes(recording, predict=predict), *log_end.on_the_ground(recording))
        return result_of(recording, about, notes, (), _none_since("the log has no sensors or attitude"), basis)
    run = run_guard(flight, twin) if twin else run_self_calibrated(flight)
    active = "under way" if recording.machine == "rover" else "in the air"
    if run.under_way_s < MIN_UNDER_WAY_S and not run.findings:
        rested = remarks.still_ticks(flight).sum() >= ticks(1)
        notes += tuple(remarks.at_rest(flight)) if rested else ()
        notes += (*in_log.on_changes(recording, predict=predict), *log_end.on_the_ground(recording))
        unseen = _none_since(f"the vehicle was never {active} for {MIN_UNDER_WAY_S:.0f} s")
        return result_of(
            recording, [*about, f"not {active}"], notes, (AT_REST,) * bool(rested), unseen, "physics alone"
        )

    evidence = run.evidence
    notes += tuple(remarks.on_flight(flight, run.twin, evidence, flight.time_s < run.healthy_until_s))
    others, obstacles = registry.check_whole(flight, evidence)
    found = sorted((*run.findings, *others), key=lambda finding: finding.raised)
    blamed = in_log.on_changes(recording, found, flight.time_s[evidence.under_way], predict)
    findings = (*(in_log.against_model(finding, recording, model) for finding in blamed), *notes)
    findings += tuple(log_end.at_the_end(flight, evidence.under_way, findings))
    checked, not_checked = coverage(flight, run.twin, evidence)
    checked += tuple(name for name, obstacle in obstacles.items() if not obstacle)
    not_checked |= {name: obstacle for name, obstacle in obstacles.items() if obstacle}
    edges = np.flatnonzero(np.diff(evidence.under_way & ~flight.samples.restart, prepend=False, append=False))
    reported, estimated = tracks(flight, evidence, run.episodes) if flight.origin else (None, None)
    return replace(
        result_of(recording, [*about, f"{run.under_way_s:.0f} s {active}"], findings, checked, not_checked, basis),
        active_s=tuple(
            (float(flight.time_s[first]), float(flight.time_s[stop - 1])) for first, stop in edges.reshape(-1, 2)
        ),
        origin_deg=flight.origin[:2] if flight.origin else None,
        reported_track=reported,
        estimated_track=estimated,
    )


def _none_since(reason: str) -> dict[str, str]:
    others = (check.name for check in registry.CHECKS if check.needs_evidence)
    return dict.fromkeys((*COMPILED_TESTS, *others), reason)


def result_of(
    recording: Recording,
    about: list[str],
    findings: tuple[Finding, ...],
    checked: tuple[str, ...],
    not_checked: dict[str, str],
    basis: str,
) -> Result:
    """A log with an alarm never counts as unchecked."""
    alarms = (finding for finding in findings if finding.severity == "alarm")
    blamed = ("parameters" if each.kind == "config" else NAMES.get(each.culprit or "", "vehicle") for each in alarms)
    return Result(
        source=recording.source,
        subject=", ".join(filter(None, about)),
        span_s=recording.span_s,
        findings=tuple(sorted(findings, key=lambda finding: (finding.raised, finding.kind != "config"))),
        checked=checked or tuple(dict.fromkeys(f"{part} in part" for part in blamed)),
        not_checked=not_checked,
        basis=basis,
        modes=recording.modes,
        messages=recording.messages,
        mission=recording.mission,
        parameter_changes=timeline(recording),
        own_changes=recording.own_changes,
    )
