"""Finds where a recording's sound starts and ends, to the sample.

Nothing here depends on where the file starts, on its gain or on how much silence it holds, so
copies of one voice are cut at the same points of the waveform. The threshold is relative to the
voice and takes no account of voicing, so weak, breathy and aphonic speech stay.
"""

import numpy as np

from voicefed.audio.filters import band_pass
from voicefed.units import Decibels, Hertz, Samples, Seconds

_SILENCE: Decibels = -38  # under the loudest stretch
_STRETCH: Seconds = 0.4
_STEP: Seconds = 0.005
_WINDOW: Seconds = 0.02
_SETTLE: Seconds = 0.008
_JUMP = 3  # times the largest change among its neighbours
_NEIGHBOURS = 4  # on each side
_HEARD = (100, 3000)  # Hz; above rumble, and within what every recording has


def sound_span(samples: Samples, rate: Hertz) -> slice:
    """The samples between the leading and the trailing silence. Empty if there is no sound."""
    threshold = _loudest_power(samples, rate) * 10 ** (_SILENCE / 10)
    start = _onset(samples, rate, threshold)
    stop = len(samples) - _onset(samples[::-1], rate, threshold)
    return slice(start, max(start, stop))


def _loudest_power(samples: Samples, rate: Hertz) -> float:
    """The power of the loudest stretch. A long taper makes it blind to where the steps fall."""
    step = round(_STEP * rate)
    steps = samples[: len(samples) // step * step].reshape(-1, step)
    centred = steps - steps.mean(axis=1, keepdims=True)
    powers = np.einsum("ij,ij->i", centred, centred) / step
    taper = np.hanning(round(_STRETCH / _STEP))
    return float(np.convolve(powers, taper / taper.sum()).max())


def _onset(samples: Samples, rate: Hertz, threshold: float) -> int:
    window = round(_WINDOW * rate)
    least = threshold**0.5 / 2
    searched = 5 * window
    while True:
        head = _without_jumps(samples[:searched], least)
        heard = band_pass(np.concatenate([np.zeros(window + 1, np.float32), head]), rate, *_HEARD)
        energy = np.cumsum(heard**2, dtype=np.float64)
        loud = energy[window:] - energy[:-window] > threshold * window  # the window up to a sample
        # A click fills one window and not the next two.
        lasting = loud[: -2 * window] & loud[window:-window] & loud[2 * window :]
        if lasting.any():
            first = int(lasting.argmax()) + round(_SETTLE * rate)
            # Noise moves that point a little, but seldom past a zero crossing.
            negative = heard[window + first : 2 * window + first] < 0
            return first + int(np.argmax(negative != negative[0]))
        if searched >= len(samples):
            return len(samples)
        searched *= 3


def _without_jumps(samples: Samples, least: float) -> Samples:
    """The samples after the first, measured from it, with lone jumps over `least` closed.

    Where silence meets a recording that has an offset, the jump would pass for sound.
    """
    changes = np.diff(np.ascontiguousarray(samples))
    sizes = np.zeros(len(changes) + 2 * _NEIGHBOURS, np.float32)
    sizes[_NEIGHBOURS:-_NEIGHBOURS] = np.abs(changes)
    around = np.full_like(changes, least / _JUMP)
    for shift in range(2 * _NEIGHBOURS + 1):
        if shift != _NEIGHBOURS:
            np.maximum(around, sizes[shift : shift + len(changes)], out=around)
    changes[np.abs(changes) > _JUMP * around] = 0
    return np.cumsum(changes)
