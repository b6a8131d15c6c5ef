"""An exported guard on QEMU's Cortex-M7."""

import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

CLOCK_HZ = 480e6  # an STM32H743's
_QEMU = "qemu-system-arm -machine mps2-an500 -display none -monitor none -nic user,restrict=on -semihosting"


class Count(NamedTuple):
    instructions_ps: int  # for each second of flight
    longest_call: int  # instructions
    stack_bytes: int

    @property
    def load(self) -> float:
        """At one instruction a cycle."""
        return self.instructions_ps / CLOCK_HZ


def passes_self_test(folder: Path) -> bool:
    ran = subprocess.run(["make", "--silent", "qemu"], cwd=folder, stdout=subprocess.PIPE, text=True)
    return ran.returncode == 0 and ran.stdout.startswith("self-test passed")


def count(folder: Path) -> Count:
    shutil.copy(Path(__file__).with_name("count.c"), folder)
    subprocess.run(["make", "--silent", "count.elf"], cwd=folder, check=True)
    told = subprocess.check_output([*_QEMU.split(), "-icount", "shift=0", "-kernel", "count.elf"], cwd=folder)
    return Count(*map(int, told.split()))
