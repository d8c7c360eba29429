"""`voicefed demo`: the whole system on one machine, with voices that it generates."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from voicefed.errors import EncoderError
from voicefed.operations.settings import without_settings
from voicefed.terminal import show_progress

SITES = 3
SPEAKERS = 60  # at each site
SETTINGS = {"name": "Synthetic demo", "evaluation": {"folds": 3}}  # fewer folds, a shorter wait


def demo(
    dashboard: Annotated[
        bool, typer.Option(help="Open the dashboard on the result, until Ctrl-C.")
    ] = True,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the voices and the results.")
    ] = Path("voicefed-demo"),
) -> None:
    """Train across three sites on synthetic voices. Then show the result."""
    print("Starting the demo. It takes a minute or two.", file=sys.stderr)

    from voicefed.evaluation.summary import summarise
    from voicefed.simulation import simulate
    from voicefed.study import parse_study
    from voicefed.synthetic.corpus import write_corpus
    from voicefed.training.resolution import resolve

    study = parse_study(SETTINGS)
    with show_progress() as observer:
        voices = out / "synthetic-voices"
        sites = write_corpus(voices, sites=SITES, speakers=SPEAKERS, observer=observer)
        try:
            resolve(study)
        except EncoderError as error:
            # The usual fix is to edit the study, and the demo has no study file.
            cause = str(error).splitlines()[0]
            raise EncoderError(f"{cause}\n{_offline_advice(sites, out)}") from error
        report = simulate(sites, study, out, observer)
    print(summarise(report), flush=True)

    folder = str((out / "coordinator").resolve())
    again = shlex.join(["voicefed-dashboard", "--dir", folder])
    print(f"\nThe model and its report are in {out}. To see them later: {again}", file=sys.stderr)
    if dashboard:
        # The dashboard takes this process's place, so however it is stopped, nothing stays behind.
        command = [sys.executable, "-P", "-m", "voicefed_dashboard", "--dir", folder, "--port", "0"]
        os.execve(sys.executable, command, without_settings())


def _offline_advice(sites: dict[str, Path], out: Path) -> str:
    study = out / "no-encoder.toml"
    study.write_text('[features]\nencoder = "none"\n', encoding="utf-8")
    places = [f"--site={name}={manifest}" for name, manifest in sites.items()]
    command = shlex.join(["voicefed", "simulate", *places, f"--study={study}", f"--out={out}"])
    return (
        "Connect to the network and run the demo again; it downloads the encoder only once.\n"
        f"Or train on the same voices without an encoder:\n  {command}"
    )
