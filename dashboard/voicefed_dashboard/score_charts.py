"""Charts of the model's scores and of the cohort's voices. The rules of `charts` hold here too."""

from collections.abc import Mapping, Sequence

import altair as alt

from voicefed.cohort_statistics.section import Correlation, Distribution
from voicefed.evaluation.report import CalibrationPoint, RocPoint
from voicefed_dashboard.charts import ROW_HEIGHT, Chart, named_axis, records, styled, tips
from voicefed_dashboard.theme import BLUE, INK, MUTED, ORANGE, PANEL

SQUARE = 320  # pixels
BOX = ("5", "25", "50", "75", "95")  # quantiles, by percentage


def roc(points: Sequence[RocPoint], chosen: RocPoint) -> Chart:
    rows = (
        (place, 1 - each.specificity, each.sensitivity, each.threshold)
        for place, each in enumerate([chosen, *points])
    )
    base = _unit_square("False alarms (1 \N{MINUS SIGN} specificity)", "Sensitivity")
    threshold = [alt.Tooltip("threshold:Q", format=".3f")]
    return styled(
        _diagonal(),
        base.transform_filter("datum.place > 0")
        .mark_line(color=BLUE, strokeWidth=2.5)
        .encode(order=alt.Order("place:Q"), tooltip=threshold),
        base.transform_filter("datum.place == 0").mark_circle(color=ORANGE, size=160, opacity=1),
        height=SQUARE,
        rows=records("place x y threshold", rows),
    )


def calibration(points: Sequence[CalibrationPoint]) -> Chart:
    base = _unit_square("Stated probability", "Share that were pathological")
    size = alt.Size("visits:Q", legend=None).scale(range=[30, 400])
    return styled(
        _diagonal(),
        base.mark_line(color=BLUE, strokeWidth=1.5),
        base.mark_circle(color=BLUE, opacity=1).encode(size=size, tooltip=tips("visits:Q")),
        height=SQUARE,
        rows=records("x y visits", ((p.predicted, p.observed, p.visits) for p in points)),
    )


def _unit_square(across: str, up: str) -> alt.Chart:
    scale, axis = alt.Scale(domain=[0, 1]), alt.Axis(grid=True, tickCount=5, format=".0%")
    return alt.Chart().encode(
        x=alt.X("x:Q", title=across, scale=scale, axis=axis),
        y=alt.Y("y:Q", title=up, scale=scale, axis=axis),
    )


def _diagonal() -> alt.Chart:
    once: alt.Chart = alt.Chart().transform_sample(1).mark_rule(color=MUTED, strokeDash=[4, 4])
    return once.encode(x=alt.datum(0), y=alt.datum(0), x2=alt.datum(1), y2=alt.datum(1))


def boxes(groups: Mapping[str, Distribution], measure: str) -> Chart:
    """As much of each group's box as has quantiles. `measure` is the project's own label."""
    rows = (
        (place, name, each.speakers, each.mean, *map(each.quantiles.get, BOX))
        for place, (name, each) in enumerate(groups.items())
    )
    base = alt.Chart().encode(
        y=alt.Y("place:O", title="Group", axis=named_axis()),
        tooltip=tips("group:N", "speakers:Q", "median:Q", alt.Tooltip("mean:Q", format=".3~f")),
    )
    across = alt.X("mean:Q", title=measure).scale(zero=False, padding=10).axis(tickCount=7)
    return styled(
        base.mark_rule(color=MUTED).encode(x=alt.X("low:Q"), x2=alt.X2("high:Q")),
        base.mark_bar(color="#a6cee4", size=16).encode(x=alt.X("first:Q"), x2=alt.X2("third:Q")),
        base.mark_tick(color=BLUE, thickness=3, size=16, opacity=1).encode(x=alt.X("median:Q")),
        base.mark_point(shape="diamond", filled=True, color=ORANGE, size=60, opacity=1).encode(
            x=across
        ),
        height=max(ROW_HEIGHT * len(groups), 120),
        names=list(groups),
        rows=records("place group speakers mean low first median third high", rows),
    )


def correlations(pairs: Sequence[Correlation], labels: Mapping[str, str]) -> Chart:
    """The lower triangle, for measures in the order of `labels`."""
    place = {key: index for index, key in enumerate(labels)}
    rows = ((*sorted(place[key] for key in pair.measures), pair.r) for pair in pairs)
    base = alt.Chart().encode(
        x=alt.X("column:O", title="Measure", axis=named_axis()),
        y=alt.Y("row:O", title="Measure", axis=named_axis()),
    )
    shade = alt.Color("r:Q", title="r").scale(
        domain=[-1, 0, 1], range=[ORANGE, PANEL, BLUE], interpolate="rgb"
    )
    ink = alt.when("abs(datum.r) > 0.75").then(alt.value("white")).otherwise(alt.value(INK))
    return styled(
        base.mark_rect(stroke="white", strokeWidth=3, cornerRadius=5).encode(color=shade),
        base.mark_text(fontSize=14).encode(text=alt.Text("r:Q", format=".2f"), color=ink),
        height=(ROW_HEIGHT + 6) * (len(labels) - 1),
        names=list(labels.values()),
        rows=records("column row r", rows),
    )
