"""Training and measuring one network of one model on a site's recordings."""

import math
import threading
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from voicefed.device import gains_from_bfloat16
from voicefed.federation.requests import Network
from voicefed.models.adam import Adam
from voicefed.models.dropout import draw_dropout_from
from voicefed.models.scaling import balancing_weights
from voicefed.models.scorer import Batch, Scorer, part_of
from voicefed.site.dataset import Dataset
from voicefed.units import Integers

LONGEST = 100  # steps; a longer recording trains on a random stretch in each epoch
SORTED_BATCHES = 32  # recordings are sorted by length within runs of this many batches
LEAST_RATE = 1e-3  # of the learning rate, at the end of a cosine


def annealed(rate: float, rounds: float, period: int | None) -> float:
    """Cosine annealing with warm restarts (Loshchilov and Hutter 2017), if there is a `period`.

    It goes by rounds and not by batches, so that sites of any size keep in step.
    """
    if period is None:
        return rate
    height = (1 + math.cos(math.pi * (rounds % period) / period)) / 2
    return rate * (LEAST_RATE + (1 - LEAST_RATE) * height)


class Trainer:
    """Class-weighted cross-entropy for one network of one model. The weights are global."""

    def __init__(
        self, data: Dataset, scorer: Scorer, network: Network, abandoned: threading.Event
    ) -> None:
        self.data, self.scorer, self.network = data, scorer, network
        screening = network == "screener"
        counts = (scorer.scaling.label_counts if screening else scorer.scaling.class_counts).cpu()
        self.targets = torch.from_numpy(data.labels if screening else data.classes)
        self.usable = self.targets.numpy() >= 0
        self.weights = balancing_weights(counts)[data.tasks, self.targets]
        self.total = max(float(counts.sum()), 1)  # training recordings at all sites
        self.reads_steps = screening or scorer.classifier_reads_steps
        self.device = scorer.head.weights.device
        self.abandoned = abandoned  # once set, training ends at the next batch

    @torch.no_grad()
    def measure(self, rows: Integers) -> tuple[float, float]:
        """The summed weighted loss, and the summed weights."""
        self.scorer.eval()
        batches = self.data.whole_batches(rows, steps=self.reads_steps)
        return sum(float(self._loss(*each)) for each in batches), float(self.weights[rows].sum())

    def train(self, rows: Integers, done: int, random: np.random.Generator) -> tuple[float, float]:
        """One round, after `done` others."""
        study = self.scorer.study
        settings = study.screener if self.network == "screener" else study.classifier
        network = self.scorer.get_submodule(part_of(self.network))
        parameters = list(network.parameters())
        pull = study.training.proximal_mu if study.training.strategy == "fedprox" else 0
        anchors = [parameter.detach().clone() for parameter in parameters] if pull else []
        optimiser, total = Adam(parameters), torch.zeros((), device=self.device)
        epochs, seen = study.training.local_epochs, 0
        reduced = study.training.reduced_precision and gains_from_bfloat16(self.device)
        draw_dropout_from(random.spawn(1)[0], network.train())
        for chosen, batch in (each for _ in range(epochs) for each in self._epoch(rows, random)):
            if self.abandoned.is_set():
                break
            loss = self._loss(chosen, batch, reduced=reduced)
            gradients = torch.autograd.grad(loss / len(chosen), parameters, materialize_grads=True)
            if pull:
                gradients = tuple(
                    gradient + pull * (parameter.detach() - anchor)
                    for gradient, parameter, anchor in zip(
                        gradients, parameters, anchors, strict=True
                    )
                )
            rounds = done + seen / (epochs * len(rows))
            optimiser.step(
                gradients, annealed(settings.learning_rate, rounds, study.training.restart_rounds)
            )
            seen += len(chosen)
            total += loss.detach()
        return float(total) / epochs, float(self.weights[rows].sum())

    def _epoch(
        self, rows: Integers, random: np.random.Generator
    ) -> Iterator[tuple[Integers, Batch]]:
        rows = random.permutation(rows)
        size = self.scorer.study.training.batch_size
        if self.reads_steps:
            runs = np.arange(len(rows)) // (size * SORTED_BATCHES)
            rows = rows[np.lexsort((self.data.lengths[rows], runs))]
        batches = np.array_split(rows, -(-len(rows) // size))
        for index in random.permutation(len(batches)):
            chosen = batches[index]
            starts = random.integers(np.maximum(self.data.lengths[chosen] - LONGEST, 0) + 1)
            stretches = [slice(start, start + LONGEST) for start in starts.tolist()]
            yield chosen, self.data.batch(chosen, steps=stretches if self.reads_steps else None)

    def _loss(self, rows: Integers, batch: Batch, *, reduced: bool = False) -> Tensor:
        targets, weights = self.targets[rows].to(self.device), self.weights[rows].to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=reduced):
            outputs = self.scorer.logits(self.network, batch.to(self.device))
        losses = [
            torch.nn.functional.cross_entropy(logits.float(), targets, reduction="none") @ weights
            for logits in outputs
        ]
        return torch.stack(losses).mean()
