"""Praat's own measures, through Parselmouth, which is GPL and so an extra."""

import math
import re
import warnings
from importlib.util import find_spec
from typing import Any

from voicefed.measures.measure import PRAAT, Measure
from voicefed.units import Hertz, Samples

FLOOR: Hertz = 75
CEILING: Hertz = 600
MISSING = Measure(reason="needs Praat: pip install praat-parselmouth")
_REPORTED = {
    "praat_f0": "Mean pitch",
    "praat_jitter": "Jitter (local)",
    "shimmer": "Shimmer (local)",
    "hnr": "Mean harmonics-to-noise ratio",
}

Sound = Any  # Parselmouth has no type information


class PraatError(Exception):
    """Praat declined a command. The message is a measure's reason."""


def version() -> str | None:
    """None without the extra."""
    if find_spec("parselmouth") is None:
        return None
    import parselmouth

    return f"Praat {parselmouth.PRAAT_VERSION} (Parselmouth {parselmouth.VERSION})"


def measure(samples: Samples, rate: Hertz) -> dict[str, Measure]:
    """Every measure of `PRAAT`, for a recording as it was saved."""
    if version() is None:
        return dict.fromkeys(PRAAT, MISSING)
    whole = sound(samples, rate)
    try:
        values = voice_report(whole) | {"cpps": cpps(whole)}
    except PraatError as error:
        return dict.fromkeys(PRAAT, Measure(reason=str(error)))
    return {name: defined(value) for name, value in values.items()}


def without_false_pitch(taken: dict[str, Measure], f0: Measure) -> dict[str, Measure]:
    """In a whisper or under its floor, Praat follows the ringing of the mouth as if a pitch.

    `f0` is the AMPEX-style one. Praat may fairly find twice that, where cycles come in pairs.
    """
    if taken["praat_f0"] == MISSING:
        return taken
    found = taken["praat_f0"].value
    if f0.value is None:
        return taken | dict.fromkeys(_REPORTED, f0)
    if f0.value < FLOOR and (found is None or found > 2.2 * f0.value):
        reason = f"the pitch is under Praat's floor of {FLOOR} Hz"
        return taken | dict.fromkeys(_REPORTED, Measure(reason=reason))
    return taken


def defined(value: float) -> Measure:
    if math.isfinite(value):
        return Measure(value=value)
    return Measure(reason="Praat finds too few regular cycles")


def sound(samples: Samples, rate: Hertz) -> Sound:
    import parselmouth

    return parselmouth.Sound(samples.astype(float), rate)


def call(objects: Any, command: str, *arguments: object) -> Any:
    """A command of Praat's menus."""
    import parselmouth

    try:
        with warnings.catch_warnings(action="ignore", category=parselmouth.PraatWarning):
            return parselmouth.praat.call(objects, command, *arguments)
    except parselmouth.PraatError as error:
        raise PraatError(f"Praat says: {str(error).splitlines()[0].rstrip('.')}") from error


def voice_report(voice: Sound) -> dict[str, float]:
    """The figures of Praat's voice report at its standard settings; NaN where undefined."""
    pitch = call(voice, "To Pitch (cc)", 0, FLOOR, 15, False, 0.03, 0.45, 0.01, 0.35, 0.14, CEILING)
    pulses = call([voice, pitch], "To PointProcess (cc)")
    text = call([voice, pitch, pulses], "Voice report", 0, 0, FLOOR, CEILING, 1.3, 1.6, 0.03, 0.45)
    found = {
        name: re.search(rf"{re.escape(line)}: (-?\d[\d.e+-]*)", text)
        for name, line in _REPORTED.items()
    }
    return {name: float(match[1]) if match else math.nan for name, match in found.items()}


def cpps(voice: Sound) -> float:
    """With the settings of AVQI, which Praat's defaults are not."""
    cepstrogram = call(voice, "To PowerCepstrogram", 60, 0.002, 5000, 50)
    smoothing, peak = (False, 0.01, 0.001), (60, 330, 0.05, "Parabolic")
    return float(call(cepstrogram, "Get CPPS", *smoothing, *peak, 0.001, 0, "Straight", "Robust"))
