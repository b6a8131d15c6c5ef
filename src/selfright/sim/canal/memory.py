"""The lock's PLC as Modbus registers, and the tag map that describes them."""

from collections.abc import Sequence

from selfright.sim.canal.chamber import COUNTS_PER_UNIT, HEIGHT_IN
from selfright.sim.canal.lock import ANALOG_TAGS, POLL_S, TAGS, Lock

INPUT_COUNT = len(TAGS) + 2  # the tags, then the clock
HOLDING_COUNT = 4  # for each chamber, a corrected level and its flag


def input_registers(lock: Lock) -> list[int]:
    counts = [round(value * (COUNTS_PER_UNIT if tag in ANALOG_TAGS else 1)) for tag, value in lock.values.items()]
    clock_ms = round(lock.time_s * 1000)
    return [count & 0xFFFF for count in (*counts, clock_ms >> 16, clock_ms)]


def take_corrections(lock: Lock, holding: Sequence[int]) -> None:
    for index, correction in enumerate(lock.corrections.values()):
        counts, correction.flag = holding[2 * index : 2 * index + 2]
        correction.level_in = (counts - 0x10000 * (counts >= 0x8000)) / COUNTS_PER_UNIT


def tag_map(speed: float = 1.0) -> str:
    interval_s = POLL_S / 2 / max(speed, 1.0)  # twice for each new set of values, so that none is missed
    analog = f'type = "int16", scale = {1 / COUNTS_PER_UNIT}'
    lines = [
        "# The simulated canal lock. Levels are in inches, the valves' control signals in volts.",
        'addresses = "from-0"',
        "unit = 1",
        f"interval = {interval_s:g}",
        f'clock = {{ table = "input", address = {len(TAGS)}, type = "uint32", scale = 0.001 }}',
        "",
        "[tags]",
    ]
    for address, tag in enumerate(TAGS):
        kind = analog if tag in ANALOG_TAGS else 'type = "uint16"'
        lines.append(f'{tag} = {{ table = "input", address = {address}, {kind} }}')
    for index, tag in enumerate(("L2", "L3")):
        lines += [
            "",
            f"[writable.{tag}]",
            f'value = {{ table = "holding", address = {2 * index}, {analog} }}',
            f'flag = {{ table = "holding", address = {2 * index + 1} }}',
            "min = 0",
            f"max = {HEIGHT_IN:g}",
            f"pace = {interval_s / 2:g}",
            "ramps = false  # true also corrects a drift, but then hides a real leak or inflow from the PLC",
        ]
    return "\n".join(lines) + "\n"
