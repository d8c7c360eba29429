"""`voicefed check`."""

from pathlib import Path
from typing import Annotated

import typer

from voicefed.commands.options import JsonOption
from voicefed.terminal import show_progress


def check(
    manifest: Annotated[Path, typer.Argument(help="A CSV, TSV or Excel table of recordings.")],
    mapping: Annotated[
        Path | None,
        typer.Option(
            help="The site's column names and terms. By default NAME.mapping.toml beside the "
            "manifest NAME.csv, which is where the other commands look."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Report every problem in a manifest and its recordings. Fails if one would stop training."""
    from voicefed.check.checking import check_manifest

    with show_progress() as observe:
        result = check_manifest(manifest, mapping=mapping, observer=observe)
    errors = sum(problem.severity == "error" for problem in result.problems)
    if as_json:
        typer.echo(result.model_dump_json())
    else:
        for problem in result.problems:
            typer.echo(f"{problem.severity}: {problem.placed(manifest)}")
        labels = ", ".join(f"{count:,} {label}" for label, count in result.labels.items())
        band = f", band {result.band} Hz" if result.band else ""
        typer.echo(
            f"{result.recordings:,} recordings ({labels}) of {result.speakers:,} speakers{band}. "
            f"Errors: {errors:,}. Warnings: {len(result.problems) - errors:,}."
        )
    if errors:
        typer.echo(f"Error: {manifest} cannot be trained on until its errors are fixed.", err=True)
        raise typer.Exit(1)
