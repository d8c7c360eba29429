"""Pieces as files: CSV, SVG, PNG, and one HTML report that needs no script and no other file."""

import base64
import csv
import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import vl_convert

from voicefed.evaluation.report import Report
from voicefed.evaluation.summary import SCREENING_AID, SYNTHETIC
from voicefed.manifest.terms import inert
from voicefed_dashboard.charts import specification
from voicefed_dashboard.glossary import Term
from voicefed_dashboard.markup import Html, caption, element
from voicefed_dashboard.pieces import Beside, Cell, Number, Piece, Plot, Table
from voicefed_dashboard.sections import cohort, confusion, performance, threshold, voices
from voicefed_dashboard.sections.answer import answer, synthetic_notice
from voicefed_dashboard.sections.cells import scopes
from voicefed_dashboard.sections.learning import learning
from voicefed_dashboard.theme import CHART_STYLE, INK, MUTED, STYLE

FIGURE_WIDTH = 760  # pixels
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


def table_csv(table: Table) -> bytes:
    """Unrounded, with columns for the ends of intervals. Excel needs the byte-order mark."""
    spans = [
        any(isinstance(cell, Number) and cell.interval for cell in column)
        for column in zip(table.columns, *table.rows, strict=True)
    ]

    def heading(column: str | Term, spanned: bool) -> list[str]:
        name = inert(column.name if isinstance(column, Term) else column)
        return [name, f"{name} low", f"{name} high"] if spanned else [name]

    def fields(cell: Cell, spanned: bool) -> list[object]:
        if isinstance(cell, str):
            return [inert(cell), *[""] * 2 * spanned]
        ends = (cell.interval or ("", "")) if spanned else ()
        return [cell.text if cell.value is None else cell.value, *ends]

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(name for names in map(heading, table.columns, spans) for name in names)
    writer.writerows(
        [one for some in map(fields, row, spans) for one in some] for row in table.rows
    )
    return text.getvalue().encode("utf-8-sig")


def plot_svg(plot: Plot, *, synthetic: bool) -> bytes:
    return _svg(_standalone(plot, synthetic))


def plot_png(plot: Plot, *, synthetic: bool) -> bytes:
    return vl_convert.svg_to_png(plot_svg(plot, synthetic=synthetic).decode(), scale=2)


def _standalone(plot: Plot, synthetic: bool) -> dict[str, Any]:
    """A figure travels without its page, so it carries the page's warnings."""
    lines = [line for line in (plot.caption, SYNTHETIC * synthetic, SCREENING_AID) if line]
    look = {"anchor": "start", "offset": 14, "fontSize": 16, "color": INK, "subtitleColor": MUTED}
    return _spec(plot, FIGURE_WIDTH) | {"title": {"text": plot.title, "subtitle": lines, **look}}


def _spec(plot: Plot, width: int) -> dict[str, Any]:
    return specification(plot.chart) | {"width": width}


def _svg(spec: dict[str, Any]) -> bytes:
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()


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
        image = base64.b64encode(_svg(_spec(piece, width))).decode()
        picture = element("img", src=f"data:image/svg+xml;base64,{image}", alt=piece.title)
        return element("div", piece.heading(), picture)
    return piece
