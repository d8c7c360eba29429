"""The second phase: a dense branch per view, pre-trained alone and then joined."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from voicefed.models.dropout import Dropout
from voicefed.study import ClassifierSettings


class Classifier(nn.Module):
    """`widths` splits its input into the handcrafted and the deep view; either may be empty."""

    def __init__(self, widths: Sequence[int], classes: int, settings: ClassifierSettings) -> None:
        super().__init__()
        self.widths = [width for width in widths if width]
        self.branches = nn.ModuleList(_branch(width, settings) for width in self.widths)
        self.alone = nn.ModuleList(nn.Linear(settings.units[-1], classes) for _ in self.widths)
        self.joint = nn.Linear(len(self.widths) * settings.units[-1], classes)

    def forward(self, views: Tensor) -> Tensor:
        logits: Tensor = self.joint(torch.cat(self._embed(views), dim=1))
        return logits

    def branch_logits(self, views: Tensor) -> list[Tensor]:
        """Each branch's own logits. They share no parameter, so they pre-train in one pass."""
        return [head(code) for head, code in zip(self.alone, self._embed(views), strict=True)]

    @torch.no_grad()
    def join(self) -> None:
        """Start the joint layer at the mean of the pre-trained branches' logits."""
        heads = [head for head in self.alone if isinstance(head, nn.Linear)]
        self.joint.weight.copy_(torch.cat([head.weight for head in heads], dim=1) / len(heads))
        self.joint.bias.copy_(torch.stack([head.bias for head in heads]).mean(0))

    def _embed(self, views: Tensor) -> list[Tensor]:
        parts = torch.split(views, self.widths, dim=1)
        return [branch(part) for branch, part in zip(self.branches, parts, strict=True)]


def _branch(width: int, settings: ClassifierSettings) -> nn.Sequential:
    layers = nn.Sequential(Dropout(settings.input_dropout))
    for inputs, outputs in pairwise((width, *settings.units)):
        layers += nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), Dropout(settings.dropout))
    return layers
