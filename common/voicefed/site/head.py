"""A site's share of the gradient of every model's convex heads."""

import numpy as np
import torch
from torch import Tensor

from voicefed.federation.requests import HeadGradient
from voicefed.models.scaling import Scaling, balancing_weights
from voicefed.models.scorer import Scorer
from voicefed.site.dataset import Dataset
from voicefed.units import TASKS, Floats, Integers

ROWS = 512  # recordings at a time, so that no second copy of a site's summaries is ever held


class HeadProblem:
    """The recordings of one task, arranged so that all models cost two matrix products."""

    def __init__(self, data: Dataset, task: int) -> None:
        self.data, self.task = data, task
        rows = np.flatnonzero(data.tasks == task)
        self.parts = [rows[start : start + ROWS] for start in range(0, len(rows), ROWS)]
        # Centred here and shifted to each model's mean later, to keep float32's precision.
        self.centre = torch.from_numpy(data.tasks == task).float() @ data.summaries
        self.centre /= max(len(rows), 1)

    def gradient(self, scaling: dict[str, Tensor], weights: Tensor, *, targets: bool) -> Tensor:
        """Of half the weighted squared error, for `weights` of [model, feature, column]."""
        deviation = scaling["summary_deviation"][:, self.task, :, None]
        shift = self.centre - scaling["summary_mean"][:, self.task]
        unscaled = weights[:, :-1] / deviation
        offsets = torch.einsum("mf,mfc->mc", shift, unscaled) + weights[:, -1]
        columns = unscaled.transpose(0, 1).flatten(1)
        slopes, bias = torch.zeros_like(columns), torch.zeros_like(offsets)
        for rows in self.parts:
            centred = self.data.summaries.index_select(0, torch.from_numpy(rows)).sub_(self.centre)
            scores = (centred @ columns).view(len(rows), *offsets.shape) + offsets
            errors = self._errors(rows, scores, scaling, targets=targets)
            slopes.addmm_(centred.T, errors.flatten(1))
            bias += errors.sum(0)
        slopes, bias = slopes.view(-1, *offsets.shape).transpose(0, 1), bias[:, None]
        return torch.cat([(slopes + shift[..., None] * bias) / deviation, bias], dim=1)

    def _errors(
        self, rows: Integers, scores: Tensor, scaling: dict[str, Tensor], *, targets: bool
    ) -> Tensor:
        """[recording, model, column], weighted by class, and zero where a model holds one out."""
        data = self.data
        folds, labels, classes = (
            torch.from_numpy(column[rows]) for column in (data.folds, data.labels, data.classes)
        )
        importance = torch.zeros_like(scores)
        importance[..., 0] = balancing_weights(scaling["label_counts"][:, self.task]).T[labels]
        known = classes >= 0
        by_class = balancing_weights(scaling["class_counts"][:, self.task]).T
        importance[known, :, 1:] = by_class[classes[known]][..., None]
        importance *= (folds[:, None] != torch.arange(scores.shape[1]))[..., None]
        if targets:
            scores[..., 0] -= (2 * labels - 1)[:, None]
            scores[known, :, 1 + classes[known]] -= 1
        return importance * scores


def head_gradient(problems: list[HeadProblem], scorer: Scorer, request: HeadGradient) -> Floats:
    models = scorer.study.evaluation.folds + 1
    values = torch.tensor(request.values)
    weights = values[-request.length :].view(models, *scorer.head.weights.shape)
    scaling = _stacked(scorer.scaling, values[: -request.length].view(models, -1))
    by_task = [
        problems[task].gradient(scaling, weights[:, task], targets=request.targets)
        for task in range(len(TASKS))
    ]
    return torch.stack(by_task, dim=1).double().flatten().numpy()


def _stacked(template: Scaling, values: Tensor) -> dict[str, Tensor]:
    """Every model's scaling, with the model as the first axis."""
    state = template.state_dict()
    pieces = torch.split(values, [tensor.numel() for tensor in state.values()], dim=1)
    return {
        name: piece.reshape(len(values), *tensor.shape)
        for (name, tensor), piece in zip(state.items(), pieces, strict=True)
    }
