"""Scoring sound as it arrives."""

from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from voicefed.answers import Prediction, Window
from voicefed.audio.limits import check_size
from voicefed.detection.listener import Listener
from voicefed.errors import AudioError, VoicefedError
from voicefed.manifest.recording import Recording
from voicefed.models.model import Model
from voicefed.prediction.judging import Outcome, require_possible
from voicefed.prediction.timeline import Timeline
from voicefed.prediction.whole import score_whole
from voicefed.units import Hertz, Sex, Task, Years


class LiveStream:
    """Sound in chunks of any size. The answer is the one that `predict` gives for it as a file.

    stream = LiveStream(model, 48000)
    for chunk in chunks:
        print(stream.feed(chunk))
    answer = stream.finish()
    """

    def __init__(
        self,
        model: Model,
        rate: Hertz,
        *,
        task: Task | None = None,
        channel: int | None = None,
        age: Years | None = None,
        sex: Sex | None = None,
    ) -> None:
        require_possible(task, age, sex)
        check_size(rate=rate, channels=1, frames=0)
        recording = Recording(Path("<stream>"), task=task, channel=channel, age=age, sex=sex)
        self._model, self._recording = model, recording
        self._listener = Listener(round(rate), channel, lossy=False)
        self._timeline = Timeline(model, recording, self._listener)
        self._answer: Prediction | None = None

    def feed(self, chunk: ArrayLike) -> list[Window]:
        """Take samples shaped (frames,) or (frames, channels). Returns the windows they complete.

        None is complete in the first SHORT seconds, since a recording that ends by then is scored
        whole. A chunk of the wrong form, or with a NaN, is refused and changes nothing.
        """
        if self._answer is not None:
            raise VoicefedError("The stream is finished.\nStart a new LiveStream.")
        samples = np.asarray(chunk)
        if samples.dtype.kind not in "if" or samples.ndim not in (1, 2):
            raise AudioError(
                "not audio: a chunk must be floats or signed integers, shaped (frames,) or "
                "(frames, channels). Turn bytes into samples with numpy.frombuffer."
            )
        if not samples.size:
            return []
        if samples.dtype.kind == "i" and samples.dtype.itemsize < 8:
            samples = samples / np.float32(-np.iinfo(samples.dtype).min)
        excerpts = self._listener.feed(samples.reshape(len(samples), -1).T)
        first = next(excerpts, None)  # most chunks complete none, and need no threads
        return [] if first is None else self._timeline.add(chain([first], excerpts))

    def finish(self) -> Prediction:
        """The overall result and the whole timeline. Raises AudioError where `predict` refuses."""
        self._answer = self._answer or self._outcome().answer
        return self._answer

    def _outcome(self) -> Outcome:
        audio = self._listener.whole()
        whole = None if audio is None else score_whole(self._model, self._recording, audio)
        return whole or self._timeline.finish()
