"""A whole run as one file: a zip of its tables, or HTML that needs no script and no other file."""

import base64
import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from voicefed.evaluation.report import Report
from voicefed.evaluation.summary import SCREENING_AID
from voicefed_dashboard.export import chart_svg, table_csv
from voicefed_dashboard.markup import Html, caption, element
from voicefed_dashboard.pieces import Beside, Piece, Plot, Table
from voicefed_dashboard.sections import cohort, confusion, performance, threshold, voices
from voicefed_dashboard.sections.answer import answer, synthetic_notice
from voicefed_dashboard.sections.cells import scopes
from voicefed_dashboard.sections.learning import learning
from voicefed_dashboard.theme import CHART_STYLE, INK, STYLE

PAGE_WIDTH = 1120
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
PAGE_STYLE = f"""<style>
body {{ font: 16px/1.5 {CHART_STYLE["font"]}; color: {INK}; max-width: {PAGE_WIDTH}px;
  margin: 2rem auto; padding: 0 1rem; }}
section, main {{ display: grid; gap: 1.2rem; grid-template-columns: minmax(0, 1fr); }}
h2 {{ margin: 1.5rem 0 0; }}
img {{ max-width: 100%; margin-top: .5rem; }}
.vf-beside {{ display: flex; gap: 2rem; }}
.vf-beside > div {{ flex: 1; min-width: 0; }}
.vf-scroll {{ max-height: none; margin-top: .5rem; }}
</style>"""


def chapters(report: Report, settings: Mapping[str, Any]) -> dict[str, list[Piece]]:
    """Every section of the page, with its controls at rest."""
    point = threshold.own_point(report)
    return {
        "Sites": performance.sites(report) + performance.gain(report),
        "Confusion matrices": confusion.matrices(*scopes(report)[0])
        + confusion.every_matrix(report),
        "Diagnosis": performance.diagnosis(report),
        "Threshold": threshold.consequences(point) + threshold.curves(report, point),
        "Learning curves": learning(report.curves),
        "Components": performance.components(report),
        "Subgroups": performance.subgroups(report),
        "Cohort": cohort.cohort(report, settings),
        "Voices": list(_voices(report)),
    }


def _voices(report: Report) -> Iterator[Piece]:
    if (statistics := report.statistics) is None:
        yield voices.no_statistics()
        return
    for task, figures in statistics.tasks.items():
        by_class = bool(figures.by_class)
        yield from voices.anova(statistics, task, by_class=False)
        if by_class:
            yield from voices.anova(statistics, task, by_class=True)
        for measure in statistics.measures:
            yield from voices.distribution(statistics, task, measure, by_class=by_class)
        yield from voices.correlations(statistics, task)


def tables_zip(report: Report, settings: Mapping[str, Any]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for pieces in chapters(report, settings).values():
            for table in _tables(pieces):
                archive.writestr(f"{table.slug}.csv", table_csv(table))
    return content.getvalue()


def _tables(pieces: Iterable[Piece]) -> Iterator[Table]:
    for piece in pieces:
        if isinstance(piece, Beside):
            yield from _tables(piece.pieces)
        elif isinstance(piece, Table):
            yield piece
        elif isinstance(piece, Plot) and piece.data:
            yield piece.data


def html_report(title: str, report: Report, settings: Mapping[str, Any]) -> bytes:
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    main = element(
        "main",
        element("div", element("h1", title, style="title"), caption(SCREENING_AID)),
        *[synthetic_notice()] * report.synthetic,
        answer(report),
        *(
            element("section", element("h2", name), *(_html(one, PAGE_WIDTH) for one in pieces))
            for name, pieces in chapters(report, settings).items()
        ),
        caption(f"Study hash {report.study_hash}, seed {report.seed}. {versions}"),
    )
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        '<meta name="generator" content="voicefed, run report format 1">'
        f"{element('title', title)}{STYLE}{PAGE_STYLE}</head><body>{main}</body></html>"
    ).encode()


def _html(piece: Piece, width: int) -> Html:
    if isinstance(piece, Beside):
        parts = (_html(each, width // len(piece.widths)) for each in piece.pieces)
        return element("div", *parts, style="beside")
    if isinstance(piece, Table):
        return element("div", piece.heading(), piece.html())
    if isinstance(piece, Plot):
        image = base64.b64encode(chart_svg(piece.chart, width)).decode()
        picture = element("img", src=f"data:image/svg+xml;base64,{image}", alt=piece.title)
        return element("div", piece.heading(), picture)
    return piece
