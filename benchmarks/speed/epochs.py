"""An epoch of each screener, beside a plain PyTorch loop over the same model and features."""

import copy
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from benchmarks.speed.limit import product_seconds
from benchmarks.speed.rows import OURS, Row, side_by_side
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

import voicefed
from voicefed.device import gains_from_bfloat16
from voicefed.federation.local import LocalFederation
from voicefed.manifest.recording import Manifest
from voicefed.models.dropout import LEVELS, Dropout
from voicefed.models.scorer import Scorer
from voicefed.progress import unobserved
from voicefed.site.dataset import Dataset
from voicefed.site.site import Site
from voicefed.site.trainer import Trainer
from voicefed.study import parse_study
from voicefed.training.cohort import settle_cohort
from voicefed.training.resolution import resolve
from voicefed.training.scaling import fit_scaling

PLAIN = "a plain PyTorch loop"
STUDIES = {
    "An LSTM epoch": {},
    "A CNN epoch": {
        "preset": "substitution",
        "screener": {"rounds": 1},
        "training": {"local_epochs": 1},
    },
}


def rows(manifest: Path) -> Iterator[Row]:
    whole = voicefed.read_manifest(manifest)
    part = replace(whole, recordings=whole.recordings[::3])
    for work, settings in STUDIES.items():
        data, scorer = _prepared(part, settings)
        cores = torch.get_num_threads()
        torch.set_num_threads(1)
        yield _epoch(work, data, scorer)
        torch.set_num_threads(cores)


def _prepared(manifest: Manifest, settings: dict) -> tuple[Dataset, Scorer]:
    light = {"classes": [], "evaluation": {"cohort_statistics": False}}
    study = resolve(parse_study(settings | light)).study
    site = Site(manifest, study)
    federation = LocalFederation({"site": site})
    cohort, _ = settle_cohort(federation, study, unobserved)
    scorers = [Scorer(study, cohort.band) for _ in range(study.evaluation.folds + 1)]
    fit_scaling(federation, scorers, cohort)
    return Dataset(*site._extract(cohort.band), study, cohort), scorers[-1]


def _epoch(work: str, data: Dataset, scorer: Scorer) -> Row:
    rows, study = np.arange(len(data.recordings)), scorer.study
    trainer = Trainer(data, scorer, "screener", threading.Event())
    # The plain loop gets its features scaled and in memory beforehand, for nothing.
    examples = [
        (scorer._steps(data.batch(rows[[row]], steps=[slice(None)]))[0], int(data.labels[row]))
        for row in rows
    ]
    network = _with_stock_layers(scorer.screener)
    optimiser = torch.optim.Adam(network.parameters(), study.screener.learning_rate)
    loader = DataLoader(examples, study.training.batch_size, shuffle=True, collate_fn=_padded)

    def plain(*, reduced: bool) -> None:
        for steps, lengths, labels in loader:
            optimiser.zero_grad()
            with torch.autocast("cpu", enabled=reduced):
                loss = nn.functional.cross_entropy(network(steps, lengths), labels)
            loss.backward()
            optimiser.step()

    random, reduced = np.random.default_rng(0), gains_from_bfloat16(torch.device("cpu"))
    jobs = {OURS: lambda: trainer.train(rows, 0, random), PLAIN: partial(plain, reduced=False)}
    if reduced:
        jobs["that loop in bfloat16"] = partial(plain, reduced=True)
    taken = side_by_side(jobs, repeats=5)
    operations = _operations(network, examples[0][0]) * data.lengths.sum()
    products = product_seconds(operations, torch.bfloat16 if reduced else torch.float32)
    return Row(work, taken.pop(OURS), taken, limit=("the matrix products", products))


def _with_stock_layers(network: nn.Module) -> nn.Module:
    """With torch's own dropout."""
    network = copy.deepcopy(network).train()
    for name, module in list(network.named_modules()):
        if isinstance(module, Dropout):
            network.set_submodule(name, nn.Dropout(module.dropped / LEVELS))
    return network


def _padded(batch: list[tuple[torch.Tensor, int]]) -> tuple[torch.Tensor, ...]:
    steps, labels = zip(*batch, strict=True)
    lengths = torch.tensor([len(each) for each in steps])
    return pad_sequence(steps, batch_first=True), lengths, torch.tensor(labels)


def _operations(network: nn.Module, steps: torch.Tensor) -> float:
    """Forwards and back, for each step. The counter cannot see into oneDNN's LSTM."""
    stock = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    with stock, FlopCounterMode(display=False) as counter:
        network(steps[None], torch.tensor([len(steps)])).sum().backward()
    return counter.get_total_flops() / len(steps)
