"""Federated training of the networks, all folds in each message."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from voicefed.errors import StudyError
from voicefed.evaluation.report import CurvePoint
from voicefed.federation.interface import Federation
from voicefed.federation.layouts import LOSSES, train_layout
from voicefed.federation.requests import Cohort, Network, Train
from voicefed.models.classifier import Classifier
from voicefed.models.scorer import Scorer, flatten_all, part_of
from voicefed.progress import Observer, Progress
from voicefed.training.strategies import server_step
from voicefed.units import Floats

STAGES: dict[Network, str] = {
    "screener": "Screener",
    "branches": "Classifier branches",
    "classifier": "Classifier",
}


class Learner:
    """One model's network at the coordinator, with its strategy and its early stopping."""

    def __init__(self, scorer: Scorer, network: Network) -> None:
        self.scorer = scorer
        self.parts = [part_of(network)]
        self.weights = torch.from_numpy(scorer.flatten(self.parts))
        self.apply = server_step(self.weights, scorer.study.training)
        self.patience = scorer.study.training.patience
        self.best, self.best_loss, self.stale = self.weights.numpy().copy(), math.inf, 0

    @property
    def stopped(self) -> bool:
        return self.patience is not None and self.stale >= self.patience

    def judge(self, loss: float) -> None:
        """Note the validation loss of the present weights."""
        if self.patience is None or math.isnan(loss):
            return
        self.stale += 1
        if loss < self.best_loss:
            self.best, self.best_loss, self.stale = self.weights.numpy().copy(), loss, 0

    def judge_afresh(self) -> None:
        """Losses over other sites cannot be compared with those so far."""
        self.best_loss, self.stale = math.inf, 0

    def step(self, change: Floats) -> None:
        self.apply(torch.from_numpy(change).float())
        self.scorer.assign(self.parts, self.weights.numpy())

    def finish(self) -> None:
        if self.best_loss < math.inf:
            self.scorer.assign(self.parts, self.best)


def fit_networks(
    federation: Federation, scorers: Sequence[Scorer], cohort: Cohort, observer: Observer
) -> list[CurvePoint]:
    study = scorers[0].study

    def fit(network: Network, rounds: int) -> list[CurvePoint]:
        return _fit(federation, scorers, cohort, network, rounds, observer) if rounds else []

    curves = fit("screener", study.screener.rounds)
    if scorers[0].classifier is not None:
        curves += fit("branches", study.classifier.pretraining_rounds)
        for scorer in scorers:
            if isinstance(scorer.classifier, Classifier) and study.classifier.pretraining_rounds:
                scorer.classifier.join()
        curves += fit("classifier", study.classifier.rounds)
    return curves


def _fit(
    federation: Federation,
    scorers: Sequence[Scorer],
    cohort: Cohort,
    network: Network,
    rounds: int,
    observer: Observer,
) -> list[CurvePoint]:
    """A site scores the weights it is sent before it trains them, so one more round only scores."""
    stage, curve = STAGES[network], list[CurvePoint]()
    learners = [Learner(scorer, network) for scorer in scorers]
    observer(Progress(stage=stage, done=0, total=rounds))
    for done in range(rounds + 1):
        active = {fold: learner for fold, learner in enumerate(learners) if not learner.stopped}
        if not active:
            break
        learn = done < rounds
        layout = train_layout(len(active), len(learners[0].weights) if learn else 0)
        request = Train(
            length=layout.length,
            cohort=cohort,
            network=network,
            round=done,
            learn=learn,
            folds=tuple(active),
            values=flatten_all([scorers[fold] for fold in active], ["scaling", part_of(network)]),
        )
        total = federation.sum(request)
        if not np.isfinite(total).all():
            raise StudyError(
                f"{stage}: training diverged in round {done + 1}.\n"
                "Lower the study's learning rates."
            )
        answer, absent = layout.unpack(total), list(federation.absent)
        for index, learner in enumerate(active.values()):
            if curve and curve[-1].absent != absent:
                learner.judge_afresh()
            learner.judge(_mean_losses(answer["losses"][index]).get("validation_loss", math.nan))
            if learn and answer["share"][index]:
                learner.step(answer["change"][index] / answer["share"][index])
        losses = _mean_losses(answer["losses"].sum(0))
        curve.append(CurvePoint(stage=stage, round=done, metrics=losses, absent=absent))
        observer(Progress(stage=stage, done=done, total=rounds, metrics=losses))
    for learner in learners:
        learner.finish()
    return curve


def _mean_losses(sums: Floats) -> dict[str, float]:
    return {
        name: float(loss / weight)
        for name, (loss, weight) in zip(LOSSES, sums, strict=True)
        if weight
    }
