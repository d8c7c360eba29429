"""Analysing recordings, with or without a model. Nothing about them is stored."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from joblib import Parallel, cpu_count, delayed

from voicefed.analysis import visits
from voicefed.analysis.dates import read_dates
from voicefed.analysis.findings import Analysis, Finding
from voicefed.analysis.page import MOST_RECORDINGS
from voicefed.analysis.recording import examine
from voicefed.analysis.visits import Heard
from voicefed.answers import Refusal
from voicefed.errors import AudioError, VoicefedError
from voicefed.manifest.recording import Manifest, Recording
from voicefed.progress import Observer, Progress, unobserved
from voicefed.units import Task

if TYPE_CHECKING:
    from voicefed.models.model import Model  # which imports torch

WORTH_A_PROCESS = 8  # recordings, which take longer than its start
MOST_PROCESSES = 4  # each holds a recording's spectra


def analyze(
    recordings: Manifest | Iterable[Path | str],
    model: "Model | None" = None,
    *,
    task: Task | None = None,
    drawn: bool = False,
    observer: Observer = unobserved,
) -> Analysis:
    """`task` is for those whose own is not given. `drawn` adds the figures that a report shows."""
    if isinstance(recordings, Manifest):
        rows, dates = list(recordings.recordings), read_dates(recordings.path)
    else:
        rows, dates = [Recording(Path(path)) for path in recordings], {}
    if drawn and len(rows) > MOST_RECORDINGS:
        raise VoicefedError(
            f"A report holds at most {MOST_RECORDINGS} recordings, and these are {len(rows):,}.\n"
            "Make a report for each speaker, or leave out --html."
        )
    sources = [(replace(row, task=row.task or task), row.path) for row in rows]
    return _analyze(sources, dates, model, drawn, observer)


def analyze_contents(
    contents: Sequence[tuple[Recording, bytes]], model: "Model | None" = None
) -> Analysis:
    """Recordings held in memory, drawn for a report. Their paths only name them."""
    return _analyze(contents, {}, model, True, unobserved)


def _analyze(
    rows: Sequence[tuple[Recording, Path | bytes]],
    dates: Mapping[int, datetime.date],
    model: "Model | None",
    drawn: bool,
    observer: Observer,
) -> Analysis:
    # Praat is most of the work, and cannot share a process's threads.
    workers = max(1, min(len(rows) // WORTH_A_PROCESS, cpu_count(), MOST_PROCESSES))
    pool = Parallel(workers, return_as="generator", batch_size=1)
    answers: list[Finding | Refusal] = []
    heard = []
    observer(Progress(stage="Measuring", done=0, total=len(rows)))
    measured = pool(delayed(_measure)(row, source, drawn) for row, source in rows)
    for (row, source), answer in zip(rows, measured, strict=True):
        answers.append(answer)
        if isinstance(answer, Finding):
            answer.date = dates.get(row.row)
            heard.append(Heard(row, source, answer))
        observer(Progress(stage="Measuring", done=len(answers), total=len(rows)))

    paired = len(answers) == len(heard) and visits.is_lone_pair([each.finding for each in heard])
    groups = [heard] if paired else visits.group(heard)
    cautions = []
    if model is not None:
        from voicefed import prediction
        from voicefed.analysis import scoring

        cautions = prediction.cautions(model)
    indices = pool(map(delayed(visits.avqi_of), groups))
    for done, (visit, (index, notes)) in enumerate(zip(groups, indices, strict=True), 1):
        for each in visit:
            each.finding.measures["avqi"] = index
            each.finding.notes += notes
        if model is not None:
            scoring.add_results(model, visit)
        observer(Progress(stage="Summing up visits", done=done, total=len(groups)))
    speakers = visits.by_speaker([[each.finding for each in visit] for visit in groups])
    return Analysis(answers, speakers, cautions)


def _measure(recording: Recording, source: Path | bytes, drawn: bool) -> Finding | Refusal:
    try:
        return examine(recording, source, drawn=drawn)
    except AudioError as error:
        return Refusal(path=recording.name, error=str(error))
