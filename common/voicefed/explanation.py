"""Which stretches of a recording drove a model's result, found by cutting each out in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from voicefed.answers import Stretch
from voicefed.audio.reading import read_audio
from voicefed.errors import AudioError
from voicefed.models.fusion import Fused
from voicefed.models.model import Model
from voicefed.prediction.files import Job, Source, jobs_of, outcomes
from voicefed.prediction.judging import Outcome, fuse, require_possible, stacked
from voicefed.prediction.pieces import extract_pieces, spans_of
from voicefed.prediction.whole import prepare_window
from voicefed.units import Floats, Hertz, Samples, Seconds, Sex, Task, Years

FINEST: Seconds = 0.1  # the step that the networks read
STRETCHES = (4, 16)  # the fewest and the most in a recording that is scored whole
BUDGET: Seconds = 100  # of sound scored for one explanation
_FADE: Seconds = 0.01
_SLACK: Seconds = 0.01  # either way; together the period of a 50 Hz voice


class Explanation(BaseModel, frozen=True):
    stretches: list[Stretch]  # in order of time, and never overlapping


def explain(
    model: Model,
    source: Source,
    task: Task | None = None,
    *,
    channel: int | None = None,
    age: Years | None = None,
    sex: Sex | None = None,
) -> Explanation | None:
    """None where `predict` gives no result. Raises AudioError where it refuses."""
    require_possible(task, age, sex)
    (job,) = jobs_of(source, task)
    job.recording = replace(job.recording, channel=channel, age=age, sex=sex)
    ((_, outcome),) = outcomes(model, [job])
    if isinstance(outcome, AudioError):
        raise outcome
    stretches = stretches_of(model, job, outcome)
    return Explanation(stretches=stretches) if stretches else None


def stretches_of(model: Model, job: Job, outcome: Outcome) -> list[Stretch]:
    """Of a recording that is already scored. There are none without a result."""
    if outcome.fused is None:
        return []
    if outcome.answer.scored_whole:
        return list(_by_cutting(model, job, outcome))
    windows = outcome.counted
    spans = [(each.window.start, each.window.end) for each in windows]
    fused, sizes = [each.fused for each in windows], [each.duration for each in windows]
    return list(_by_leaving_out(model, fused, sizes, spans))


def _by_cutting(model: Model, job: Job, outcome: Outcome) -> Iterator[Stretch]:
    audio = read_audio(job.source, channel=job.recording.channel)
    (window,) = outcome.answer.timeline
    assert outcome.fused is not None
    samples, rate = prepare_window(model, audio)[1], model.scorer.features.rate
    if spans := spans_of(model, samples, window.task):
        pieces = extract_pieces(model, samples, window.task)
        yield from _by_leaving_out(
            model,
            [fuse(model, job.recording, [each], window.task) for each in pieces],
            [len(each.steps) for each in pieces],
            [(window.start + at.start / rate, window.start + at.stop / rate) for at in spans],
        )
        return
    duration = len(samples) / rate
    count = int(np.clip(min(duration / FINEST, BUDGET / duration), *STRETCHES))
    edges = np.linspace(0, len(samples), count + 1).astype(int)
    clips = [_without(samples, rate, start, stop) for start, stop in pairwise(edges)]
    rest = [fuse(model, job.recording, [each], window.task) for each in model.extractor(clips)]
    weights = _log_odds(model, outcome.fused) - _log_odds(model, stacked(rest))
    times = np.linspace(window.start, window.end, count + 1).round(3)
    for (start, end), weight in zip(pairwise(times), weights, strict=True):
        yield Stretch(start=start, end=end, weight=weight)


def _by_leaving_out(
    model: Model,
    parts: Sequence[Fused | None],
    sizes: Sequence[float],
    spans: Sequence[tuple[Seconds, Seconds]],
) -> Iterator[Stretch]:
    """The result is the mean of windows or pieces, so leaving one out needs no new scoring."""
    odds, lengths = _log_odds(model, stacked(parts)), np.array(sizes, float)
    # Without a lone part no evidence is left, so its weight is all of its own.
    rest = (lengths @ odds - lengths * odds) / (lengths.sum() - lengths).clip(1e-3)
    for (start, end), weight in zip(spans, lengths @ odds / lengths.sum() - rest, strict=True):
        yield Stretch(start=round(start, 3), end=round(end, 3), weight=weight)


def _log_odds(model: Model, fused: Fused) -> Floats:
    return model.scorer.fusion.decide(fused).score[:, 0].double().numpy()


def _without(samples: Samples, rate: Hertz, start: int, stop: int) -> Samples:
    """The two sides are joined in phase, since a break in the cycles would sound like a symptom."""
    fade, slack = round(_FADE * rate), round(_SLACK * rate)
    joint = samples[:0]
    if start > 0 and stop < len(samples):
        ending, near = samples[start : start + fade], samples[stop - slack : stop + slack + fade]
        energy = np.convolve(near**2, np.ones(fade), "valid") + 1e-12
        stop += int((np.correlate(near, ending, "valid") / energy**0.5).argmax()) - slack
        rise = np.linspace(0, 1, fade, dtype=np.float32)
        joint = (1 - rise) * ending + rise * samples[stop : stop + fade]
    rest = np.concatenate([samples[:start], joint, samples[stop + len(joint) :]])
    return np.asarray(rest * (samples.std() / max(rest.std(), 1e-9)), np.float32)
