"""The networks that the substitution-voicing paper compares its CNN with.

Each takes the CNN's place in a study. GroupNorm stands in for BatchNorm, whose running statistics
do not survive averaging. Unlike the CNN, they hear a batch's padding, as zeros.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

import torchaudio
from torch import Tensor, nn

from voicefed.features.handcrafted import WIDTHS, FineCepstra
from voicefed.models.screener import present_steps
from voicefed.study import CnnSettings, NetworkSettings

COEFFICIENTS = WIDTHS["mfcc80"]
group_norm = partial(nn.GroupNorm, 8)


class Peer(nn.Module):
    def __init__(self, _: int, classes: int, shape: CnnSettings, settings: NetworkSettings) -> None:
        super().__init__()
        self.network = self.build(classes)

    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        steps = steps * present_steps(steps, lengths)[..., None]
        return self.logits(steps.reshape(len(steps), -1, COEFFICIENTS))


class ResNet101(Peer):
    def build(self, classes: int) -> nn.Module:
        import torchvision  # only this peer needs it

        return torchvision.models.resnet101(
            num_classes=classes, norm_layer=group_norm, zero_init_residual=True
        )

    def logits(self, frames: Tensor) -> Tensor:
        return self.network(frames[:, None].expand(-1, 3, -1, -1))


class Wav2Letter(Peer):
    def build(self, classes: int) -> nn.Module:
        network = torchaudio.models.Wav2Letter(classes, "mfcc", COEFFICIENTS)
        # Its last ReLU would silence a class for good, and with two classes stop all learning.
        network.acoustic_model[-1] = nn.Identity()
        return network

    def logits(self, frames: Tensor) -> Tensor:
        return self.network(frames.mT).mean(-1)


class M5(Peer):
    """Dai et al. 2017, on the waveform. No library has it."""

    def build(self, classes: int) -> nn.Module:
        layers, inputs = nn.Sequential(), 1
        for outputs, size, stride in ((128, 80, 4), (128, 3, 1), (256, 3, 1), (512, 3, 1)):
            convolution = nn.Conv1d(inputs, outputs, size, stride, size // 2)
            pool = nn.MaxPool1d(4, ceil_mode=True)
            layers += nn.Sequential(convolution, group_norm(outputs), nn.ReLU(), pool)
            inputs = outputs
        ending = nn.Sequential(nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(inputs, classes))
        return layers + ending

    def logits(self, frames: Tensor) -> Tensor:
        return self.network(frames.flatten(1)[:, None])


PEERS = {"resnet101": ResNet101, "wav2letter": Wav2Letter, "m5": M5}


def _waveform(_: FineCepstra, clip: Tensor) -> Tensor:
    """At 8 kHz a frame's 10 ms are 80 samples, so they fit where its 80 MFCCs would be."""
    return clip.unfold(0, COEFFICIENTS, COEFFICIENTS)


@contextmanager
def in_place_of_the_cnn(name: str) -> Iterator[None]:
    with ExitStack() as stack:
        if name in PEERS:
            stack.enter_context(patch("voicefed.models.scorer.Cnn", PEERS[name]))
        if name == "m5":
            stack.enter_context(patch.object(FineCepstra, "forward", _waveform))
            stack.enter_context(patch("voicefed.features.cache.VERSION", "waveform"))
        yield
