"""Results as HTML that needs no network: styles, script and data are in the file, and Plotly in it or beside it."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from selfright.core.finding import Result
from selfright.report import figures, timeline, wording

MAX_EVENTS = 500  # rows in the table of modes and messages; a failing autopilot can repeat itself for hours
MAX_CARDS = 10  # findings shown in full; the rest are listed, and open on a click
MAX_PLOTTED = 50  # findings; each plot can take 100 kB
MAX_FINDINGS = 2000
TEMPLATES = Path(__file__).with_name("templates")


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
    kept = sorted(events, key=lambda event: not event[2])[:MAX_EVENTS]  # warnings are the last to be left out
    findings = wording.alarms_first(result)
    html = _render(
        "run.html",
        result=result,
        name=name,
        anchor=anchor,
        axis=axis,
        lanes=timeline.lanes(result, findings[:MAX_FINDINGS], axis),
        cards=findings[:MAX_CARDS],
        listed=findings[MAX_CARDS:MAX_FINDINGS],
        left_out=findings[MAX_FINDINGS:],
        max_plotted=MAX_PLOTTED,
        score=figures.score(result, axis),
        track=figures.ground_track(result),
        height=figures.height(result, axis),
        evidence=figures.evidence,
        events=sorted(kept, key=lambda event: event[0]),
        events_left_out=len(events) - len(kept),
        changes=timeline.parameter_rows(result)[:MAX_EVENTS],
    )
    return Markup(html)


def document(
    summaries: Sequence[Summary], sections: Sequence[Markup], shares_plotly: bool = False, kept: str = ""
) -> bytes:
    """A whole page. It opens with an overview unless it is about just one run. `kept` is markup for its head."""
    alone = len(summaries) == len(sections) == 1
    plotted = any(map(has_plots, sections))
    scripts = _scripts(*[_plotly()] * (not shares_plotly), TEMPLATES / "plots.js") if plotted else {}
    html = _render(
        "page.html",
        title=Path(summaries[0].name).name if alone else wording.counted(len(summaries), "run"),
        overview=[] if alone else summaries,
        sections=sections,
        scripts=scripts,
        plotly=plotly_file()[0] if plotted and shares_plotly else None,
        kept=kept,
    )
    return html.encode()


def has_plots(section: Markup) -> bool:
    return "data-figure" in section


@cache
def plotly_file() -> tuple[str, bytes]:
    """The script that the pages of a folder share, and a name that nothing else has."""
    script = _plotly().read_bytes()
    return f"plotly-{hashlib.sha256(script).hexdigest()[:12]}.js", script


def scripted(name: str, **values: Any) -> bytes:
    """The template of that name, with the script of that name."""
    return _render(f"{name}.html", scripts=_scripts(TEMPLATES / f"{name}.js"), **values).encode()


def dashboard(source: str) -> bytes:
    """The live page, which fills itself from the server that it came from."""
    return scripted("live", title=source, live=True)


def is_foreign(path: Path) -> bool:
    """Something other than one of our pages lies there."""
    try:
        with path.open("rb") as file:
            return b'<meta name="generator" content="selfright">' not in file.read(256)
    except FileNotFoundError:
        return False
    except OSError:
        return True


def _plotly() -> Path:
    """Only the package's script is used, so it is found without the cost of importing it."""
    spec = find_spec("plotly")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / "package_data/plotly.min.js"


@cache
def _scripts(*sources: Path) -> dict[str, Markup]:
    """The page's scripts, by the hashes with which its Content-Security-Policy admits them and no others."""
    scripts = [source.read_text(encoding="utf-8") for source in sources]
    return {base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(): Markup(script) for script in scripts}


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        optimized=False,  # folding constants takes longer than all the rendering
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    environment.globals.update(wording=wording, live=False, plotly=None, kept="")
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
