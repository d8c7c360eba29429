"""A site's recordings as a run first finds them: which of them count, and their features."""

from collections.abc import Callable

from voicefed.audio.preparation import prepare
from voicefed.audio.reading import read_audio
from voicefed.audio.threads import in_threads
from voicefed.device import sharing_cores
from voicefed.errors import AudioError
from voicefed.evaluation.tallies import Exclusion
from voicefed.features.cache import FeatureCache
from voicefed.features.extractor import Extractor
from voicefed.features.settings import FeatureSettings
from voicefed.manifest.recording import Manifest, Recording
from voicefed.progress import Observer, Progress
from voicefed.site.hearing import Entry, hear, require_unchanged
from voicefed.site.inclusion import Excluded, excluded_by_row
from voicefed.study import Study
from voicefed.units import Samples, Seconds, Task

LISTED = 20  # unreadable recordings named in one message
GATHER: Seconds = 30  # of recordings that a thread takes at a time
HELD: Seconds = 3600  # of recordings in all threads together, unless one alone is longer


def load_prepared(entry: Entry, settings: FeatureSettings) -> Samples:
    audio = read_audio(entry.recording.path, channel=entry.recording.channel)
    require_unchanged(entry.recording, entry.content)
    return prepare(audio, band=settings.band, rate=settings.rate)


def _in_batches(entries: list[Entry]) -> list[list[Entry]]:
    """Short and long ones mixed, so that the time left can be told from the count."""
    batches: list[list[Entry]] = []
    seconds = GATHER
    for entry in entries:
        if seconds >= GATHER:
            batches.append([])
            seconds = 0
        batches[-1].append(entry)
        seconds += entry.heard.quality.duration
    return batches


class Snapshot:
    """Pins each recording by its content, and counts every row that it leaves out."""

    def __init__(self, manifest: Manifest, study: Study, observer: Observer) -> None:
        self._manifest, self._study, self._observer = manifest, study, observer
        self.entries: list[Entry] = []

        wanted, left_out = [], list[tuple[Exclusion, Recording]]()
        for recording in manifest.recordings:
            if reason := excluded_by_row(recording, study):
                left_out.append((reason, recording))
            else:
                wanted.append(recording)
        sounds, failures = set(), []
        for done, (recording, entry) in enumerate(in_threads(hear, wanted), 1):
            observer(Progress(stage="Reading recordings", done=done, total=len(wanted)))
            if isinstance(entry, AudioError):
                failures.append((recording, entry))
            elif entry.heard.quality.duration < study.inclusion.min_duration:
                left_out.append(("duration", recording))
            elif entry.heard.sound in sounds:
                left_out.append(("duplicate", recording))  # or one sound could fall in two folds
            else:
                sounds.add(entry.heard.sound)
                self.entries.append(entry)
        self._excluded = self._refuse_or_count(failures, Excluded(tuple(left_out)))

    def extract(
        self, extractor: Extractor, also: Callable[[Entry, Samples], object] | None = None
    ) -> tuple[list[tuple[Entry, Task]], Excluded]:
        """Fill the cache. Returns the entries in it with their tasks, and all exclusions so far.

        `also` is given each recording that has to be decoded.
        """
        settings, cache = extractor.settings, FeatureCache(extractor)
        wide = [each for each in self.entries if each.heard.quality.bandwidth >= settings.band]
        narrow = (e.recording for e in self.entries if e.heard.quality.bandwidth < settings.band)
        tasks = {each.content: found.task for each in wide if (found := cache.get(each.content))}

        def store(batch: list[Entry]) -> None:
            loaded = []
            for entry, clip in in_threads(lambda each: load_prepared(each, settings), batch, 1):
                if isinstance(clip, AudioError):
                    failures.append((entry.recording, clip))
                else:
                    loaded.append((entry, clip))
            if also is not None:
                for entry, clip in loaded:
                    also(entry, clip)
            extracted = extractor([clip for _, clip in loaded])
            for (entry, _), features in zip(loaded, extracted, strict=True):
                cache.put(entry.content, features)
                tasks[entry.content] = features.task

        missing = [each for each in wide if each.content not in tasks]
        failures: list[tuple[Recording, AudioError]] = []
        batches, done = _in_batches(missing), 0
        longest = max((each.heard.quality.duration for each in missing), default=GATHER)
        with sharing_cores(min(len(batches), int(HELD / longest))) as threads:
            for batch, _ in in_threads(store, batches, threads):
                done += len(batch)
                self._observer(Progress(stage="Extracting features", done=done, total=len(missing)))
        failures.sort(key=lambda failure: failure[0].row or 0)
        excluded = self._refuse_or_count(failures, self._excluded.plus("narrow_band", narrow))
        kept = [each for each in wide if each.content in tasks]
        return [(each, each.recording.task or tasks[each.content]) for each in kept], excluded

    def _refuse_or_count(
        self, failures: list[tuple[Recording, AudioError]], excluded: Excluded
    ) -> Excluded:
        if failures and self._study.inclusion.unreadable == "stop":
            lines = [
                f"{self._manifest.path}, row {recording.row}: {recording.path}: {error}"
                for recording, error in failures[:LISTED]
            ]
            if len(failures) > LISTED:
                lines.append(f"... and {len(failures) - LISTED} more; `voicefed check` lists all.")
            fix = 'Mend or remove these rows, or set unreadable = "exclude" under [inclusion].'
            raise AudioError("\n".join([*lines, fix]))
        return excluded.plus("unreadable", (recording for recording, _ in failures))
