"""`selfright watch`: guards a live source until it is told to stop."""

import json
import re
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import Empty
from typing import Any

from rich.text import Text

from selfright import api
from selfright.api.models import require_model_for
from selfright.cli.screen import Screen
from selfright.cli.status import Status
from selfright.core.errors import InputError
from selfright.core.finding import Finding
from selfright.core.interfaces import MachineKind
from selfright.formats.kinds import INPUT_NAMES, evident_kind
from selfright.live.mutes import Mutes
from selfright.live.runner import Runner, make_record_folder
from selfright.live.state import STILL_OPEN, Snapshot
from selfright.live.watcher import Act, Watcher
from selfright.report import terminal, wording

MODBUS = ("modbus://", "modbus-rtu://")
MAVLINK = re.compile(
    r"(udp|udpin|udpout|udpbcast|mcast|tcp|tcpin|ws|wss):|([\d.]+|localhost|\[.*]):\d+$"
    r"|/dev/(tty|serial|cu\.|pts/)|/.*,\s*\d+$|com\d+(,|$)",
    re.IGNORECASE,
)
SOURCES = "give udp:HOST:PORT, DEVICE,BAUD, modbus://HOST:PORT, modbus-rtu://DEVICE or a growing connection log"
MAP_IS_FOR_MODBUS = "--map applies to Modbus alone; leave it out, or give modbus://HOST:PORT"
REDRAW_S = 0.1


@dataclass(frozen=True)
class WatchOptions:
    source: str
    model: Path | None = None
    act: bool = False
    map_path: Path | None = None
    as_json: bool = False
    serve: str | None = None
    record: Path | None = None
    mute: Path | None = None
    webhook: str | None = None
    allow: tuple[str, ...] = ()
    key: Path | None = None
    system: int | None = None


def watch(options: WatchOptions) -> Status:
    screen = Screen()
    with screen.despite_a_full_disk():
        return _watch(options, screen)


def _watch(options: WatchOptions, screen: Screen) -> Status:
    mutes = Mutes(options.mute)
    with ExitStack() as stack:
        runner = Runner(open_watcher(options), options.source, mutes, options.webhook, options.record)
        # Only now: importing Polars hooks SIGINT, and its hook would abort the guard in mid-query.
        signals = stack.enter_context(_counting_signals())
        ready = f"ready: watching {options.source}"
        if options.serve is not None:
            from selfright.live.dashboard import serving

            ready += f"; live page at {stack.enter_context(serving(options.serve, runner))}"
        if options.record:
            make_record_folder(options.record)
        runner.start()
        while runner.is_alive() and not runner.ready:
            if signals and not runner.ready:
                return Status.INTERRUPTED
            time.sleep(REDRAW_S / 10)
        if runner.ready:
            screen.note(ready)
        has_other_use = options.act or options.serve or options.record or options.webhook
        with screen.status_line(lambda: _status_line(runner.state.snapshot)):
            while runner.is_alive() or not runner.told.empty():
                if len(signals) > 1:
                    return Status.INTERRUPTED
                runner.stopping = bool(signals or (screen.unread and not has_other_use))
                with suppress(Empty):
                    _tell_next(screen, runner, options.as_json)
    if runner.error:
        raise runner.error
    if screen.unread and not has_other_use:
        return Status.PIPE_CLOSED
    if not runner.ever_connected:
        raise InputError(
            f"{options.source}: nothing could be checked, since it was never reached; check that it is there"
        )
    return _sum_up(screen, runner.state.snapshot, runner.unresolved)


def _sum_up(screen: Screen, snapshot: Snapshot, unresolved: int) -> Status:
    alarms = snapshot.totals.get("alarm", 0)
    told = wording.counted(alarms, "alarm") + (f" ({unresolved} still standing)" if unresolved else "")
    caveats = [snapshot.status.state] * snapshot.status.calibrating
    caveats += ["only partly checked, since data was lost"] * bool(snapshot.losses)
    screen.note("; ".join([f"stopped: {', '.join([told, *_counts(snapshot)])}", *caveats]))
    return Status.FAILED if snapshot.losses else Status.ALARM if alarms else Status.OK


