"""Every problem in the site's manifest and recordings."""

from collections import Counter
from datetime import datetime

import streamlit as st

from voicefed.check.checking import CheckResult, check_manifest
from voicefed.manifest.problems import Problem
from voicefed_dashboard.console.parts import show_counts, showing_progress
from voicefed_dashboard.console.place import Place
from voicefed_dashboard.frame import show_heading
from voicefed_dashboard.markup import show_caption, show_notice, tag
from voicefed_dashboard.paging import show_paged_table


def show_data(place: Place) -> None:
    show_heading("Data check", "Reads every row and recording. The findings stay on this machine.")
    source = place.source()
    stamp = source, source.stamp()
    with st.container(horizontal=True, vertical_alignment="center"):
        asked = st.button("Check the data", type="primary")
        show_caption(f"Manifest: {source.manifest}")
    if asked:
        with showing_progress() as observer:
            result = check_manifest(source.manifest, mapping=source.mapping, observer=observer)
        st.session_state["check"] = stamp, datetime.now().astimezone(), result
    checked, time, result = st.session_state.get("check", (None, None, None))
    if checked == stamp:
        _show_result(result, time)
    elif checked:
        show_notice("The manifest has changed.", "Check the data again.", "plain")
    else:
        show_notice(
            "Not checked yet.",
            "Check the data before the first run, and after each change.",
            "plain",
        )


def _show_result(result: CheckResult, time: datetime) -> None:
    counts = Counter(problem.severity for problem in result.problems)
    tally = (
        f"Errors: {counts['error']:,}. Warnings: {counts['warning']:,}. Checked at {time:%H:%M}."
    )
    if result.ok:
        show_notice("Ready for training.", tally, "good")
    else:
        show_notice("Training cannot start until the errors are fixed.", tally, "bad")
    show_counts(
        [
            ("Speakers", f"{result.speakers:,}"),
            ("Recordings", f"{result.recordings:,}"),
            *((f"Of which {label}", f"{count:,}") for label, count in result.labels.items()),
            ("Common band", f"{result.band / 1000:g} kHz" if result.band else "none"),
        ]
    )
    if problems := sorted(result.problems, key=lambda problem: problem.severity != "error"):
        show_paged_table("Problems", ["Kind", "Row", "What is wrong, and the fix"], problems, _row)


def _row(problem: Problem) -> list[str]:
    kind = tag(problem.severity, "bad" if problem.severity == "error" else "caution")
    return [kind, str(problem.row or ""), problem.message]
