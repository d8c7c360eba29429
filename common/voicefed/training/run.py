"""A whole run, for any federation: settle the cohort, fit, evaluate out of fold, and report."""

from dataclasses import dataclass
from pathlib import Path

from voicefed.cohort_statistics.assembly import assemble_statistics
from voicefed.cohort_statistics.protection import rounds_a_row
from voicefed.disclosure.model import forget_counts
from voicefed.disclosure.whole import protect_report, strictest_rules
from voicefed.evaluation.assembly import assemble_report
from voicefed.evaluation.card import write_card
from voicefed.evaluation.figures import Totals
from voicefed.evaluation.holders import Holders
from voicefed.evaluation.report import Report
from voicefed.federation.interface import Federation
from voicefed.models.model import Model
from voicefed.models.scorer import Scorer
from voicefed.progress import Observer, unobserved
from voicefed.results import CARD, MODEL, REPORT, write_results
from voicefed.training.cohort import settle_cohort
from voicefed.training.evaluating import Findings, evaluate_folds
from voicefed.training.fitting import fit_models
from voicefed.training.resolution import StudyInputs


@dataclass(frozen=True)
class Result:
    model: Model
    report: Report

    def files(self) -> dict[str, bytes]:
        return {
            MODEL: self.model.to_bytes(),
            REPORT: self.report.model_dump_json(indent=2).encode(),
            CARD: write_card(self.report, self.model.study).encode(),
        }

    def save(self, out: Path | str) -> None:
        write_results(self.files(), Path(out))


def run_study(
    federation: Federation,
    inputs: StudyInputs,
    observer: Observer = unobserved,
    *,
    exact: bool = False,
) -> Result:
    """With several sites the result keeps their small counts hidden, unless `exact` is asked."""
    study, start = inputs.study, inputs.start
    cohort, synthetic = settle_cohort(federation, study, observer)
    synthetic = synthetic or (start is not None and start.synthetic)
    scorers, strata, curves = fit_models(
        federation, study, cohort, observer, None if start is None else start.scorer
    )
    found, final = evaluate_folds(federation, scorers, cohort, strata, observer), scorers[-1]
    report = assemble_report(
        Totals(found.tallies, strata, study.diagnoses, float(final.fusion.prior)),
        final,
        cohort,
        sites=found.sites,
        synthetic=synthetic,
        folds=study.evaluation.folds,
        curves=curves,
    )
    report = _publish(report, final, found, exact=exact or len(federation.sites) == 1)
    model = Model(
        final, cohort, inputs.encoder, synthetic, report.beats_chance, found.speech_length
    )
    return Result(model, report)


def _publish(report: Report, final: Scorer, found: Findings, *, exact: bool) -> Report:
    """Take small counts out of the report and the model, and add the cohort's statistics."""
    rules = None if exact else strictest_rules(found.sites.values())
    if not exact:
        report = protect_report(report, Holders.of(found.tallies))
        forget_counts(final, report.screening)
        report.threshold = final.fusion.threshold_probability
    if found.measures is not None:
        report.statistics = assemble_statistics(
            found.measures, final.study.diagnoses, rules, rounded=rounds_a_row(report)
        )
    return report
