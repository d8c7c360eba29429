"""The first phase: a stacked LSTM that tells pathological voices from healthy ones."""

import torch
from torch import Tensor, nn

from voicefed.models.dropout import Dropout
from voicefed.study import ScreenerSettings


class Screener(nn.Module):
    def __init__(self, width: int, settings: ScreenerSettings) -> None:
        super().__init__()
        units = settings.units
        self.width = width
        self.pooling = settings.pooling
        self.dropouts = nn.ModuleList(map(Dropout, (settings.input_dropout, settings.dropout)))
        self.lstms = nn.ModuleList(
            nn.LSTM(each, units, batch_first=True) for each in (width, units)
        )
        self.dense = nn.Sequential(
            Dropout(settings.dropout), nn.Linear(units, units), nn.ReLU(), nn.Linear(units, 2)
        )

    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        """Logits for [recordings, steps, values], of which the first `width` values are read.

        The LSTM runs forwards only, so the padding after a recording reaches none of its states.
        """
        states = steps[..., : self.width]
        for dropout, lstm in zip(self.dropouts, self.lstms, strict=True):
            states, _ = lstm(dropout(states))
        if self.pooling == "last":
            pooled = states[torch.arange(len(states)), lengths - 1]
        else:
            pooled = mean_over_steps(states.float(), lengths)
        logits: Tensor = self.dense(pooled)
        return logits


def mean_over_steps(steps: Tensor, lengths: Tensor) -> Tensor:
    return (steps * present_steps(steps, lengths)[..., None]).sum(1) / lengths[:, None]


def present_steps(steps: Tensor, lengths: Tensor) -> Tensor:
    """[recordings, steps]: false in the padding."""
    return torch.arange(steps.shape[1], device=steps.device) < lengths[:, None]
