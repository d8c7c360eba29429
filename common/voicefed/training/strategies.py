"""How the coordinator applies the sites' mean weight change."""

from collections.abc import Callable

import torch
from torch import Tensor

from voicefed.models.adam import Adam
from voicefed.study import Training


def server_step(weights: Tensor, training: Training) -> Callable[[Tensor], object]:
    """What applies each round's change in place. FedProx differs from FedAvg only at the sites."""
    rate, momentum = training.server_learning_rate, training.server_momentum
    if training.strategy == "fedadam":  # Reddi et al. 2021, with Adam's bias correction
        adam = Adam([weights], betas=(momentum, 0.99), eps=1e-3)
        return lambda change: adam.step([-change], rate or 0.003)
    if training.strategy == "fedavgm":  # Hsu et al. 2019
        velocity = torch.zeros_like(weights)
        return lambda change: weights.add_(velocity.mul_(momentum).add_(change), alpha=rate or 1)
    return lambda change: weights.add_(change, alpha=rate or 1)
