import json
import zlib
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

import voicefed
from voicefed.errors import StudyError
from voicefed.federation.layouts import train_layout
from voicefed.federation.local import LocalFederation
from voicefed.federation.requests import Cohort, Train
from voicefed.models.scorer import Scorer
from voicefed.site.dataset import Dataset
from voicefed.site.site import Site
from voicefed.site.trainer import Trainer
from voicefed.training.fitting import fit_models
from voicefed.training.networks import Learner
from voicefed.training.resolution import resolve

COHORT = Cohort(band=8000, tasks=("vowel", "speech"), diagnosis_tasks=("vowel", "speech"))


def fit(manifests, study):
    resolved = resolve(study).study
    sites = {str(index): Site(each, resolved) for index, each in enumerate(manifests)}
    return fit_models(LocalFederation(sites), resolved, COHORT, lambda _: None)[0]


def dataset(manifest, study):
    resolved = resolve(study).study
    return Dataset(*Site(manifest, resolved)._extract(8000), resolved, COHORT)


def uneven(recording):
    """Ten sites of very unequal size, of which four have one label only."""
    draw = zlib.crc32(recording.speaker_id.encode()) % 16
    return f"{recording.label}-{draw % 2}" if draw < 5 else min(draw, 10)


def test_heads_equal_scikit_learns_ridge_on_the_training_folds(corpus, pooled, quick_study):
    study = quick_study()
    scorers, data = fit(corpus[:2], study), dataset(pooled, study)
    for fold, task in [(0, 0), (2, 1), (3, 0)]:
        rows = (data.folds != fold) & (data.tasks == task)
        scaled = StandardScaler().fit_transform(data.summaries[rows].double())
        ours = scorers[fold].head.weights[task].numpy()
        for truth, targets, columns, factor in (
            (data.labels[rows], 2 * data.labels[rows, None] - 1, ours[:, :1], 1),
            (data.classes[rows], np.eye(4)[data.classes[rows]], ours[:, 1:], 0.5),
        ):
            weights = len(truth) / (truth.max() + 1) / np.bincount(truth)[truth]
            penalty = factor * scaled.shape[1]
            design = np.c_[scaled, np.full(len(scaled), penalty**0.5)]  # a bias with a penalty of 1
            ridge = Ridge(penalty, fit_intercept=False).fit(design, targets, weights)
            predicted = scaled @ columns[:-1] + columns[-1]
            np.testing.assert_allclose(predicted.squeeze(), ridge.predict(design), atol=3e-3)


def test_weight_averaging_equals_flowers_fedavg(corpus, quick_study):
    from flwr.app import ArrayRecord, MetricRecord, RecordDict
    from flwr.serverapp.strategy.strategy_utils import aggregate_arrayrecords

    manifests = [corpus[0], replace(corpus[1], recordings=corpus[1].recordings[:14])]
    scorer = fit(manifests, quick_study())[-1]
    start = scorer.flatten(["screener"])
    layout = train_layout(1, len(start))
    request = Train(
        length=layout.length,
        cohort=COHORT,
        network="screener",
        round=5,
        learn=True,
        folds=(3,),
        values=scorer.flatten(["scaling", "screener"]),
    )
    sites = {str(index): Site(each, scorer.study) for index, each in enumerate(manifests)}
    replies = []
    for site, manifest in zip(sites.values(), manifests, strict=True):
        with patch.object(Trainer, "train", autospec=True, side_effect=Trainer.train) as train:
            site.sum(request)
        local = train.call_args.args[0].scorer.flatten(["screener"])
        count = MetricRecord({"num-examples": len(manifest.recordings)})
        replies.append(RecordDict({"arrays": ArrayRecord([local]), "metrics": count}))
    (expected,) = aggregate_arrayrecords(replies, "num-examples").to_numpy_ndarrays()

    total = layout.unpack(LocalFederation(sites).sum(request))
    Learner(scorer, "screener").step(total["change"][0] / total["share"][0])
    assert abs(expected - start).max() > 1e-3
    np.testing.assert_allclose(scorer.flatten(["screener"]), expected, atol=1e-6)


