"""What the console's pages share."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import streamlit as st

from voicefed.progress import Observer, Progress
from voicefed_dashboard.markup import element
from voicefed_dashboard.spans import span_text
from voicefed_dashboard.theme import MUTED

STYLE = f"""<style>
.vf-outcome {{ border-radius: .5rem; padding: .9rem 1.1rem; overflow-wrap: anywhere; }}
.vf-outcome b {{ display: block; font-size: 1.6rem; line-height: 1.3; }}
.vf-outcome p {{ margin: .2rem 0 0; line-height: 1.35; font-size: .88rem; }}
.vf-terms div {{ white-space: pre-wrap; overflow-wrap: anywhere; }}
.vf-terms .vf-clause {{ margin-top: .7rem; font-weight: 600; color: {MUTED}; }}
.vf-terms .vf-notice {{ margin-top: .7rem; }}
.vf-terms .vf-notice .vf-clause {{ margin: 0; color: inherit; }}
</style>"""


def show_counts(counts: Iterable[tuple[str, str]]) -> None:
    cards = (element("div", name, element("b", value), style="card") for name, value in counts)
    st.html(element("div", *cards, style="cards"))


@contextmanager
def showing_progress() -> Iterator[Observer]:
    """A bar, with the stage's time left once its pace has been seen for a second."""
    bar, shown, firsts = st.progress(0, "Starting"), None, dict[str, tuple[float, int]]()

    def observe(event: Progress) -> None:
        nonlocal shown
        began, first = firsts.setdefault(event.stage, (time.monotonic(), event.done))
        text, spent = event.stage, timedelta(seconds=time.monotonic() - began)
        if spent.seconds and first < event.done < event.total:
            left = spent * (event.total - event.done) / (event.done - first)
            text += f": about {span_text(left)} left"
        if (now := (100 * event.done // max(event.total, 1), text)) != shown:
            bar.progress(*(shown := now))

    try:
        yield observe
    finally:
        bar.empty()
