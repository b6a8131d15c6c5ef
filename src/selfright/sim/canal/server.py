"""The lock as a Modbus TCP server, in real time or faster."""

import asyncio
import logging
from collections.abc import Callable
from typing import cast

from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from selfright.core.errors import InputError
from selfright.sim.canal.lock import POLL_S, Lock
from selfright.sim.canal.memory import HOLDING_COUNT, INPUT_COUNT, input_registers, take_corrections

logging.getLogger("pymodbus").addHandler(logging.NullHandler())

UNIT = 1
_READ_HOLDING, _READ_INPUT = 3, 4  # function codes, by which pymodbus names its tables


async def serve(
    lock: Lock, host: str, port: int, *, speed: float, duration_s: float, ready: Callable[[int], None]
) -> None:
    """Serves until the lock has run for `duration_s`, or is cancelled. `ready` is told the port."""
    unused = [SimData(0, values=False, datatype=DataType.BITS)]
    holding, inputs = ([SimData(0, count=n, datatype=DataType.REGISTERS)] for n in (HOLDING_COUNT, INPUT_COUNT))
    server = ModbusTcpServer(SimDevice(UNIT, (unused, unused, holding, inputs)), address=(host, port))
    await server.async_setValues(UNIT, _READ_INPUT, 0, input_registers(lock))
    if not await server.listen():
        raise InputError(
            f"{host}:{port}: cannot be served; choose a free port above 1023 on an address of this machine"
        )
    try:
        ready(cast(asyncio.Server, server.transport).sockets[0].getsockname()[1])
        now = asyncio.get_running_loop().time
        due_s = now()
        while lock.time_s < duration_s:
            # After a hold-up the lock runs late rather than in a burst, which no client could follow.
            due_s = max(due_s, now() - POLL_S / speed / 4) + POLL_S / speed
            await asyncio.sleep(due_s - now())
            take_corrections(lock, await server.async_getValues(UNIT, _READ_HOLDING, 0, HOLDING_COUNT))
            lock.step()
            await server.async_setValues(UNIT, _READ_INPUT, 0, input_registers(lock))
    finally:
        await server.shutdown()
