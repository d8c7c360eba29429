"""`voicefed train` and `evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from voicefed.commands.options import (
    JsonOption,
    ManifestArgument,
    ModelArgument,
)
from voicefed.terminal import show_progress


def train(
    manifest: ManifestArgument,
    out: Annotated[Path, typer.Option(help="The folder for the model, report and model card.")],
    study: Annotated[Path | None, typer.Option(help="A study file.")] = None,
) -> None:
    """Train and cross-validate on this machine, with no coordinator."""
    from voicefed.manifest.reading import read_manifest
    from voicefed.results import require_writable
    from voicefed.study import read_study

    settings, table = read_study(study), read_manifest(manifest)
    require_writable(out)

    from voicefed import pooled
    from voicefed.evaluation.summary import summarise

    with show_progress() as observer:
        result = pooled.train(table, settings, observer=observer)
    result.save(out)
    print(summarise(result.report))
    print(f"The model, report and model card are in {out}.")


def evaluate(model: ModelArgument, manifest: ManifestArgument, as_json: JsonOption = False) -> None:
    """Measure a model on labelled speakers that it was not trained on."""
    from voicefed import pooled
    from voicefed.evaluation.summary import cautions, summarise
    from voicefed.models.model import Model

    with show_progress() as observer:
        report = pooled.evaluate(Model.load(model), manifest, observer=observer)
    print(report.model_dump_json(indent=2) if as_json else summarise(report))
    for caution in cautions(report) if as_json else []:
        typer.echo(caution, err=True)
