"""Self-attention with the parameter names that Whisper and wav2vec 2.0 publish."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

HEAD_WIDTH = 64


class SelfAttention(nn.Module):
    def __init__(self, width: int, *, key_bias: bool) -> None:
        super().__init__()
        self.q_proj = nn.Linear(width, width)
        self.k_proj = nn.Linear(width, width, bias=key_bias)
        self.v_proj = nn.Linear(width, width)
        self.out_proj = nn.Linear(width, width)

    def forward(self, frames: Tensor, spans: Sequence[slice] = (slice(None),)) -> Tensor:
        """`frames` is [1, frames, width]. Each span is a clip, and attends only to itself."""
        query, key, value = (
            project(frames).unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2)
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        mixed = torch.zeros_like(query)
        for span in spans:
            own = (each[:, :, span] for each in (query, key, value))
            mixed[:, :, span] = nn.functional.scaled_dot_product_attention(*own)
        attended: Tensor = self.out_proj(mixed.transpose(1, 2).flatten(2))
        return attended
