"""`selfright check`: checks logs side by side, and tells of them in order."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selfright import api
from selfright.api.inputs import COLUMN_OPTIONS, Columns, kind_of
from selfright.api.models import kind_of_model
from selfright.cli.batch import Batch
from selfright.cli.cluster import Cluster
from selfright.cli.jobs import Job, digest
from selfright.cli.paths import among, gather_logs, require_writable
from selfright.cli.screen import Screen
from selfright.cli.status import Status, explain
from selfright.cli.workers import WorkersLost
from selfright.core.errors import InputError
from selfright.core.finding import Result
from selfright.formats.kinds import evident_kind
from selfright.live.mutes import Mutes
from selfright.report import terminal, wording

if TYPE_CHECKING:
    from selfright.report.folder import Folder
    from selfright.report.writer import OneFile

OUTCOMES = {"alarm": "with an alarm", "clear": "with no alarm", "partial": "partly checked", "unchecked": "not checked"}

Keeper = Callable[[Sequence[Result]], None]  # takes the runs of one file


@dataclass(frozen=True)
class Outputs:
    """Where findings go, besides the terminal, and which of them are muted."""

    as_json: bool = False
    report: Path | None = None
    scores: Path | None = None
    mute: Path | None = None
    webhook: str | None = None


def check(
    paths: Sequence[Path], model_path: Path | None, columns: Columns, outputs: Outputs, cluster: str | None = None
) -> Status:
    screen, mutes = Screen(), Mutes(outputs.mute)
    model = api.load(model_path) if model_path else None
    logs, failures = gather_logs(paths, screen.note, None if model is None else kind_of_model(model))
    columns_of = _share_out(columns, logs, wants_scores=outputs.scores is not None)
    is_read = among([*logs, *filter(None, (model_path, outputs.mute))])
    model_file = (model_path.absolute(), digest(model_path)) if model_path else None
    for warning in mutes.refresh():
        screen.warn(warning)
    tally: Counter[str] = Counter()
    any_result = any_lost = False

    def job(log: Path) -> Job:
        return Job(log, columns_of.get(log, {}), mutes, model_file, Path.cwd(), draws=folder is not None)

    def fail(source: Path, line: str) -> None:
        tally["unchecked"] += 1
        screen.error(line)
        if report:
            report.add_failure(str(source), line.removeprefix(f"{source}: "))

    with ExitStack() as stack:
        workers = None if cluster is None else stack.enter_context(closing(Cluster(cluster)))
        keepers = [stack.enter_context(_alerting(outputs.webhook, screen))] if outputs.webhook is not None else []
        if outputs.scores:
            keepers.append(stack.enter_context(_scoring(outputs.scores, is_read, outputs.report, len(logs) > 1)))
        report, folder = _open_report(outputs.report, is_read, logs) if outputs.report else (None, None)
        keepers += [report.add] if report and not folder else []
        for path, line in failures.items():
            fail(path, line)
        stack.enter_context(screen.progress("Checking", len(logs)))
        batch = Batch(logs, job, model, None if outputs.scores else folder)  # no page keeps the scores
        if batch.unchanged:
            screen.note(f"{batch.unchanged:,} of {len(logs):,} logs are unchanged, and are told from their pages")
        for log, outcome in stack.enter_context(closing(batch.outcomes(workers))):
            try:
                checked = outcome()
                (_tell_json if outputs.as_json else _tell)(screen, checked.runs)
                for keep in keepers:
                    keep(checked.runs)
                if folder and checked.recalled:
                    folder.add_recalled(checked.runs)
                elif folder:
                    folder.add(checked.runs, checked.sections, checked.key)
            except WorkersLost:
                raise
            except Exception as error:  # one bad file must not stop the rest
                fail(log, explain(error, log))
            else:
                any_result = True
                any_lost |= any(result.losses for result in checked.runs)
                tally[_judge(screen, log, checked.runs)] += 1
            screen.advance()
            if screen.unread and not (keepers or folder):
                return Status.PIPE_CLOSED
    if tally.total() > 1 and not outputs.as_json:
        counts = ", ".join(f"{tally[status]} {outcome}" for status, outcome in OUTCOMES.items() if tally[status])
        screen.say(f"{tally.total()} logs: {counts}")
    if report and any_result:
        screen.note(f"Report: {report.finish()}")
    if any_lost or tally["unchecked"]:
        return Status.FAILED
    return Status.ALARM if tally["alarm"] else Status.OK


def _share_out(columns: Columns, logs: Sequence[Path], wants_scores: bool) -> dict[Path, dict[str, Any]]:
    """The options that apply to each log. One that applies to none of them is refused."""
    kinds = {}
    for log in logs if columns.given or wants_scores else ():
        with suppress(InputError):  # its check will say so
            kinds[log] = kind_of(log, of_a_pipe="plant")
    if kinds:
        log, kind = max(kinds.items(), key=lambda item: len(COLUMN_OPTIONS[item[1]]))
        columns.require_fit(str(log), kind)
        if wants_scores and kind == "vehicle":
            raise InputError(
                f"{log}: --scores applies to tables and connection logs, not to a flight log; leave it out"
            )
    given = columns.given.items()
    return {log: {name: value for name, value in given if name in COLUMN_OPTIONS[kind]} for log, kind in kinds.items()}


@contextmanager
def _alerting(url: str, screen: Screen) -> Iterator[Keeper]:
    from selfright.live.webhook import Webhook

    warnings: list[str] = []
    webhook = Webhook(url, warnings.append)

    def send(runs: Sequence[Result]) -> None:
        for alarm in (alarm for result in runs for alarm in result.alarms):
            webhook.send(alarm)

    yield send
    webhook.close()
    for warning in warnings:
        screen.warn(warning)


@contextmanager
def _scoring(path: Path, is_read: Callable[[Path], bool], report: Path | None, several: bool) -> Iterator[Keeper]:
    from selfright.report.scores import score_file

    require_writable(path)
    if is_read(path) or evident_kind(path) or (report and report.resolve() == path.resolve()):
        raise InputError(f"{path}: the scores would overwrite an input or the report; give --scores another name")
    with score_file(path, with_source=several) as add:
        yield add


def _open_report(
    path: Path, is_read: Callable[[Path], bool], logs: Sequence[Path]
) -> tuple["OneFile | Folder", "Folder | None"]:
    """The report, and the same again if it is a folder."""
    from selfright.report.folder import Folder
    from selfright.report.writer import open_report

    report = open_report(path, is_read, list(map(str, logs)))
    require_writable(report.front_page)
    return report, report if isinstance(report, Folder) else None


def _tell(screen: Screen, runs: Sequence[Result]) -> None:
    with screen.bar_hidden():
        for name, result in wording.named(runs):
            terminal.show(screen.out, result, name)
            screen.say()


def _tell_json(screen: Screen, runs: Sequence[Result]) -> None:
    if not any(result.checked or result.findings for result in runs):
        return  # its error line gives the reasons
    for name, result in wording.named(runs):
        for finding in result.findings:
            screen.say(json.dumps(finding.to_json()))
        for reason, checks in wording.checks_by_reason(result).items():
            screen.note(f"{name}: not checked: {checks}: {reason}")


def _judge(screen: Screen, log: Path, runs: Sequence[Result]) -> wording.Status:
    if not any(result.checked for result in runs):
        reasons = dict.fromkeys(reason for result in runs for reason in result.not_checked.values())
        screen.error(f"{log}: nothing could be checked: {'; '.join(reasons) or 'it holds no run'}")
        return "unchecked"
    if any(result.alarms for result in runs):
        return "alarm"
    return "partial" if any(result.losses for result in runs) else "clear"
