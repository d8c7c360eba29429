"""Altair charts of a report's parts. They need no Streamlit, so any page can share them.

Names enter a chart only as values, never as fields, titles, expressions or the keys of a scale:
Vega keeps those in plain objects, and stops redrawing on a name such as `__proto__`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt

from voicefed.disclosure.rules import HIDE_UP_TO
from voicefed.evaluation.derived import row_shares
from voicefed.evaluation.report import CurvePoint, Diagnosis, Screening
from voicefed.evaluation.summary import HIDDEN
from voicefed_dashboard.glossary import ABOUT, ABSENT, LOSSES, Term
from voicefed_dashboard.theme import BLUE, CHART_STYLE, INK, MUTED, ORANGE, PANEL

Chart = alt.LayerChart | alt.FacetChart

LABEL_LIMIT = 170  # pixels
ROW_HEIGHT = 30
DOTTED_ROUNDS = 30  # with more rounds than this, the dots would hide the line


Records = list[dict[str, object]]


def specification(chart: Chart) -> dict[str, Any]:
    """As Vega-Lite. The tests check it against the schema."""
    return chart.to_dict(validate=False)


def records(fields: str, rows: Iterable[Sequence[object]]) -> Records:
    """A chart's data. A data frame would go through Altair's transformer, which threads share."""
    return [dict(zip(fields.split(), row, strict=True)) for row in rows]


def tips(*fields: str | alt.Tooltip) -> list[alt.Tooltip]:
    """Altair takes milliseconds over each channel that is given as a bare string."""
    return [alt.Tooltip(field) if isinstance(field, str) else field for field in fields]


def learning_curve(points: Sequence[CurvePoint]) -> Chart:
    """One stage's losses by round. A cross on the axis marks a round that a site missed."""
    losses = (
        (point.round, name, point.metrics[key], ", ".join(point.absent) or "no site")
        for point in points
        for key, name in LOSSES.items()
        if key in point.metrics
    )
    names = list(LOSSES.values())
    legend = alt.Legend(title=None, orient="top", symbolType="stroke", symbolSize=500)
    ticks = alt.Axis(format="d", tickMinStep=1, tickCount=min(max(len(points) - 1, 1), 7))
    rounds = alt.Chart().encode(
        x=alt.X("round:Q", title="Round", axis=ticks).scale(zero=False, nice=False, padding=8),
        tooltip=tips("round:Q", "speakers:N", alt.Tooltip("loss:Q", format=".4f"), "missed:N"),
    )
    base = rounds.encode(
        y=alt.Y("loss:Q", title="Loss").scale(zero=False).axis(tickCount=5),
        color=alt.Color("speakers:N", legend=legend).scale(domain=names, range=[BLUE, ORANGE]),
    )
    dashes = alt.StrokeDash("speakers:N", legend=legend).scale(domain=names, range=[[1, 0], [5, 3]])
    height = 220
    return styled(
        base.mark_line(strokeWidth=2).encode(strokeDash=dashes),
        *[base.mark_circle(size=36, opacity=1)] * (len(points) <= DOTTED_ROUNDS),
        rounds.transform_filter("datum.missed != 'no site'").mark_point(
            shape="cross", angle=45, filled=True, color=INK, y=height
        ),
        height=height,
        rows=records("round speakers loss missed", losses),
    )


def forest(
    rows: Sequence[tuple[str, Screening | Diagnosis]],
    key: str,
    term: Term,
    *,
    of: str = "Site",
    whole: bool = True,
) -> Chart:
    """One figure with its interval for each row. The first stands out if it is the `whole`."""
    figures = (
        (place, name, *estimate(section, key), HIDDEN if section.rounded else "not available")
        for place, (name, section) in enumerate(rows)
    )
    first = alt.when(f"datum.place == {0 if whole else -1}")
    base = alt.Chart().encode(
        y=alt.Y("place:O", title=of, axis=named_axis()),
        color=first.then(alt.value(BLUE)).otherwise(alt.value(MUTED if whole else BLUE)),
    )
    return styled(
        base.mark_rule(strokeWidth=2).encode(x=interval_axis(term), x2=alt.X2("high:Q")),
        base.mark_point(filled=True, size=110, opacity=1).encode(
            x=alt.X("figure:Q"),
            shape=first.then(alt.value("diamond")).otherwise(alt.value("circle")),
            tooltip=tips("name:N", alt.Tooltip("figure:Q", title=term.name, format=".3f")),
        ),
        base.transform_filter("!isValid(datum.figure)")
        .mark_text(align="left", fontStyle="italic", fontSize=12)
        .encode(x=alt.value(8), text=alt.Text("missing:N")),
        height=ROW_HEIGHT * len(rows),
        names=[name for name, _ in rows],
        rows=records("place name figure low high missing", figures),
    )