@pytest.mark.parametrize("strategy", ["fedavgm", "fedadam"])
def test_server_optimisers_follow_their_published_updates(quick_study, strategy):
    settings = {"strategy": strategy, "server_momentum": 0.9, "server_learning_rate": 0.1}
    scorer = Scorer(resolve(quick_study(training=settings)).study, 8000)
    learner, expected = Learner(scorer, "screener"), scorer.flatten(["screener"]).astype(float)
    first = second = 0
    for step, change in enumerate(np.random.default_rng(0).normal(0, 0.01, (3, len(expected))), 1):
        learner.step(change)
        first, second = 0.9 * first + change, 0.99 * second + 0.01 * change**2
        scale = np.sqrt(second / (1 - 0.99**step)) + 1e-3
        expected += 0.1 * (
            first if strategy == "fedavgm" else 0.1 * first / (1 - 0.9**step) / scale
        )
    np.testing.assert_allclose(scorer.flatten(["screener"]), expected, atol=1e-5)


@pytest.mark.parametrize(("allowed", "supported"), [(True, True), (True, False), (False, True)])
def test_only_training_is_in_reduced_precision(corpus, quick_study, allowed, supported):
    seen = set()

    def note(module, _, output):
        if isinstance(module, torch.nn.Linear):
            seen.add((module.training, output.dtype))

    study = quick_study(classes=[], training={"reduced_precision": allowed})
    with (
        patch("voicefed.site.trainer.gains_from_bfloat16", lambda device: supported),
        torch.nn.modules.module.register_module_forward_hook(note),
    ):
        fit(corpus[:1], study)
    trained_in = torch.bfloat16 if allowed and supported else torch.float32
    assert seen == {(True, trained_in), (False, torch.float32)}


def test_fedprox_holds_a_site_near_the_global_weights(corpus, quick_study):
    def screener(**training):
        study = quick_study(classes=[], training={"local_epochs": 5, **training})
        return fit(corpus[:1], study)[-1].flatten(["screener"])

    start = screener(server_learning_rate=1e-12)
    free, held = screener(), screener(strategy="fedprox", proximal_mu=10)
    np.testing.assert_array_equal(screener(strategy="fedprox", proximal_mu=0), free)
    assert np.linalg.norm(held - start) < 0.3 * np.linalg.norm(free - start)


def test_nothing_of_a_fold_reaches_the_components_that_score_it(pooled, quick_study):
    study = quick_study()
    folds = dataset(pooled, study).folds
    flipped = tuple(
        replace(each, label="healthy", diagnoses=(), age=99) if fold == 0 else each
        for each, fold in zip(pooled.recordings, folds, strict=True)
    )
    parts = ["scaling", "head", "age_sex", "screener", "classifier"]
    before, after = fit([pooled], study), fit([replace(pooled, recordings=flipped)], study)
    np.testing.assert_allclose(before[0].flatten(parts), after[0].flatten(parts), atol=1e-6)
    assert abs(before[1].flatten(["head"]) - after[1].flatten(["head"])).max() > 0.01


def test_a_speaker_has_one_fold(pooled, quick_study):
    folds = dataset(pooled, quick_study()).folds
    pairs = {(each.speaker_id, fold) for each, fold in zip(pooled.recordings, folds, strict=True)}
    assert len(pairs) == len({each.speaker_id for each in pooled.recordings}) == 80
    assert set(folds) == {0, 1, 2}


