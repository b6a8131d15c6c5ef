"""Settles what is read and what is written before any long work starts."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import selfright
from selfright.core.errors import InputError

if TYPE_CHECKING:
    from selfright.core.interfaces import MachineKind


def gather_logs(
    paths: Sequence[Path], tell: Callable[[str], None], kind: "MachineKind | None" = None
) -> tuple[list[Path], dict[Path, str]]:
    """Every log once, in the order given, and what was wrong with each path that gave none."""
    logs: dict[str, Path] = {}
    failures = {}
    for path in paths:
        try:
            for log in selfright.find_logs([path], kind, tell=tell):
                logs.setdefault(os.path.realpath(log), log)
        except InputError as error:
            failures[path] = str(error)
    return list(logs.values()), failures


def among(inputs: Iterable[Path]) -> Callable[[Path], bool]:
    """A test for being one of these files, under whatever name or link."""
    identities = {_identity(path) for path in inputs} - {None}
    return lambda path: _identity(path) in identities


def require_writable(path: Path) -> None:
    try:
        if path.is_dir():
            raise InputError(f"{path}: is a folder; name a file")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{path}: is read-only; choose another name")
        if path.is_file() or not path.exists():  # a pipe or a device needs no room beside it
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}); choose another place") from error


def make_outputs(folder: Path, *files: Path) -> None:
    """Make the folder given with -o, and see that these files can be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder ({error.strerror}); give -o another") from error
    for file in files:
        require_writable(file)


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
