"""Scoring a recording in windows. Files and live streams share this."""

from collections.abc import Iterable
from statistics import fmean, median, median_low

from voicefed.answers import Window
from voicefed.audio.limits import no_signal
from voicefed.audio.quality import Quality, assess
from voicefed.audio.threads import in_threads
from voicefed.detection.listener import Excerpt, Listener
from voicefed.device import sharing_cores
from voicefed.manifest.recording import Recording
from voicefed.models.model import Model
from voicefed.prediction.judging import Judged, Outcome, conclude, judge
from voicefed.prediction.pieces import extract_pieces
from voicefed.prediction.whole import prepare_window


class Timeline:
    def __init__(self, model: Model, recording: Recording, listener: Listener) -> None:
        self._model, self._recording, self._listener = model, recording, listener
        self._windows: list[Judged] = []

    def add(self, excerpts: Iterable[Excerpt]) -> list[Window]:
        """Scores some windows while the listener finds the next."""
        with sharing_cores() as threads:
            results = in_threads(self._judge, excerpts, threads)
            # A window is refused only if trimming leaves nothing but a bang far louder than it.
            judged = [each for _, each in results if isinstance(each, Judged)]
        self._windows += judged
        return [each.window for each in judged]

    def finish(self) -> Outcome:
        self.add(self._listener.close())
        return conclude(self._model, self._recording, self._quality(), self._windows, whole=False)

    def _judge(self, excerpt: Excerpt) -> Judged:
        place, prepared = prepare_window(self._model, *excerpt)
        pieces = extract_pieces(self._model, prepared, self._recording.task)
        return judge(self._model, self._recording, place, pieces)

    def _quality(self) -> Quality:
        """That of the voice's typical second, or of the first sound where there is no voice."""
        if (first_sound := self._listener.first_sound) is None:
            raise no_signal()
        seconds = [each.quality for each in self._windows for _ in range(round(each.duration))]
        seconds = seconds or [assess(first_sound)]
        ratios = [each.snr for each in seconds if each.snr is not None]
        return Quality(
            duration=self._listener.duration,
            clipping=fmean(each.clipping for each in seconds),
            snr=median(ratios) if ratios else None,
            bandwidth=median_low(each.bandwidth for each in seconds),
            lossy=first_sound.lossy,
        )
