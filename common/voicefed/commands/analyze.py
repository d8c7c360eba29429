"""`voicefed analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from voicefed.commands.options import JsonOption, TaskOption, exit_if_refused, require_one_source
from voicefed.terminal import show_progress


def analyze(
    files: Annotated[list[Path] | None, typer.Argument(help="Recordings to measure.")] = None,
    manifest: Annotated[Path | None, typer.Option(help="Measure a manifest, by visit too.")] = None,
    model: Annotated[Path | None, typer.Option(help="Add this model's result.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a printable report here.")] = None,
    task: TaskOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure voices, and write a report for a clinician."""
    require_one_source(files, manifest)
    # A forgotten file name after --html would otherwise overwrite the first recording.
    if html and (html.suffix.lower() not in (".html", ".htm") or html.is_dir()):
        raise typer.BadParameter("--html needs a file name that ends in .html.")

    import voicefed
    from voicefed.analysis import analysing, page, text
    from voicefed.evaluation.summary import SCREENING_AID
    from voicefed.federation.service import sigterm_interrupts
    from voicefed.files import write_whole
    from voicefed.results import require_writable

    recordings = voicefed.read_manifest(manifest, labelled=False) if manifest else files or []
    if html:
        require_writable(html.parent)
    with sigterm_interrupts(), show_progress() as observer:  # or its processes would stay behind
        analysis = analysing.analyze(
            recordings,
            voicefed.Model.load(model) if model else None,
            task=task.value if task else None,
            drawn=html is not None,
            observer=observer,
        )
    lines = (answer.model_dump_json() for answer in analysis.answers)
    print("\n".join(lines) if as_json else text.describe(analysis))
    if html and analysis.speakers:
        write_whole(html, page.render(analysis).encode())
        typer.echo(f"The report is in {html}.", err=True)
    typer.echo("\n".join([*analysis.cautions, SCREENING_AID]), err=True)
    exit_if_refused(len(analysis.refused), len(analysis.answers))
