"""The CNN, its features and its schedule, each against an independent reference."""

import numpy as np
import pytest
import torch
from scipy import fft, signal

from voicefed.errors import StudyError
from voicefed.features.extractor import Extractor
from voicefed.features.settings import FeatureSettings
from voicefed.models import cnn
from voicefed.site.trainer import annealed
from voicefed.study import CnnSettings, NetworkSettings, parse_study
from voicefed.synthetic.substitution import speak
from voicefed.training.resolution import resolve

PLAIN = NetworkSettings(input_dropout=0, dropout=0)


def network(coefficients):
    torch.manual_seed(0)
    built = cnn.Cnn(10 * coefficients, 4, CnnSettings(channels=(4, 4, 8, 8)), PLAIN)
    for parameter in built.parameters():  # biases of zero would hide a leak from the padding
        parameter.data += 0.2 * torch.randn_like(parameter)
    return built


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("coefficients", [13, 80])
def test_padding_and_company_change_no_score_and_no_gradient(coefficients, training):
    model = network(coefficients).train(training)
    lengths = torch.tensor([1, 2, 3, 7, 8, 13])
    steps = torch.randn(len(lengths), 15, 10 * coefficients, requires_grad=True)
    together = model(steps, lengths)
    together.sum().backward()
    for row, length in enumerate(lengths):
        alone = model(steps[row, None, :length], length[None])
        torch.testing.assert_close(together[row], alone[0], atol=1e-4, rtol=1e-4)
        assert steps.grad[row, length - 1].any()
        assert not steps.grad[row, length:].any()


def test_the_schedule_is_torchs_cosine_with_warm_restarts():
    optimiser = torch.optim.SGD([torch.zeros(1)], 1e-4)
    reference = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimiser, 5, eta_min=1e-7)
    for rounds in np.arange(0, 12, 0.25):
        reference.step(rounds)
        assert annealed(1e-4, rounds, 5) == pytest.approx(reference.get_last_lr()[0])
        assert annealed(1e-4, rounds, None) == 1e-4


def test_the_preset_reads_80_mfccs_at_8_khz():
    settings = FeatureSettings.of(resolve(parse_study({"preset": "substitution"})).study, 4000)
    clip = speak("tracheoesophageal", rate=8000)
    (features,) = Extractor(settings, None, torch.device("cpu"))([clip])

    frames = np.lib.stride_tricks.sliding_window_view(np.pad(clip, 200, "reflect"), 400)[::80]
    power = np.abs(np.fft.rfft(frames * signal.get_window("hann", 400), 512)) ** 2
    corners = 700 * (np.geomspace(1, 1 + 3500 / 700, 82) - 1)
    bins = np.fft.rfftfreq(512, 1 / 8000)
    bank = np.array([np.interp(bins, corners[k : k + 3], [0, 1, 0]) for k in range(80)])
    expected = fft.dct(np.log(power @ bank.T + 1e-6), norm="ortho")
    assert settings.rate == 8000
    assert features.steps.shape == (14, 800)
    np.testing.assert_allclose(features.steps.reshape(-1, 80), expected[:140], atol=0.02, rtol=2e-3)


@pytest.mark.parametrize("band", [3400, 4000, 8000, 22000])
def test_the_view_joins_the_others_at_any_band(band):
    study = parse_study({"features": {"views": ["mfcc80", "ssc"], "encoder": "none"}})
    settings = FeatureSettings.of(resolve(study).study, band)
    clip = speak("normal", duration=0.31, rate=settings.rate)
    (features,) = Extractor(settings, None, torch.device("cpu"))([clip])
    assert features.summary.shape == (settings.summary_width,)
    assert features.steps.shape == (3, settings.step_width)
    assert features.summary.isfinite().all()


def test_the_cnn_needs_a_view():
    with pytest.raises(StudyError, match=r"^study: features\.views: the CNN reads the first view"):
        parse_study({"screener": {"architecture": "cnn"}, "features": {"views": []}})
