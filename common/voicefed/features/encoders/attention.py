"""Self-attention with the parameter names that Whisper and wav2vec 2.0 publish."""

from torch import Tensor, nn

HEAD_WIDTH = 64


class SelfAttention(nn.Module):
    def __init__(self, width: int, *, key_bias: bool) -> None:
        super().__init__()
        self.q_proj = nn.Linear(width, width)
        self.k_proj = nn.Linear(width, width, bias=key_bias)
        self.v_proj = nn.Linear(width, width)
        self.out_proj = nn.Linear(width, width)

    def forward(self, frames: Tensor, count: int | None = None) -> Tensor:
        """`frames` is [clips, frames, width], and padding after the first `count`."""
        query, key, value = (
            project(frames).unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2)
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        mixed = nn.functional.scaled_dot_product_attention(
            query, key[:, :, :count], value[:, :, :count]
        )
        attended: Tensor = self.out_proj(mixed.transpose(1, 2).flatten(2))
        return attended
