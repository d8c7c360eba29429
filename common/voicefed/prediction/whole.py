"""A short recording of a voice is scored whole, as one window."""

from voicefed.audio.preparation import prepare
from voicefed.audio.quality import assess
from voicefed.audio.reading import Audio
from voicefed.detection.passages import all_voice, sounding_odds
from voicefed.manifest.recording import Recording
from voicefed.models.model import Model
from voicefed.prediction.judging import Outcome, Place, conclude, judge
from voicefed.prediction.pieces import extract_pieces
from voicefed.units import Samples, Seconds


def prepare_window(model: Model, audio: Audio, start: Seconds = 0) -> tuple[Place, Samples]:
    settings, span = model.scorer.features, audio.span
    prepared = prepare(audio, band=settings.band, rate=settings.rate)
    times = (round(start + index / audio.rate, 3) for index in (span.start, span.stop))
    return Place(next(times), next(times), assess(audio)), prepared


def score_whole(model: Model, recording: Recording, audio: Audio) -> Outcome | None:
    """None if other sound fills so much of it that any voice must be searched for."""
    place, prepared = prepare_window(model, audio)  # first, since it refuses what is too short
    if not all_voice(sounding_odds(audio)):
        return None
    window = judge(model, recording, place, extract_pieces(model, prepared, recording.task))
    return conclude(model, recording, place.quality, [window], whole=True)
