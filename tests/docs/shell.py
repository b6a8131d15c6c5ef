"""Runs a line of the manual in this process. Every host, port and device in it gives way to a stand-in on loopback."""

import _thread
import io
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import NamedTemporaryFile

import typer

from selfright import cli
from selfright.cli.commands import app
from selfright.sim.canal.lock import Lock
from selfright.sim.canal.memory import input_registers
from selfright.sim.served.ports import open_port
from selfright.sim.served.server import Server
from selfright.sim.served.vehicle import ServedVehicle
from tests.links.devices import Device, over_serial, over_tcp
from tests.live.scripted import receiver

PATIENCE_S = 300
ADDRESS = re.compile(r"://|^(?!\d{4}-).*:\d+$|^(/dev/|com\d)", re.IGNORECASE)  # but no date
LISTENING = re.compile(r"\bready\b|Try: selfright watch")
# With no PATH, bash expands the loops and patterns of a line and can run nothing but this.
RECORDER = 'selfright() { printf "%s\\n" "$(printf "%s\\t" "$@")" >> "$CALLS"; }; command_not_found_handle() { :; }\n'


def calls(line):
    """The arguments that selfright gets when a shell runs the line in this folder, for each time that it is called."""
    with NamedTemporaryFile("r") as file:
        script = f"{RECORDER}{line}\nwait"
        subprocess.run([shutil.which("bash"), "-c", script], env={"PATH": "/dev/null", "CALLS": file.name}, check=True)
        return [call.split("\t")[:-1] for call in file.read().splitlines()]


def parse(arguments):
    """The values that the real command line makes of them, with nothing run."""
    command, rest = typer.main.get_command(app), list(arguments)
    while hasattr(command, "commands"):
        command = command.commands[rest.pop(0)]
    return command.make_context("selfright", rest).params


def run(arguments):
    """The exit status, and all that was printed. A command that would go on is stopped once it is at work."""
    given = {} if arguments[0].startswith("-") else parse(arguments)
    is_live = "source" in given or given.get("serve") is not None
    printed = io.StringIO()
    with ExitStack() as stack:
        swaps, was_heard = _stand_ins(stack, arguments, given)
        assert not [word for word in arguments if ADDRESS.search(word) and word not in swaps], "it has no stand-in"
        local = [swaps.get(word, Path(word).name if word.startswith("/") else word) for word in arguments]
        if is_live:
            stack.enter_context(_stopped_when(lambda: LISTENING.search(printed.getvalue()) and was_heard()))
        with redirect_stdout(printed), redirect_stderr(printed):
            status = cli.run(local)
    assert status > 1 or was_heard(), "it never spoke to its stand-in"
    return status, printed.getvalue()


def _stand_ins(stack, arguments, given):
    """What replaces each address, and a test of whether a watch has spoken to its machine."""
    swaps, was_heard = {}, lambda: True
    source = given.get("source", "")
    if source.startswith("modbus"):
        device = Device(enumerate(input_registers(Lock((), 0))))
        swaps[source] = stack.enter_context((over_serial if source.startswith("modbus-rtu") else over_tcp)(device))
        was_heard = lambda: len(device.requests) > 1  # noqa: E731
    elif ADDRESS.search(source):
        swaps[source] = _free_udp_address()
        vehicle = stack.enter_context(_served_copter(swaps[source]))
        was_heard = lambda: not vehicle.waiting  # noqa: E731
    if serve := given.get("serve"):
        swaps[serve] = _free_udp_address() if {"copter", "rover"} & set(arguments[:2]) else "127.0.0.1:0"
    if webhook := given.get("webhook"):
        swaps[webhook], _ = stack.enter_context(receiver())
    if cluster := given.get("cluster"):
        from distributed import LocalCluster

        where = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        swaps[cluster] = stack.enter_context(LocalCluster(n_workers=1, processes=False, **where)).scheduler_address
    return swaps, was_heard


def _free_udp_address():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return f"udp:127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def _served_copter(address):
    vehicle = ServedVehicle("copter", waits=True)
    with closing(open_port(address)) as port:
        server = Server(vehicle, port, 1.0, lambda text: None, lambda text: None)
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield vehicle
        finally:
            server.stop()
            thread.join()


@contextmanager
def _stopped_when(is_due):
    """Calls the command's own handler of SIGTERM, once."""
    before, ended, deadline_s = signal.getsignal(signal.SIGTERM), threading.Event(), time.monotonic() + PATIENCE_S

    def wait():
        while not ended.wait(0.02):
            if signal.getsignal(signal.SIGTERM) != before and (is_due() or time.monotonic() > deadline_s):
                _thread.interrupt_main(signal.SIGTERM)
                return

    thread = threading.Thread(target=wait)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
