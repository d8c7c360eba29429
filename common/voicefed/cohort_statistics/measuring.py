"""Each recording's measures at a site. They are cached and purged with its features."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from voicefed.audio.threads import in_threads
from voicefed.cohort_statistics.sums import Measured
from voicefed.errors import AudioError
from voicefed.features.settings import FeatureSettings
from voicefed.files import cache_folder, write_whole
from voicefed.measures import ampex
from voicefed.measures.measure import AMPEX, Measure
from voicefed.progress import Observer, Progress
from voicefed.site.dataset import class_of
from voicefed.site.hearing import Entry
from voicefed.site.snapshot import load_prepared
from voicefed.study import Study
from voicefed.units import Samples, Task

VERSION = 1  # raise it when the same audio would give other measures
_MEASURES = TypeAdapter(dict[str, Measure])


class MeasureCache:
    def __init__(self, settings: FeatureSettings) -> None:
        self._settings, self._folder = settings, cache_folder("features")

    def take(self, entry: Entry, samples: Samples | None = None) -> dict[str, Measure]:
        """Given the prepared samples, it has no need to decode the recording."""
        try:
            return _MEASURES.validate_json(self._path(entry).read_bytes())
        except (FileNotFoundError, ValidationError):
            samples = load_prepared(entry, self._settings) if samples is None else samples
        measures = ampex.measure(samples, self._settings.rate)
        write_whole(self._path(entry), _MEASURES.dump_json(measures), durable=False)
        return measures

    def _path(self, entry: Entry) -> Path:
        settings = self._settings
        return self._folder / f"{entry.content}.{VERSION}-{settings.band}-{settings.rate}.measures"


def measure_all(
    entries: Sequence[tuple[Entry, Task]], cache: MeasureCache, study: Study, observer: Observer
) -> Iterator[Measured]:
    taken = in_threads(lambda each: cache.take(each[0]), entries)
    for done, ((entry, task), measures) in enumerate(taken, 1):
        recording = entry.recording
        if isinstance(measures, AudioError):
            raise AudioError(f"{recording.path}: {measures}")
        observer(Progress(stage="Measuring voices", done=done, total=len(entries)))
        values = np.array([measures[name].value for name in AMPEX], float)
        yield Measured(recording, task, class_of(recording, study), values)
