"""A site's counts and feature moments."""

from collections.abc import Sequence

import numpy as np

from voicefed.evaluation.strata import count_ages
from voicefed.evaluation.tallies import EXCLUSIONS
from voicefed.federation.layouts import census_layout, moments_layout
from voicefed.models.scorer import Scorer
from voicefed.site.dataset import Dataset, class_of
from voicefed.site.hearing import Entry
from voicefed.site.inclusion import Excluded
from voicefed.study import Study
from voicefed.units import LABELS, TASKS, Floats, Task


def count_speakers(
    entries: Sequence[tuple[Entry, Task]], excluded: Excluded, study: Study
) -> Floats:
    layout = census_layout(study)
    counts, seen = layout.zeros(), set()
    for entry, task in entries:
        recording = entry.recording
        label, diagnosis = LABELS.index(recording.label or "healthy"), class_of(recording, study)
        for name, column in (("labels", label), ("diagnoses", diagnosis - 1)):
            key = (name, column, task, recording.speaker_id)
            if column >= 0 and task in study.inclusion.tasks and key not in seen:
                seen.add(key)
                counts[name][TASKS.index(task), column] += 1
    counts["excluded"][:] = [excluded.recordings[reason] for reason in EXCLUSIONS]
    return layout.pack(counts)


def sum_moments(data: Dataset, scorer: Scorer) -> Floats:
    layout = moments_layout(scorer)
    sums = layout.zeros()
    for row, cell in enumerate(zip(data.folds, data.tasks, strict=True)):
        summary = data.summaries[row].double().numpy()
        steps = data.steps(row).double().numpy()
        age_sex = data.age_sex[row].double().numpy()
        sums["summary"][cell] += (summary, summary**2)
        sums["steps"][cell] += (steps.mean(0), (steps**2).mean(0))  # each recording counts once
        for name, column in (("labels", data.labels[row]), ("classes", data.classes[row])):
            if column >= 0:
                sums[name][(*cell, column)] += 1
                sums[f"age_sex_{name}"][cell[0], column] += np.outer(age_sex, age_sex)
    sums["ages"] = count_ages(data.recordings)
    return layout.pack(sums)
