"""The check of one log, in a form that another process or another machine can do."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import selfright
from selfright import api
from selfright.cli.status import explain
from selfright.core.errors import InputError
from selfright.core.finding import Result
from selfright.live.mutes import Mutes

if TYPE_CHECKING:
    from markupsafe import Markup

OF_ONE_PROCESS = ("/dev/fd/", "/dev/stdin", "/proc/")  # such a name means another file to a worker


@dataclass(frozen=True)
class Checked:
    runs: Sequence[Result]
    sections: Sequence["Markup"] = ()
    key: str | None = None  # as the file was before it was read
    recalled: bool = False  # from its pages


@dataclass(frozen=True)
class Job:
    log: Path
    columns: Mapping[str, Any]
    mutes: Mutes
    model: tuple[Path, str] | None  # where it lies, and its digest
    folder: Path  # that relative names start from
    draws: bool  # the pages of a folder

    @property
    def can_travel(self) -> bool:
        return Path(self.folder, self.log).is_file() and not str(self.log).startswith(OF_ONE_PROCESS)

    def key(self) -> str | None:
        """Stands for all that the result depends on, but the mutes. A pipe has none."""
        with suppress(OSError):
            if self.can_travel:
                status = self.log.stat()  # the change time tells of a new file that was given the old one's date
                file = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                rest = (self.model and self.model[1], dict(self.columns), release())
                return hashlib.sha256(repr((file, rest)).encode()).hexdigest()
        return None

    def here(self, model: Any) -> Checked:
        return self._finished(api.check(self.log, model, **self.columns))

    def elsewhere(self) -> Checked | str:
        """As a worker does it. A failure comes back as its line, since not every exception can be sent."""
        path = self.log if Path.cwd() == self.folder else self.folder / self.log
        try:
            if not path.exists():
                return f"{self.log}: a worker does not see it in {self.folder}; give every worker the same folders"
            runs = api.check(path, self.model and _loaded(*self.model), **self.columns)
            return self._finished([_renamed(result, str(self.log)) for result in runs])
        except Exception as error:
            line = explain(error, path)
            return f"{self.log}{line.removeprefix(str(path))}" if line.startswith(str(path)) else f"{self.log}: {line}"

    def _finished(self, runs: Sequence[Result]) -> Checked:
        checked = Checked([self.mutes.apply(result) for result in runs])
        if self.draws:
            from selfright.report.folder import sections

            with suppress(Exception):  # the report tries again, and fails only once the findings have been told
                return replace(checked, sections=sections(checked.runs))
        return checked


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def release() -> str:
    """The version, and a digest of the code, since one version number covers many commits."""
    package = Path(selfright.__file__).parent
    files = sorted([*package.rglob("*.py"), *package.glob("report/templates/*.*")], key=Path.as_posix)
    return f"{selfright.__version__}+{hashlib.sha256(''.join(map(digest, files)).encode()).hexdigest()[:12]}"


@lru_cache(maxsize=1)
def _loaded(path: Path, expected: str) -> Any:
    if not path.is_file() or digest(path) != expected:
        raise InputError(f"a worker does not see the same model in {path}; give every worker the same folders")
    return api.load(path)


def _renamed(result: Result, source: str) -> Result:
    return replace(result, source=source, findings=tuple(replace(each, source=source) for each in result.findings))
