"""Screening a voice: record or upload, then the result and the voice report."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from voicefed.analysis.analysing import analyze_contents
from voicefed.analysis.findings import Finding
from voicefed.analysis.page import render
from voicefed.analysis.recording import sounds_like
from voicefed.evaluation.summary import SCREENING_AID
from voicefed.manifest.recording import Recording
from voicefed.units import TASKS, Sex
from voicefed_dashboard.console.components import LONGEST_TAKE, show_report
from voicefed_dashboard.console.intake import (
    LARGEST_UPLOAD,
    Analysed,
    Desk,
    own_desk,
    show_any_loss,
    show_intake,
)
from voicefed_dashboard.console.outcomes import show_outcomes
from voicefed_dashboard.console.place import Place, load_model, model_stamp
from voicefed_dashboard.downloads import download_button
from voicefed_dashboard.frame import show_heading, showing_failures
from voicefed_dashboard.markup import show_caption, show_notice

if TYPE_CHECKING:
    from voicefed.models.model import Model

SEXES: dict[Sex, str] = {"F": "Female", "M": "Male"}
SOUNDS = {"vowel": "a held vowel", "speech": "speech"}


def show_screen(place: Place) -> None:
    show_heading("Screen a voice", f"Give a vowel, speech or both. {SCREENING_AID}")
    desk, path, model = own_desk(), place.model_path(), None
    for column, task in zip(st.columns(len(TASKS)), TASKS, strict=True):
        with column:
            show_intake(task)
    show_any_loss()
    show_caption(
        f"Record for up to {LONGEST_TAKE} seconds, or upload up to 3 minutes and {LARGEST_UPLOAD} "
        "MB. Nothing is kept unless you save it."
    )
    if path is None:
        detail = (
            "You get the voice report without a screening result. A model arrives when a run "
            "finishes; or start `voicefed-client console --model MODEL`."
        )
        show_notice("No model yet.", detail, "plain")
    else:
        with showing_failures("No screening result, only the voice report."), st.spinner():
            model = load_model(path)
    patient = _ask_age_and_sex(desk) if model and model.study.features.age_and_sex else None
    if desk.takes:
        inputs = dict(desk.takes), patient, path and model_stamp(path)
        slot = st.empty()  # so the last result does not stand beside a new recording
        if desk.analysed is None or desk.analysed.inputs != inputs:
            with slot, st.spinner("Analysing"):
                desk.analysed = _analyse(desk, inputs, patient, model)
        with slot.container():
            _show_analysis(desk, desk.analysed)
    if model and path:
        show_caption(f"Model: study “{model.study.name}”, from {path}")


def _ask_age_and_sex(desk: Desk) -> Recording:
    with st.container(horizontal=True):
        age = st.number_input("Age in years", 0, 120, None, key=desk.key("age"), width=200)
        sex = st.radio(
            "Sex", list(SEXES), None, SEXES.__getitem__, key=desk.key("sex"), horizontal=True
        )
    return Recording(Path(), age=age, sex=sex)


def _analyse(
    desk: Desk, inputs: object, patient: Recording | None, model: "Model | None"
) -> Analysed:
    contents = [
        (replace(patient or Recording(Path()), path=Path(take.name), task=task), take.content)
        for task in TASKS
        if (take := desk.takes.get(task))
    ]
    analysis = analyze_contents(contents, model)
    for (recording, content), answer in zip(contents, analysis.answers, strict=True):
        if not isinstance(answer, Finding) or (result := answer.result) is None:
            continue
        result.note = result.note and result.note.replace("in a manifest", "above")
        if result.label and (heard := sounds_like(content)) != recording.task:
            analysis.cautions.append(
                f"What was given as the {recording.task} sounds more like {SOUNDS[heard]}. If it "
                "is in the wrong box, its result is wrong: remove it, and give it in the other."
            )
    return Analysed(inputs, analysis, render(analysis))


def _show_analysis(desk: Desk, analysed: Analysed) -> None:
    tasks = [task for task in TASKS if task in desk.takes]
    show_outcomes(analysed.analysis, tasks)
    heard = bool(analysed.analysis.speakers)
    with st.container(horizontal=True):
        st.button("Next patient", type="primary", on_click=lambda: own_desk().clear())
        if heard:
            report = partial(_report, desk)  # called only on a click
            download_button("Save the report", report, "voice-report.html", "text/html")
    if heard:
        show_report(analysed.html)


def _report(desk: Desk) -> str:
    return desk.analysed.html if desk.analysed else ""
