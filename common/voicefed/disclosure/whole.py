"""The report of several sites: exact, but for what would give one site's small count away."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from voicefed.disclosure.audit import Phase, count_exposed
from voicefed.disclosure.estimates import DIGITS, diagnosis_from, screening_from, with_coarse
from voicefed.disclosure.own import (
    LARGE_ROW,
    blurred_exclusions,
    own_table,
    protect_site,
    scaled_counts,
    speakers_in,
    visits_per_speaker,
    without_counts,
)
from voicefed.disclosure.rules import ROUND_TO, Disclosure
from voicefed.disclosure.tables import Table, add_up
from voicefed.evaluation.holders import Holders
from voicefed.evaluation.report import Diagnosis, Figures, Report, Screening, SiteFigures
from voicefed.units import Floats

RANKINGS = ("auc", "matched_auc", "within_site_auc", "calibration_error")


def protect_report(exact: Report, holders: Holders) -> Report:
    sites = {
        name: site if site.disclosure else protect_site(site, Disclosure())
        for name, site in exact.sites.items()
    }
    rules = strictest_rules(sites.values())
    repeats = visits_per_speaker(exact.counts)

    screened, _ = _settle(_phase(exact.screening, [*sites.values()], holders.labels), count_exposed)
    table = _published(screened)
    screening, counts, gain = exact.screening, exact.counts, exact.gain_over_age_sex
    if screened.rounded:
        screening = screening_from(table, screened.rounded, repeats)
        counts = scaled_counts(counts, screening.visits, rules)
        gain = gain and (round(gain[0], DIGITS), round(gain[1], DIGITS))
    digits = DIGITS + int(np.nansum(table.shown, 1).min() >= LARGE_ROW)
    # These two count pairs within sites, or within strata that one site may hold.
    screening = with_coarse(screening, exact.screening, RANKINGS[1:3], DIGITS + 1)
    if screened.rounded:
        screening = with_coarse(screening, exact.screening, RANKINGS, digits)

    diagnosis = exact.diagnosis
    if diagnosis is not None:

        def exposed(phase: Phase) -> int:
            return count_exposed(screened, phase)

        # Exact rows of the diagnosis would add up to a rounded row of the screening.
        tied = [row for row in range(len(diagnosis.classes)) if min(row, 1) in screened.rounded]
        phase = _phase(diagnosis, [*sites.values()], holders.classes, tied)
        diagnosed, left = _settle(phase, exposed)
        if left:
            sites = {n: site.model_copy(update={"diagnosis": None}) for n, site in sites.items()}
            phase = _phase(diagnosis, [*sites.values()], holders.classes, tied)
            diagnosed, _ = _settle(phase, exposed)
        if diagnosed.rounded:
            published = _published(diagnosed)
            diagnosis = diagnosis_from(published, diagnosed.rounded, repeats, diagnosis)

    def compared(figures: Figures) -> Figures:
        """Other systems' exact rows would give the totals of the rounded ones."""
        screen = with_coarse(figures.screening, figures.screening, RANKINGS[1:3], DIGITS + 1)
        named = figures.diagnosis
        return Figures(
            screening=without_counts(screen) if screened.rounded else screen,
            diagnosis=without_counts(named) if named and diagnosis and diagnosis.rounded else named,
        )

    # Less the sites' rounded counts, an exact total would narrow their hidden ones.
    excluded = blurred_exclusions(exact.counts, rules)
    uncurved = screening.model_copy(update={"roc": [], "calibration": []})
    return exact.model_copy(
        update={
            "screening": screening,
            "diagnosis": diagnosis,
            "counts": counts.model_copy(update={"excluded": excluded, "excluded_speakers": {}}),
            "sites": sites,
            "gain_over_age_sex": gain,
            "baselines": {name: compared(each) for name, each in exact.baselines.items()},
            "components": {name: compared(each) for name, each in exact.components.items()}
            | {"fusion": Figures(screening=uncurved, diagnosis=diagnosis)},
            "subgroups": {
                kind: _subgroups(named, holders.subgroups[kind], screened, rules, repeats)
                for kind, named in exact.subgroups.items()
            },
        }
    )


def strictest_rules(sites: Iterable[SiteFigures]) -> Disclosure:
    chosen = [site.disclosure or Disclosure() for site in sites]
    return Disclosure(
        hide_up_to=max(each.hide_up_to for each in chosen),
        round_to=max(each.round_to for each in chosen),
    )


def _phase(
    whole: Screening | Diagnosis,
    sites: Sequence[SiteFigures],
    holders: Floats,
    rounded: Sequence[int] = (),
) -> Phase:
    tables = []
    for site in sites:
        own = site.screening if isinstance(whole, Screening) else site.diagnosis
        tables.append(
            Table.read(own.confusion, site.disclosure, site.visits_per_speaker)
            if own and site.disclosure and len(own.confusion) == len(holders)
            else Table.withheld(len(holders))
        )
    rows = [row for row, count in enumerate(holders) if count == 1 or (count and row in rounded)]
    return Phase(tables, np.array(whole.confusion, float), holders, rows)


def _settle(phase: Phase, exposed: Callable[[Phase], int]) -> tuple[Phase, int]:
    """Round the row that helps most, again and again. Gives also the cells still exposed."""
    left = exposed(phase)
    while left:
        rows = np.argsort(phase.whole.sum(1), kind="stable").tolist()
        choices = [
            replace(phase, rounded=sorted([*phase.rounded, row]))
            for row in rows
            if row not in phase.rounded and phase.holders[row]
        ]
        if not choices:
            break
        counts = []
        for choice in choices:
            counts.append(exposed(choice))
            if not counts[-1]:  # none can do better, and each count is many linear programmes
                break
        left = min(counts)
        phase = choices[counts.index(left)]
    return phase, left


def _published(phase: Phase) -> Table:
    summed = add_up(phase.sites, phase.holders, ROUND_TO)
    return Table.exact(phase.whole).with_rows(phase.rounded, summed)


def _subgroups(
    named: dict[str, Screening],
    holders: dict[str, Floats],
    whole: Phase,
    rules: Disclosure,
    repeats: float,
) -> dict[str, Screening]:
    """The groups of one kind add up to the whole, so what one of them needs, all of them get."""
    lone = np.any([count == 1 for count in holders.values()], axis=0)
    if not lone.any() and not whole.rounded:
        return named
    tables = {name: own_table(each, rules, repeats) for name, each in named.items()}
    small = np.any(
        [site.hidden.any(1) for site in whole.sites]
        + [table.hidden.any(1) & (holders[name] == 1) for name, table in tables.items()],
        axis=0,
    )
    withheld = [*np.flatnonzero(lone & small), *whole.rounded]
    return {
        name: with_coarse(
            screening_from(tables[name].with_rows(withheld, Table.withheld(2)), [0, 1], repeats),
            exact,
            ["auc"] if speakers_in(exact).max(1).min() > rules.hide_up_to else [],
        )
        for name, exact in named.items()
    }
