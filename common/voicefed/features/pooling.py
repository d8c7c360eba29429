"""Statistics of frames over time."""

import torch
from torch import Tensor

from voicefed.units import Hertz

LAGS = (1, 4)  # frames
STATISTICS = 2 + len(LAGS)


def statistics(frames: Tensor, weights: Tensor | None = None) -> Tensor:
    """The mean, the deviation, and the log of the typical change over each lag.

    `frames` is [..., frames, values], and `weights` has its shape without the values.
    """
    weights = (torch.ones_like(frames[..., 0]) if weights is None else weights)[..., None, :]
    shares = weights / weights.sum(-1, keepdim=True)
    mean = shares @ frames
    squares = [shares @ (frames - mean).square_()]
    for lag in LAGS:
        pairs = (weights[..., lag:] * weights[..., :-lag]).sqrt_()
        pairs /= pairs.sum(-1, keepdim=True).clamp_(min=1e-9)
        squares.append(pairs @ (frames[..., lag:, :] - frames[..., :-lag, :]).square_())
    pooled = torch.cat([mean, *squares], dim=-2)
    pooled[..., 1:, :].sqrt_()
    pooled[..., 2:, :].add_(1e-4).log_()
    return pooled.flatten(-2)


def loudness_weights(clip: Tensor, rate: Hertz, frames: int) -> Tensor:
    """Near 1 for the louder half of a clip, where the voice is, and near 0 for its pauses."""
    window = torch.hann_window(rate // 25, device=clip.device)
    padded = torch.nn.functional.pad(clip[None], (len(window) // 2,) * 2, "reflect")[0]
    level = (padded.square().unfold(0, len(window), rate // 100) @ window + 1e-6).log()
    level = torch.nn.functional.adaptive_avg_pool1d(level[None], frames)[0]
    # The constant keeps a steady vowel's slight ripple from choosing among its frames.
    return torch.sigmoid(4 * (level - level.mean()) / (level.std(correction=0) + 0.3))
