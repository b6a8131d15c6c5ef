from typing import NamedTuple

import pytest

from selfright import cli


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def selfright(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*arguments):
        return Ran(cli.run([str(argument) for argument in arguments]), *capsys.readouterr())

    return run
