"""Where a vehicle is, written as MAVProxy writes it."""

import re
from typing import NamedTuple

from selfright.core.errors import InputError

DEFAULT_BAUD = 57600  # MAVProxy's
BAUDS = range(1200, 12_000_001)
SCHEMES = {"udp": "udpin", "udpin": "udpin", "udpout": "udpout", "tcp": "tcp", "tcpin": "tcpin"}
FORMS = "udp:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT, tcpin:HOST:PORT or a serial port such as /dev/ttyACM0,921600"
_SERIAL = re.compile(r"(/[^,]+|(?:\\\\\.\\)?com\d+)(?:\s*,\s*(.*))?", re.IGNORECASE)
_BARE = re.compile(r"(?!(?:udp|tcp)(?:in|out)?:)([\w.-]+|\[[^]]+\]):\d+", re.IGNORECASE)
_PLACE = re.compile(r"(?://)?(?:\[([^]]+)\]|([\w.-]+)):([0-9]{1,5})")


class Address(NamedTuple):
    text: str
    kind: str  # "serial", or one of the values of SCHEMES
    place: str  # a host or a device
    number: int  # a port or a baud rate


def parse(text: str) -> Address:
    text = text.strip()
    if not text.isprintable():
        raise InputError(f"{text!r} is not an address; give {FORMS}")
    if serial := _SERIAL.fullmatch(text):
        baud = serial[2] or str(DEFAULT_BAUD)
        if not re.fullmatch(r"[0-9]{1,8}", baud) or int(baud) not in BAUDS:
            raise InputError(f"{text}: {baud} is not a baud rate; give one such as 57600 or 921600")
        return Address(text, "serial", serial[1], int(baud))
    scheme, _, rest = (f"udp:{text}" if _BARE.fullmatch(text) else text).partition(":")
    if scheme.lower() not in SCHEMES:
        raise InputError(f"{text}: this kind of address is not supported; give {FORMS}")
    place = _PLACE.fullmatch(rest)
    if not place or not 0 < int(place[3]) < 2**16:
        raise InputError(f"{text}: it needs a host and a port from 1 to 65535, as in {scheme}:127.0.0.1:14550")
    return Address(text, SCHEMES[scheme.lower()], place[1] or place[2], int(place[3]))
