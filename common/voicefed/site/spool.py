"""Every recording's steps in one nameless file, so that they take no memory until they are read."""

import tempfile
import threading
import weakref
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from voicefed.files import cache_folder


class Spool:
    def __init__(self, width: int) -> None:
        self._width, self._lock = width, threading.Lock()
        self._file = tempfile.TemporaryFile(dir=cache_folder("features"))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._spans: list[range] = []  # of each recording's steps

    def append(self, steps: Tensor) -> None:
        """Before any reading."""
        start = self._spans[-1].stop if self._spans else 0
        self._spans.append(range(start, start + len(steps)))
        self._file.write(steps.numpy().data)

    def padded(self, rows: Sequence[int], parts: Sequence[slice]) -> tuple[Tensor, list[int]]:
        """These parts of these recordings as [recordings, steps, values], and their lengths."""
        spans = [self._spans[row][part] for row, part in zip(rows, parts, strict=True)]
        lengths = [len(span) for span in spans]
        batch = np.zeros((len(spans), max(lengths), self._width), np.float16)
        with self._lock:
            for steps, span in zip(batch, spans, strict=True):
                self._file.seek(span.start * steps[0].nbytes)
                self._file.readinto(steps[: len(span)].data)
        return torch.from_numpy(batch), lengths
