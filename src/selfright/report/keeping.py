"""What a page keeps of its own result, as one line of JSON, so that an unchanged log need not be checked again.

It stands in the page itself: the two are written at one stroke, and can never disagree.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from markupsafe import Markup

from selfright.core.finding import Airframe, Finding, Result
from selfright.report import page

OPENING, CLOSING = '<script type="application/json" id="kept">', "</script>"
WITHIN_LINES = 12  # of the top of the page
PLAIN_FIELDS = ("source", "subject", "basis", "clock", "flown_s")


@dataclass(frozen=True)
class Kept:
    key: str  # stands for the file, and for all else that the result depends on
    number: int  # of the run in its file, from 1
    runs: int
    result: Result  # read back, it has all that the terminal and the index tell, and nothing to plot

    def to_html(self) -> Markup:
        result = self.result
        fields = {name: getattr(result, name) for name in (*PLAIN_FIELDS, "span_s", "checked")} | {
            "findings": [vars(each) | {"traces": (), "details": dict(each.details)} for each in result.findings],
            "not_checked": dict(result.not_checked),
            "airframe": result.airframe and asdict(result.airframe),
            "vitals": dict(result.vitals),
            "scored": result.scores is not None,
        }
        text = json.dumps(vars(self) | {"result": fields}, separators=(",", ":"))
        return Markup(OPENING + text.replace("<", r"\u003c") + CLOSING)


def read(path: Path) -> Kept | None:
    """None if the page is gone, is not ours, keeps nothing or is damaged."""
    if page.is_foreign(path):
        return None
    try:
        with path.open(encoding="utf-8") as file:
            line = next(filter(lambda line: line.startswith(OPENING), (file.readline() for _ in range(WITHIN_LINES))))
        kept = json.loads(line.removeprefix(OPENING).rstrip().removesuffix(CLOSING))
        return Kept(kept["key"], int(kept["number"]), int(kept["runs"]), _result(kept["result"]))
    except (StopIteration, OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def _result(fields: dict[str, Any]) -> Result:
    scores = None
    if fields["scored"]:  # the wording tells a table from a flight by its having scores
        import polars as pl

        scores = pl.DataFrame()
    findings = (each | {"suspects": tuple(each["suspects"]), "traces": ()} for each in fields["findings"])
    return Result(
        **{name: fields[name] for name in PLAIN_FIELDS},
        span_s=tuple(fields["span_s"]),
        findings=tuple(Finding(**each) for each in findings),
        checked=tuple(fields["checked"]),
        not_checked=fields["not_checked"],
        airframe=fields["airframe"] and Airframe(**fields["airframe"]),
        vitals=fields["vitals"],
        scores=scores,
    )
