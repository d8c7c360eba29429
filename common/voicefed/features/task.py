"""Telling a sustained vowel from speech, for recordings whose task is not given."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from voicefed.units import Samples, Task

SMOOTHING, LAG = 5, 10  # frames
SPEECH_CHANGE = 1.0  # natural-log units; midway between vowels and sentences


def infer_task(fbank: Samples) -> Task:
    """Speech changes its spectral shape from one 100 ms to the next; a vowel, even broken, not."""
    if len(fbank) < SMOOTHING + LAG:
        return "vowel"
    steps = fbank[LAG:, :20] - fbank[:-LAG, :20]
    smooth = uniform_filter1d(steps, SMOOTHING, axis=0)[SMOOTHING // 2 : -(SMOOTHING // 2)]
    return "speech" if np.quantile(smooth.std(axis=1), 0.7) > SPEECH_CHANGE else "vowel"
