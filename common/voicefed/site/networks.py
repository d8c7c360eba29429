"""A site's part in one round of network training."""

import copy
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from voicefed.device import sharing_cores
from voicefed.disclosure.rules import Disclosure
from voicefed.disclosure.tables import blur
from voicefed.federation.layouts import LOSS_UNITS, train_layout
from voicefed.federation.requests import Train
from voicefed.models.scorer import Scorer, part_of
from voicefed.site.dataset import Dataset
from voicefed.site.trainer import Trainer
from voicefed.units import Floats, Integers

LEAST_WEIGHT = 10  # speakers; under a quorum, the weight of a site whose count is less, or hidden


def train_round(data: Dataset, template: Scorer, request: Train, rules: Disclosure) -> Floats:
    """The models train side by side, as one alone is too small to keep several cores busy."""
    part, study, device = part_of(request.network), template.study, template.head.weights.device
    size = sum(tensor.numel() for tensor in template.tensors([part])) if request.learn else 0
    layout = train_layout(len(request.folds), size)
    vector: Floats = np.zeros(layout.length, request.dtype)
    answer, abandoned = layout.unpack(vector), threading.Event()

    def train_model(index: int) -> None:
        fold, values = request.folds[index], request.values.reshape(len(request.folds), -1)[index]
        scorer = copy.deepcopy(template).to_device(device)  # which packs cuDNN's weights again
        scorer.assign(["scaling", part], values)
        trainer = Trainer(data, scorer, request.network, abandoned)
        held_out = trainer.usable & (data.folds == fold)
        validation = trainer.usable & ~held_out & data.validation
        training = np.flatnonzero(trainer.usable & ~held_out & ~validation)
        groups = [training, np.flatnonzero(validation), np.flatnonzero(held_out)]
        losses = np.array([(0.0, 0.0), *(trainer.measure(rows) for rows in groups[1:])])
        if request.learn and len(training):
            seed = [study.seed, zlib.crc32(request.network.encode()), request.round, fold]
            losses[0] = trainer.train(training, request.round, np.random.default_rng(seed))
        share, total = len(training) / trainer.total, trainer.total
        if study.training.quorum:
            weights = _coarse_weights(data, groups, fold, scorer, rules) * [request.learn, 1, 1]
            means = losses[:, 0] / np.where(losses[:, 1], losses[:, 1], 1)
            losses = np.c_[means * weights, weights]
            total = max(total, LEAST_WEIGHT)
            share = weights[0] / total
        answer["losses"][index] = losses / (total * LOSS_UNITS)
        if request.learn:
            answer["share"][index] = share
            change = np.subtract(scorer.flatten([part]), values[-size:], answer["change"][index])
            change *= np.float32(share)

    with sharing_cores(len(request.folds)) as threads, ThreadPoolExecutor(threads) as pool:
        try:
            list(pool.map(train_model, reversed(range(len(request.folds)))))  # the largest first
        finally:
            abandoned.set()  # or Ctrl-C would wait for the models in training
    return vector


def _coarse_weights(
    data: Dataset, groups: list[Integers], fold: int, scorer: Scorer, rules: Disclosure
) -> Floats:
    """Weights for the training, validation and held-out rows, from rounded counts of speakers.

    Under a quorum, the weights of a round without a site and of one with it differ by that site's
    own. Exact ones would give away its counts by class, since classes have known weights.
    """
    speakers = np.array([len({data.recordings[row].speaker_id for row in rows}) for rows in groups])
    weights: Floats = np.nan_to_num(blur(speakers, speakers, rules))
    left_out = scorer.study.evaluation.leave_one_site_out and (data.folds == fold).all()
    if speakers.any() and not left_out:
        weights[0] = max(weights[0], LEAST_WEIGHT)
    return weights
