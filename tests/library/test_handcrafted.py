import numpy as np
import pytest
import python_speech_features as reference

from voicefed.features.handcrafted import Handcrafted


@pytest.mark.parametrize(
    ("rate", "highest", "points"), [(16000, 8000, 512), (16000, 3500, 512), (50000, 25000, 2048)]
)
def test_views_equal_python_speech_features(rate, highest, points):
    random = np.random.default_rng(0)
    clips = [
        0.1 * np.sin(np.arange(length) * 0.05) + random.normal(0, 0.01, length)
        for length in (rate, rate // 3 + 7, rate // 40, 100)
    ]
    for clip in clips:
        ours = Handcrafted(rate, highest)(clip.astype(np.float32))
        settings = {"samplerate": rate, "nfft": points, "highfreq": highest}
        np.testing.assert_allclose(ours["mfcc"], reference.mfcc(clip, **settings), atol=2e-3)
        alone = Handcrafted(rate, highest, centroids=False)(clip.astype(np.float32))
        np.testing.assert_allclose(alone["mfcc"], ours["mfcc"], atol=1e-4)
        np.testing.assert_allclose(ours["fbank"], reference.logfbank(clip, **settings), atol=1e-3)
        np.testing.assert_allclose(ours["ssc"], reference.ssc(clip, **settings), rtol=1e-4)
