"""The report's figures, as SVG paths and PNG images in a box WIDTH wide."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from voicefed.analysis import spectra
from voicefed.audio.reading import Audio
from voicefed.measures.pitch import STEP, Track
from voicefed.units import Decibels, Floats, Hertz, Seconds

WIDTH = 660
Ticks = list[tuple[float, str]]  # a share of the axis, and its label
_RANGE: Decibels = 65
# Lightness falls steadily, so that the images read the same when printed in grey.
_COLOURS = ((255, 255, 255), (222, 238, 234), (133, 196, 196), (44, 123, 160), (16, 28, 72))


@dataclass(frozen=True)
class Panel:
    title: str
    height: int
    ticks: Ticks  # from the bottom
    area: str = ""
    line: str = ""
    image: str = ""  # PNG, in base 64


def draw(audio: Audio, pitch: Track, start: Seconds) -> list[Panel]:
    """`start` is where in the recording the pitch track begins."""
    top = min(5000, audio.rate // 2)
    power = spectra.short_spectra(audio.samples, audio.rate)
    marks = [(hertz / top, str(hertz // 1000)) for hertz in range(0, top + 1, 1000)]
    return [
        _waveform(audio),
        _pitch(pitch, start, len(audio.samples) / audio.rate),
        Panel("Spectrogram, kHz", 96, marks, image=_image(spectra.spectrogram(power, top))),
        _cochleagram(power, min(7500, audio.rate // 2)),
    ]


def time_ticks(duration: Seconds) -> Ticks:
    step = next(s for s in (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30) if duration / s <= 10)
    return [(at / duration, f"{at:g} s") for at in np.arange(0, 0.98 * duration, step).round(2)]


def sparkline(values: list[float | None]) -> list[tuple[float, float]]:
    """The known values as points in a unit box, with the highest at the top."""
    known = [(at / (len(values) - 1), each) for at, each in enumerate(values) if each is not None]
    low, high = min(each for _, each in known), max(each for _, each in known)
    span = max(high - low, 0.1 * abs(high), 1e-9)  # a small change stays small
    return [(x, 0.5 - (each - (low + high) / 2) / span) for x, each in known]


def _waveform(audio: Audio, height: int = 56) -> Panel:
    starts = np.linspace(0, len(audio.samples), WIDTH, endpoint=False).astype(int)
    peak = float(np.abs(audio.samples).max())
    upper, lower = (
        extreme.reduceat(audio.samples, starts) / peak for extreme in (np.maximum, np.minimum)
    )
    xs = np.arange(WIDTH) + 0.5
    outline = _path(np.r_[xs, xs[::-1]], height / 2 * (1 - 0.95 * np.r_[upper, lower[::-1]]))
    return Panel("Waveform", height, [(0.5, "0"), (0.975, f"{peak:.2g}")], area=outline + "Z")


def _pitch(pitch: Track, start: Seconds, duration: Seconds, height: int = 64) -> Panel:
    voiced = np.flatnonzero(pitch.voiced)
    if not len(voiced):
        return Panel("Pitch: no voicing found", 24, [])
    f0 = pitch.f0[voiced]
    low, high = f0.min() / 1.3, f0.max() * 1.3
    scale = np.array([30, 40, 50, 60, 80, 100, 125, 150, 200, 250, 300, 400, 500, 600, 800])
    marks = scale[(scale >= low) & (scale <= high)]
    marks = marks[:: -(-len(marks) // 4)]
    levels = np.log(marks / low) / np.log(high / low)
    xs = WIDTH * (start + STEP * (voiced + 0.5)) / duration
    ys = height * np.log(high / f0) / np.log(high / low)
    breaks = np.flatnonzero((np.diff(voiced) > 1) | (np.abs(np.diff(np.log(f0))) > 0.3)) + 1
    runs = zip(np.split(xs, breaks), np.split(ys, breaks), strict=True)
    ticks = [(float(level), str(mark)) for level, mark in zip(levels, marks, strict=True)]
    return Panel("Pitch, Hz", height, ticks, line="".join(_path(*run) + "h0" for run in runs))


def _cochleagram(power: Floats, top: Hertz) -> Panel:
    low, high = spectra.ear_place(spectra.LOWEST_BAND), spectra.ear_place(top)
    ticks = [
        (float((spectra.ear_place(hertz) - low) / (high - low)), f"{hertz / 1000:g}")
        for hertz in (100, 500, 1000, 2000, 4000)
    ]
    image = _image(spectra.cochleagram(power, top))
    return Panel("Gammatone cochleagram, kHz", 96, ticks, image=image)


def _path(xs: Floats, ys: Floats) -> str:
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))


def _image(power: Floats, shades: int = 32) -> str:
    levels = 10 * np.log10(np.maximum(power / power.max(), 1e-12))
    depth = np.rint((shades - 1) * np.clip(1 + levels / _RANGE, 0, 1)).astype(np.uint8)
    at = np.linspace(0, len(_COLOURS) - 1, shades)
    palette = [np.interp(at, range(len(_COLOURS)), channel) for channel in np.transpose(_COLOURS)]
    image = Image.fromarray(depth[::-1])
    image.putpalette(np.transpose(palette).astype(np.uint8).tobytes())
    content = io.BytesIO()
    image.save(content, "PNG")
    return base64.b64encode(content.getvalue()).decode()
