"""Training and evaluation on one machine, with no coordinator."""

from pathlib import Path

import numpy as np
import torch

from voicefed.errors import CohortError
from voicefed.evaluation.assembly import assemble_report
from voicefed.evaluation.figures import Totals
from voicefed.evaluation.report import Report
from voicefed.evaluation.strata import count_ages, merge_strata
from voicefed.federation.local import LocalFederation
from voicefed.manifest.reading import read_manifest
from voicefed.manifest.recording import Manifest
from voicefed.models.model import Model
from voicefed.models.scorer import Scorer
from voicefed.prediction.judging import evidence_of
from voicefed.prediction.pieces import extract_pieces, is_long
from voicefed.progress import Observer, unobserved
from voicefed.site.answers import own_figures
from voicefed.site.dataset import Dataset
from voicefed.site.memory import training_sounds
from voicefed.site.scoring import Scoring
from voicefed.site.site import Site
from voicefed.site.snapshot import Snapshot, load_prepared
from voicefed.study import Study, read_study
from voicefed.training.resolution import resolve
from voicefed.training.run import Result, run_study
from voicefed.units import TASKS

SITE = "local"


def train(
    manifest: Manifest | Path | str,
    study: Study | Path | str | None = None,
    *,
    observer: Observer = unobserved,
) -> Result:
    """Cross-validate a study by speaker, and fit its final model: a federation of one site."""
    if not isinstance(study, Study):
        study = read_study(study)
    manifest = as_manifest(manifest)
    inputs = resolve(study.with_classes([manifest]))
    federation = LocalFederation({SITE: Site(manifest, inputs.study, observer)})
    return run_study(federation, inputs, observer)


def evaluate(
    model: Model, manifest: Manifest | Path | str, *, observer: Observer = unobserved
) -> Report:
    """A finished model's figures on other speakers, under its study's inclusion rules."""
    manifest, study, scorer = as_manifest(manifest), model.study, model.scorer
    data = dataset_for(model, manifest, observer)
    scoring = Scoring(data, scorer)
    scoring.score(np.arange(len(data.recordings)))
    _rescore_long_speech(model, data, scoring)
    strata = merge_strata(count_ages(data.recordings))
    tallies = scoring.tallies([scorer.fusion], strata, folds=np.zeros_like(data.folds))
    totals = Totals(tallies, strata, study.diagnoses, float(scorer.fusion.prior))
    report = assemble_report(
        totals,
        scorer,
        model.cohort,
        sites={SITE: own_figures(totals)},
        synthetic=model.synthetic or manifest.synthetic,
        folds=None,
    )
    return report.model_copy(update={"training_data": _is_training_data(data, scorer)})


def dataset_for(model: Model, manifest: Manifest, observer: Observer) -> Dataset:
    """The recordings that a finished model can score."""
    study, extractor = model.study, model.extractor
    entries, excluded = Snapshot(manifest, study, observer).extract(extractor)
    data = Dataset(entries, excluded, extractor, study, model.cohort)
    if not data.recordings:
        counts = data.excluded.recordings
        reasons = ", ".join(f"{count} for {reason}" for reason, count in counts.items())
        raise CohortError(
            f"{manifest.path}: the model can score none of the recordings ({reasons}).\n"
            f"It needs {' or '.join(model.cohort.tasks)} with a band of {model.cohort.band} Hz. "
            "For narrower recordings, train a model with their band under [features]."
        )
    return data


def _rescore_long_speech(model: Model, data: Dataset, scoring: Scoring) -> None:
    """In pieces, as `predict` scores it."""
    for row, entry in enumerate(data.entries):
        if TASKS[data.tasks[row]] == "speech" and is_long(model, entry.heard.quality.duration):
            prepared = load_prepared(entry, data.extractor.settings)
            pieces = extract_pieces(model, prepared, "speech")
            scoring.keep(np.array([row]), evidence_of(model, entry.recording, pieces, "speech"))


def as_manifest(manifest: Manifest | Path | str) -> Manifest:
    return manifest if isinstance(manifest, Manifest) else read_manifest(manifest)


def _is_training_data(data: Dataset, scorer: Scorer) -> bool:
    """Part of it, if it was trained on here; elsewhere only the whole, by its feature means."""
    if not training_sounds(scorer.fusion).isdisjoint(data.sounds):
        return True
    tasks = torch.from_numpy(data.tasks).to(scorer.head.weights.device)
    scaled = scorer.scaling.summaries(data.summaries.to(tasks.device), tasks)
    # Other hardware shifts the half of the features that it may compute in bfloat16.
    return bool(scaled.mean(0).abs().quantile(0.25) < 4e-4)
