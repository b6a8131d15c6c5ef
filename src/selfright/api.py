"""The verbs of the command line, for Python programs. JAX is only imported by those that need it."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from selfright.core.errors import InputError
from selfright.core.finding import Result
from selfright.core.recording import Recording
from selfright.formats import looks_like_log, read

if TYPE_CHECKING:
    from selfright.vehicle.learning import Lesson
    from selfright.vehicle.model import Model
    from selfright.vehicle.sampling import Flight

__all__ = ["check", "find_logs", "learn", "load", "read", "samples"]

Source = str | Path | Recording


def find_logs(paths: Iterable[str | Path]) -> list[Path]:
    """Files as they are given, and the logs anywhere inside folders."""
    found = []
    for path in map(Path, paths):
        inside = (
            [file for file in sorted(path.rglob("*")) if file.is_file() and looks_like_log(file)]
            if path.is_dir()
            else [path]
        )
        if not inside:
            raise InputError(f"{path}: no flight logs in this folder; give .BIN, .log, .tlog or .ulg files")
        found += inside
    return list(dict.fromkeys(found))


def samples(recording: Recording) -> "Flight":
    """The recording in the ticks that a `Guard` takes: iterate over it."""
    from selfright.vehicle.sampling import to_flight

    return to_flight(recording)


def _flights(source: Source) -> list["Flight"]:
    return [samples(recording) for recording in ([source] if isinstance(source, Recording) else read(source))]


def _files(sources: Source | Iterable[Source]) -> list[Source]:
    given = [sources] if isinstance(sources, Source) else sources
    return [each for source in given for each in ([source] if isinstance(source, Recording) else find_logs([source]))]


def check(source: Source, model: "Model | str | Path | None" = None) -> list[Result]:
    """One result for each boot in the log. With no model, the log is calibrated on itself."""
    from selfright.vehicle.checking import check_flight
    from selfright.vehicle.model import OWN_BASIS

    known = load(model) if isinstance(model, str | Path) else model
    return [known.check(flight) if known else check_flight(flight, None, OWN_BASIS) for flight in _flights(source)]


def learn(sources: Source | Iterable[Source], *, progress: Callable[[str], None] | None = None) -> "Model":
    """A model of the one vehicle that made these logs. `progress` is called with each file's name when it is done."""
    from selfright.vehicle.learning import Lesson, learn_model, screen

    files = _files(sources)

    def lessons_of(source: Source) -> list["Lesson"]:
        try:
            return [screen(flight) for flight in _flights(source)]
        except InputError as error:
            if len(files) == 1:
                raise
            return [Lesson(None, (str(error),))]

    lessons = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for source, found in zip(files, pool.map(lessons_of, files), strict=True):
            lessons += found
            if progress:
                progress(source.source if isinstance(source, Recording) else str(source))
    return learn_model(lessons)


def load(path: str | Path) -> "Model":
    from selfright.vehicle.model import load_model

    return load_model(path)
