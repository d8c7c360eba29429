"""Every check of a manifest and its recordings, in one result."""

from collections import Counter
from pathlib import Path

from pydantic import BaseModel

from voicefed.bands import common_band
from voicefed.check.cohort import changed_sex, overlooked_columns, small_classes
from voicefed.check.confounds import confounds
from voicefed.check.listening import listen, narrow_recordings, repeated_audio
from voicefed.errors import ManifestError
from voicefed.manifest.problems import Problem
from voicefed.manifest.reading import read_leniently
from voicefed.progress import Observer, unobserved
from voicefed.units import LABELS, Hertz, Label


class CheckResult(BaseModel, frozen=True):
    """It names files and speakers, so it stays at the site."""

    recordings: int = 0
    speakers: int = 0
    labels: dict[Label, int] = dict.fromkeys(LABELS, 0)  # recordings
    band: Hertz | None = None  # what a run on these recordings alone settles on by default
    problems: list[Problem] = []  # by row, then those of no single row

    @property
    def ok(self) -> bool:
        """Whether nothing stops training. There may still be warnings."""
        return all(problem.severity != "error" for problem in self.problems)


def check_manifest(
    path: Path | str, *, mapping: Path | str | None = None, observer: Observer = unobserved
) -> CheckResult:
    """All that is wrong with a manifest. A table that cannot be read is one more problem."""
    path = Path(path)
    try:
        reading = read_leniently(path, mapping=mapping)
    except ManifestError as error:
        lines = str(error).removeprefix(f"{path}: ").splitlines()
        return CheckResult(problems=[Problem(None, line) for line in lines])
    recordings, folder = reading.manifest.recordings, path.parent.resolve()
    heard, refused = listen(recordings, folder, observer)
    problems = [*reading.problems, *refused, *repeated_audio(heard, folder)]
    band = common_band([one.quality.bandwidth for one in heard]) if heard else None
    if band is not None:
        problems += narrow_recordings(heard, band, folder)
    problems += [*changed_sex(recordings), *overlooked_columns(reading)]
    if any(recording.label and recording.speaker_id for recording in recordings):
        problems += [*small_classes(recordings), *confounds(recordings, heard)]
    labels = Counter(recording.label for recording in recordings)
    return CheckResult(
        recordings=len(recordings),
        speakers=len({recording.speaker_id for recording in recordings} - {None}),
        labels={label: labels[label] for label in LABELS},
        band=band,
        problems=sorted(problems, key=lambda problem: (problem.row is None, problem.row or 0)),
    )
