"""Taking in a visit's recordings. They live in one browser tab's memory, and nowhere else."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import streamlit as st
from streamlit.runtime import get_instance
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from voicefed.analysis.findings import Analysis
from voicefed.units import Task
from voicefed_dashboard.console.components import show_recorder
from voicefed_dashboard.downloads import download_button
from voicefed_dashboard.markup import element, show_notice

LARGEST_UPLOAD = 100  # MB: three minutes of 24-bit stereo at 88.2 kHz
TITLES: dict[Task, str] = {"vowel": "Sustained vowel", "speech": "Speech"}
PROMPTS: dict[Task, str] = {
    "vowel": "Hold “ah” at a comfortable pitch for three to five seconds.",
    "speech": "Read a sentence or a short passage in the everyday voice.",
}


class Take(NamedTuple):
    name: str
    content: bytes
    recorded: bool  # here, and so saved nowhere


class Analysed(NamedTuple):
    inputs: object
    analysis: Analysis
    html: str


@dataclass
class Desk:
    """The visit before the clinician."""

    takes: dict[Task, Take] = field(default_factory=dict)
    analysed: Analysed | None = None
    mark: object = field(default_factory=object)  # tells it from the desk of an earlier connection
    lost: bool = False  # whether that one held recordings of this visit
    # A widget forgets what it holds when its key changes.
    versions: Counter[str] = field(default_factory=Counter)

    def key(self, widget: str) -> str:
        return f"{widget}-{self.versions[widget]}"

    def remove(self, task: Task) -> None:
        self.takes.pop(task, None)
        self.analysed = None
        self.versions[f"record-{task}"] += 1
        # Streamlit holds what was downloaded until its second sweep, and sweeps only after a page.
        for _ in range(2):
            get_instance().media_file_mgr.remove_orphaned_files()

    def clear(self) -> None:
        for task in TITLES:
            self.remove(task)
        self.versions.update(["age", "sex"])
        self.lost = False


# Unlike `st.session_state`, this ends as soon as the connection does. The Save buttons outlive it
# and refer to the desk, so it is also emptied.
@st.cache_resource(scope="session", show_spinner=False, on_release=Desk.clear)
def own_desk() -> Desk:
    return Desk()


def show_any_loss() -> None:
    """A tab that reconnects keeps its session, and so can know that it had recordings."""
    desk = own_desk()
    desk.lost |= st.session_state.get("visit") not in (None, desk.mark)
    if desk.lost:
        detail = "Its recordings were not kept. Record or upload them again."
        show_notice("The connection dropped.", detail, "caution")
    st.session_state["visit"] = desk.mark if desk.takes else None


def show_intake(task: Task) -> None:
    desk = own_desk()
    with st.container(border=True, key=task, height="stretch"):
        title = element("p", TITLES[task], style="heading")
        st.html(element("div", title, element("p", PROMPTS[task], style="muted")))
        show_recorder(desk.key(f"record-{task}"), partial(_take_recording, task))
        if (take := desk.takes.get(task)) is None:
            st.file_uploader(
                f"Upload the {task}",
                key=desk.key(f"upload-{task}"),
                on_change=partial(_take_upload, task),
                label_visibility="collapsed",
            )
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            st.html(element("bdi", "Recorded here" if take.recorded else take.name))
            if take.recorded:
                save = partial(_content, desk, task)  # called only on a click
                download_button("Save the recording", save, take.name, "audio/wav", f"save-{task}")
            st.button("Remove", key=f"remove-{task}", on_click=partial(_remove, task))


def _content(desk: Desk, task: Task) -> bytes:
    return desk.takes[task].content


def _remove(task: Task) -> None:
    own_desk().remove(task)


def _take_recording(task: Task, content: bytes) -> None:
    own_desk().takes[task] = Take(f"{task}.wav", content, recorded=True)


def _take_upload(task: Task) -> None:
    """Takes the file away from Streamlit, which would hold it for as long as the session."""
    desk, context = own_desk(), get_script_run_ctx()
    upload = st.session_state.get(desk.key(f"upload-{task}"))
    # A tab that reconnects can name again a file that was taken, which is then a `DeletedFile`.
    if context and isinstance(upload, UploadedFile):
        desk.remove(task)
        desk.takes[task] = Take(upload.name, upload.getvalue(), recorded=False)
        desk.versions[f"upload-{task}"] += 1
        context.uploaded_file_mgr.remove_file(context.session_id, upload.file_id)  # type: ignore[attr-defined]
