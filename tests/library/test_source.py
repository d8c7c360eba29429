import numpy as np
from scipy import signal

from voicefed.features.source import voice_source


def test_the_source_is_the_same_through_any_vocal_tract_or_microphone():
    pulses = np.random.default_rng(0).normal(0, 0.01, 16000)
    pulses[:15000:133] += 1
    tracts = [
        np.poly(
            [0.95 * np.exp(sign * 2j * np.pi * hz / 16000) for hz in formants for sign in (1, -1)]
        )
        for formants in ((700, 1200, 2600), (300, 2200, 3000))
    ]
    voices = [np.float32(signal.lfilter([1], tract.real, pulses)) for tract in tracts]
    first, second = (voice_source(voice, 16000, 8000) for voice in voices)
    assert abs(np.corrcoef(voices)[0, 1]) < 0.3
    assert np.corrcoef(first, second)[0, 1] > 0.9
    assert np.corrcoef(first, signal.lfilter([1], [1, -0.9], pulses))[0, 1] > 0.9


def test_silence_stays_finite():
    assert np.isfinite(voice_source(np.zeros(8000, np.float32), 16000, 7000)).all()
