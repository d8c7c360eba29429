"""The checkpoint of every round: its total, kept so that a restarted run can be replayed.

Training is a function of the totals, so replaying them rebuilds every optimiser's state. A total
is a file in the run's folder, never a row: a database keeps deleted rows in its logs and free
pages. The file is written first, and the round counts from the moment that its row is committed.
"""

import struct
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from voicefed.errors import FederationError
from voicefed.evaluation.report import SiteFigures
from voicefed.federation.interface import Federation
from voicefed.federation.requests import EachRequest, SumRequest
from voicefed.formats import refuse_newer
from voicefed.units import Floats
from voicefed_server.folder import write_durably
from voicefed_server.store.record import RunRecord
from voicefed_server.store.tables import now

FORMAT = 1
HEADER = struct.Struct("<III")  # the format, and the CRC-32 of the request and of the answer
FIGURES = TypeAdapter(dict[str, SiteFigures])

Answer = bytes | memoryview


class Journal:
    """A `Federation` that stores another's rounds, and asks it only for those that it lacks."""

    absent: Sequence[str] = ()

    def __init__(self, federation: Federation, record: RunRecord) -> None:
        self._federation, self._record = federation, record
        self._folder = record.store.run_folder(record.id)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._stored = record.persist(lambda: record.store.rounds(record.id))
        self._number = 0

    @property
    def sites(self) -> Sequence[str]:
        return self._record.sites

    def sum(self, request: SumRequest) -> Floats:
        # A total is kept at its request's precision, and a first pass uses it as a replay would.
        dtype = np.dtype(request.dtype).newbyteorder("<")

        def ask() -> tuple[Answer, Sequence[str]]:
            total = self._federation.sum(request).astype(dtype, copy=False)
            return total.data, self._federation.absent

        answer, self.absent = self._round(request, ask)
        return np.frombuffer(answer, dtype).astype(np.float64)

    def each(self, request: EachRequest) -> dict[str, SiteFigures]:
        def ask() -> tuple[Answer, Sequence[str]]:
            return FIGURES.dump_json(self._federation.each(request)), ()

        return FIGURES.validate_json(bytes(self._round(request, ask)[0]))

    def _round(
        self, request: SumRequest | EachRequest, ask: Callable[[], tuple[Answer, Sequence[str]]]
    ) -> tuple[Answer, Sequence[str]]:
        """The answer, and the sites that it went without."""
        self._record.require_running()
        self._number += 1
        path, asked = self._folder / f"round-{self._number}", _checksum(request)
        if self._number <= len(self._stored):
            present = self._stored[self._number - 1].sites
            return self._replay(path, asked), [name for name in self.sites if name not in present]
        started_at = now()
        answer, absent = ask()
        header = HEADER.pack(FORMAT, asked, zlib.crc32(answer))
        self._record.persist(lambda: write_durably(path, header, answer))
        present = [name for name in self.sites if name not in absent]
        self._record.add_round(self._number, request.kind, started_at, present)
        return answer, absent

    def _replay(self, path: Path, asked: int) -> bytes:
        damaged = FederationError(
            f"The checkpoint of round {self._number} is missing or damaged.\n"
            "Check the coordinator's disk, then launch the study again."
        )
        try:
            with path.open("rb") as file:
                version, asked_before, checksum = HEADER.unpack(file.read(HEADER.size))
                answer = file.read()
        except (FileNotFoundError, struct.error) as error:
            raise damaged from error
        if not version or checksum != zlib.crc32(answer):
            raise damaged
        refuse_newer(
            version, f"The checkpoint of round {self._number}", FederationError, known=FORMAT
        )
        if asked_before != asked:
            raise FederationError(
                f"Round {self._number} is not the request that it was before the restart: the "
                "coordinator's software, machine or number of threads has changed.\n"
                "Launch the study again."
            )
        return answer


def _checksum(request: SumRequest | EachRequest) -> int:
    values = request.values.astype("<f4", order="C", copy=False)
    return zlib.crc32(values.data, zlib.crc32(request.model_dump_json().encode()))
