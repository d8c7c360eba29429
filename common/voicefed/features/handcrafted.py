"""MFCC, log filterbank and subband centroids, as `python_speech_features` defines them."""

import math

import numpy as np
import torch
import torchaudio.functional
import torchaudio.transforms

from voicefed.units import Floats, Hertz, Samples

FILTERS = 26
CEPSTRA = 13
LIFTER = 22
PREEMPHASIS = 0.97
FLOOR = 1e-30  # a power added to every bin, so that silence has a logarithm
WIDTHS = {"mfcc": CEPSTRA, "fbank": FILTERS, "ssc": FILTERS, "mfcc80": 80}


def power_spectra(samples: Samples, window: Samples, hop: int) -> Samples:
    """[..., frames, bins]. Of the libraries at hand, torch transforms and NumPy squares fastest."""
    frames = torch.from_numpy(samples).unfold(-1, len(window), hop) * torch.from_numpy(window)
    power: Samples = np.abs(torch.fft.rfft(frames).numpy())
    return np.square(power, out=power)


class Handcrafted:
    """All three views from one spectrum: 25 ms rectangular frames, 10 ms apart."""

    def __init__(self, rate: Hertz, highest: float, *, centroids: bool = True) -> None:
        self._centroids = centroids
        self._frame, self._hop = round(0.025 * rate), round(0.010 * rate)
        points = 2 ** math.ceil(math.log2(self._frame))
        self._window = (np.arange(points) < self._frame).astype(np.float32)
        bank = _triangles(rate, points, highest)
        centres = np.linspace(1, rate / 2, len(bank))[:, None]
        # One product gives the band powers, their first moments in frequency, and the energy.
        moments = [bank * centres] if centroids else []
        filters = np.hstack([bank, *moments, np.ones_like(centres)], dtype=np.float32)
        self._filters, self._floors = filters / points, FLOOR * filters.sum(0)
        lifter = 1 + LIFTER / 2 * torch.sin(torch.pi * torch.arange(CEPSTRA) / LIFTER)
        cosines = torchaudio.functional.create_dct(CEPSTRA, FILTERS, "ortho") * lifter
        self._cosines = cosines.numpy()

    def __call__(self, clip: Samples) -> dict[str, Samples]:
        """Each view as [frames, width]."""
        count = 1 + max(0, -(-(len(clip) - self._frame) // self._hop))
        emphasised = np.zeros((count - 1) * self._hop + len(self._window), np.float32)
        np.multiply(clip[:-1], -PREEMPHASIS, out=emphasised[1 : len(clip)])
        emphasised[: len(clip)] += clip
        sums = power_spectra(emphasised, self._window, self._hop) @ self._filters + self._floors
        bands, moments, energy = sums[:, :FILTERS], sums[:, FILTERS:-1], sums[:, -1]
        fbank = np.log(bands)
        mfcc = fbank @ self._cosines
        mfcc[:, 0] = np.log(energy)
        return {"mfcc": mfcc, "fbank": fbank} | (
            {"ssc": moments / bands} if self._centroids else {}
        )


class FineCepstra:
    """The view `mfcc80`. Its 50 ms Hann frames and 80 filters resolve a low voice's harmonics."""

    def __init__(self, rate: Hertz, highest: float) -> None:
        spectrum = {
            "n_fft": round(0.064 * rate),  # fine enough that the narrowest filter holds a bin
            "win_length": round(0.050 * rate),
            "hop_length": round(0.010 * rate),
            "n_mels": WIDTHS["mfcc80"],
            "f_max": highest,
        }
        self.mfcc = torchaudio.transforms.MFCC(
            rate, WIDTHS["mfcc80"], log_mels=True, melkwargs=spectrum
        )

    def __call__(self, clip: Samples) -> Samples:
        """[frames, 80], with a few frames more than the other views have."""
        cepstra: Samples = self.mfcc(torch.from_numpy(clip)).T.numpy()
        return cepstra


def _triangles(rate: Hertz, points: int, highest: float) -> Floats:
    """Mel filters as [bins, filters], with corners on whole bins, unlike torchaudio's."""
    corners_hz = 700 * (np.logspace(0, math.log10(1 + highest / 700), FILTERS + 2) - 1)
    corners = np.floor((points + 1) * corners_hz / rate)
    low, peak, high = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(points // 2 + 1)[:, None]
    rising = (bins - low) / (peak - low).clip(min=1)
    falling = (high - bins) / (high - peak).clip(min=1)
    return np.asarray(np.where(bins < peak, rising, falling).clip(min=0))
