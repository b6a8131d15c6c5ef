"""A vehicle's guard as C for a flight controller, generated from the step that Python runs."""

from dataclasses import dataclass
from pathlib import Path

from selfright.core.errors import InputError
from selfright.core.files import write_atomically
from selfright.export import sizes
from selfright.export.methods import method_of
from selfright.export.source import FILES, MARK, Source, to_source
from selfright.vehicle.model import Model

SUMMARY = "sizes.txt"


@dataclass(frozen=True)
class Export:
    folder: Path
    sizes: sizes.Sizes | None  # if Arm's compiler was there to measure them
    summary: tuple[str, ...]


def write(model: Model, folder: Path) -> Export:
    _make_room(folder)
    source = to_source(model)
    for name, text in source.files.items():
        write_atomically(folder / name, text.encode())
    measured = sizes.measure(folder)
    summary = (f"The {method_of(model).name} guard of a {model.machine}, on a Cortex-M7:", *_figures(source, measured))
    write_atomically(folder / SUMMARY, "\n".join([f"{MARK}.", "", *summary, ""]).encode())
    return Export(folder, measured, summary)


def _make_room(folder: Path) -> None:
    """An earlier export may be replaced, but no one's own Makefile."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in (folder / name for name in (*FILES, SUMMARY)):
            if path.exists() and not (path.is_file() and MARK.encode() in path.read_bytes().partition(b"\n")[0]):
                raise InputError(f"{path}: is not from an export, and would be overwritten; give another folder")
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a folder ({error.strerror}); give another") from error


def _figures(source: Source, measured: sizes.Sizes | None) -> tuple[str, ...]:
    if measured is None:
        return (
            f"  flash  {source.table_bytes / 1000:.1f} kB of constants, and the code",
            f"  RAM    {source.array_bytes / 1000:.1f} kB, and under 1 kB of structs; no heap",
            "  stack  no recursion and no array of variable length",
            f"To have all three measured, install {sizes.COMPILER} with newlib and export again.",
        )
    return (
        f"  flash  {measured.flash_bytes / 1000:.1f} kB, with what it needs of the C library",
        f"  RAM    {measured.ram_bytes / 1000:.1f} kB; no heap",
        f"  stack  at most {measured.stack_bytes / 1000:.1f} kB",
        f"Measured with {sizes.COMPILER} {' '.join(sizes.FLAGS)}.",
    )
