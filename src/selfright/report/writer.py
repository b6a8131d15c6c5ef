"""Puts reports on disk: one file with a section for each run, or a folder with a page for each."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import count, groupby
from pathlib import Path

from markupsafe import Markup

from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.core.finding import Result
from selfright.report import page, wording

INDEX = "index.html"
LONGEST_STEM = 50  # characters of up to four bytes, within the 255 bytes of a file name


def write_report(results: Result | Iterable[Result], path: str | Path) -> Path:
    """Write the HTML report, and return the file to open.

    A path that ends in .html gets one file. Any other becomes a folder, with a page for each run and an index.
    """
    by_file = groupby([results] if isinstance(results, Result) else results, key=lambda result: result.source)
    files = [list(runs) for _, runs in by_file]
    logs = {Path(runs[0].source).resolve() for runs in files}
    report = Report(Path(path), is_input=lambda target: target.resolve() in logs)
    for runs in files:
        report.add(runs)
    return report.finish()


class Report:
    """Takes results as they come, and keeps only what it has drawn of them."""

    def __init__(self, path: Path, is_input: Callable[[Path], bool]) -> None:
        self._folder = None if path.suffix.lower() in (".html", ".htm") else path
        self.front_page = path if self._folder is None else path / INDEX
        self._summaries: list[page.Summary] = []
        self._sections: list[Markup] = []
        self._taken = {INDEX}
        if is_input(path) or is_input(self.front_page):
            raise InputError(f"{path}: the report would overwrite an input; choose another name")
        if self._folder is not None:
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                way_out = "name a folder, or a file that ends in .html"
                raise InputError(f"{path}: cannot be made a folder ({error.strerror}); {way_out}") from error
            if page.is_foreign(self.front_page):
                raise InputError(f"{self.front_page}: is no report, and would be overwritten; choose another folder")

    def add(self, runs: Sequence[Result]) -> None:
        """Add the runs of one file."""
        for number, result in enumerate(runs, 1):
            name = wording.run_name(result.source, number, len(runs))
            anchor = f"run-{len(self._summaries) + 1}"
            section = page.section(result, name, anchor)
            link = f"#{anchor}" if self._folder is None else self._free_name(self._folder, result.source)
            summary = page.Summary(name, wording.status(result), wording.verdict(result), link)
            if self._folder is None:
                self._sections.append(section)
            else:
                write_atomically(self._folder / link, page.document([summary], [section]))
            self._summaries.append(summary)

    def add_failure(self, source: str, reason: str) -> None:
        """List a file that gave no result, so that nobody takes it for a clean one."""
        self._summaries.append(page.Summary(source, "unchecked", reason))

    def finish(self) -> Path:
        write_atomically(self.front_page, page.document(self._summaries, self._sections))
        return self.front_page

    def _free_name(self, folder: Path, source: str) -> str:
        """Logs often share a name, and some disks ignore letter case. Only an earlier report is replaced."""
        stem = re.sub(r"[^\w-]+", "-", Path(source).stem)[:LONGEST_STEM].strip("-") or "log"
        names = (f"{stem}.html" if number == 1 else f"{stem}-{number}.html" for number in count(1))
        name = next(n for n in names if n.casefold() not in self._taken and not page.is_foreign(folder / n))
        self._taken.add(name.casefold())
        return name
