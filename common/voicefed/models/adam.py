"""torch's Adam without its class, whose first use imports the compiler and costs seconds."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(
        self,
        weights: Sequence[Tensor],
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        self._weights, self._betas, self._eps = list(weights), betas, eps
        self._means = [torch.zeros_like(each) for each in weights]
        self._squares = [torch.zeros_like(each) for each in weights]
        self._steps = [each.new_zeros(()) for each in weights]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        adam(
            self._weights,
            # The fused kernel pairs values by their place in memory.
            [each.contiguous() for each in gradients],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=self._betas[0],
            beta2=self._betas[1],
            lr=rate,
            weight_decay=0,
            eps=self._eps,
            maximize=False,
        )
