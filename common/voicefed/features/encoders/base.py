"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from voicefed.units import Hertz

RATE: Hertz = 16000


class Encoder(nn.Module, ABC):
    """A frozen network from 16 kHz samples to frames."""

    width: ClassVar[int]  # values per frame
    last_layer: ClassVar[int]  # how many of those, at the end, are the deepest layer's
    source: ClassVar[str]  # where the published weights are, for messages
    precision = "float32"  # of its matrix products

    @classmethod
    @abstractmethod
    def download(cls) -> Path:
        """The published checkpoint, fetched unless it is already on this machine."""

    @abstractmethod
    def read_checkpoint(self, path: Path) -> dict[str, Tensor]:
        """This module's state, taken from a file in the published layout."""

    @abstractmethod
    def forward(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """For each clip of at most 30 s, its frames as [frames, width], whatever its company."""

    def tuned_for(self, device: torch.device) -> Self:
        """The encoder as it runs fastest there. The weights of this one keep their values."""
        return self.to(device)