def test_uneven_sites_give_the_pooled_heads_and_no_nan(pooled, quick_study, federate, trained):
    result = federate(pooled, quick_study(), uneven)
    report = json.loads(result.files()["report.json"], parse_constant=pytest.fail)
    assert len(report["sites"]) == 10
    one_label = report["sites"]["healthy-0"]["screening"]
    assert (one_label["auc"], one_label["sensitivity"], one_label["uar"]) == (None, None, None)
    assert one_label["specificity"] is not None
    assert all(each.isfinite().all() for each in result.model.scorer.state_dict().values())

    ours, theirs = (each.report.components["head"].screening for each in (result, trained))
    assert ours.confusion == theirs.confusion
    assert ours.auc == pytest.approx(theirs.auc, abs=1e-3)
    assert ours.intervals["auc"] == pytest.approx(theirs.intervals["auc"], abs=3e-3)
    matrices = [site.screening.confusion for site in result.report.sites.values()]
    assert np.sum(matrices, axis=0).tolist() == result.report.screening.confusion


def test_a_site_alone_is_what_it_would_get_by_itself(corpus, pooled, quick_study, federate):
    own = set(corpus[0].recordings)
    site = federate(pooled, quick_study(classes=[]), lambda each: each in own).report.sites["True"]
    by_itself = voicefed.train(corpus[0], quick_study(classes=[])).report.components["head"]
    assert site.alone.screening.auc == pytest.approx(by_itself.screening.auc, abs=1e-3)
    assert site.alone.screening.auc != site.head.screening.auc


def test_the_same_seed_gives_the_same_files(pooled, quick_study, trained):
    torch.manual_seed(123)
    assert voicefed.train(pooled, quick_study()).files() == trained.files()
    other = voicefed.train(pooled, quick_study(seed=1))
    assert other.report.screening.auc != trained.report.screening.auc


def test_early_stopping_ends_training_and_keeps_the_best_weights(pooled, quick_study):
    settings = {"rounds": 200, "learning_rate": 0.05, "input_dropout": 0}
    study = quick_study(classes=[], screener=settings, training={"patience": 2})
    curves = voicefed.train(pooled, study).report.curves
    assert 3 <= len(curves) < 50
    assert all("validation_loss" in point.metrics for point in curves)

    scorer = Scorer(resolve(study).study, 8000)
    learner = Learner(scorer, "screener")
    start = scorer.flatten(["screener"])
    for loss in (0.9, 0.5, 0.6, 0.7):
        assert not learner.stopped
        learner.judge(loss)
        learner.step(np.ones(len(start)))
    learner.finish()
    assert learner.stopped
    np.testing.assert_allclose(scorer.flatten(["screener"]), start + 1, atol=1e-6)


def test_a_start_model_reaches_the_folds_only_if_it_never_heard_them(
    corpus, quick_study, trained, tmp_path
):
    trained.save(tmp_path)
    start, few = str(tmp_path), corpus[2]
    cold = voicefed.train(few, quick_study(seed=1))
    warm = voicefed.train(few, quick_study(seed=1, start_from=start))
    assert warm.report.screening == cold.report.screening
    assert warm.report.study_hash != cold.report.study_hash

    def distance(result):
        ours, theirs = (each.model.scorer.flatten(["screener"]) for each in (result, trained))
        return np.linalg.norm(ours - theirs)

    assert distance(warm) < 0.1 * distance(cold)
    unseen = voicefed.train(
        few, quick_study(seed=1, start_from=start, training={"start_unseen": True})
    )
    assert unseen.report.screening.auc != cold.report.screening.auc
    with pytest.raises(StudyError, match="its classes is"):
        voicefed.train(few, quick_study(start_from=start, classes=["rough"]))


@pytest.mark.parametrize(
    "features",
    [{"views": ["ssc"], "encoder": "none"}, {"views": [], "encoder": "whisper-tiny"}],
)
def test_the_papers_preset_runs_with_any_view_or_encoder_alone(corpus, quick_study, features):
    study = quick_study(preset="voicelens", features=features | {"band": 8000})
    report = voicefed.train(corpus[0], study).report
    assert report.screening.confusion == report.components["networks"].screening.confusion
    assert report.counts.excluded["age"] + report.counts.recordings == 80
