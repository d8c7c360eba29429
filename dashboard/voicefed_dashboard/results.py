"""A finished run: the answer, then a tab for each question. Only the open tab is worked out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import streamlit as st

from voicefed.evaluation.report import Report
from voicefed.results import CARD, MODEL, REPORT
from voicefed_dashboard import run_files
from voicefed_dashboard.downloads import download_button
from voicefed_dashboard.drawing import Sheet, choose_figure
from voicefed_dashboard.frame import showing_failures
from voicefed_dashboard.markup import caption, element
from voicefed_dashboard.sections import cohort, confusion, performance, threshold, voices
from voicefed_dashboard.sections.answer import answer
from voicefed_dashboard.sections.cells import scopes
from voicefed_dashboard.sections.learning import learning
from voicefed_server.store import Store

PERCENTAGES = [0.1, 0.2, 0.5, *range(1, 100)]


@dataclass(frozen=True)
class Result:
    store: Store
    id: int
    title: str
    report: Report

    @property
    def sheet(self) -> Sheet:
        return Sheet(f"run-{self.id}", self.report.synthetic)


def show_result(result: Result) -> None:
    st.html(answer(result.report))
    _show_tabs(result)


@st.fragment
@showing_failures()
def _show_tabs(result: Result) -> None:
    sheet, report = result.sheet, result.report
    tabs: dict[str, Callable[[], None]] = {
        "Sites": lambda: sheet.show(performance.sites(report, choose_figure("sites"))),
        "Gain": lambda: sheet.show(performance.gain(report)),
        "Confusion": lambda: _show_confusion(sheet, report),
        "Diagnosis": lambda: sheet.show(performance.diagnosis(report)),
        "Threshold": lambda: _show_threshold(sheet, report),
        "Learning": lambda: sheet.show(learning(report.curves)),
        "Components": lambda: sheet.show(performance.components(report)),
        "Subgroups": lambda: sheet.show(
            performance.subgroups(report, choose_figure("subgroups", performance.BRIEF))
        ),
        "Cohort": lambda: sheet.show(cohort.cohort(report, result.store.settings(result.id))),
        "Voices": lambda: _show_voices(sheet, report),
        "Export": lambda: _show_export(result),
    }
    places = st.tabs(list(tabs), key="tab", bind="query-params")
    for place, show in zip(places, tabs.values(), strict=True):
        if place.open:
            with place:
                show()


def _show_confusion(sheet: Sheet, report: Report) -> None:
    named = scopes(report)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox(
            "Site", range(len(named)), format_func=lambda place: named[place][0], width=320
        )
        form = st.segmented_control("Show", ["Counts", "Rates"], default="Counts", required=True)
    sheet.show(confusion.matrices(*named[chosen], rates=form == "Rates"))


def _show_threshold(sheet: Sheet, report: Report) -> None:
    point, percentage = threshold.own_point(report), 100 * threshold.PREVALENCE
    if point is not None:
        left, right = st.columns(2, gap="large")
        own = f"{point.threshold:.3f} (the model's)"
        points = {f"{each.threshold:.3f}": each for each in report.screening.roc} | {own: point}
        if len(points) > 1:
            steps = sorted(points, key=lambda step: points[step].threshold)
            point = points[left.select_slider("Flag a visit from a probability of", steps, own)]
        percentage = right.select_slider(
            "Prevalence in your clinic", PERCENTAGES, percentage, format_func="{:g}%".format
        )
    sheet.show(threshold.consequences(point, percentage / 100) + threshold.curves(report, point))


def _show_voices(sheet: Sheet, report: Report) -> None:
    if (statistics := report.statistics) is None or not statistics.tasks:
        st.html(voices.no_statistics())
        return
    with st.container(horizontal=True):
        task = st.selectbox("Task", list(statistics.tasks), format_func=str.capitalize, width=160)
        labels = {key: heading.label for key, heading in statistics.measures.items()}
        measure = st.selectbox("Measure", list(labels), format_func=labels.__getitem__, width=240)
        divisions = ["Class"] * bool(statistics.tasks[task].by_class) + ["Label"]
        by_class = st.selectbox("Group by", divisions, width=160) == "Class"
    sheet.show(voices.distribution(statistics, task, measure, by_class=by_class))
    sheet.show(voices.anova(statistics, task, by_class=by_class))
    groups = list(statistics.tasks[task].correlations)
    among = st.selectbox("Correlate among", groups, format_func="{} speakers".format, width=240)
    sheet.show(voices.correlations(statistics, task, among))


def _show_export(result: Result) -> None:
    store, report, settings = result.store, result.report, result.store.settings(result.id)
    stored = partial(store.file, result.id)
    files: list[tuple[str, str, Callable[[], bytes], str]] = [
        (
            "HTML report",
            "report.html",
            partial(run_files.html_report, result.title, report, settings),
            "Every tab in one file, which opens in any browser with no network.",
        ),
        (
            "All tables",
            "tables.zip",
            partial(run_files.tables_zip, report, settings),
            "Unrounded, as CSV files. Each table and figure also has its own buttons.",
        ),
        ("Model", MODEL, partial(stored, MODEL), "All that voicefed predict needs."),
        ("Model card", CARD, partial(stored, CARD), "Methods, results and limits, for a paper."),
        ("Figures as JSON", REPORT, partial(stored, REPORT), "The source of this page."),
    ]
    for label, ending, make, meaning in files:
        name = result.sheet.file_name(ending)
        with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
            download_button(label, make, name, width=180)
            st.html(element("div", name, caption(meaning)))
