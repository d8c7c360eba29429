"""From each second's odds to the parts of a recording that are scored."""

from collections.abc import Iterable

import numpy as np

from voicefed.audio.reading import Audio
from voicefed.detection.gate import cells, voice_odds
from voicefed.units import Decibels, Floats, Seconds

SHORT: Seconds = 30  # the longest recording that is scored whole
WINDOW = 10  # cells; the longest piece that the features read at once
TAIL = 3  # cells that a passage must run past a window before it is cut there
ENOUGH = 10.0  # summed log odds. One second alone never reaches it
CONVINCING = 3.0  # mean log odds of a window
PLAUSIBLE = -2.0  # the same for a short recording, which gets the benefit of the doubt
MOST_OTHER = 3  # cells of other sound that a recording may hold and still be scored whole
PAUSE: Decibels = -25  # under the loudest cell


class WindowFinder:
    """Takes one cell's odds at a time, and gives each window's cells as soon as they are known.

    A window starts and ends with voice, and never holds two cells in a row without it.
    """

    def __init__(self) -> None:
        self.first = 0  # no earlier cell will be in a window
        self._odds: list[float] = []

    def push(self, odds: float) -> range | None:
        self._odds.append(odds)
        if max(self._odds[-2:]) <= 0:
            return self.close()
        return self._take(WINDOW) if len(self._odds) >= WINDOW + TAIL else None

    def close(self) -> range | None:
        return self._take(len(self._odds))

    def _take(self, count: int) -> range | None:
        odds, first = self._odds[:count], self.first
        del self._odds[:count]
        self.first += count
        voiced = [index for index, each in enumerate(odds) if each > 0]
        if not voiced:
            return None
        inside = odds[voiced[0] : voiced[-1] + 1]
        # A pause says nothing against the voice around it, but it adds to the length.
        if sum(max(each, 0) for each in inside) < max(ENOUGH, CONVINCING * len(inside)):
            return None
        return range(first + voiced[0], first + voiced[-1] + 1)


def any_window(odds: Iterable[float]) -> bool:
    finder = WindowFinder()
    return any(finder.push(each) for each in odds) or bool(finder.close())


def sounding_odds(audio: Audio) -> Floats:
    """The odds of a short recording's cells, without its outer silence and its pauses."""
    sound = audio.samples[audio.span]
    if not len(sound):
        return np.zeros(0)
    parts = cells(sound, audio.rate)
    least = max(part.var() for part in parts) * 10 ** (PAUSE / 10)
    return np.array([voice_odds(part, audio.rate) for part in parts if part.var() >= least])


def all_voice(odds: Floats) -> bool:
    """Whether a short recording with these `sounding_odds` is a voice and little else."""
    return bool(len(odds) and odds.mean() >= PLAUSIBLE and (odds < 0).sum() <= MOST_OTHER)
