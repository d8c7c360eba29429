"""Brings every recording to one form, so that the features hear the voice and not the file."""

import soxr

from voicefed.audio.filters import low_pass
from voicefed.audio.limits import SHORTEST, no_signal, too_short
from voicefed.audio.reading import Audio
from voicefed.bands import passband
from voicefed.units import Hertz, Samples

LEVEL = 0.1  # RMS
_TRIM_LOSS = 0.03  # seconds that trimming may take from a recording with no silence


def prepare(audio: Audio, *, band: Hertz, rate: Hertz) -> Samples:
    """The sound without offset or outer silence, within `passband(band)`, at `rate` and LEVEL."""
    # Trimming comes first, so that added silence cannot shift the resampler's phase.
    sound = audio.samples[audio.span]
    if len(sound) < (SHORTEST - _TRIM_LOSS) * audio.rate:
        raise too_short(len(sound) / audio.rate)
    prepared: Samples = soxr.resample(sound - sound.mean(), audio.rate, rate)
    if passband(band) < rate / 2:
        prepared = low_pass(prepared, rate, passband(band))
    level = prepared.std()
    if level == 0:
        raise no_signal()
    prepared *= LEVEL / level
    return prepared
