"""The pieces of a page that may hold a user's words.

Escaping cannot make Streamlit's Markdown inert: it still finds links, emoji and arrows in plain
text. So names never go to a Markdown element, only through `element`, which escapes them.
"""

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import Literal

import streamlit as st

from voicefed_dashboard.charts import Chart, specification

Tone = Literal["good", "caution", "bad", "plain"]


class Html(str):
    """Markup that `element` built. Any other string is text."""


def element(name: str, *children: str, style: str | None = None, **attributes: str) -> Html:
    """An HTML element. `style` lists its classes in the theme's style sheet."""
    if style:
        attributes["class"] = " ".join(f"vf-{word}" for word in style.split())
    opening = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    content = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{name}{opening}>{content}</{name}>")


def tag(text: str, tone: Tone) -> Html:
    return element("span", text, style=f"tag {tone}")


def with_detail(text: str, detail: str) -> Html:
    return element("span", text, element("small", *_with_commands(detail)))


def progress_bar(done: int | None, total: int | None) -> Html:
    return element("progress", style="progress", value=str(done or 0), max=str(total or 1))


def _with_commands(text: str) -> list[str]:
    """Messages put a command between backticks."""
    return [
        element("code", part, style="command") if place % 2 else part
        for place, part in enumerate(re.split("`(voicefed[^`]*)`", text))
    ]


def show_chart(chart: Chart) -> None:
    st.vega_lite_chart(spec=specification(chart), width="stretch", theme=None)


def caption(*parts: str) -> Html:
    return element("p", *parts, style="muted")


def show_caption(*parts: str) -> None:
    st.html(caption(*parts))


def notice(headline: str, detail: str, tone: Tone) -> Html:
    parts = element("strong", headline), " ", *_with_commands(detail)
    return element("div", *parts, style=f"notice {tone}")


def show_notice(headline: str, detail: str, tone: Tone) -> None:
    st.html(notice(headline, detail, tone))


def table(label: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    head = element("tr", *(element("th", heading, scope="col") for heading in headings))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in rows)
    parts = element("thead", head), element("tbody", *body)
    grid = element("table", *parts, style="table", **{"aria-label": label})
    return element("div", grid, style="scroll")


def show_table(label: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    st.html(table(label, headings, rows))
