"""Puts IP fragments together again. A mirror's tunnel breaks every full-sized frame in two."""

from collections import OrderedDict
from dataclasses import dataclass, field

from selfright.formats.connections.layers import Datagram, Fragment

PATIENCE_S = 60.0  # RFC 8200
MAX_AWAITED = 4096  # datagrams
MAX_PIECES = 256  # of one datagram: 64 kB at the least MTU in use takes half as many


@dataclass(slots=True)
class _Pieces:
    time: float
    by_offset: dict[int, Datagram] = field(default_factory=dict)
    length: int | None = None
    delivered: bool = False

    def joined(self) -> Datagram | None:
        """As far as there is no hole. None without its start."""
        if (first := self.by_offset.get(0)) is None:
            return None
        payload, length = b"", 0
        for offset, piece in sorted(self.by_offset.items()):
            if offset <= len(payload):
                payload += piece.payload[len(payload) - offset :]
            if offset <= length:
                length = max(length, offset + piece.length)
        return first._replace(length=length, payload=payload, fragment=None)


class Fragments:
    def __init__(self) -> None:
        self._awaited: OrderedDict[tuple[bytes, bytes, int, int], _Pieces] = OrderedDict()  # oldest first
        self.orphans = 0  # fragments that were never made whole

    def add(self, time: float, piece: Datagram, place: Fragment) -> Datagram | None:
        """The whole datagram, once this piece completes it."""
        self._forget_before(time - PATIENCE_S)
        key = (piece.sender, piece.receiver, piece.protocol, place.identity)
        pieces = self._awaited.setdefault(key, _Pieces(time))
        if pieces.by_offset.get(place.offset) == piece:  # a mirror often gives each packet twice
            return None
        if pieces.delivered:
            del self._awaited[key]
            pieces = self._awaited[key] = _Pieces(time)
        if len(pieces.by_offset) >= MAX_PIECES:
            self.orphans += 1
            return None
        pieces.by_offset[place.offset] = piece
        if place.last:
            pieces.length = place.offset + piece.length
        whole = pieces.joined() if pieces.length is not None else None
        pieces.delivered = whole is not None and whole.length >= (pieces.length or 0)
        return whole if pieces.delivered else None

    def finish(self) -> None:
        self._forget_before(float("inf"))

    def _forget_before(self, time: float) -> None:
        while self._awaited:
            key, oldest = next(iter(self._awaited.items()))
            if oldest.time >= time and len(self._awaited) < MAX_AWAITED:
                return
            del self._awaited[key]
            self.orphans += 0 if oldest.delivered else len(oldest.by_offset)
