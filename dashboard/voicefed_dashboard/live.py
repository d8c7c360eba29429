"""A run that has not ended: its progress, whom it waits for and why, and cancelling it."""

import streamlit as st

from voicefed_dashboard.frame import showing_failures
from voicefed_dashboard.markup import (
    element,
    progress_bar,
    show_caption,
    show_notice,
    show_table,
    with_detail,
)
from voicefed_dashboard.roles import may_control, require_coordinator
from voicefed_dashboard.status import outlook_text, progress_text, time_text
from voicefed_server.store import RunSummary, Store
from voicefed_server.store.runs import cancel_run
from voicefed_server.store.summaries import Reason

REASONS: dict[Reason, tuple[str, str]] = {
    "not enrolled": ("Not enrolled", "Use its invitation with `voicefed-client enroll`."),
    "offline": ("Offline", "Start `voicefed-client run`, and check its network."),
    "other version": ("Runs another version", "Install the coordinator's version of voicefed."),
    "approval": ("Has not approved", "Approve the study in `voicefed-client console`."),
}


def show_live(store: Store, run: RunSummary) -> None:
    """Drawn once; the caller refreshes it."""
    # The button keeps its place as the state changes, so an open confirmation stays open.
    with st.container():
        if run.state == "queued":
            advice = (
                "It starts when its sites are ready and no other run is going, "
                "while `voicefed-server serve` is running."
            )
            show_notice("This run is queued.", advice, "plain")
        elif run.state == "paused":
            show_notice("This run is paused.", run.error or "", "caution")
        else:
            _show_progress(store, run)
        if run.awaited:
            _show_awaited(run)
    if may_control():
        _offer_cancel(store, run)


def _show_progress(store: Store, run: RunSummary) -> None:
    parts = [element("strong", progress_text(run)), progress_bar(run.done, run.total)]
    started = f"Started {time_text(run.started_at)}. " if run.started_at else ""
    st.html(element("div", *parts, started, outlook_text(store, run), style="notice plain"))


def _show_awaited(run: RunSummary) -> None:
    until = (
        f"The run fails if the wait lasts beyond {time_text(run.deadline)}." if run.deadline else ""
    )
    show_notice(f"Waiting for {', '.join(run.awaited)}.", until, "caution")
    rows = ([site, with_detail(*REASONS[reason])] for site, reason in run.awaited.items())
    show_table("Awaited sites", ["Site", "Why, and what the site should do"], rows)


def _offer_cancel(store: Store, run: RunSummary) -> None:
    with st.popover("Cancel run"):
        show_caption("This cannot be undone. The run's training so far is deleted.")
        if st.button("Yes, cancel this run", type="primary", key=f"cancel-{run.id}"):
            with showing_failures("Not cancelled."):
                cancel_run(store, run.id, actor=require_coordinator())
                st.rerun()
