"""Everything that one model learns, and its passage to and from a flat vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from voicefed.features.settings import FeatureSettings
from voicefed.federation.requests import Network
from voicefed.models.classifier import Classifier
from voicefed.models.cnn import Cnn
from voicefed.models.fusion import Evidence, Fusion
from voicefed.models.head import AgeSexHead, Head
from voicefed.models.scaling import Scaling
from voicefed.models.screener import Screener, mean_over_steps
from voicefed.study import ResolvedStudy
from voicefed.units import Hertz, Samples

Part = Literal["scaling", "head", "age_sex", "screener", "classifier", "fusion"]
COMPONENTS: tuple[Part, ...] = ("scaling", "head", "age_sex", "screener", "classifier")
OUTLIER = 8  # deviations; the networks see nothing further out


@dataclass(frozen=True)
class Batch:
    summaries: Tensor  # [recordings, values], unscaled
    steps: Tensor  # [recordings, steps, values], unscaled and padded
    lengths: Tensor
    tasks: Tensor  # positions in TASKS
    age_sex: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(**{name: tensor.to(device) for name, tensor in vars(self).items()})


class Scorer(nn.Module):
    """Scores features. It is not the model that users get, which also holds the encoder."""

    def __init__(self, study: ResolvedStudy, band: Hertz) -> None:
        super().__init__()
        self.study = study
        self.features = features = FeatureSettings.of(study, band)
        self.classes = classes = 1 + len(study.diagnoses) if study.diagnoses else 0
        self.scaling = Scaling(features, classes)
        self.head = Head(features.summary_width, classes)
        self.age_sex = AgeSexHead(classes)
        self.fusion = Fusion(classes)

        self.screener = _screener(study, features)
        self.classifier = _classifier(study, features, classes)
        self.classifier_reads_steps = (
            study.classifier.architecture == "cnn" or study.classifier.pooling == "mean"
        )

    def logits(self, network: Network, batch: Batch) -> list[Tensor]:
        """The outputs that training a network fits: one, or one per branch."""
        if network == "screener":
            assert self.screener is not None
            return [self.screener(self._steps(batch), batch.lengths)]
        assert self.classifier is not None
        if isinstance(self.classifier, Cnn):
            return [self.classifier(self._steps(batch), batch.lengths)]
        if self.classifier_reads_steps:
            views = mean_over_steps(self._steps(batch), batch.lengths)
        else:
            views = self.scaling.summaries(batch.summaries, batch.tasks).clamp_(-OUTLIER, OUTLIER)
        if network == "branches":
            return self.classifier.branch_logits(views)
        return [self.classifier(views)]

    @torch.no_grad()
    def evidence(self, batch: Batch) -> Evidence:
        self.eval()
        batch = batch.to(self.head.weights.device)
        head = self.head(self.scaling.summaries(batch.summaries, batch.tasks), batch.tasks)
        age_sex = self.age_sex(batch.age_sex)
        screener, classifier = torch.zeros_like(head[:, 0]), torch.zeros_like(head[:, 1:])
        if self.screener is not None:
            screener = self.logits("screener", batch)[0].diff()[:, 0]
        if self.classifier is not None:
            classifier = self.logits("classifier", batch)[0]
        diagnosis = torch.stack([head[:, 1:], classifier, age_sex[:, 1:]], dim=1)
        diagnosis = diagnosis - diagnosis.mean(-1, keepdim=True)
        ill = -diagnosis[..., :1].sum(-1)
        odds = torch.stack([head[:, 0], screener, ill[:, 0], ill[:, 1], age_sex[:, 0]], dim=1)
        return Evidence((torch.stack([-odds, odds], dim=-1) / 2).cpu(), diagnosis.cpu())

    def tensors(self, parts: Sequence[Part]) -> list[Tensor]:
        modules = [module for part in parts if (module := getattr(self, part)) is not None]
        return [tensor for module in modules for tensor in module.state_dict().values()]

    def flatten(self, parts: Sequence[Part]) -> Samples:
        return flatten_all([self], parts)

    def assign(self, parts: Sequence[Part], values: Samples) -> None:
        tensors = self.tensors(parts)
        pieces = np.split(values, np.cumsum([tensor.numel() for tensor in tensors[:-1]], dtype=int))
        for tensor, piece in zip(tensors, pieces, strict=True):
            tensor.copy_(torch.tensor(piece).view(tensor.shape))

    def to_device(self, device: torch.device) -> "Scorer":
        """Move the components. The fusion is a few numbers, and stays with the decisions."""
        for part in self.children():
            if part is not self.fusion:
                part.to(device)
        return self

    def _steps(self, batch: Batch) -> Tensor:
        return self.scaling.steps(batch.steps, batch.tasks).clamp_(-OUTLIER, OUTLIER)


def _screener(study: ResolvedStudy, features: FeatureSettings) -> Screener | Cnn | None:
    settings, (handcrafted, deep) = study.screener, features.step_widths
    if not settings.rounds:
        return None
    if settings.architecture == "cnn":
        return Cnn(handcrafted, 2, study.cnn, settings)
    reads_encoder = settings.encoder_frames or not handcrafted
    return Screener(handcrafted + deep * reads_encoder, settings)


def _classifier(
    study: ResolvedStudy, features: FeatureSettings, classes: int
) -> Classifier | Cnn | None:
    settings = study.classifier
    if not classes or not settings.rounds:
        return None
    if settings.architecture == "cnn":
        return Cnn(features.step_widths[0], classes, study.cnn, settings)
    widths = features.step_widths if settings.pooling == "mean" else features.summary_widths
    return Classifier(widths, classes, settings)


def part_of(network: Network) -> Part:
    return "screener" if network == "screener" else "classifier"


def flatten_all(scorers: Sequence[Scorer], parts: Sequence[Part]) -> Samples:
    """A request's values: the same parts of each model, one model after another."""
    tensors = (tensor for scorer in scorers for tensor in scorer.tensors(parts))
    return np.concatenate([tensor.cpu().numpy().ravel() for tensor in tensors])
