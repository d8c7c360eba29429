"""One piece as a file: CSV, SVG or PNG."""

import csv
import io

import vl_convert

from voicefed.evaluation.summary import SCREENING_AID, SYNTHETIC
from voicefed.manifest.terms import inert
from voicefed_dashboard.charts import Chart, specification
from voicefed_dashboard.glossary import Term
from voicefed_dashboard.pieces import Cell, Number, Plot, Table
from voicefed_dashboard.theme import INK, MUTED

FIGURE_WIDTH = 760  # pixels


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
    """A figure travels without its page, so it carries the page's warnings."""
    lines = [line for line in (plot.caption, SYNTHETIC * synthetic, SCREENING_AID) if line]
    look = {"anchor": "start", "offset": 14, "fontSize": 16, "color": INK, "subtitleColor": MUTED}
    return chart_svg(plot.chart, FIGURE_WIDTH, title={"text": plot.title, "subtitle": lines} | look)


def plot_png(plot: Plot, *, synthetic: bool) -> bytes:
    return vl_convert.svg_to_png(plot_svg(plot, synthetic=synthetic).decode(), scale=2)


def chart_svg(chart: Chart, width: int, **more: object) -> bytes:
    whole = specification(chart) | {"width": width} | more
    return vl_convert.vegalite_to_svg(whole, allowed_base_urls=[]).encode()
