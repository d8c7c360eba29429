"""The stem and first block of Whisper's encoder. Later blocks keep the words and lose the voice."""

import copy
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np
import torch
import torchaudio.functional
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, pad

from voicefed.device import gains_from_bfloat16
from voicefed.features.encoders.attention import SelfAttention
from voicefed.features.encoders.base import RATE, Encoder
from voicefed.features.encoders.hub import download_checkpoint, read_tensors
from voicefed.features.handcrafted import power_spectra

MELS, WINDOW, HOP, WIDTH, POSITIONS = 80, 400, 160, 384, 1500
SIZES = 64  # frames are padded to a multiple, since oneDNN compiles kernels for each new size


class Convolution(nn.Conv1d):
    """Over [clips, frames, channels], as one matrix product."""

    _matrix: Tensor | None = None

    def use_onednn(self) -> None:
        """On some processors it is twice as fast as the library that torch would choose."""
        self._matrix = self.weight.mT.flatten(1).to_mkldnn()

    def forward(self, frames: Tensor) -> Tensor:
        line, channels = pad(frames, (0, 0, 1, 1)).flatten(1), self.in_channels
        windows = line.unfold(1, 3 * channels, self.stride[0] * channels)
        if self._matrix is None:
            return linear(windows, self.weight.mT.flatten(1), self.bias)
        return linear(windows.contiguous().to_mkldnn(), self._matrix, self.bias).to_dense()


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.self_attn_layer_norm = nn.LayerNorm(WIDTH)
        self.self_attn = SelfAttention(WIDTH, key_bias=False)
        self.final_layer_norm = nn.LayerNorm(WIDTH)
        self.fc1 = nn.Linear(WIDTH, 4 * WIDTH)
        self.fc2 = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, frames: Tensor, spans: Sequence[slice]) -> Tensor:
        """The frames themselves stay in float32, whatever the products are in."""
        products = self.fc1.weight.dtype
        frames = frames + self.self_attn(self.self_attn_layer_norm(frames).to(products), spans)
        widened = self.fc1(self.final_layer_norm(frames).to(products))
        output: Tensor = frames + self.fc2(gelu(widened))
        return output


class Whisper(Encoder):
    """Runs on each clip's own length, with no padding to 30 s. A frame holds both outputs."""

    width = 2 * WIDTH
    last_layer = WIDTH
    source = "openai/whisper-tiny"

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = Convolution(MELS, WIDTH, 3)
        self.conv2 = Convolution(WIDTH, WIDTH, 3, stride=2)
        self.embed_positions = nn.Embedding.from_pretrained(torch.empty(POSITIONS, WIDTH))  # type: ignore[no-untyped-call]
        self.layers = nn.ModuleList([Block()])
        with torch.device("cpu"):
            self.window = torch.hann_window(WINDOW).numpy()
            self.filters = torchaudio.functional.melscale_fbanks(
                WINDOW // 2 + 1, 0, RATE / 2, MELS, RATE, norm="slaney", mel_scale="slaney"
            ).numpy()

    @classmethod
    def download(cls) -> Path:
        return download_checkpoint(cls.source)

    def read_checkpoint(self, path: Path) -> dict[str, Tensor]:
        return read_tensors(path, "model.encoder.", self.state_dict())

    def tuned_for(self, device: torch.device) -> Self:
        """In bfloat16 the block moves no score by 0.01. The stem would move some by 0.05."""
        tuned = copy.deepcopy(self).to(device)
        if device.type != "cpu" or not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
            return tuned
        tuned.conv1.use_onednn()
        tuned.conv2.use_onednn()
        if gains_from_bfloat16(device):
            tuned.precision = "bfloat16"
            for layer in tuned.layers.modules():
                if isinstance(layer, nn.Linear):
                    layer.bfloat16()
        return tuned

    def log_mel(self, clip: Tensor) -> Tensor:
        """Whisper's input, as [frames, mels]."""
        padded = np.pad(clip.cpu().numpy(), WINDOW // 2, "reflect")
        power = power_spectra(padded, self.window, HOP)[:-1]
        level = np.log10(np.maximum(power @ self.filters, 1e-10))
        return torch.from_numpy((np.maximum(level, level.max() - 8) + 4) / 4)

    def forward(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """The clips lie end to end, so that they share each product and need no padding.

        Both convolutions find zeros between them, as they would past a lone clip's ends.
        """
        mels = [self.log_mel(clip) for clip in clips]
        *starts, end = accumulate((len(each) // 2 + 1 for each in mels), initial=0)
        line = torch.zeros(1, 2 * end + -2 * end % SIZES, MELS)
        present, positions = torch.zeros(line.shape[1], 1), torch.zeros(line.shape[1] // 2).long()
        spans = []
        for start, each in zip(starts, mels, strict=True):
            own, count = slice(2 * start, 2 * start + len(each)), (len(each) + 1) // 2
            line[0, own], present[own] = each, 1
            spans.append(slice(start, start + count))
            positions[spans[-1]] = torch.arange(count)
        line, present, positions = (each.to(clips[0].device) for each in (line, present, positions))
        stem = gelu(self.conv2(gelu(self.conv1(line)).mul_(present)))
        block = self.layers[0](stem + self.embed_positions(positions), spans)
        return [torch.cat([stem[0, span], block[0, span]], dim=1) for span in spans]
