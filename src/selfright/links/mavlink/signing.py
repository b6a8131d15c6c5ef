"""MAVLink 2 signatures.

pymavlink 2.4.50 takes a packet's stamp before it checks the signature, so that one forgery silences a sender for good.
"""

import hashlib
import hmac
import os
import re
import time
from pathlib import Path

from selfright.core.errors import InputError
from selfright.links.mavlink.framing import Packet, Sender

KEY_VARIABLE = "SELFRIGHT_SIGNING_KEY"
LONGEST_KEY_FILE = 4096  # bytes
EPOCH_S = 1420070400  # 1 January 2015
STAMPS_PS = 100_000
OLDEST_NEW_STREAM = 60 * STAMPS_PS  # the protocol's
LINK = b"\0"
STAMP, DIGEST = 6, 6  # bytes


def read_key(path: Path | None) -> bytes | None:
    """From the file, or else from the environment: 64 hex digits, or a passphrase as ground stations hash it."""
    where, text = (str(path), _text(path)) if path else (KEY_VARIABLE, os.environ.get(KEY_VARIABLE))
    if text is None:
        return None
    text = text.strip()
    if len(text.splitlines()) != 1:
        raise InputError(f"{where}: it must hold one line, the signing passphrase or the key as 64 hex digits")
    if digits := re.fullmatch(r"(?:0x)?([0-9a-f]{64})", text, re.IGNORECASE):
        return bytes.fromhex(digits[1])
    return hashlib.sha256(text.encode(errors="surrogateescape")).digest()


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(LONGEST_KEY_FILE + 1)
    except OSError as error:
        # Not named, since what was given for the file's name may be the passphrase itself.
        raise InputError(
            f"the key file cannot be read ({error.strerror}); give a file's name, or put the key in {KEY_VARIABLE}"
        ) from None
    text = content.decode("utf-8-sig", errors="replace")
    if len(content) > LONGEST_KEY_FILE or "\ufffd" in text or "\0" in text:
        raise InputError(f"{path}: this is not a key; save the passphrase, or 64 hex digits, as UTF-8 text")
    return text


class Signer:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self._stamps: dict[tuple[Sender, int], int] = {}
        self._heard = self._sent = 0

    def fault(self, packet: Packet) -> str | None:
        """Why the packet is to be dropped: "unsigned", "badly_signed" or "replayed"."""
        if not packet.signed:
            return "unsigned"
        signed, digest = packet.data[:-DIGEST], packet.data[-DIGEST:]
        if not hmac.compare_digest(self._digest(signed), digest):
            return "badly_signed"
        stream, stamp = (packet.sender, signed[-STAMP - 1]), int.from_bytes(signed[-STAMP:], "little")
        # Not by our own calendar: an autopilot with no fix does not know the date, and learns it only from us.
        if stamp <= self._stamps.get(stream, self._heard - OLDEST_NEW_STREAM - 1):
            return "replayed"
        self._stamps[stream], self._heard = stamp, max(self._heard, stamp)
        return None

    def sign(self, packet: bytes) -> bytes:
        now = int((time.time() - EPOCH_S) * STAMPS_PS)
        self._sent = min(max(self._sent + 1, self._heard + 1, now), 256**STAMP - 1)
        signed = packet + LINK + self._sent.to_bytes(STAMP, "little")
        return signed + self._digest(signed)

    def _digest(self, signed: bytes) -> bytes:
        return hashlib.sha256(self._key + signed).digest()[:DIGEST]
