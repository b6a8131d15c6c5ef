"""What the exported guard takes of a Cortex-M7, as Arm's compiler builds it."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from selfright.core.files import write_atomically

COMPILER = "arm-none-eabi-gcc"
FLAGS = ("-std=c99", "-O2", "-mcpu=cortex-m7", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv5-d16", "-fno-math-errno")
OBJECT = "selfright-m7.o"
LIBRARY_STACK_BYTES = 600  # of newlib's sinf and cosf with a huge angle, the deepest that the guard calls

_CALLER = '#include "selfright.h"\nselfright_guard guard;\nselfright_readings readings;\n'


class Sizes(NamedTuple):
    flash_bytes: int  # with what it needs of the C library
    ram_bytes: int  # the guard's struct, one of readings, and the library's variables
    stack_bytes: int  # at most


def measure(folder: Path) -> Sizes | None:
    """None without the compiler or its C library. The object file stays in the folder."""
    if not shutil.which(COMPILER):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "caller.c").write_text(_CALLER)
        folder = folder.resolve()
        build = ["-fstack-usage", "-c", str(folder / "selfright.c"), "-o", OBJECT]
        link = ["-nostartfiles", "--specs=nano.specs", "-Wl,-e,selfright_step", "-I", str(folder), "caller.c", OBJECT]
        for arguments in (build, [*link, "-lm", "-o", "guard"]):
            if subprocess.run([COMPILER, *FLAGS, *arguments], cwd=scratch, capture_output=True).returncode:
                return None
        write_atomically(folder / OBJECT, (Path(scratch) / OBJECT).read_bytes())
        listing = subprocess.check_output(["arm-none-eabi-size", "guard"], cwd=scratch, text=True)
        usage = "".join(path.read_text() for path in Path(scratch).glob("*.su"))
    code, data, zeroed = map(int, listing.splitlines()[1].split()[:3])
    frames = {name: int(size) for name, size in re.findall(r":([\w.]+)\t(\d+)\t", usage)}
    # One loop function runs at a time, and calls nothing but helpers and the library.
    loops = {name: size for name, size in frames.items() if re.match(r"(hear|close|decide)_\d", name)}
    stack = max(loops.values()) + sum(frames.values()) - sum(loops.values()) + LIBRARY_STACK_BYTES
    return Sizes(code + data, data + zeroed, stack)
