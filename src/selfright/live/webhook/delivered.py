"""Which of a log's alarms a webhook has had, kept between runs: a watch reads its log from the start each time."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_state_path

from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.core.finding import Finding

MAX_KEPT = 100_000  # the latest; far more alarms than one log holds between two rotations


def mark_of(alarm: Finding) -> str:
    """The same in every run, however the log's path was typed."""
    fields = alarm.to_json() | {"source": ""}
    del fields["id"]  # stored marks were made without one
    return _digest(json.dumps(fields))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


class Delivered:
    """The file holds hashes only, since a URL is often a key. If it fails, alarms are repeated rather than lost."""

    def __init__(self, log: Path, url: str, warn: Callable[[str], None]) -> None:
        self._path = user_state_path("selfright") / f"posted-{_digest(f'{log.resolve()} {url}')}"
        self._warn, self._warned = warn, False
        self.earlier: frozenset[str] = frozenset()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(0o600)
            marks = self._path.read_text("ascii", "replace").split()
            self.earlier = frozenset(marks[-MAX_KEPT:])
            if len(marks) > MAX_KEPT:
                write_atomically(self._path, "\n".join(marks[-MAX_KEPT:]).encode())
        except (OSError, InputError):
            self._complain()

    def add(self, mark: str) -> None:
        try:
            with self._path.open("a", encoding="ascii") as file:
                file.write(f"\n{mark}")  # apart from a line that a crash cut off
        except OSError:
            self._complain()

    def _complain(self) -> None:
        if not self._warned:
            self._warned = True
            outcome = "so a restart will post the same alarms again; set XDG_STATE_HOME to another folder"
            self._warn(f"{self._path}: cannot be written, {outcome}")
