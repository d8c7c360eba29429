"""The tables of `docs/substitution.md`: the CNN beside ResNet-101, Wav2Letter and M5.

    python benchmarks/substitution.py accuracy SVD_MANIFEST [--only NETWORK ...] [--development]
    python benchmarks/substitution.py cost [--only NETWORK ...]

ResNet-101 needs torchvision. `--development` leaves out the held-out fifth of the speakers, as
choosing settings must, and `--held-out` then scores the final model on that fifth.
`--folds-only` leaves out the final model and the learning curves, which no figure depends on.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch
from accuracy import is_held_out, part
from substitution_peers import PEERS, in_place_of_the_cnn
from tables import print_table

import voicefed
from voicefed.evaluation.summary import figure
from voicefed.federation.local import LocalFederation
from voicefed.models.scorer import Scorer
from voicefed.progress import Progress
from voicefed.simulation.splitting import split_by_speaker
from voicefed.site.site import Site
from voicefed.site.trainer import Trainer
from voicefed.study import Study, parse_study
from voicefed.training.resolution import resolve
from voicefed.training.run import run_study

SITES = 3
ROUNDS = 10
LEARNING_RATES = {"cnn": 1e-3, "resnet101": 1e-4, "wav2letter": 1e-4, "m5": 1e-3}
BATCH, STEPS = 16, 15  # the timed batch: recordings of 1.5 s


def study_of(name: str, options: argparse.Namespace) -> Study:
    """The preset as a screener alone, with one short cosine."""
    rate = options.learning_rate or LEARNING_RATES[name]
    return parse_study(
        {
            "preset": "substitution",
            "seed": options.seed,
            "classes": [],
            "screener": {"rounds": options.rounds, "learning_rate": rate},
            "cnn": {"blocks": options.blocks},
            "training": {"local_epochs": 1, "restart_rounds": options.rounds, "patience": None},
            "evaluation": {"folds": options.folds, "cohort_statistics": False},
        }
    )


def log_round(progress: Progress) -> None:
    if progress.metrics and progress.stage == "Screener":
        print(progress.done, progress.metrics, file=sys.stderr, flush=True)


@contextmanager
def folds_only() -> Iterator[None]:
    train = Trainer.train

    def unless_final(trainer: Trainer, rows, *rest) -> tuple[float, float]:
        return (0, 0) if len(rows) == trainer.usable.sum() else train(trainer, rows, *rest)

    with patch.multiple(Trainer, train=unless_final, measure=lambda *_: (0, 0)):
        yield


def accuracy(name: str, options: argparse.Namespace) -> dict[str, str]:
    whole = voicefed.read_manifest(options.manifest)
    development = options.development or options.held_out
    used = part(whole, lambda each: not (development and is_held_out(each)))
    inputs = resolve(study_of(name, options))
    sites = {
        f"site-{number}": Site(replace(used, recordings=own), inputs.study)
        for number, own in enumerate(split_by_speaker(used, SITES, options.seed), 1)
    }
    start = time.process_time()
    with folds_only() if options.folds_only else nullcontext():
        result = run_study(LocalFederation(sites), inputs, log_round, exact=True)
    seconds = time.process_time() - start
    screening = result.report.screening
    row = {column: figure(screening, column) for column in ("auc", "uar", "matched_auc")}
    if options.held_out:
        unseen = voicefed.evaluate(result.model, part(whole, is_held_out))
        row["auc, held-out fifth"] = figure(unseen.screening, "auc")
    return row | {"visits": str(screening.visits), "CPU seconds": f"{seconds:.0f}"}


def cost(name: str, options: argparse.Namespace) -> dict[str, str]:
    """Milliseconds of one core for each second of sound: the least of three passes."""
    torch.set_num_threads(1)
    scorer = Scorer(resolve(study_of(name, options)).study, 4000)
    network, steps = scorer.screener, torch.randn(BATCH, STEPS, scorer.features.step_width)
    row = {"parameters": f"{sum(each.numel() for each in network.parameters()):,}"}
    optimiser = torch.optim.Adam(network.parameters(), 1e-6, fused=True)
    for column in ("scoring", "training, float32", "training"):
        network.train(column != "scoring")
        reduced, times = torch.autocast("cpu", enabled=column == "training"), []
        for _ in range(3):
            start = time.process_time()
            with torch.set_grad_enabled(network.training), reduced:
                logits = network(steps, torch.full([BATCH], STEPS))
            if network.training:
                optimiser.zero_grad()
                logits.log_softmax(1)[:, 0].mean().backward()
                optimiser.step()
            times.append(time.process_time() - start)
        row[column] = f"{1000 * min(times) / (BATCH * STEPS / 10):.2f}"
    return row


if __name__ == "__main__":
    networks = ["cnn", *PEERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["accuracy", "cost"])
    parser.add_argument("manifest", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", choices=networks, default=networks)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--blocks", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--development", action="store_true")
    final = parser.add_mutually_exclusive_group()
    final.add_argument("--held-out", action="store_true")
    final.add_argument("--folds-only", action="store_true")
    given = parser.parse_args()
    rows = {}
    for chosen in given.only:
        with in_place_of_the_cnn(chosen):
            rows[chosen] = {"accuracy": accuracy, "cost": cost}[given.table](chosen, given)
    print_table(["", *rows[given.only[0]]], ([name, *row.values()] for name, row in rows.items()))
