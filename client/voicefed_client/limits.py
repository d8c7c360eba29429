"""The requests that a study implies: each kind's sizes, and how many different ones there are.

A new kind of request needs an entry in `RULES`, and a new network one in `network_rounds`.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from voicefed.bands import BANDS, WIDEST_DEFAULT
from voicefed.cohort_statistics.sums import statistics_layout
from voicefed.evaluation.strata import ANY_SEX, OLDEST, UNKNOWN_AGE
from voicefed.evaluation.tallies import tallies_layout
from voicefed.federation import layouts, requests
from voicefed.federation.requests import EachRequest, Stratum, Summed, SumRequest
from voicefed.models.scorer import COMPONENTS, Part, Scorer, part_of
from voicefed.study import ResolvedStudy, network_rounds
from voicefed.training.head import MAX_STEPS
from voicefed.units import TASKS
from voicefed_client.refusals import OutsideStudyError


class Allowed(NamedTuple):
    length: int | None  # of the answer
    values: int = 0  # that come with the request
    place: str = ""  # tells apart the rounds of one kind
    budget: int = 1  # different requests in that place


class Limits:
    def __init__(self, study: ResolvedStudy) -> None:
        self.study = study
        self.folds, self.models = study.evaluation.folds, study.evaluation.folds + 1

    def check(self, request: SumRequest | EachRequest) -> tuple[Allowed, dict[str, str]]:
        """The request's place in the run, and what it settles for the rest of the run."""
        _require(request.kind in RULES, f"no study has {request.kind} requests")
        choices = self._choices(request)
        allowed = RULES[request.kind](self, request)
        length = request.length if isinstance(request, Summed) else None
        _require(length == allowed.length, f"{request.kind} asks for the wrong length")
        _require(len(request.values) == allowed.values, f"{request.kind} has the wrong size")
        _require(np.isfinite(request.values).all(), f"{request.kind} has non-finite values")
        return allowed, choices

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.study, BANDS[0])  # no size depends on the band

    def size(self, *parts: Part) -> int:
        return sum(tensor.numel() for tensor in self.scorer.tensors(parts))

    @property
    def scoring(self) -> int:
        return self.folds * self.size(*COMPONENTS) + self.models * self.size("fusion")

    def _choices(self, request: SumRequest | EachRequest) -> dict[str, str]:
        if isinstance(request, requests.Survey):
            return {}
        study, choices = self.study, {}
        if isinstance(request, requests.Census):
            band = request.band
        else:
            cohort = request.cohort
            band, choices["cohort"] = cohort.band, cohort.model_dump_json()
            _require(
                cohort.tasks
                and _some_of(
                    cohort.tasks, [each for each in TASKS if each in study.inclusion.tasks]
                )
                and _some_of(cohort.diagnosis_tasks, cohort.tasks)
                and bool(cohort.diagnosis_tasks) == bool(study.diagnoses),
                "its tasks are not the study's",
            )
        defaults = [each for each in BANDS if each <= WIDEST_DEFAULT]
        bands = [study.features.band] if study.features.band else defaults
        _require(band in bands, f"the study has no band of {band} Hz")
        return choices | {"band": str(band)}


def _head_gradient(limits: Limits, request: requests.HeadGradient) -> Allowed:
    length = limits.models * limits.scorer.head.weights.numel()
    values = limits.models * limits.size("scaling") + length
    if request.targets:
        return Allowed(length, values, "with targets")
    return Allowed(length, values, budget=MAX_STEPS)


def _train(limits: Limits, request: requests.Train) -> Allowed:
    rounds, folds = network_rounds(limits.study).get(request.network, 0), request.folds
    _require(
        rounds and request.round <= rounds and request.learn == (request.round < rounds),
        f"the study gives the {request.network} {rounds} rounds",
    )
    may_stop = limits.study.training.patience is not None
    _require(
        folds
        and _some_of(folds, range(limits.models))
        and (may_stop or len(folds) == limits.models),
        "its folds are not the study's",
    )
    part = part_of(request.network)
    length = layouts.train_layout(len(folds), limits.size(part) * request.learn).length
    place = f"{request.network} round {request.round}"
    return Allowed(length, len(folds) * limits.size("scaling", part), place)


def _tallies(limits: Limits, request: requests.Tallies) -> Allowed:
    _require(_are_merged_years(request.strata), "its age and sex groups are not the protocol's")
    return Allowed(
        tallies_layout(len(request.strata), limits.scorer.classes).length, limits.scoring
    )


def _statistics(limits: Limits, _: requests.Statistics) -> Allowed:
    _require(limits.study.evaluation.cohort_statistics, "the study has no cohort statistics")
    return Allowed(statistics_layout(limits.study).length)


def _own_figures(limits: Limits, request: requests.OwnFigures) -> Allowed:
    left_out = limits.study.evaluation.leave_one_site_out
    _require(not (request.alone and left_out), "a site that is left out has no folds of its own")
    return Allowed(None, limits.scoring)


RULES: dict[str, Callable[[Limits, Any], Allowed]] = {
    "survey": lambda limits, _: Allowed(layouts.SURVEY.length),
    "census": lambda limits, _: Allowed(layouts.census_layout(limits.study).length),
    "moments": lambda limits, _: Allowed(layouts.moments_layout(limits.scorer).length),
    "head_gradient": _head_gradient,
    "train": _train,
    "evidence_moments": lambda limits, _: Allowed(
        layouts.evidence_layout(limits.scorer).length, limits.folds * limits.size(*COMPONENTS)
    ),
    "fused_scores": lambda limits, _: Allowed(
        layouts.fused_layout(limits.study).length, limits.scoring
    ),
    "statistics": _statistics,
    "tallies": _tallies,
    "own_figures": _own_figures,
}


def _are_merged_years(strata: Sequence[Stratum]) -> bool:
    """As `merge_strata` makes them: a sex has none, or they cover every age, each once."""
    keys = [(ANY_SEX.index(each.sex), each.youngest) for each in strata]
    if any(first >= second for first, second in pairwise(keys)):
        return False
    for sex in ANY_SEX:
        unknown = Stratum(sex=sex, youngest=UNKNOWN_AGE, oldest=UNKNOWN_AGE, age=None)
        start = 0
        for each in (each for each in strata if each.sex == sex and each != unknown):
            if each.age is None or not start == each.youngest <= each.age <= each.oldest:
                return False
            start = each.oldest + 1
        if start not in (0, OLDEST + 1):
            return False
    return True


def _some_of(chosen: Sequence[object], known: Sequence[object]) -> bool:
    """Each once, and in their order."""
    return list(chosen) == [each for each in known if each in chosen]


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise OutsideStudyError(otherwise)
