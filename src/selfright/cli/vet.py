"""`selfright vet`: says of each set of parameters whether it is safe to fly."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.text import Text

from selfright.api import vetting
from selfright.api.parameter_sets import settings
from selfright.api.vetting import Vetting
from selfright.cli.paths import among, require_writable
from selfright.cli.screen import Screen
from selfright.cli.status import Status, explain
from selfright.core.errors import InputError
from selfright.report.terminal import LABEL_WIDTH
from selfright.report.wording import counted, printable

SUFFIXES = (".param", ".parm", ".params")  # of the files that are taken from a folder
STYLES = {"safe": "bold green", "unsafe": "bold red", "unknown": "bold yellow"}
MAX_CHANGES = 20  # from the model's parameters; with --against all are shown
MAX_NAMES = 8  # on one line
TIGHTEST = 3  # margins; --json gives all


def vet(
    paths: Sequence[Path], model_path: Path | None, against: Path | None, fix: Path | None, as_json: bool
) -> Status:
    screen, files = Screen(), [file for path in dict.fromkeys(paths) for file in _files(path)]
    if fix:
        if len(files) > 1:
            raise InputError(f"{fix}: --fix writes one file, but {len(files)} were given; vet them one at a time")
        if among([*files, *filter(None, (model_path, against))])(fix):
            raise InputError(f"{fix}: the fix would overwrite an input; give --fix another name")
        require_writable(fix)
    model = vetting.vehicle_model(model_path)
    other = settings(against) if against else None
    worst = Status.OK
    for file in files:
        try:
            if file.is_dir():
                raise InputError(f"{file}: no {', '.join(SUFFIXES)} file in this folder; name the files")
            found = vetting.vet(file, model, against=other, fix=fix)
        except Exception as error:  # one bad file must not stop the rest
            screen.error(explain(error, file))
            worst = Status.FAILED
            continue
        worst = max(worst, Status.OK if found.verdict == "safe" else Status.ALARM)
        if as_json:
            screen.say(json.dumps(found.to_json()))
        else:
            _show(screen, found, all_changes=against is not None)
        if fix and found.fix is None:
            screen.warn(f"{fix}: not written, since no change was found that the twin calls safe")
        elif fix:
            screen.note(f"Wrote {fix}, with {counted(len(found.fix or ()), 'value')} changed")
        if screen.unread:
            return Status.PIPE_CLOSED
    return worst


def _files(path: Path) -> list[Path]:
    inside = sorted(each for each in path.rglob("*") if each.suffix.lower() in SUFFIXES) if path.is_dir() else []
    return inside or [path]


def _show(screen: Screen, found: Vetting, all_changes: bool) -> None:
    screen.say(Text.assemble((printable(found.source), "bold"), ": ", (found.verdict, STYLES[found.verdict])))
    last = ""
    for label, text in _rows(found, all_changes):
        screen.say(Text.assemble((f"  {label * (label != last)}".ljust(LABEL_WIDTH), "dim"), printable(text)))
        last = label
    screen.say()


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:MAX_NAMES]) + f" and {len(names) - MAX_NAMES} more" * (len(names) > MAX_NAMES)


def _rows(found: Vetting, all_changes: bool) -> Iterator[tuple[str, str]]:
    yield "Verdict", f"{found.message[:1].upper()}{found.message[1:].rstrip('.')}."
    if found.suspects:
        yield "Suspects", _some(found.suspects)
    yield from (("Left out", text) for text in found.left_out)
    margins = sorted(found.margins, key=lambda margin: margin.gain_db)
    margins = margins[: max(TIGHTEST, sum(margin.gain_db < 0 for margin in margins))]
    width = max((len(margin.loop) for margin in margins), default=0)
    for loop, gain_db, phase_deg, crossover_hz in margins:
        phase = f", {phase_deg:4.0f}° at {crossover_hz:.2g} Hz" if math.isfinite(phase_deg + crossover_hz) else ""
        yield "Margins", f"{loop:{width}} {gain_db:5.1f} dB{phase}{', unstable' * (gain_db < 0)}"
    both = [each for each in found.changes if each.old is not None and each.new is not None]
    both.sort(key=lambda each: (each.name in found.unjudged, each.name not in found.suspects))
    shown = both if all_changes else both[:MAX_CHANGES]
    for name, old, new in shown:
        yield "Not judged" if name in found.unjudged else "Changed", f"{name} from {old:.7g} to {new:.7g}"
    if len(both) > len(shown):
        yield "", f"and {len(both) - len(shown)} more; see --json"
    sides = {"Only here": [each.name for each in found.changes if each.old is None]}
    sides["Only there"] = [each.name for each in found.changes if each.new is None]
    yield from ((label, _some(names)) for label, names in sides.items() if names)
    if all_changes and not found.changes:
        yield "Changed", "nothing"
    for name, value in (found.fix or {}).items():
        yield "Fix", f"{name} to {value:.7g}"
