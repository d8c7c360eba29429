"""From the features of a recording's windows to its answer. A short recording is one window."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from voicefed.answers import NO_VOICE, UNPROVEN, Prediction, Window
from voicefed.audio.quality import Quality
from voicefed.errors import VoicefedError
from voicefed.features.extractor import Features
from voicefed.manifest.cells import MAX_AGE
from voicefed.manifest.recording import Recording
from voicefed.models.fusion import Decisions, Evidence, Fused
from voicefed.models.head import encode_age_sex
from voicefed.models.model import Model
from voicefed.models.scorer import Batch
from voicefed.units import LABELS, SEXES, TASKS, Seconds, Sex, Task, Years


class Place(NamedTuple):
    """Where a window lies in its recording, and how it was recorded."""

    start: Seconds
    end: Seconds
    quality: Quality


@dataclass(frozen=True)
class Judged:
    window: Window
    quality: Quality
    fused: Fused | None

    @property
    def duration(self) -> Seconds:
        return self.window.end - self.window.start


class Outcome(NamedTuple):
    answer: Prediction
    fused: Fused | None = None
    counted: Sequence[Judged] = ()  # the windows that the result is the mean of


def require_possible(task: Task | None, age: Years | None = None, sex: Sex | None = None) -> None:
    """For what a caller states. A manifest's reader checks its own cells."""
    for name, value, choices in (("task", task, TASKS), ("sex", sex, SEXES)):
        if value not in (None, *choices):
            raise VoicefedError(f'The {name} "{value}" is not one of {", ".join(choices)}.')
    if age is not None and not 0 <= age <= MAX_AGE:
        raise VoicefedError(f"The age {age} is not from 0 to {MAX_AGE}.\nGive None if unknown.")


def evidence_of(
    model: Model, recording: Recording, pieces: Sequence[Features], task: Task
) -> Evidence:
    """The mean of its pieces', by their lengths."""
    batch = Batch(
        summaries=torch.stack([piece.summary for piece in pieces]),
        steps=pad_sequence([piece.steps for piece in pieces], batch_first=True),
        lengths=torch.tensor([len(piece.steps) for piece in pieces]),
        tasks=torch.full([len(pieces)], TASKS.index(task)),
        age_sex=torch.from_numpy(encode_age_sex(recording)).expand(len(pieces), -1),
    )
    return Evidence(*(_mean(scores, batch.lengths) for scores in model.scorer.evidence(batch)))


def fuse(model: Model, recording: Recording, pieces: Sequence[Features], task: Task) -> Fused:
    evidence = evidence_of(model, recording, pieces, task)
    return model.scorer.fusion.forward(evidence, torch.tensor([TASKS.index(task)]))


def judge(model: Model, recording: Recording, place: Place, pieces: Sequence[Features]) -> Judged:
    task, (start, end, quality) = recording.task or pieces[0].task, place
    window = Window(start=start, end=end, task=task, quality=quality.flags)
    if mismatch := _mismatch(model, recording, quality, task):
        window.quality = list(dict.fromkeys([*window.quality, mismatch[0]]))
        return Judged(window, quality, None)
    fused = fuse(model, recording, pieces, task)
    decisions = model.scorer.fusion.decide(fused)
    window.p_pathological = float(decisions.probability[0, 0])
    window.label = LABELS[bool(decisions.flagged[0, 0])]
    return Judged(window, quality, fused)


def conclude(
    model: Model, recording: Recording, quality: Quality, windows: Sequence[Judged], *, whole: bool
) -> Outcome:
    """The result of the task that takes the most time, from its windows' mean logits.

    Windows are takes of one voice, so more of them add no confidence.
    """
    answer = Prediction(
        path=recording.name,
        task=None,
        quality=quality.flags,
        measures=quality,
        note=None if model.beats_chance else UNPROVEN,
        synthetic_model=model.synthetic,
        scored_whole=whole,
        timeline=[each.window for each in windows],
    )
    if not windows:
        answer.quality, answer.note = [*answer.quality, "no_voice"], NO_VOICE
        return Outcome(answer)
    lengths: Counter[Task] = Counter()
    for each in windows:
        lengths[each.window.task] += round(1000 * each.duration)
    task = answer.task = lengths.most_common(1)[0][0]
    own = [each for each in windows if each.window.task == task]
    counted = [each for each in own if each.fused is not None]
    for judged_by in (quality, *([] if counted else [own[0].quality])):
        if mismatch := _mismatch(model, recording, judged_by, task):
            flag, answer.note = mismatch
            answer.quality = list(dict.fromkeys([*answer.quality, flag]))
            return Outcome(answer)

    weights = torch.tensor([each.duration for each in counted])
    fused = Fused(*(_mean(logits, weights) for logits in stacked([each.fused for each in counted])))
    decisions = model.scorer.fusion.decide(fused)
    answer.p_pathological = probability = float(decisions.probability[0, 0])
    answer.label = LABELS[bool(decisions.flagged[0, 0])]
    diagnoses = model.study.diagnoses
    shares = decisions.shares[0, 0].double() if diagnoses else torch.ones(1).double()
    shares *= probability / shares.sum()
    answer.probabilities = {"healthy": 1 - probability} | dict(
        zip(diagnoses or ["pathological"], shares.tolist(), strict=True)
    )
    if answer.label == "pathological":
        answer.diagnosis = diagnose(model, decisions, 0, known=task in model.cohort.diagnosis_tasks)
    return Outcome(answer, fused, counted)


def stacked(rows: Sequence[Fused | None]) -> Fused:
    return Fused(*map(torch.cat, zip(*filter(None, rows), strict=True)))


def diagnose(model: Model, decisions: Decisions, row: int, *, known: bool) -> str | None:
    """For a flagged voice. `known` is whether the classifier was trained on its task."""
    if not model.study.diagnoses:
        return None
    best = int(decisions.shares[row, 0].argmax())
    return model.study.diagnoses[best] if known and decisions.stands_out[row, 0] else "uncertain"


def _mean(rows: Tensor, weights: Tensor) -> Tensor:
    return torch.einsum("n,n...->...", weights / weights.sum(), rows)[None]


def _mismatch(
    model: Model, recording: Recording, quality: Quality, task: Task
) -> tuple[str, str] | None:
    """A flag and its explanation, if the model has not learned from recordings like this one."""
    cohort = model.cohort
    if quality.bandwidth < cohort.band:
        return "narrow_band", (
            f"The recording has a band of {quality.bandwidth} Hz and the model needs {cohort.band}"
            f" Hz. Record it again, or train a model with band = {quality.bandwidth}."
        )
    if task not in cohort.tasks:
        return "other_task", (
            f"The model knows only the {cohort.tasks[0]} task, and this is {task}. "
            f"If it is in fact {cohort.tasks[0]}, give that as its task."
        )
    if not model.scorer.fusion.screening_weights[TASKS.index(task), 0].any():
        return "nothing_learned", (
            f"Training found nothing in {task} recordings that tells the labels apart. "
            "Train on more speakers."
        )
    if model.study.features.age_and_sex and (recording.age is None or recording.sex is None):
        return "no_age_or_sex", "The model needs age and sex. Give both in a manifest."
    return None
