"""What several subcommands take, and how they end."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

ManifestArgument = Annotated[Path, typer.Argument(help="The table that lists the recordings.")]
ModelArgument = Annotated[Path, typer.Argument(help="A model file, or the folder that holds it.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class TaskChoice(StrEnum):
    vowel = "vowel"
    speech = "speech"


TaskOption = Annotated[
    TaskChoice | None, typer.Option(case_sensitive=False, help="Inferred unless given.")
]


def require_one_source(files: list[Path] | None, manifest: Path | None) -> None:
    if bool(files) == (manifest is not None):
        raise typer.BadParameter("give either recordings or --manifest.")


def exit_if_refused(refused: int, total: int) -> None:
    if refused:
        typer.echo(f"Error: {refused} of {total} recordings were refused.", err=True)
        raise typer.Exit(1)