def open_watcher(options: WatchOptions) -> Watcher:
    source = options.source
    if MAVLINK.match(source):
        return _open_a_vehicle(options)
    if options.allow or options.key or options.system is not None:
        raise InputError(f"{source}: --allow, --key and --system apply to a vehicle alone; leave them out")
    is_plant = source.lower().startswith(MODBUS)
    if not is_plant:
        _require_a_connection_log(options)
    model = _model(options, "plant" if is_plant else "network")
    if is_plant:
        from selfright.live.plant import watcher as plant_watcher

        return plant_watcher.open_watcher(
            source, model, map_path=options.map_path, act=options.act, record=options.record
        )
    from selfright.live import network

    return network.open_watcher(Path(source), model, record=options.record)


def _model(options: WatchOptions, kind: MachineKind) -> Any:
    model = api.load(options.model) if options.model else None
    require_model_for(options.source, kind, model)
    return model


def _open_a_vehicle(options: WatchOptions) -> Watcher:
    if options.map_path:
        raise InputError(f"{options.source}: {MAP_IS_FOR_MODBUS}")
    model = _model(options, "vehicle")
    from selfright.live.vehicle import watcher

    return watcher.open_watcher(
        options.source,
        model,
        act=options.act,
        allow=options.allow,
        key=options.key,
        system=options.system,
        record=options.record,
    )


def _require_a_connection_log(options: WatchOptions) -> None:
    if "://" in options.source or Path(options.source).is_dir():
        raise InputError(f"{options.source}: cannot be watched; {SOURCES}")
    if (kind := evident_kind(Path(options.source))) and kind != "network":
        raise InputError(f"{options.source}: a {INPUT_NAMES[kind]} cannot be followed; use `selfright check`")
    if options.act:
        raise InputError(
            f"{options.source}: --act does not apply to a log, since nothing is ever blocked; leave it out"
        )
    if options.map_path:
        raise InputError(f"{options.source}: {MAP_IS_FOR_MODBUS}")


@contextmanager
def _counting_signals() -> Iterator[list[int]]:
    """The first Ctrl-C or SIGTERM asks for a clean end, and the second does not wait for it."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _tell_next(screen: Screen, runner: Runner, as_json: bool) -> None:
    told = runner.told.get(timeout=REDRAW_S)
    if isinstance(told, str):
        screen.warn(told)
    elif isinstance(told, Act):
        when = "" if told.boot_s is None else f" at {told.boot_s:.1f} s"
        screen.note(f"{'action' if told.sent else 'not sent'}{when}: {told.text}")
    else:
        screen.say(json.dumps(told.to_json()) if as_json else _announcement(told))


def _announcement(finding: Finding) -> Text:
    if STILL_OPEN not in finding.details:
        return terminal.announcement(finding)
    times = wording.times(replace(finding, end=None), unended="on")
    line = f"{wording.part(finding)}, {times}, still standing when the watch ended: {finding.message}"
    return Text.assemble(("Open   ", "yellow"), wording.printable(line))


def _status_line(snapshot: Snapshot) -> str:
    status = snapshot.status
    parts = [status.state or ("watching" if status.connected else "no answer"), *filter(None, [status.subject])]
    if snapshot.recent_loss:
        parts.insert(0, "PARTLY CHECKED")
    if alarms := snapshot.alarms:
        parts.insert(0, f"ALARM: {', '.join(dict.fromkeys(map(wording.part, alarms)))}")
    if status.connected and (health := {name: level for name, level in status.health.items() if level > 0}):
        worst = max(health, key=health.__getitem__)
        parts.append(f"highest evidence {health[worst]:.2f} ({worst})")
    return " | ".join([*parts, *_counts(snapshot)])


def _counts(snapshot: Snapshot) -> list[str]:
    return [f"{name.replace('_', ' ')} {count:,}" for name, count in snapshot.status.counters.items() if count]
