"""Results go to standard output; notes, errors and progress to standard error. Whatever is printed stays text."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from selfright.report.wording import printable


class _Stream(Console):
    def on_broken_pipe(self) -> None:
        """Fall silent, where Rich would exit: the files that were asked for still get written."""
        self.quiet = True
        _discard(self.file)


def _discard(file: IO[str]) -> None:
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), file.fileno())


class _Unfailing:
    """A stream that drops what its disk has no room for."""

    def __init__(self, file: IO[str], complain: Callable[[OSError], None]) -> None:
        self._file, self._complain = file, complain
        self.failing = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def write(self, text: str) -> None:
        try:
            self._file.write(text)
            self._file.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            was_failing, self.failing = self.failing, True
            if not was_failing:
                self._complain(error)
        else:
            self.failing = False

    def flush(self) -> None:
        """Each write has done so."""


class Screen:
    def __init__(self) -> None:
        self.out, self.err = _Stream(), _Stream(stderr=True)
        self._bar = Progress(
            SpinnerColumn("line"),
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self.err,
            transient=True,
            redirect_stdout=False,
        )
        self._moving = self._bar.live  # what is redrawn at the foot of the terminal

    @property
    def unread(self) -> bool:
        """Whoever was reading the results has gone."""
        return self.out.quiet

    def say(self, line: str | Text = "") -> None:
        self._print(self.out, line if isinstance(line, Text) else Text(printable(line)))

    def note(self, line: str) -> None:
        self._print(self.err, Text(printable(line)))

    def warn(self, line: str) -> None:
        self._print(self.err, Text.assemble(("warning: ", "bold yellow"), printable(line)))

    def error(self, line: str) -> None:
        self._print(self.err, Text.assemble(("error: ", "bold red"), printable(line)))

    @contextmanager
    def despite_a_full_disk(self) -> Iterator[None]:
        """Meanwhile, output that cannot be written is a warning and no error."""

        def complain(error: OSError) -> None:
            self.warn(f"standard output cannot be written ({error.strerror}); findings are missing from it")

        files = self.out.file, self.err.file
        guarded = _Unfailing(files[0], complain), _Unfailing(files[1], lambda _: None)
        self.out.file, self.err.file = cast(tuple[IO[str], IO[str]], guarded)
        try:
            yield
        finally:
            self.out.file, self.err.file = files
            for file, stream in zip(files, guarded, strict=True):
                if stream.failing:  # or Python would try again at its exit, and change the status
                    _discard(file)

    @contextmanager
    def progress(self, work: str, steps: int) -> Iterator[None]:
        """Show a bar meanwhile, if standard error is a terminal."""
        task = self._bar.add_task(work, total=steps)
        try:
            if self._on_a_terminal:
                self._bar.start()
            yield
        finally:
            self._bar.live.stop()
            self._bar.remove_task(task)

    @contextmanager
    def status_line(self, text: Callable[[], str]) -> Iterator[None]:
        """Keep one line up to date meanwhile, if standard error is a terminal."""
        self._moving = Live(
            get_renderable=lambda: Text(printable(text()), "reverse", no_wrap=True, overflow="ellipsis"),
            console=self.err,
            transient=True,
            redirect_stdout=False,
        )
        try:
            if self._on_a_terminal:
                self._moving.start(refresh=True)
            yield
        finally:
            self._moving.stop()
            self._moving = self._bar.live

    @property
    def _on_a_terminal(self) -> bool:
        return self.err.file.isatty() and self.err.is_interactive

    def advance(self) -> None:
        self._bar.advance(self._bar.task_ids[-1])

    @contextmanager
    def bar_hidden(self) -> Iterator[None]:
        """Both streams may be one terminal, where the bar would be drawn into the results."""
        shown = self._moving.is_started
        self._moving.stop()
        yield
        if shown:
            self._moving.start(refresh=True)

    def _print(self, stream: Console, line: Text) -> None:
        with self.bar_hidden():
            stream.print(line, soft_wrap=True)
