"""What every page of the dashboard and the console has: its look, heading and failed state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec

import streamlit as st

from voicefed.errors import VoicefedError
from voicefed.terminal import OS_ERROR_FIX
from voicefed_dashboard.markup import Tone, caption, element, show_notice
from voicefed_dashboard.theme import ICON, STYLE, WORDMARK

P = ParamSpec("P")

REFRESH_SECONDS = 2


def show_frame(title: str, style: str = "") -> None:
    # An emoji or a named icon would be fetched from an outside host.
    st.set_page_config(page_title=title, page_icon=ICON, layout="wide")
    st.logo(WORDMARK, size="large")
    st.html(STYLE + style)


def show_heading(title: str, purpose: str) -> None:
    st.html(element("div", element("h1", title, style="title"), caption(purpose)))


@contextmanager
def showing_failures(
    headline: str = "This page cannot be shown.", tone: Tone = "bad"
) -> Iterator[None]:
    """A fragment needs its own: Streamlit lets no error out of one."""
    try:
        yield
    except VoicefedError as error:
        show_notice(headline, str(error), tone)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        show_notice(headline, f"{place}{error.strerror or error}.\n{OS_ERROR_FIX}", tone)


def refreshing(show: Callable[P, None]) -> Callable[P, None]:
    """Draws a part of a page again and again, so a failure shows only while it lasts."""
    return st.fragment(showing_failures()(show), run_every=REFRESH_SECONDS)
