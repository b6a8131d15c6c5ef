"""Puts reports on disk: one file with a section for each run, or a folder with a page for each."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby
from pathlib import Path

from markupsafe import Markup

from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.core.finding import Result
from selfright.report import page, wording
from selfright.report.folder import INDEX, Folder


def write_report(results: Result | Iterable[Result], path: str | Path) -> Path:
    """Write the HTML report, and return the file to open.

    A path that ends in .html gets one file. Any other becomes a folder, with a page for each run and an index.
    """
    by_file = groupby([results] if isinstance(results, Result) else results, key=lambda result: result.source)
    files = [list(runs) for _, runs in by_file]
    logs = {Path(runs[0].source).resolve() for runs in files}
    report = open_report(Path(path), lambda target: target.resolve() in logs, [runs[0].source for runs in files])
    for runs in files:
        report.add(runs)
    return report.finish()


def open_report(path: Path, is_input: Callable[[Path], bool], sources: Collection[str]) -> "OneFile | Folder":
    is_one_file = path.suffix.lower() in (".html", ".htm")
    if is_input(path) or (not is_one_file and is_input(path / INDEX)):
        raise InputError(f"{path}: the report would overwrite an input; choose another name")
    return OneFile(path) if is_one_file else Folder(path, sources)


class OneFile:
    """Takes results as they come, and keeps only what it has drawn of them."""

    def __init__(self, path: Path) -> None:
        self.front_page = path
        self._summaries: list[page.Summary] = []
        self._sections: list[Markup] = []

    def add(self, runs: Sequence[Result]) -> None:
        """Add the runs of one file."""
        for name, result in wording.named(runs):
            anchor = f"run-{len(self._summaries) + 1}"
            self._sections.append(page.section(result, name, anchor))
            self._summaries.append(page.Summary(name, wording.status(result), wording.verdict(result), f"#{anchor}"))

    def add_failure(self, source: str, reason: str) -> None:
        """List a file that gave no result, so that nobody takes it for a clean one."""
        self._summaries.append(page.Summary(source, "unchecked", reason))

    def finish(self) -> Path:
        write_atomically(self.front_page, page.document(self._summaries, self._sections))
        return self.front_page