def gains(rows: Sequence[tuple[str, Screening, Screening]], term: Term) -> Chart:
    """Each site's AUC when it trains alone, and with the others."""
    kinds = ["Alone", "Federated"]
    figures = (
        (place, name, kind, *estimate(section, "auc"))
        for place, (name, *sections) in enumerate(rows)
        for kind, section in zip(kinds, sections, strict=True)
    )
    legend = alt.Legend(title=None, orient="top")
    base = alt.Chart().encode(
        y=alt.Y("place:O", title="Site", axis=named_axis()),
        yOffset=alt.YOffset("kind:N").scale(domain=kinds, paddingOuter=0.6),
        color=alt.Color("kind:N", legend=legend).scale(domain=kinds, range=[ORANGE, BLUE]),
    )
    return styled(
        base.mark_rule(strokeWidth=2).encode(x=interval_axis(term), x2=alt.X2("high:Q")),
        base.mark_point(filled=True, size=90, opacity=1).encode(
            x=alt.X("figure:Q"),
            shape=alt.Shape("kind:N", legend=legend).scale(
                domain=kinds, range=["square", "circle"]
            ),
            tooltip=tips(
                "name:N", "kind:N", alt.Tooltip("figure:Q", title=term.name, format=".3f")
            ),
        ),
        height=42 * len(rows),
        names=[name for name, *_ in rows],
        rows=records("place name kind figure low high", figures),
    )


def cell_texts(section: Screening | Diagnosis, *, rates: bool) -> list[list[str]]:
    """A confusion matrix as it is written, with a sign before each cell that is not exact."""

    def text(row: int, visits: int | None, share: float | None) -> str:
        sign = ABOUT * (row in section.rounded)
        if visits is None:
            return HIDDEN
        if not rates:
            return f"{sign}{visits}"
        if None in section.confusion[row]:
            sign = "\N{LESS-THAN OR EQUAL TO}"
        return ABSENT if share is None else f"{sign}{share:.0%}"

    both = zip(section.confusion, row_shares(section.confusion), strict=True)
    return [
        [text(row, *cell) for cell in zip(*cells, strict=True)] for row, cells in enumerate(both)
    ]


def confusion_matrix(
    classes: Sequence[str], section: Screening | Diagnosis, *, rates: bool = False
) -> Chart:
    """Visits by true and predicted class, shaded by their share of the true class."""
    texts = cell_texts(section, rates=rates)
    # Or the one cell that a small class shows would look like the whole of it.
    shares = row_shares(section.confusion, hidden=HIDE_UP_TO)
    cells = (
        (row, column, true, predicted, texts[row][column], shares[row][column] or 0.0)
        for row, true in enumerate(classes)
        for column, predicted in enumerate(classes)
    )
    hidden, size = (
        alt.datum.visits == HIDDEN,
        17 if len(classes) < 9 else 13 if len(classes) < 22 else 10,
    )
    slanted = len(classes) > 2 and len(classes) * max(map(len, classes)) > 48
    base = alt.Chart().encode(
        x=alt.X("column:O", title="Predicted class", axis=named_axis(-35 if slanted else 0)),
        y=alt.Y("row:O", title="True class", axis=named_axis()),
        tooltip=tips("true:N", "predicted:N", "visits:N"),
    )
    shade = alt.Color("share:Q", legend=None).scale(domain=[0, 1], range=[PANEL, "#005a8c"])
    ink = alt.when(alt.datum.share > 0.65).then(alt.value("white")).otherwise(alt.value(INK))
    return styled(
        base.mark_rect(stroke="white", strokeWidth=3, cornerRadius=5).encode(color=shade),
        base.transform_filter(~hidden)
        .mark_text(fontSize=size, fontWeight=600)
        .encode(text=alt.Text("visits:N"), color=ink),
        base.transform_filter(hidden)
        .mark_text(fontSize=size * 0.8, fontStyle="italic", color=MUTED)
        .encode(text=alt.Text("visits:N")),
        height=max(260, (ROW_HEIGHT + 8) * len(classes)),
        names=classes,
        rows=records("row column true predicted visits share", cells),
    )


def estimate(section: Screening | Diagnosis, key: str) -> tuple[float | None, ...]:
    return getattr(section, key), *section.intervals.get(key, (None, None))


def interval_axis(term: Term) -> alt.X:
    return alt.X(
        "low:Q",
        title=f"{term.name}, with its 95% interval",
        scale=alt.Scale(zero=False, nice=True, domainMax=1),
        axis=alt.Axis(grid=True, tickCount=6, tickMinStep=0.01, format=".2f"),
    )


def named_axis(angle: int = 0) -> alt.Axis:
    """An axis of places in the chart's `names`, labelled with those names."""
    return alt.Axis(
        labelExpr="names[datum.value]", labelAngle=angle, labelLimit=LABEL_LIMIT, labelOverlap=False
    )


def styled(
    *layers: alt.Chart, height: int, names: Sequence[str] = (), rows: Records | None = None
) -> Chart:
    """`height` is the plot's alone, so long labels cannot squeeze it. The layers share `rows`."""
    fit = alt.AutoSizeParams(type="fit-x", contains="padding")
    named = alt.VariableParameter(name="names", value=list(names))
    chart = alt.layer(*layers, height=height, autosize=fit, config=CHART_STYLE, params=[named])
    if rows is not None:
        chart.data, chart.datasets = {"name": "rows"}, {"rows": rows}
    return chart
