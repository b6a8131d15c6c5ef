"""An exported guard, built for this computer and called as a 400 Hz loop would call it."""

import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from selfright.export.signals import Command, Readings, fields

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")
SANITIZERS = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
ROW_US = 20_000  # the simulator's tick


def _layout(struct: type) -> np.dtype:
    members = [(name, "i1" if f.dtype == "int32" else f.dtype, f.shape) for name, f in fields(struct).items()]
    return np.dtype([("time_us", "u4"), *members], align=True)


_READINGS, _COMMAND = _layout(Readings), _layout(Command)


def build(folder: Path, *flags: str) -> Path:
    """A program of its own, as the sanitizers want. It answers each struct of readings with a command."""
    sources = [Path(__file__).with_name("pipe.c"), folder / "selfright.c"]
    subprocess.run(["gcc", *STRICT, *flags, "-I", folder, *sources, "-lm", "-o", folder / "pipe"], check=True)
    return folder / "pipe"


def _packed(rows: Readings, first: int) -> bytes:
    structs = np.zeros(len(rows.armed), _READINGS)
    structs["time_us"] = (first + 1 + np.arange(len(structs))) * ROW_US
    for name, values in rows._asdict().items():
        structs[name] = values
    return structs.tobytes()


def _unpacked(data: bytes) -> Command:
    structs = np.frombuffer(data, _COMMAND)
    return Command(*(structs[name].astype(field.dtype) for name, field in fields(Command).items()))


def replay(program: Path, rows: Readings) -> Command:
    """The command that stands after each row."""
    return _unpacked(subprocess.run(program, input=_packed(rows, 0), stdout=subprocess.PIPE, check=True).stdout)


class Running:
    """The same, one row at a time."""

    def __init__(self, program: Path) -> None:
        self._process, self._rows = subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE), 0

    def step(self, readings: Readings) -> Command:
        self._process.stdin.write(_packed(Readings(*(np.asarray(part)[None] for part in readings)), self._rows))
        self._process.stdin.flush()
        self._rows += 1
        return Command(*(part[0] for part in _unpacked(self._process.stdout.read(_COMMAND.itemsize))))

    def __enter__(self) -> "Running":
        return self

    def __exit__(self, *_: Any) -> None:
        self._process.communicate()
        if self._process.returncode:
            raise subprocess.CalledProcessError(self._process.returncode, self._process.args)
