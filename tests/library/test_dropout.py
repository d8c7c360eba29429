import pytest
import torch

from voicefed.models.dropout import Dropout


@pytest.mark.parametrize("share", [0.05, 0.4, 0.9])
def test_dropout_drops_its_share_afresh_and_keeps_the_mean(share):
    dropout, values = Dropout(share), torch.ones(999, 1001)
    first, second = dropout(values), dropout(values)
    assert (first == 0).float().mean() == pytest.approx(share, abs=0.002)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(share**2, abs=0.002)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(values).equal(values)
