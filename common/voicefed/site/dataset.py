"""The recordings that a run includes at one site, as arrays and batches."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch

from voicefed.batching import by_length
from voicefed.errors import CohortError
from voicefed.evaluation.tallies import RESAMPLES
from voicefed.features.cache import FeatureCache
from voicefed.features.extractor import Extractor
from voicefed.federation.requests import Cohort
from voicefed.manifest.recording import Recording
from voicefed.models.head import AGE_SEX_WIDTH, encode_age_sex
from voicefed.models.scorer import Batch
from voicefed.site.hearing import Entry
from voicefed.site.inclusion import Excluded
from voicefed.site.spool import Spool
from voicefed.study import Study
from voicefed.units import LABELS, TASKS, Floats, Integers, Mask, Task

VALIDATION = 0.15  # share of speakers that early stopping judges by
SCORING_STEPS = 4096  # per batch


class Dataset:
    """Row `i` of every array is `recordings[i]`. Steps stay on disk until a batch needs them."""

    def __init__(
        self,
        entries: Sequence[tuple[Entry, Task]],
        excluded: Excluded,
        extractor: Extractor,
        study: Study,
        cohort: Cohort,
        position: int = 0,
    ) -> None:
        kept = [(entry, task) for entry, task in entries if task in cohort.tasks]
        self.excluded = excluded.plus(
            "task", (entry.recording for entry, task in entries if task not in cohort.tasks)
        )
        self.entries = [entry for entry, _ in kept]
        self.extractor, self._study = extractor, study

        self.recordings = recordings = [entry.recording for entry in self.entries]
        self.sounds = [entry.heard.sound for entry in self.entries]
        self.tasks = _integers(TASKS.index(task) for _, task in kept)
        self.labels = _integers(LABELS.index(each.label or "healthy") for each in recordings)
        self.classes = _integers(
            class_of(entry.recording, study) if task in cohort.diagnosis_tasks else -1
            for entry, task in kept
        )
        folds = study.evaluation.folds
        self.folds = _integers(_draw(study.seed, "fold", each) * folds for each in recordings)
        if study.evaluation.leave_one_site_out:
            self.folds[:] = position
        self.validation: Mask = np.array(
            [_draw(study.seed, "validation", each) < VALIDATION for each in recordings], bool
        ) & (study.training.patience is not None)

        self.age_sex = torch.empty(len(kept), AGE_SEX_WIDTH)
        self.summaries = torch.empty(len(kept), extractor.settings.summary_width)
        self.lengths = np.zeros(len(kept), np.int64)
        self._spool, cache = Spool(extractor.settings.step_width), FeatureCache(extractor)
        for row, entry in enumerate(self.entries):
            if (features := cache.get(entry.content)) is None:
                raise CohortError("The feature cache was cleared during the run. Start it again.")
            self._spool.append(features.steps)
            self.summaries[row], self.lengths[row] = features.summary, len(features.steps)
            self.age_sex[row] = torch.from_numpy(encode_age_sex(entry.recording))

    def steps(self, row: int) -> torch.Tensor:
        return self._spool.padded([row], [slice(None)])[0][0]

    def batch(self, rows: Integers, *, steps: Sequence[slice] | None) -> Batch:
        """`steps` gives the stretch of each recording to read; None reads none."""
        if steps is None:
            padded, lengths = torch.empty(len(rows), 0, 0), [0] * len(rows)
        else:
            padded, lengths = self._spool.padded(rows.tolist(), steps)
        tasks = torch.from_numpy(self.tasks[rows])
        return Batch(self.summaries[rows], padded, torch.tensor(lengths), tasks, self.age_sex[rows])

    def whole_batches(self, rows: Integers, *, steps: bool) -> Iterator[tuple[Integers, Batch]]:
        for positions in by_length(self.lengths[rows].tolist(), SCORING_STEPS):
            chosen = rows[positions]
            yield chosen, self.batch(chosen, steps=[slice(None)] * len(chosen) if steps else None)

    @cached_property
    def bootstrap_weights(self) -> Floats:
        """[recordings, 1 + RESAMPLES]: one, then the speaker's Poisson weights.

        They are seeded by the speaker's sound and not their id. The coordinator knows the seed,
        and could otherwise try ids until one matched the weights of a lone visit in a histogram.
        """
        sounds: dict[str | None, str] = {}
        for recording, sound in zip(self.recordings, self.sounds, strict=True):
            speaker = recording.speaker_id
            sounds[speaker] = min(sound, sounds.get(speaker, sound))
        drawn = {
            speaker: np.random.default_rng([self._study.seed, int(sound, 16)]).poisson(1, RESAMPLES)
            for speaker, sound in sounds.items()
        }
        weights = np.ones((len(self.recordings), 1 + RESAMPLES))
        for row, recording in enumerate(self.recordings):
            weights[row, 1:] = drawn[recording.speaker_id]
        return weights


def class_of(recording: Recording, study: Study) -> int:
    """0 for healthy, a diagnosis counted from 1, or -1 unless exactly one class fits."""
    if recording.label == "healthy":
        return 0 if study.diagnoses else -1
    found = [index for index, name in enumerate(study.diagnoses, 1) if name in recording.diagnoses]
    return found[0] if len(found) == 1 else -1


def _draw(seed: int, purpose: str, recording: Recording) -> float:
    """A uniform number below 1 that is the same for a speaker at any site, in any company."""
    digest = hashlib.sha256(f"{seed} {purpose} {recording.speaker_id}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def _integers(values: Iterator[float]) -> Integers:
    return np.fromiter(map(int, values), np.int64)
