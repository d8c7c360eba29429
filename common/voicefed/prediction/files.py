"""Scoring files: short ones whole, the others as streams."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from voicefed.answers import Prediction, Refusal
from voicefed.audio.reading import open_stream, read_within
from voicefed.audio.threads import in_threads
from voicefed.detection.listener import Listener
from voicefed.detection.passages import SHORT
from voicefed.device import sharing_cores
from voicefed.errors import AudioError
from voicefed.evaluation.tallies import number_visits
from voicefed.manifest.recording import Manifest, Recording
from voicefed.models.model import Model
from voicefed.prediction.judging import (
    Outcome,
    diagnose,
    require_possible,
    stacked,
)
from voicefed.prediction.timeline import Timeline
from voicefed.prediction.whole import score_whole
from voicefed.progress import Observer, Progress, unobserved
from voicefed.units import LABELS, TASKS, Task

Source = Path | str | bytes


@dataclass(eq=False)
class Job:
    recording: Recording
    source: Path | bytes
    outcome: Outcome | None = None


def predict(
    model: Model,
    recordings: Manifest | Iterable[Source] | Source,
    *,
    task: Task | None = None,
    observer: Observer = unobserved,
) -> list[Prediction | Refusal]:
    """One answer per recording, in order. `task` is for those whose own is not given."""
    jobs = list(jobs_of(recordings, task))
    return answers_to(model, jobs, by_visit=isinstance(recordings, Manifest), observer=observer)


def answers_to(
    model: Model, jobs: Sequence[Job], *, by_visit: bool, observer: Observer = unobserved
) -> list[Prediction | Refusal]:
    answers: dict[Job, Prediction | Refusal] = {}
    for job, outcome in outcomes(model, jobs):
        if isinstance(outcome, AudioError):
            answers[job] = Refusal(path=job.recording.name, error=str(outcome))
        else:
            job.outcome, answers[job] = outcome, outcome.answer
        observer(Progress(stage="Scoring", done=len(answers), total=len(jobs)))
    if by_visit:
        _add_visits(model, jobs)
    return [answers[job] for job in jobs]


def jobs_of(recordings: Manifest | Iterable[Source] | Source, task: Task | None) -> Iterator[Job]:
    require_possible(task)
    if isinstance(recordings, Manifest):
        for recording in recordings.recordings:
            yield Job(replace(recording, task=recording.task or task), recording.path)
        return
    for source in [recordings] if isinstance(recordings, Source) else recordings:
        path = Path("<memory>" if isinstance(source, bytes) else source)
        yield Job(Recording(path, task=task), source if isinstance(source, bytes) else path)


def outcomes(model: Model, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome | AudioError]]:
    """Short recordings first, a core to each. Then the others, each with every core."""

    def whole(job: Job) -> Outcome | None:
        audio = read_within(job.source, job.recording.channel, SHORT)
        return None if audio is None else score_whole(model, job.recording, audio)

    others = []
    with sharing_cores(len(jobs)) as threads:
        for job, outcome in in_threads(whole, jobs, threads):
            if outcome is None:
                others.append(job)
            else:
                yield job, outcome
    yield from ((job, _in_windows(model, job)) for job in others)


def _in_windows(model: Model, job: Job) -> Outcome | AudioError:
    try:
        with open_stream(job.source) as stream:
            listener = Listener(stream.rate, job.recording.channel, lossy=stream.lossy)
            timeline = Timeline(model, job.recording, listener)
            timeline.add(each for block in stream.blocks for each in listener.feed(block))
        return timeline.finish()
    except AudioError as error:
        return error


def _add_visits(model: Model, jobs: Sequence[Job]) -> None:
    """A visit's result comes from those of its recordings that have one."""
    read = [(job.recording, job.outcome) for job in jobs if job.outcome]
    scored = [(recording, outcome) for recording, outcome in read if outcome.fused]
    fusion, results = model.scorer.fusion, {}
    if scored:
        visits, firsts = number_visits([recording for recording, _ in scored])
        names = [outcome.answer.task for _, outcome in scored]
        tasks = torch.tensor([TASKS.index(name) for name in names])
        telling = torch.tensor([name in model.cohort.diagnosis_tasks for name in names])
        fused = stacked([outcome.fused for _, outcome in scored])
        screening = fusion.decide(fused.by_visit(visits, tasks))
        diagnosis = fusion.decide(fused.by_visit(visits, tasks, telling))
        known = set(visits[telling].tolist())
        for visit, first in enumerate(firsts):
            flagged = bool(screening.flagged[visit, 0])
            results[scored[first][0].visit] = (
                float(screening.probability[visit, 0]),
                LABELS[flagged],
                diagnose(model, diagnosis, visit, known=visit in known) if flagged else None,
            )
    for recording, (answer, *_) in read:
        answer.visit_id = recording.visit_id
        if result := results.get(recording.visit):
            answer.visit_p_pathological, answer.visit_label, answer.visit_diagnosis = result
