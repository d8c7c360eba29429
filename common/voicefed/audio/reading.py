"""Reads a recording, in any supported format, from a path or from memory."""

import hashlib
import io
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from voicefed.audio.channels import pick_channel
from voicefed.audio.containers import identify
from voicefed.audio.decoding import decode
from voicefed.audio.limits import LARGEST_FILE, SHORTEST, not_finite, too_large, too_short
from voicefed.audio.nsp import decode_nsp
from voicefed.audio.physionet import decode_wfdb, signal_files
from voicefed.audio.stream import BLOCK, Stream
from voicefed.audio.trimming import sound_span
from voicefed.errors import AudioError
from voicefed.units import Hertz, Samples, Seconds

# Float files may overshoot 1 a little, or keep the range of the integers that they were made from.
_OVERSHOOT = 4
_FULL_SCALES = (1, 2**15, 2**23, 2**31)


@dataclass(frozen=True)
class Audio:
    """One channel of a recording as it was saved: not trimmed, filtered or resampled."""

    samples: Samples  # full scale is 1
    rate: Hertz
    lossy: bool

    @cached_property
    def span(self) -> slice:
        """The samples between the leading and the trailing silence."""
        return sound_span(self.samples, self.rate)

    @property
    def digest(self) -> str:
        """Of the samples, so equal across lossless containers."""
        return hashlib.sha256(self.samples.data).hexdigest()


def read_audio(source: Path | bytes, *, channel: int | None = None) -> Audio:
    """Decode the microphone's channel, or number `channel`, counted from 1.

    Raises AudioError with the cause and the fix; the caller adds the place. Safe in threads.
    """
    with open_stream(source) as stream:
        return whole_audio(stream, channel)


def read_within(source: Path | bytes, channel: int | None, longest: Seconds) -> Audio | None:
    """As `read_audio`, or None as soon as the recording proves to be longer."""
    blocks, frames = [], 0
    with open_stream(source) as stream:
        for block in stream.blocks:
            blocks.append(block)
            frames += block.shape[1]
            if frames > longest * stream.rate:
                return None
        return whole_audio(replace(stream, blocks=blocks), channel)


def whole_audio(stream: Stream, channel: int | None) -> Audio:
    """The microphone's channel, or number `channel`, of all that is left in the stream."""
    blocks = list(stream.blocks)
    frames = sum(block.shape[1] for block in blocks)
    if frames < SHORTEST * stream.rate:
        raise too_short(frames / stream.rate)
    channels = to_full_scale(_joined(blocks, frames))
    return Audio(pick_channel(channels, stream.rate, channel), stream.rate, stream.lossy)


def to_full_scale(channels: Samples) -> Samples:
    """Scales in place samples that kept the range of integers."""
    peak = float(np.maximum(channels.max(), -channels.min()))
    if not np.isfinite(peak):
        raise not_finite()
    if peak > _OVERSHOOT:
        channels /= next((scale for scale in _FULL_SCALES if peak <= _OVERSHOOT * scale), peak)
    return channels


@contextmanager
def open_stream(source: Path | bytes) -> Iterator[Stream]:
    """All channels of a recording, block by block."""
    with _opened(source) as (file, size):
        container = identify(file, size)
        if container == "nsp":
            yield decode_nsp(file, size)
        elif container == "wfdb":
            yield decode_wfdb(source)
        else:
            with decode(file, size, container) as stream:
                yield stream


def content_digest(source: Path | bytes) -> str:
    """SHA-256 of the file's bytes, followed for a WFDB header by those of its signal files."""
    digest = hashlib.sha256()
    with _opened(source) as (file, size):
        is_header = isinstance(source, Path) and source.suffix == ".hea"
        signals = signal_files(source) if is_header and identify(file, size) == "wfdb" else []
    for part in (source, *signals):
        with _opened(part) as (file, _):
            while content := file.read(BLOCK):
                digest.update(content)
    return digest.hexdigest()


def _joined(blocks: list[Samples], frames: int) -> Samples:
    """Empties `blocks` while it joins them, so that a long recording is never held twice."""
    channels = np.empty((len(blocks[0]), frames), np.float32)
    while blocks:
        block = blocks.pop()
        channels[:, frames - block.shape[1] : frames] = block
        frames -= block.shape[1]
    return channels


@contextmanager
def _opened(source: Path | bytes) -> Iterator[tuple[BinaryIO, int]]:
    """The content and its size in bytes."""
    if isinstance(source, bytes):
        yield io.BytesIO(source), len(source)
        return
    try:
        if "\0" in str(source):
            raise FileNotFoundError
        status = source.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device may never end
            raise AudioError("not audio: this is a folder or a device. Give a recording's path.")
        if status.st_size > LARGEST_FILE:
            raise too_large()
        with source.open("rb", buffering=0) as file:
            yield file, status.st_size
    except (FileNotFoundError, NotADirectoryError) as error:
        raise AudioError("missing file: nothing is at this path. Correct the path.") from error
    except OSError as error:
        raise AudioError(
            f"unreadable file: {error.strerror}. Check its permissions and its drive."
        ) from error
