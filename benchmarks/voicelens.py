"""Tables 1 to 3 of VoiceLens (Bhattacharjee and Xu) on a manifest, beside the published figures.

    python benchmarks/voicelens.py MANIFEST [--encoder NAME] [--encoder-file FILE]

Every figure is out of fold and per visit, over the preset's ten folds of speakers.
"""

import argparse
import timeit
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from tables import print_table

import voicefed
from voicefed.evaluation.tallies import number_visits
from voicefed.federation.requests import Network
from voicefed.manifest.recording import Manifest
from voicefed.models.model import Model
from voicefed.progress import unobserved
from voicefed.site.dataset import Dataset
from voicefed.site.snapshot import Snapshot
from voicefed.study import parse_study
from voicefed.training.run import Result

VIEWS = ("ssc", "fbank", "mfcc")
BASELINES = {
    "Naive Bayes": GaussianNB(),
    "SVM": SVC(class_weight="balanced"),
    "Decision tree": DecisionTreeClassifier(class_weight="balanced", random_state=0),
    "Random forest": RandomForestClassifier(class_weight="balanced", random_state=0),
    "Dense network": MLPClassifier((256, 256, 128), early_stopping=True, random_state=0),
}

# Published F1 and accuracy in percent: the five baselines and then the LSTM, by view.
TABLE_1 = {
    "ssc": [(89.88, 88.8), (86.8, 88.0), (82.7, 83.1), (87.8, 94.8), (85.0, 88.0), (88.0, 94.9)],
    "fbank": [(90.5, 92.1), (90.6, 95.2), (90.0, 94.5), (90.9, 95.9), (95.0, 94.6), (95.0, 95.7)],
    "mfcc": [(89.9, 95.4), (89.8, 95.4), (86.5, 94.4), (91.1, 95.6), (93.5, 94.0), (98.1, 97.5)],
}
# VGGish alone and then beside each of VIEWS, by the number of diseases.
TABLE_2 = {
    2: [(92.2, 88.5), (87.2, 88.1), (92.6, 90.2), (94.5, 94.3)],
    3: [(88.8, 89.6), (90.9, 87.2), (84.5, 83.1), (90.9, 91.1)],
    4: [(85.43, 85.1), (70.2, 72.5), (74.2, 75.8), (87.6, 87.4)],
    5: [(82.5, 80.71), (56.4, 56.0), (63.6, 65.9), (83.2, 83.1)],
    6: [(80.75, 79.45), (60.3, 63.2), (61.7, 63.1), (82.2, 81.6)],
}
TABLE_3 = {0: 5.89, 2: 9.6, 3: 13.4, 4: 15.7, 5: 19.5, 6: 18.7}  # microseconds, by diseases
SCORES = ("F1", "Accuracy", "Published F1", "Published accuracy")


def train(manifest: Manifest, **settings: Any) -> Result:
    return voicefed.train(manifest, parse_study({"preset": "voicelens", **settings}))


def dataset(manifest: Manifest, model: Model) -> Dataset:
    """The recordings, features and folds that the model was trained with."""
    extractor = model.extractor
    extracted = Snapshot(manifest, model.study, unobserved).extract(extractor)
    return Dataset(*extracted, extractor, model.study, model.cohort)


def percent(measured: Sequence[float | None], published: Sequence[float]) -> list[str]:
    ours = ["-" if each is None else f"{100 * each:.1f}" for each in measured]
    return ours + [f"{each:g}" for each in published]


def baseline(data: Dataset, estimator: Any) -> tuple[float, float]:
    """F1 and accuracy from each recording's mean step, with a model for each task."""
    means = np.stack([data.steps(row).float().mean(0) for row in range(len(data.tasks))])
    margins, pipeline = np.zeros(len(means)), make_pipeline(StandardScaler(), estimator)
    method = "decision_function" if isinstance(estimator, SVC) else "predict_proba"
    for task in np.unique(data.tasks):
        rows = data.tasks == task
        folds = PredefinedSplit(data.folds[rows])
        found = cross_val_predict(pipeline, means[rows], data.labels[rows], cv=folds, method=method)
        margins[rows] = found if found.ndim == 1 else found[:, 1] - 0.5
    visits, firsts = number_visits(data.recordings)
    truth, flagged = data.labels[firsts], np.bincount(visits, margins) > 0
    return f1_score(truth, flagged), accuracy_score(truth, flagged)


def screening_rows(manifest: Manifest, timed: dict[int, Model]) -> Iterator[list[str]]:
    for view in VIEWS:
        result = train(manifest, classes=[], features={"views": [view], "encoder": "none"})
        data, lstm = dataset(manifest, result.model), result.report.screening
        scores = {name: baseline(data, estimator) for name, estimator in BASELINES.items()}
        rows = zip(
            (scores | {"LSTM": (lstm.f1, lstm.accuracy)}).items(), TABLE_1[view], strict=True
        )
        yield from ([view, name, *percent(ours, theirs)] for (name, ours), theirs in rows)
        timed[0] = result.model


def diagnosis_rows(
    manifest: Manifest, encoder: str, file: Path | None, timed: dict[int, Model]
) -> Iterator[list[str]]:
    """The classifier alone, as in the paper, on vowels of the commonest diseases."""
    vowels = [each for each in manifest.recordings if each.task != "speech"]
    counts = Counter(each.diagnoses for each in vowels if len(each.diagnoses) == 1)
    for diseases in (count for count in TABLE_2 if count <= len(counts)):
        classes = [names for names, _ in counts.most_common(diseases)]
        rows = tuple(r for r in vowels if r.label == "healthy" or r.diagnoses in classes)
        for view, published in zip((None, *VIEWS), TABLE_2[diseases], strict=True):
            result = train(
                replace(manifest, recordings=rows),
                classes=[name for (name,) in classes],
                encoder_file=file,
                features={"views": [view] if view else [], "encoder": encoder},
                screener={"rounds": 0},
            )
            found = result.report.diagnosis
            assert found is not None
            scores = percent((found.f1, found.accuracy), published)
            yield [str(diseases), f"{encoder} and {view}" if view else encoder, *scores]
            timed[diseases] = result.model


@torch.no_grad()
def microseconds(manifest: Manifest, model: Model) -> float:
    """Per recording, from features in memory, in batches."""
    data, scorer = dataset(manifest, model), model.scorer.to_device(torch.device("cpu")).eval()
    network: Network = "classifier" if model.study.diagnoses else "screener"
    batches = [each for _, each in data.whole_batches(np.arange(len(data.tasks)), steps=True)]
    seconds = timeit.repeat(lambda: [scorer.logits(network, each) for each in batches], number=1)
    return 1e6 * min(seconds) / len(data.tasks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--encoder", default="vggish")
    parser.add_argument("--encoder-file", type=Path)
    options = parser.parse_args()
    manifest = voicefed.read_manifest(options.manifest)
    timed: dict[int, Model] = {}  # the last of each table's rows, which is MFCC's

    print("Table 1: screening\n")
    print_table(["View", "Method", *SCORES], screening_rows(manifest, timed))
    print(f"Table 2: diagnosis with {options.encoder}; the paper's encoder is vggish\n")
    rows = diagnosis_rows(manifest, options.encoder, options.encoder_file, timed)
    print_table(["Diseases", "Views", *SCORES], rows)
    print("Table 3: microseconds per decision\n")
    print_table(
        ["Diseases", "Measured", "Published"],
        (
            [str(count or "screening"), f"{microseconds(manifest, model):.1f}", str(TABLE_3[count])]
            for count, model in timed.items()
        ),
    )


if __name__ == "__main__":
    main()
