"""The substitution-voicing CNN: a residual network on the image of a view's frames."""

from itertools import pairwise

from torch import Tensor, nn

from voicefed.features.settings import FRAMES_PER_STEP
from voicefed.models.dropout import Dropout
from voicefed.models.screener import mean_over_steps, present_steps
from voicefed.study import CnnSettings, NetworkSettings


class Cnn(nn.Module):
    """Four layers that each halve both axes, with skips in all but the first.

    Images are [recordings, frames, coefficients, channels]. Their padding is zero wherever a
    convolution reads it, as it is past the edge of a recording scored alone.
    """

    def __init__(
        self, width: int, classes: int, shape: CnnSettings, settings: NetworkSettings
    ) -> None:
        super().__init__()
        self.width = width
        self.input_dropout = Dropout(settings.input_dropout)
        self.stem = Convolution(1, shape.channels[0], width // FRAMES_PER_STEP, stride=2)
        self.blocks = nn.ModuleList()
        height = self.stem.height
        for inputs, outputs in pairwise(shape.channels):
            self.blocks.append(first := Block(inputs, outputs, height, stride=2))
            height = first.second.height
            self.blocks.extend(Block(outputs, outputs, height) for _ in range(shape.blocks - 1))
        self.dense = nn.Sequential(
            Dropout(settings.dropout), nn.Linear(height * shape.channels[-1], classes)
        )

    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        """Logits for [recordings, steps, values], of which the first `width` values are read."""
        logits: Tensor = self.dense(self.embed(steps, lengths))
        return logits

    def embed(self, steps: Tensor, lengths: Tensor) -> Tensor:
        steps = self.input_dropout(steps[..., : self.width])
        image = steps.reshape(len(steps), steps.shape[1] * FRAMES_PER_STEP, -1, 1)
        image, lengths = self.stem(image, lengths * FRAMES_PER_STEP)
        image = image.relu()
        for block in self.blocks:
            image, lengths = block(image, lengths)
        return mean_over_steps(image.flatten(2).float(), lengths)


class Convolution(nn.Module):
    """Normalises each frame on its own, so no statistic holds padding or another recording."""

    def __init__(
        self, inputs: int, outputs: int, height: int, *, stride: int = 1, size: int = 3
    ) -> None:
        super().__init__()
        self.stride, self.size, self.height = stride, size, -(-height // stride)
        self.convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        self.normalisation = nn.LayerNorm([self.height, outputs])

    def forward(self, image: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if self.size > 1:
            image = image * present_steps(image, lengths)[..., None, None]
        image = self.convolution(image.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.normalisation(image), lengths if self.stride == 1 else (lengths + 1) // 2


class Block(nn.Module):
    """ResNet's basic block (He et al. 2016)."""

    def __init__(self, inputs: int, outputs: int, height: int, *, stride: int = 1) -> None:
        super().__init__()
        self.first = Convolution(inputs, outputs, height, stride=stride)
        self.second = Convolution(outputs, outputs, self.first.height)
        self.skip = None
        if stride > 1:
            self.skip = Convolution(inputs, outputs, height, stride=stride, size=1)

    def forward(self, image: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        skipped = image if self.skip is None else self.skip(image, lengths)[0]
        image, lengths = self.first(image, lengths)
        image, lengths = self.second(image.relu(), lengths)
        return (image + skipped).relu(), lengths
