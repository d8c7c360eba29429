import numpy as np
import pytest
from scipy import signal

from voicefed.audio.filters import STOPBAND, TRANSITION, band_pass, low_pass

NOISE = np.random.default_rng(0).normal(0.3, 0.1, 130_001).astype(np.float32)


@pytest.mark.parametrize(("rate", "highest"), [(16000, 7000), (16000, 2975), (50000, 21875)])
@pytest.mark.parametrize("length", [2700, 130_001])
def test_low_pass_equals_scipy(rate, highest, length):
    width = TRANSITION * highest
    count, beta = signal.kaiserord(STOPBAND, width / (rate / 2))
    taps = signal.firwin(count | 1, highest - width / 2, window=("kaiser", beta), fs=rate)
    expected = signal.convolve(NOISE[:length], taps, mode="same")
    np.testing.assert_allclose(low_pass(NOISE[:length], rate, highest), expected, atol=1e-6)


@pytest.mark.parametrize("rate", [8000, 44100, 192000])
def test_band_pass_equals_scipy(rate):
    sections = signal.butter(2, (100, 3000), "bandpass", fs=rate, output="sos")
    expected = signal.sosfilt(sections, NOISE)
    np.testing.assert_allclose(band_pass(NOISE, rate, 100, 3000), expected, atol=2e-6)
