"""The live guard around the simulated lock, through its registers and the gate, on the lock's own clock."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from selfright.core.finding import Finding
from selfright.links.modbus.registers import Block, Register
from selfright.links.modbus.tagmap import TagMap, read_tag_map
from selfright.live.plant.session import Session
from selfright.sim.canal import memory
from selfright.sim.canal.lock import Lock


@cache
def own_map(ramps: bool = False) -> TagMap:
    with TemporaryDirectory() as folder:
        path = Path(folder, "canal-lock.toml")
        path.write_text(memory.tag_map())
        tag_map = read_tag_map(path)
    return replace(tag_map, writable={tag: replace(entry, ramps=ramps) for tag, entry in tag_map.writable.items()})


class Loop:
    """It is the session's link as well."""

    def __init__(self, lock: Lock, model, guard, tag_map: TagMap, **options) -> None:
        self.lock = lock
        self.holding = [0] * memory.HOLDING_COUNT
        self.journal: list = []
        self.findings: list[Finding] = []
        self.session = Session(
            "lock", tag_map, self, model, guard, journal=self.journal.append, now=lambda: lock.time_s, **options
        )

    def run_until(self, time_s: float) -> None:
        while self.lock.time_s < time_s:
            memory.take_corrections(self.lock, self.holding)
            self.lock.step()
            self.findings += self.session.cycle()

    def fetch(self, block: Block) -> Sequence[int]:
        words = self.holding if block.table == "holding" else memory.input_registers(self.lock)
        return words[block.address : block.address + block.count]

    def store(self, register: Register, words: list[int]) -> None:
        self.holding[register.address : register.end] = words

    def close(self) -> None:
        pass
