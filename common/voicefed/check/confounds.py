"""Facts other than the voice that tell the label, and that a model could learn in its place."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

import numpy as np

from voicefed.check.listening import Heard
from voicefed.evaluation import histograms
from voicefed.manifest.problems import Problem
from voicefed.manifest.recording import Recording
from voicefed.units import LABELS, Floats, Integers, Label

T = TypeVar("T", int, str)

WEAKEST = 0.6  # AUC
CHANCE = 0.005  # for each of six factors, so at most 3 in 100 clean manifests get a false alarm
SHUFFLES = 10_000
MOST_VALUES = 128  # of one factor; more cannot be told from an id


@dataclass(frozen=True)
class Strength:
    auc: float  # from the factor alone; 0.5 is none
    chance: float  # the share of shuffled labels that reach it


def strength(pairs: Iterable[tuple[T, Label]], *, ordered: bool) -> Strength:
    """How well a factor tells the label, from one (value, label) pair per speaker.

    Values without an order are ranked by their share of patients. That flatters small samples,
    and it flatters the shuffles equally.
    """
    counts = Counter(pairs)
    values = sorted({value for value, _ in counts})
    controls, patients = (
        np.array([counts[value, label] for value in values], np.int64) for label in LABELS
    )
    if not (controls.any() and patients.any() and 1 < len(values) <= MOST_VALUES):
        return Strength(0.5, 1.0)
    totals = controls + patients
    # Shuffling the labels deals the patients over the values, so only counts are drawn.
    shuffled = np.random.default_rng(0).multivariate_hypergeometric(
        totals, int(patients.sum()), SHUFFLES
    )
    aucs = _aucs(np.vstack([patients, shuffled]), totals, ordered)
    return Strength(float(aucs[0]), float(np.mean(aucs >= aucs[0] - 1e-12)))


def _aucs(patients: Integers, totals: Integers, ordered: bool) -> Floats:
    """`patients` is (labellings, values); a tie counts half."""
    controls = totals - patients
    if not ordered:
        order = np.argsort(patients / totals, axis=1)
        patients, controls = (np.take_along_axis(part, order, 1) for part in (patients, controls))
    aucs = histograms.auc(np.stack([controls, patients], axis=1, dtype=float))
    return np.asarray(np.maximum(aucs, 1 - aucs))


def confounds(recordings: Sequence[Recording], heard: Sequence[Heard]) -> Iterator[Problem]:
    visits = _first_visits(recordings)
    ages = [
        (int(known[0]), label)
        for label, visit in visits
        if (known := [one.age for one in visit if one.age is not None])
    ]
    if (auc := _alarming(ages, ordered=True)) is not None:
        healthy, ill = (median(age for age, of in ages if of == label) for label in LABELS)
        yield _warning(
            "age",
            auc,
            f"the median is {healthy:g} in healthy and {ill:g} in pathological speakers",
            "Judge the model by matched_auc, and add controls of the patients' ages.",
        )

    def fact(values: Mapping[int, str]) -> list[tuple[str, Label]]:
        found = ((sorted({values.get(one.row, "") for one in v} - {""}), of) for of, v in visits)
        return [(" + ".join(known), label) for known, label in found if known]

    equipment = "Record patients and controls with the same equipment."
    factors: list[tuple[str, dict[int, str], str]] = [
        (
            "sex",
            {one.row: one.sex or "" for one in recordings},
            "Judge the model by matched_auc, and balance the groups.",
        ),
        (
            "task",
            {one.row: one.task or "" for one in recordings},
            "Record the same tasks in both groups, or set inclusion.tasks in the study.",
        ),
        ("sample rate", {one.recording.row: f"{one.rate} Hz" for one in heard}, equipment),
        ("bandwidth", {one.recording.row: _band(one) for one in heard}, equipment),
        ("lossy coding", {one.recording.row: _coding(one) for one in heard}, equipment),
    ]
    for name, values, advice in factors:
        pairs = fact(values)
        if (auc := _alarming(pairs, ordered=False)) is not None:
            yield _warning(name, auc, _shares(pairs), advice)


def _band(heard: Heard) -> str:
    return f"{heard.quality.bandwidth} Hz"


def _coding(heard: Heard) -> str:
    return "lossy" if heard.quality.lossy else "lossless"


def _first_visits(recordings: Sequence[Recording]) -> list[tuple[Label, list[Recording]]]:
    """One visit per speaker: a patient who returns twenty times is still one piece of evidence."""
    visits: dict[str, tuple[Label, list[Recording]]] = {}
    for recording in recordings:
        if recording.speaker_id is not None and recording.label is not None:
            label, visit = visits.setdefault(recording.speaker_id, (recording.label, []))
            if not visit or (recording.visit_id, recording.label) == (visit[0].visit_id, label):
                visit.append(recording)
    return list(visits.values())


def _alarming(pairs: Sequence[tuple[T, Label]], *, ordered: bool) -> float | None:
    found = strength(pairs, ordered=ordered)
    return found.auc if found.auc >= WEAKEST and found.chance <= CHANCE else None


def _shares(pairs: Sequence[tuple[str, Label]]) -> str:
    counts, totals = Counter(pairs), Counter(value for value, _ in pairs)
    return "pathological speakers are " + ", ".join(
        f"{counts[value, 'pathological']:,} of {total:,} with {value}"
        for value, total in sorted(totals.most_common(5))
    )


def _warning(factor: str, auc: float, evidence: str, advice: str) -> Problem:
    message = (
        f"confound: {factor} alone predicts the label with AUC {auc:.2f}; {evidence}. {advice}"
    )
    return Problem(None, message, "warning")
