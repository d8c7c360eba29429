"""The list of a coordinator's runs."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from voicefed.evaluation.summary import SCREENING_AID
from voicefed_dashboard import lists
from voicefed_dashboard.frame import refreshing, show_heading
from voicefed_dashboard.glossary import ABSENT, SCREENING
from voicefed_dashboard.markup import element, progress_bar, show_caption, show_notice, with_detail
from voicefed_dashboard.paging import show_paged_table
from voicefed_dashboard.status import (
    outlook_text,
    progress_text,
    run_link,
    state_tag,
    synthetic_tag,
    time_text,
)
from voicefed_server.store import RunSummary, Store

HEADINGS = ["Run", "Study", "State", "Launched", "Progress or outcome"]
KINDS: dict[str, Callable[[RunSummary], bool]] = {
    "All": lambda run: True,
    "Open": lambda run: not run.ended,
    "Finished": lambda run: run.state == "finished",
    "No result": lambda run: run.ended and run.state != "finished",
}
SITES_NAMED = 4


def show_runs(store: Store) -> None:
    show_heading("Runs", SCREENING_AID)
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = st.segmented_control(
            "Show", list(KINDS), default="All", required=True, label_visibility="collapsed"
        )
        words = st.text_input(
            "Find a study", placeholder="Find a study", label_visibility="collapsed", width=280
        )
        lists.csv_button("runs", partial(lists.runs, store))
    _show_list(store, kind, words.strip().casefold())


def show_no_runs() -> None:
    advice = "Start `voicefed-server serve`. A coordinator can then launch a study, under Launch."
    show_notice("No runs yet.", advice, "plain")


@refreshing
def _show_list(store: Store, kind: str, words: str) -> None:
    runs = store.runs()
    found = [run for run in runs if KINDS[kind](run) and words in run.study_name.casefold()]
    if found:
        found.sort(key=lambda run: run.ended)  # open runs first, however old
        show_paged_table("Runs", HEADINGS, found, partial(_row, store))
        show_caption(f"AUC: {SCREENING['auc'].meaning}")
    elif runs:
        show_notice("No run matches.", "Choose All, or clear the search.", "plain")
    else:
        show_no_runs()


def _row(store: Store, run: RunSummary) -> list[str]:
    launched = element("span", time_text(run.launched_at), style="unbroken")
    return [run_link(run.id), run.study_name, state_tag(run), launched, _outcome(store, run)]


def _outcome(store: Store, run: RunSummary) -> str:
    if run.state == "finished":
        auc = ABSENT if run.auc is None else f"{run.auc:.3f}"
        return element("span", f"AUC {auc} ", synthetic_tag(run))
    if run.error:
        cause, _, fix = run.error.partition("\n")
        return with_detail(cause, fix)
    if run.awaited:
        reasons = [f"{site} ({reason})" for site, reason in run.awaited.items()]
        more = f" and {len(reasons) - SITES_NAMED} more" if len(reasons) > SITES_NAMED else ""
        until = f"Until {time_text(run.deadline)}" if run.deadline else ""
        return with_detail(f"Waiting for {', '.join(reasons[:SITES_NAMED])}{more}", until)
    if run.state == "queued":
        return with_detail("Approved", "Waiting for its turn at `voicefed-server serve`.")
    progress = element("span", progress_text(run), progress_bar(run.done, run.total))
    return with_detail(progress, outlook_text(store, run))
