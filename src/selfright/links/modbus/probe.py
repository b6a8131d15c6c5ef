"""Finds out how a device wants to be asked: its framing, its pauses and its longest read. It only reads.

What the tag map states is not searched for.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from selfright.core.errors import InputError
from selfright.links.errors import LinkError, RefusedError, SilenceError
from selfright.links.modbus.client import Manner, ModbusLink
from selfright.links.modbus.registers import Block, Register, plan_reads
from selfright.links.modbus.tagmap import TagMap

# Guesses that cover what users report of inverters and meters. They are tried from the shortest.
CONNECT_DELAYS_S = (0.0, 2.0, 5.0)
PAUSES_S = (0.0, 0.05, 0.2, 1.0)
TRIES = 2  # one lost answer must not slow the link for good
BURST = 3  # requests in a row that a pause has to hold for


class Probe:
    def __init__(self, link: ModbusLink, tag_map: TagMap, blocks: list[Block], written: Sequence[Register]) -> None:
        self._link, self._map, self._blocks, self._written = link, tag_map, blocks, written
        self._stated = link.manner
        delays = CONNECT_DELAYS_S if tag_map.connect_delay_s is None else [tag_map.connect_delay_s]
        framings = [link.manner.rtu] if tag_map.framing or link.is_serial or tag_map.broadcasts else [False, True]
        # The likeliest come first.
        ways = [(rank + rtu, rtu, delay_s) for rank, delay_s in enumerate(delays) for rtu in framings]
        self._openings = [replace(link.manner, connect_delay_s=s, rtu=rtu) for _, rtu, s in sorted(ways)]
        self._next_opening = itertools.cycle(self._openings)

    def attempt(self) -> list[Block]:
        """The requests that make up a poll.

        Raises `LinkError` if the device does not answer, and `InputError` if it refuses what the map names. After a
        `SilenceError`, the next attempt opens in another way.
        """
        try:
            self._open()
            self._find_the_pause()
            for register in self._written:
                list(self._readable(Block.of(register)))
            return [part for block in self._blocks for part in self._readable(block)]
        except LinkError as error:
            self._link.close()
            if not isinstance(error, SilenceError):
                self._next_opening = itertools.cycle(self._openings)
            raise

    def settings(self, blocks: list[Block]) -> str:
        """What the device turned out to need, as the map would state it."""
        found, stated = self._link.manner, self._stated
        settings = ['framing = "rtu"'] * (found.rtu != stated.rtu)
        settings += [f"connect_delay = {found.connect_delay_s:g}"] * (found.connect_delay_s != stated.connect_delay_s)
        settings += [f"pause = {found.pause_s:g}"] * (found.pause_s != stated.pause_s)
        whole = {(block.unit, block.table, block.address, block.count) for block in self._blocks}
        if counts := [b.count for b in blocks if (b.unit, b.table, b.address, b.count) not in whole]:
            settings.append(f"longest_read = {max(counts)}")
        return ", ".join(settings)

    def _open(self) -> None:
        opening = next(self._next_opening)
        self._ask(opening, 1)
        if opening.connect_delay_s != self._stated.connect_delay_s:  # it may just have finished starting
            try:
                self._ask(replace(opening, connect_delay_s=0.0), 1)
            except SilenceError:
                self._ask(opening, 1)

    def _find_the_pause(self) -> None:
        pauses_s = PAUSES_S if self._map.pause_s is None else [self._map.pause_s]
        for pause_s in pauses_s:
            for _ in range(TRIES):
                try:
                    return self._ask(replace(self._link.manner, pause_s=pause_s), BURST)
                except LinkError as error:
                    failure = error
        raise failure

    def _ask(self, manner: Manner, times: int) -> None:
        self._link.adopt(manner)
        for _ in range(times):
            self._require_an_answer(self._blocks[0])

    def _require_an_answer(self, block: Block) -> None:
        """To a request for one word. In RTU framing, a device that expects TCP's can take no command from that."""
        try:
            self._link.fetch(replace(block, count=1))
        except RefusedError:  # an answer all the same
            return

    def _readable(self, block: Block) -> Iterator[Block]:
        """It is halved until the device takes it. Some refuse a long read, and some ignore it."""
        for _ in range(TRIES):
            try:
                self._link.fetch(block)
            except LinkError as error:
                failure = error
            else:
                yield block
                return
            if isinstance(failure, RefusedError):
                break
        parts = plan_reads(block.registers, (block.count + 1) // 2)
        if not isinstance(failure, RefusedError):
            self._require_an_answer(block)
        if len(parts) > 1:
            for part in parts:
                yield from self._readable(part)
        elif isinstance(failure, RefusedError):
            advice = "check the table, and how the map counts addresses"
            raise InputError(f"{self._map.path}: asked for {self._described(block)}, {failure}; {advice}")
        else:
            raise LinkError(f"asked for {self._described(block)}, {failure}")

    def _described(self, block: Block) -> str:
        names = [name for name, register in self._map.tags.items() if register in block.registers]
        whose = f" ({', '.join(names[:3])}{', ...' if names[3:] else ''})" if names else ""
        return f"{block.table} {block.address} to {block.address + block.count - 1} from 0 of unit {block.unit}{whose}"
