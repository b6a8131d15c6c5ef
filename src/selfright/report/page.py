"""Results as HTML that loads nothing: styles, script and data are all in the file."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from selfright.core.finding import Result
from selfright.report import figures, timeline, wording

MOST_EVENTS = 500  # rows in the table of modes and messages; a failing autopilot can repeat itself for hours


@dataclass(frozen=True)
class Summary:
    """One row of an overview."""

    name: str
    status: wording.Status
    verdict: str
    link: str | None = None


def section(result: Result, name: str, anchor: str) -> Markup:
    """One run's part of a page. `anchor` is its id, and starts every id inside it."""
    axis = timeline.axis_of(result)
    events = [(mode.time_s, f"Mode {mode.text}", False) for mode in result.modes] + list(result.messages)
    kept = sorted(events, key=lambda event: not event[2])[:MOST_EVENTS]  # warnings are the last to be left out
    html = _render(
        "run.html",
        result=result,
        name=name,
        anchor=anchor,
        axis=axis,
        lanes=timeline.lanes(result, axis),
        track=figures.ground_track(result),
        height=figures.height(result, axis),
        evidence=figures.evidence,
        events=sorted(kept, key=lambda event: event[0]),
        events_left_out=len(events) - len(kept),
    )
    return Markup(html)


def document(summaries: Sequence[Summary], sections: Sequence[Markup]) -> bytes:
    """A whole page. It opens with an overview unless it is about just one run."""
    alone = len(summaries) == len(sections) == 1
    scripts = _scripts() if any("data-figure" in section for section in sections) else {}
    html = _render(
        "page.html",
        title=Path(summaries[0].name).name if alone else wording.counted(len(summaries), "run"),
        overview=[] if alone else summaries,
        sections=sections,
        scripts=scripts,
    )
    return html.encode()


def is_foreign(path: Path) -> bool:
    """Something other than one of our pages lies there."""
    try:
        with path.open("rb") as file:
            return b'<meta name="generator" content="selfright">' not in file.read(256)
    except FileNotFoundError:
        return False
    except OSError:
        return True


@cache
def _scripts() -> dict[str, Markup]:
    """The page's scripts, by the hashes with which its Content-Security-Policy admits them and no others."""
    sources = (files("plotly") / "package_data" / "plotly.min.js", files(__package__) / "templates" / "plots.js")
    scripts = [source.read_text(encoding="utf-8") for source in sources]
    return {base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(): Markup(script) for script in scripts}


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("selfright.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    environment.globals["wording"] = wording
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
