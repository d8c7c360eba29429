"""Picks the one channel that holds the microphone. Channels are never mixed."""

import numpy as np

from voicefed.audio.limits import no_signal
from voicefed.audio.spectrum import spectra
from voicefed.errors import AudioError
from voicefed.units import Decibels, Floats, Hertz, Samples

_DITHER = 4 / 2**15  # peak to peak
_HISS = 6e-3  # peak to peak; white noise at about -64 dB of full scale
_VOICE = (70, 3400)  # Hz
_ENVELOPE = np.geomspace(300, 3200, 32)  # Hz
_SMOOTHING = 800  # Hz; wide enough to merge the harmonics of a pitch up to 400 Hz
_HIGH = 500  # Hz
_FAINT: Decibels = -20
_RELATED = 0.2  # coherence
_ALIKE: Decibels = 1  # standard deviation between two envelopes
_NO_FORMANTS: Decibels = 1.5  # standard deviation of an envelope about its slope
_SAME_FORMANTS = 0.8  # correlation
_BRIGHTER: Decibels = 4


def pick_channel(channels: Samples, rate: Hertz, wanted: int | None) -> Samples:
    """One row of `channels`: number `wanted`, counted from 1, or else the microphone's."""
    row = choose_row(channels, rate, wanted)
    return channels.reshape(-1) if len(channels) == 1 else np.array(channels[row])


def require_channel(wanted: int, count: int) -> None:
    if not 1 <= wanted <= count:
        raise AudioError(
            f"no channel {wanted}: the recording has {count}, counted from 1. "
            "Correct `channel`, or leave it empty."
        )


def choose_row(channels: Samples, rate: Hertz, wanted: int | None) -> int:
    if wanted is not None:
        require_channel(wanted, len(channels))
        live = [wanted - 1] if has_signal(channels[wanted - 1]) else []
    else:
        live = [index for index, samples in enumerate(channels) if has_signal(samples)]
    if not live:
        raise no_signal("the recording" if wanted is None else f"channel {wanted}")
    return _microphone(channels, live, rate) if wanted is None and len(channels) > 1 else live[0]


def has_signal(samples: Samples) -> bool:
    span = np.ptp(samples)
    if span <= _DITHER:
        return False
    if span > _HISS:
        return True
    # Faint white noise is an idle input. However faint a voice is, its samples follow each other.
    centred = samples - samples.mean()
    return bool(centred[1:] @ centred[:-1] > 0.2 * (centred @ centred))


def _microphone(channels: Samples, live: list[int], rate: Hertz) -> int:
    """Microphones share the voice's formants. An electroglottograph has none, and is duller."""
    frequencies, frames = spectra(channels, rate)
    voice = (frequencies >= _VOICE[0]) & (frequencies < _VOICE[1])
    frequencies, frames = frequencies[voice], frames[live][..., voice].astype(np.complex128)
    power = (np.abs(frames) ** 2).mean(axis=1) + 1e-20  # (channels, frequencies)
    total = power.sum(axis=1)
    loudest = int(np.argmax(total >= 0.8 * total.max()))  # the first of near equals

    # A faint channel that does not follow the loudest is an unused input's hum or hiss.
    cross = (frames * frames[loudest].conj()).mean(axis=1)
    followed = (np.abs(cross) ** 2 / power).sum(axis=1) / total[loudest]
    used = (followed > _RELATED) | (10 * np.log10(total / total[loudest]) > _FAINT)

    envelopes = np.array([_envelope(frequencies, row) for row in power])
    line = np.vander(np.arange(len(_ENVELOPE)), 2)
    formants = envelopes - (line @ np.linalg.lstsq(line, envelopes.T)[0]).T
    depth = formants.std(axis=1) + 1e-9
    likeness = (formants * formants[loudest]).mean(axis=1) / (depth * depth[loudest])
    alike = (envelopes - envelopes[loudest]).std(axis=1) < _ALIKE
    brightness = 10 * np.log10(power[:, frequencies >= _HIGH].sum(axis=1) / total)
    shares_formants = (likeness > _SAME_FORMANTS) & (depth < 1.5 * depth[loudest])
    # Alone beside a dead input, a channel could as well be the one that is not a microphone.
    doubtful = used.sum() == 1 and depth[loudest] < _NO_FORMANTS
    if (alike | shares_formants)[used].all() and not doubtful:
        return live[loudest]

    best = int(np.argmax(np.where(used, depth, 0)))
    others = used & ((formants * formants[best]).mean(axis=1) < 0.6 * depth[best] ** 2)
    lead = brightness[best] - brightness[others]
    if (
        others.any()
        and ((lead > _BRIGHTER) | ((lead > 0) & (depth[best] > 2 * depth[others]))).all()
    ):
        return live[best]
    raise AudioError(
        "which channel is the microphone? The channels differ, and one may be an "
        "electroglottograph. Give the microphone's number as `channel` (1 is left, 2 is right)."
    )


def _envelope(frequencies: Floats, power: Floats) -> Floats:
    """The spectrum in decibels without its harmonics, on a logarithmic axis."""
    taper = np.hanning(round(_SMOOTHING / (frequencies[1] - frequencies[0])))
    smooth = np.convolve(power, taper, "same") / np.convolve(np.ones_like(power), taper, "same")
    return np.asarray(np.interp(_ENVELOPE, frequencies, 10 * np.log10(smooth)))
