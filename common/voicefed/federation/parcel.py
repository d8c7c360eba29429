"""The body of a call or of its answer.

A message's vector follows its Fleet envelope as an attachment, since protobuf would copy it
several times at each end. Any other body is all envelope.
"""

import io
from collections.abc import Iterator, Mapping
from typing import NamedTuple

ENVELOPE_HEADER = "voicefed-envelope"  # the size of the envelope, if an attachment follows
PIECE = 2**18  # bytes sent at a time


class Parcel(NamedTuple):
    envelope: bytes = b""
    attachment: bytes = b""

    @property
    def headers(self) -> dict[str, str]:
        length = {"content-length": str(len(self.envelope) + len(self.attachment))}
        return length | ({ENVELOPE_HEADER: str(len(self.envelope))} if self.attachment else {})

    def pieces(self) -> Iterator[bytes]:
        """A timeout is of one write, and TLS keeps a copy of each, so none may be long."""
        for part in self:
            yield from (part[start : start + PIECE] for start in range(0, len(part), PIECE))


class Arrival:
    """A parcel as its pieces come.

    Raises `OverflowError` past `limit` bytes, and `ValueError` for headers that make no sense.
    """

    def __init__(self, headers: Mapping[str, str], limit: int) -> None:
        self._limit, self._size = limit, 0
        self._split = int(headers.get(ENVELOPE_HEADER, limit))
        if self._split < 0:
            raise ValueError("its envelope has a negative size")
        # With all its room from the start, the attachment is never moved or copied again.
        room = min(int(headers.get("content-length", 0)), limit) - self._split
        self._envelope, self._attachment = io.BytesIO(), io.BytesIO(bytes(max(room, 0)))

    def add(self, piece: bytes) -> None:
        cut = max(self._split - self._size, 0)
        self._size += len(piece)
        if self._size > self._limit:
            raise OverflowError(f"it is larger than {self._limit:,} bytes")
        self._envelope.write(piece[:cut])
        self._attachment.write(piece[cut:])

    def parcel(self) -> Parcel:
        self._attachment.truncate()
        return Parcel(self._envelope.getvalue(), self._attachment.getvalue())
