"""A recording's company in a batch may not change its scores."""

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from voicefed.features.extractor import Extractor
from voicefed.features.settings import FeatureSettings
from voicefed.models.scorer import Batch, Scorer
from voicefed.study import Study
from voicefed.training.resolution import resolve


@pytest.mark.parametrize("band", [8000, 25000])
def test_features_of_any_length_have_the_stated_widths(band):
    inputs = resolve(Study())
    settings = FeatureSettings.of(inputs.study, band)
    extractor = Extractor(settings, inputs.encoder, torch.device("cpu"))
    random = np.random.default_rng(0)
    clips = [
        random.normal(0, 0.1, round(seconds * settings.rate)).astype(np.float32)
        for seconds in (0.17, 1.013, 0.52, 11)
    ]
    for features, steps in zip(extractor(clips), (1, 10, 5, 108), strict=True):
        assert features.summary.shape == (settings.summary_width,)
        assert features.steps.shape == (steps, settings.step_width)
        assert features.summary.isfinite().all()


@pytest.mark.parametrize(("screener", "classifier"), [("mean", "statistics"), ("last", "mean")])
def test_scores_are_the_same_alone_and_in_a_batch(quick_study, screener, classifier):
    torch.manual_seed(0)
    study = quick_study(screener={"pooling": screener}, classifier={"pooling": classifier})
    scorer = Scorer(resolve(study).study, 8000)
    steps = [torch.randn(length, scorer.features.step_width) for length in (1, 30, 7)]
    summaries = torch.randn(3, scorer.features.summary_width)

    def score(rows):
        padded = pad_sequence([steps[row] for row in rows], batch_first=True, padding_value=5)
        lengths = torch.tensor([len(steps[row]) for row in rows])
        tasks, age_sex = torch.zeros_like(lengths), torch.zeros(len(rows), 5)
        return scorer.evidence(Batch(summaries[rows], padded, lengths, tasks, age_sex))

    together = score([0, 1, 2])
    assert together.screening[:, 1, 1].std() > 1e-3
    for row in range(3):
        for batched, alone in zip(together, score([row]), strict=True):
            np.testing.assert_allclose(batched[row], alone[0], atol=1e-6)
