"""The convolutions and first blocks of wav2vec 2.0 base."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from voicefed.features.encoders.attention import SelfAttention
from voicefed.features.encoders.base import Encoder
from voicefed.features.encoders.hub import download_checkpoint, read_tensors

CHANNELS, WIDTH, BLOCKS = 512, 768, 2
KERNELS, STRIDES = (10, 3, 3, 3, 3, 2, 2), (5, 2, 2, 2, 2, 2, 2)

# Where each of our modules stands in the published checkpoint.
PUBLISHED = {
    "first_norm": "feature_extractor.conv_layers.0.layer_norm",
    "projection_norm": "feature_projection.layer_norm",
    "projection": "feature_projection.projection",
    "position": "encoder.pos_conv_embed.conv",
    "norm": "encoder.layer_norm",
    **{f"convolutions.{i}": f"feature_extractor.conv_layers.{i}.conv" for i in range(len(KERNELS))},
}


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = SelfAttention(WIDTH, key_bias=True)
        self.layer_norm = nn.LayerNorm(WIDTH)
        self.feed_forward = nn.ModuleDict(
            {
                "intermediate_dense": nn.Linear(WIDTH, 4 * WIDTH),
                "output_dense": nn.Linear(4 * WIDTH, WIDTH),
            }
        )
        self.final_layer_norm = nn.LayerNorm(WIDTH)

    def forward(self, frames: Tensor) -> Tensor:
        widen, narrow = self.feed_forward.values()
        frames = self.layer_norm(frames + self.attention(frames))
        output: Tensor = self.final_layer_norm(frames + narrow(gelu(widen(frames))))
        return output


class Wav2Vec2(Encoder):
    """A frame holds the input of the first block and the output of the last one kept."""

    width = 2 * WIDTH
    last_layer = WIDTH
    source = "facebook/wav2vec2-base-960h"

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            nn.Conv1d(CHANNELS if depth else 1, CHANNELS, kernel, stride, bias=False)
            for depth, (kernel, stride) in enumerate(zip(KERNELS, STRIDES, strict=True))
        )
        self.first_norm = nn.GroupNorm(CHANNELS, CHANNELS)
        self.projection_norm = nn.LayerNorm(CHANNELS)
        self.projection = nn.Linear(CHANNELS, WIDTH)
        self.position = nn.Conv1d(WIDTH, WIDTH, 128, padding=64, groups=16)
        self.norm = nn.LayerNorm(WIDTH)
        self.layers = nn.ModuleList(Block() for _ in range(BLOCKS))

    @classmethod
    def download(cls) -> Path:
        return download_checkpoint(cls.source)

    def read_checkpoint(self, path: Path) -> dict[str, Tensor]:
        names = {}
        for name in [*self.state_dict(), "position.weight_g", "position.weight_v"]:
            module, _, tensor = name.rpartition(".")
            names[name] = f"{PUBLISHED.get(module, f'encoder.{module}')}.{tensor}"
        del names["position.weight"]  # published as a direction and a length
        tensors = read_tensors(path, "wav2vec2.", names.values())
        state = {name: tensors[published] for name, published in names.items()}
        direction, length = state.pop("position.weight_v"), state.pop("position.weight_g")
        state["position.weight"] = direction * length / direction.norm(dim=(0, 1), keepdim=True)
        return state

    def forward(self, clips: Sequence[Tensor]) -> list[Tensor]:
        # The first layer normalises over time, so clips cannot share a batch.
        return [self._encode(clip) for clip in clips]

    def _encode(self, clip: Tensor) -> Tensor:
        signal = nn.functional.layer_norm(clip, clip.shape, eps=1e-7)[None, None]
        for depth, convolve in enumerate(self.convolutions):
            signal = gelu(convolve(signal) if depth else self.first_norm(convolve(signal)))
        frames = self.projection(self.projection_norm(signal.transpose(1, 2)))
        position = gelu(self.position(frames.transpose(1, 2))[..., :-1]).transpose(1, 2)
        frames = first = self.norm(frames + position)
        for block in self.layers:
            frames = block(frames)
        return torch.cat([first, frames], dim=-1)[0]
