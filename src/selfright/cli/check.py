"""`selfright check`: checks logs side by side, and tells of them in order."""

import json
import os
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from selfright import api
from selfright.cli.paths import among, gather_logs, require_writable
from selfright.cli.screen import Screen
from selfright.cli.status import Status, explain
from selfright.core.finding import Result
from selfright.report import terminal, wording

if TYPE_CHECKING:
    from selfright.report.writer import Report
    from selfright.vehicle.model import Model

MOST_THREADS = 4  # each holds a whole log in memory
OUTCOMES = {Status.ALARM: "with an alarm", Status.OK: "with no alarm", Status.FAILED: "not checked"}

Pending = tuple[Path, Future[list[Result]]]


def check(paths: Sequence[Path], model_path: Path | None, as_json: bool, report_path: Path | None) -> Status:
    screen = Screen()
    logs, failures = gather_logs(paths)
    model = api.load(model_path) if model_path else None
    report = _open_report(report_path, [*logs, model_path] if model_path else logs) if report_path else None
    tally: Counter[Status] = Counter()
    any_result = False

    def fail(source: Path, line: str) -> None:
        tally[Status.FAILED] += 1
        screen.error(line)
        if report:
            report.add_failure(str(source), line.removeprefix(f"{source}: "))

    for path, line in failures.items():
        fail(path, line)
    with screen.progress("Checking", len(logs)), closing(_check_ahead(logs, model)) as pending:
        for log, future in pending:
            try:
                runs = future.result()
                (_tell_json if as_json else _tell)(screen, runs)
                if report:
                    report.add(runs)
            except Exception as error:  # one bad file must not stop the rest
                fail(log, explain(error, log))
            else:
                any_result = True
                tally[_judge(screen, log, runs)] += 1
            screen.advance()
            if screen.unread and not report:
                return Status.PIPE_CLOSED
    if tally.total() > 1 and not as_json:
        counts = ", ".join(f"{tally[status]} {outcome}" for status, outcome in OUTCOMES.items() if tally[status])
        screen.say(f"{tally.total()} logs: {counts}")
    if report and any_result:
        screen.note(f"Report: {report.finish()}")
    return max(tally)


def _open_report(path: Path, inputs: Sequence[Path]) -> "Report":
    from selfright.report.writer import Report

    report = Report(path, among(inputs))
    require_writable(report.front_page)
    return report


def _check_ahead(logs: Sequence[Path], model: "Model | None") -> Generator[Pending, None, None]:
    """Each log's check, in order. Only a few run ahead, so memory does not grow with the number of logs."""
    threads = min(MOST_THREADS, os.cpu_count() or 1)
    pool = ThreadPoolExecutor(threads)
    started: deque[Pending] = deque()
    try:
        for log in logs:
            started.append((log, pool.submit(api.check, log, model)))
            if len(started) > 2 * threads:
                yield started.popleft()
        yield from started
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _named(runs: Sequence[Result]) -> Iterator[tuple[str, Result]]:
    return ((wording.run_name(result.source, number, len(runs)), result) for number, result in enumerate(runs, 1))


def _tell(screen: Screen, runs: Sequence[Result]) -> None:
    with screen.bar_hidden():
        for name, result in _named(runs):
            terminal.show(screen.out, result, name)
            screen.say()


def _tell_json(screen: Screen, runs: Sequence[Result]) -> None:
    if not any(result.checked or result.findings for result in runs):
        return  # its error line gives the reasons
    for name, result in _named(runs):
        for finding in result.findings:
            screen.say(json.dumps(finding.to_json()))
        for reason, checks in wording.checks_by_reason(result).items():
            screen.note(f"{name}: not checked: {checks}: {reason}")


def _judge(screen: Screen, log: Path, runs: Sequence[Result]) -> Status:
    if not any(result.checked for result in runs):
        reasons = dict.fromkeys(reason for result in runs for reason in result.not_checked.values())
        screen.error(f"{log}: nothing could be checked: {'; '.join(reasons) or 'it holds no run'}")
        return Status.FAILED
    return Status.ALARM if any(result.alarms for result in runs) else Status.OK
