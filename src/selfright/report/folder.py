"""A folder with a page for each run and an index. It holds one row of the index for each run, and nothing more."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path

from markupsafe import Markup

from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.core.finding import Result
from selfright.report import fleet, keeping, page, wording

INDEX = "index.html"
LONGEST_STEM = 50  # characters of up to four bytes, within the 255 bytes of a file name
MAX_SELF_CONTAINED = 2  # logs; the pages of so few carry their own Plotly, and each can be sent on alone


def sections(runs: Sequence[Result]) -> list[Markup]:
    """The slow part of making one file's pages, which may be done in another process."""
    return [page.section(result, name, "run-1") for name, result in wording.named(runs)]


class Folder:
    def __init__(self, path: Path, sources: Collection[str]) -> None:
        """`sources` are all the logs to come. Each keeps the pages that an earlier run gave it."""
        self._path, self.front_page = path, path / INDEX
        self._shares_plotly, self._has_plotly = len(sources) > MAX_SELF_CONTAINED, False
        self._rows: list[fleet.Row] = []
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            way_out = "name a folder, or a file that ends in .html"
            raise InputError(f"{path}: cannot be made a folder ({error.strerror}); {way_out}") from error
        if page.is_foreign(self.front_page):
            raise InputError(f"{self.front_page}: is no report, and would be overwritten; choose another folder")
        wanted = set(sources)
        self._pages = {
            (kept.result.source, kept.number): file.name
            for file in sorted(path.glob("*.html"))
            if file.is_file() and (kept := keeping.read(file)) and kept.result.source in wanted
        }
        self._taken = {INDEX, *map(str.casefold, self._pages.values())}

    def recall(self, source: str, key: str) -> list[Result] | None:
        """The runs of a file, if every one of them has a page that was made under this key."""
        runs: list[Result] = []
        while name := self._pages.get((source, len(runs) + 1)):
            kept = keeping.read(self._path / name)
            if kept is None or kept.key != self._whole(key):
                break
            runs.append(kept.result)
            if len(runs) == kept.runs:
                return runs
        return None

    def add(self, runs: Sequence[Result], drawn: Sequence[Markup] = (), key: str | None = None) -> None:
        """Add the runs of one file. With a key, they can be recalled."""
        for number, ((name, result), section) in enumerate(
            zip(wording.named(runs), drawn or sections(runs), strict=True), 1
        ):
            link = self._pages.get((result.source, number)) or self._free_name(result.source)
            kept = keeping.Kept(self._whole(key), number, len(runs), result).to_html() if key else Markup()
            if page.has_plots(section):
                self._provide_plotly()
            summary = page.Summary(name, wording.status(result), wording.verdict(result))
            write_atomically(self._path / link, page.document([summary], [section], self._shares_plotly, kept))
            self._rows.append(fleet.row(result, name, link))

    def add_recalled(self, runs: Sequence[Result]) -> None:
        self._provide_plotly()
        for number, (name, result) in enumerate(wording.named(runs), 1):
            self._rows.append(fleet.row(result, name, self._pages[result.source, number]))

    def add_failure(self, source: str, reason: str) -> None:
        """List a file that gave no result, so that nobody takes it for a clean one."""
        self._rows.append(fleet.Row(source, "unchecked", reason))

    def finish(self) -> Path:
        write_atomically(self.front_page, fleet.index(self._rows))
        return self.front_page

    def _whole(self, key: str) -> str:
        """A page is only as good as the copy of Plotly that it names."""
        return f"{key} {page.plotly_file()[0]}" if self._shares_plotly else key

    def _provide_plotly(self) -> None:
        if self._shares_plotly and not self._has_plotly:
            name, script = page.plotly_file()
            if not (self._path / name).is_file():
                write_atomically(self._path / name, script)
            self._has_plotly = True

    def _free_name(self, source: str) -> str:
        """Logs often share a name, and some disks ignore letter case. Only an earlier report is replaced."""
        stem = re.sub(r"[^\w-]+", "-", Path(source).stem)[:LONGEST_STEM].strip("-") or "log"
        names = (f"{stem}.html" if n == 1 else f"{stem}-{n}.html" for n in self._numbers[stem.casefold()])
        name = next(n for n in names if n.casefold() not in self._taken and not page.is_foreign(self._path / n))
        self._taken.add(name.casefold())
        return name
