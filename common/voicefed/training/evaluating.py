"""The last rounds of a run, in which the sites judge the folds' models."""

from collections.abc import Sequence
from dataclasses import dataclass

from voicefed.cohort_statistics.sums import statistics_layout
from voicefed.evaluation.report import SiteFigures
from voicefed.evaluation.tallies import tallies_layout
from voicefed.features.settings import STEPS_PER_SECOND
from voicefed.federation.interface import Federation
from voicefed.federation.layout import Arrays
from voicefed.federation.layouts import scoring_values
from voicefed.federation.requests import Cohort, OwnFigures, Statistics, Stratum, Tallies
from voicefed.models.scorer import Scorer
from voicefed.progress import Observer, Progress
from voicefed.units import Seconds

STAGE = "Evaluation"


@dataclass(frozen=True)
class Findings:
    """Exact totals, which no one may see before the disclosure rules."""

    tallies: Arrays
    measures: Arrays | None
    sites: dict[str, SiteFigures]

    @property
    def speech_length(self) -> Seconds | None:
        spoken, steps = self.tallies["speech"].round().tolist()
        return round(steps / spoken) / STEPS_PER_SECOND if spoken else None


def evaluate_folds(
    federation: Federation,
    scorers: Sequence[Scorer],
    cohort: Cohort,
    strata: tuple[Stratum, ...],
    observer: Observer,
) -> Findings:
    study, values, measures = scorers[0].study, scoring_values(scorers), None
    observer(Progress(stage=STAGE, done=0, total=2))
    if study.evaluation.cohort_statistics:
        layout = statistics_layout(study)
        measures = layout.unpack(federation.sum(Statistics(length=layout.length, cohort=cohort)))
    layout = tallies_layout(len(strata), scorers[0].classes)
    request = Tallies(length=layout.length, cohort=cohort, strata=strata, values=values)
    tallies = layout.unpack(federation.sum(request))
    observer(Progress(stage=STAGE, done=1, total=2))
    alone = len(federation.sites) > 1 and not study.evaluation.leave_one_site_out
    sites = federation.each(OwnFigures(cohort=cohort, alone=alone, values=values))
    observer(Progress(stage=STAGE, done=2, total=2))
    return Findings(tallies, measures, sites)
