"""`voicefed simulate`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from voicefed.errors import FederationError
from voicefed.terminal import show_progress

MAX_SITES = 50  # each is a process with its own copy of torch


def simulate(
    out: Annotated[Path, typer.Option(help="The folder for the model, report and stored run.")],
    site: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=MANIFEST", help="A site and its recordings; repeat for each."),
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(help="One manifest, to split by speaker among --sites.")
    ] = None,
    sites: Annotated[
        int | None, typer.Option(min=1, max=MAX_SITES, help="How many sites share --manifest.")
    ] = None,
    study: Annotated[Path | None, typer.Option(help="A study file; else the defaults.")] = None,
) -> None:
    """Train across sites on this machine. The coordinator and each site are real processes."""
    from voicefed import simulation
    from voicefed.evaluation.summary import summarise
    from voicefed.study import read_study

    with show_progress() as observer:
        if site and not manifest and not sites:
            report = simulation.simulate(_named(site), read_study(study), out, observer)
        elif manifest and sites and not site:
            report = simulation.simulate_split(manifest, sites, read_study(study), out, observer)
        else:
            raise FederationError(
                "The sites are not clear.\n"
                "Give either --site NAME=MANIFEST for each, or both --manifest and --sites."
            )
    print(summarise(report), flush=True)
    again = shlex.join(["voicefed-dashboard", "--dir", str(out / "coordinator")])
    print(f"\nThe model and its report are in {out}. To see them: {again}", file=sys.stderr)


def _named(options: list[str]) -> dict[str, Path]:
    from voicefed.federation.wire import check_site_names

    pairs = [option.partition("=") for option in options]
    for option, (_, _, path) in zip(options, pairs, strict=True):
        if not path:
            raise FederationError(
                f"--site {option}: a name or a manifest is missing.\nWrite --site NAME=MANIFEST."
            )
    check_site_names(name for name, _, _ in pairs)
    # A shell leaves the ~ in NAME=~/file as it is.
    return {name: Path(path).expanduser() for name, _, path in pairs}
