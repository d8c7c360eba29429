"""`voicefed predict`."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voicefed.commands.options import (
    JsonOption,
    ModelArgument,
    TaskOption,
    exit_if_refused,
    require_one_source,
)
from voicefed.manifest.problems import printable
from voicefed.terminal import show_progress

if TYPE_CHECKING:
    from voicefed.prediction import Prediction, Window


def predict(
    model: ModelArgument,
    files: Annotated[list[Path] | None, typer.Argument(help="Recordings to score.")] = None,
    manifest: Annotated[Path | None, typer.Option(help="Score a manifest, by visit too.")] = None,
    task: TaskOption = None,
    as_json: JsonOption = False,
) -> None:
    """Screen recordings with a model."""
    require_one_source(files, manifest)

    from voicefed import prediction
    from voicefed.evaluation.summary import SCREENING_AID
    from voicefed.manifest.reading import read_manifest
    from voicefed.models.model import Model

    loaded = Model.load(model)
    recordings = (files or []) if manifest is None else read_manifest(manifest, labelled=False)
    with show_progress() as observer:
        answers = prediction.predict(
            loaded, recordings, task=None if task is None else task.value, observer=observer
        )
    hidden = {
        key
        for key in prediction.Prediction.model_fields
        if key.startswith("visit_") and not manifest
    }
    for answer in answers:
        if as_json:
            print(answer.model_dump_json(exclude=hidden))
        elif isinstance(answer, prediction.Refusal):
            print(printable(f"{answer.path}: refused: {answer.error}"))
        else:
            print(printable(f"{answer.path}: {_in_words(answer)}"))
            for window in [] if answer.scored_whole else answer.timeline:
                print(f"  {_window_in_words(window)}")
    for caution in prediction.cautions(loaded):
        typer.echo(caution, err=True)
    if not as_json:
        typer.echo(SCREENING_AID, err=True)
    exit_if_refused(sum(isinstance(each, prediction.Refusal) for each in answers), len(answers))


def _in_words(answer: "Prediction") -> str:
    flags = _flags(answer.quality)
    if answer.label is None:
        return f"no result{flags}. {answer.note}"
    diagnosis = f", diagnosis {answer.diagnosis}" if answer.diagnosis else ""
    visit = answer.visit_p_pathological
    whole = (
        f"; the visit is {answer.visit_label}, {visit:.2f}"
        if visit is not None and answer.visit_id
        else ""
    )
    result = f"{answer.label}{diagnosis} (p_pathological {answer.p_pathological:.2f}{whole}){flags}"
    if answer.scored_whole:
        return result
    voice = sum(window.end - window.start for window in answer.timeline)
    return f"{result}; {_clock(voice)} of voice in {_clock(answer.measures.duration)}"


def _window_in_words(window: "Window") -> str:
    result = f"{window.label} ({window.p_pathological:.2f})" if window.label else "no result"
    span = f"{_clock(window.start)} to {_clock(window.end)}"
    return f"{span}  {window.task:6}  {result}{_flags(window.quality)}"


def _flags(flags: list[str]) -> str:
    return f" [{', '.join(flags)}]" if flags else ""


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
