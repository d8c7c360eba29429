"""How a run's state reads, wherever it is shown."""

from datetime import datetime

from voicefed_dashboard.markup import Html, Tone, element, tag
from voicefed_dashboard.spans import span_text
from voicefed_server.store import RunState, RunSummary, Store
from voicefed_server.store.watching import TimeLeft, rest_of_last_run, time_left

TONES: dict[RunState, Tone] = {
    "queued": "plain",
    "running": "plain",
    "paused": "caution",
    "cancelled": "plain",
    "finished": "good",
    "failed": "bad",
    "interrupted": "bad",
}


def state_tag(run: RunSummary) -> Html:
    if run.state == "running" and run.awaited:
        return tag("waiting", "caution")
    return tag(run.state, TONES[run.state])


def synthetic_tag(run: RunSummary) -> str:
    return tag("synthetic", "caution") if run.synthetic else ""


def progress_text(run: RunSummary) -> str:
    return f"{run.stage}: {run.done} of {run.total}" if run.stage else "Starting"


def time_left_text(left: TimeLeft) -> str:
    span = span_text(left.span)
    if left.converges:
        return f"Up to {span} left in this stage, which usually stops long before its step limit."
    bound = "Up to" if left.may_stop else "About"
    if not left.later:
        return f"{bound} {span} of training left; then the evaluation."
    return (
        f"{bound} {span} left in this stage, and at its pace "
        f"{span_text(left.span + left.later)} of training in all; then the evaluation."
    )


def outlook_text(store: Store, run: RunSummary) -> str:
    """What can be said of a running run's end: by its own pace, and by an earlier run's."""
    notes = [time_left_text(left)] if (left := time_left(store, run)) else []
    if rest := rest_of_last_run(store, run.id):
        notes.append(f"From this step, the last such run took {span_text(rest)} to finish.")
    return " ".join(notes)


def run_link(run_id: int, text: str | None = None) -> Html:
    return element("a", text or f"Run {run_id}", href=f"/?run={run_id}", style="link")


def time_text(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"
