"""Feature scaling and class weights, both from the training folds of all sites."""

import torch
from torch import Tensor, nn

from voicefed.features.settings import FeatureSettings
from voicefed.units import TASKS


class Scaling(nn.Module):
    """Every array has a row per task, so that no task's level or prevalence passes for a label."""

    def __init__(self, features: FeatureSettings, classes: int) -> None:
        super().__init__()
        self.summary_mean = nn.Buffer(torch.zeros(len(TASKS), features.summary_width))
        self.summary_deviation = nn.Buffer(torch.ones(len(TASKS), features.summary_width))
        self.step_mean = nn.Buffer(torch.zeros(len(TASKS), features.step_width))
        self.step_deviation = nn.Buffer(torch.ones(len(TASKS), features.step_width))
        self.label_counts = nn.Buffer(torch.zeros(len(TASKS), 2))  # recordings
        self.class_counts = nn.Buffer(torch.zeros(len(TASKS), classes))

    def summaries(self, summaries: Tensor, tasks: Tensor) -> Tensor:
        return (summaries - self.summary_mean[tasks]).div_(self.summary_deviation[tasks])

    def steps(self, steps: Tensor, tasks: Tensor) -> Tensor:
        return (steps - self.step_mean[tasks, None]).div_(self.step_deviation[tasks, None])


def balancing_weights(counts: Tensor) -> Tensor:
    """A weight per recording of each class that gives the classes present equal totals."""
    present = counts > 0
    per_class = counts.sum(-1, keepdim=True) / present.sum(-1, keepdim=True).clamp(min=1)
    return present * per_class / counts.clamp(min=1)
