"""The analysis of one recording."""

from pathlib import Path

from voicefed.analysis.findings import Finding
from voicefed.analysis.panels import draw
from voicefed.audio.preparation import prepare
from voicefed.audio.quality import assess
from voicefed.audio.reading import Audio, read_within
from voicefed.bands import WIDEST_DEFAULT, passband
from voicefed.errors import AudioError
from voicefed.manifest.recording import Recording
from voicefed.measures import ampex, praat
from voicefed.measures.excitation import excitation
from voicefed.measures.pitch import track
from voicefed.units import Hertz, Samples, Seconds, Task

LONGEST: Seconds = 180
_RATE: Hertz = 16_000
_CYCLES_IN_SPEECH = "In speech, consonants and intonation raise jitter, shimmer, PVFU, MD and MDC."


def examine(recording: Recording, source: Path | bytes, *, drawn: bool) -> Finding:
    """Every measure but AVQI, which is the visit's. Raises AudioError."""
    audio = read_short(source, recording.channel)
    quality = assess(audio)
    band = min(quality.bandwidth, WIDEST_DEFAULT)
    prepared = prepare(audio, band=band, rate=_RATE)
    voice = excitation(prepared, _RATE)
    pitch = track(voice)
    ours = ampex.summarise(voice, pitch)
    theirs = praat.without_false_pitch(praat.measure(audio.samples, audio.rate), ours["f0"])
    task = recording.task or _task(prepared, band)
    start = audio.span.start / audio.rate
    return Finding(
        path=recording.name,
        speaker_id=recording.speaker_id,
        visit_id=recording.visit_id,
        task=task,
        task_inferred=recording.task is None,
        rate=audio.rate,
        quality=quality.flags,
        quality_measures=quality,
        measures=ours | theirs,
        praat=praat.version(),
        notes=[_CYCLES_IN_SPEECH] if task == "speech" else [],
        panels=draw(audio, pitch, start) if drawn else [],
    )


def sounds_like(source: Path | bytes) -> Task:
    """The task that would be inferred if none were given."""
    audio = read_short(source, None)
    band = min(assess(audio).bandwidth, WIDEST_DEFAULT)
    return _task(prepare(audio, band=band, rate=_RATE), band)


def read_short(source: Path | bytes, channel: int | None) -> Audio:
    if (audio := read_within(source, channel, LONGEST)) is None:
        raise AudioError(
            f"too long to analyse: the limit is {LONGEST / 60:g} minutes. Cut out the "
            "vowel or the passage, or screen all of it with `voicefed predict`."
        )
    return audio


def _task(prepared: Samples, band: Hertz) -> Task:

    from voicefed.features.handcrafted import Handcrafted
    from voicefed.features.task import infer_task

    views = Handcrafted(_RATE, passband(band))(prepared)
    return infer_task(views["fbank"])
