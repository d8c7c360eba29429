"""Launching, following, cancelling and exporting runs."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voicefed.errors import FederationError
from voicefed.progress import Progress
from voicefed.terminal import advise, print_table, show_progress
from voicefed_server.commands.shared import Folder, local_time
from voicefed_server.folder import APPROVAL_DAYS, DEFAULT_FOLDER

if TYPE_CHECKING:
    from voicefed_server.store import RunSummary, Store

Run = Annotated[
    int, typer.Argument(min=1, max=2**31 - 1, help="The run's number, as `runs` lists it.")
]


def launch(
    study: Annotated[Path | None, typer.Option(help="A study file; else the defaults.")] = None,
    site: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A site to take part; else all that have enrolled."),
    ] = None,
    days: Annotated[
        int, typer.Option(min=1, max=3650, help="Days that the sites have to approve.")
    ] = APPROVAL_DAYS,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the run to its end.")] = False,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Offer a study to the sites, and print the run's number."""
    from voicefed.study import read_study
    from voicefed_server import launching
    from voicefed_server.store import open_store

    store = open_store(folder)
    run_id, warning = launching.launch(store, read_study(study), site or (), days=days)
    if warning:
        advise(f"Warning: {warning}")
    print(run_id, flush=True)
    names = [each.name for each in store.sites(run_id)]
    advise(f"Run {run_id} starts once these sites approve it: {', '.join(names)}.")
    left_out = [e.name for e in store.sites() if e.name not in names and e.state == "invited"]
    if left_out and not site:
        advise(f"Left out, since they have not enrolled: {', '.join(left_out)}.")
    if not wait:
        advise("Follow it with `voicefed-server runs` or `voicefed-dashboard`.")
        return
    if (run := _follow(store, run_id)).error:
        raise FederationError(f"Run {run.id} {run.state}. {run.error}")
    advise(f"Run {run.id} finished: {_detail(run)}. Each site now fetches the model.")
    advise(f"Next: voicefed-dashboard, or voicefed-server export {run.id} --out results")


def runs(folder: Folder = DEFAULT_FOLDER) -> None:
    """List the runs, newest first."""
    from voicefed_server.store import open_store

    rows = [
        (str(run.id), run.study_name, run.state, local_time(run.launched_at), _detail(run))
        for run in open_store(folder).runs()
    ]
    print_table([("RUN", "STUDY", "STATE", "LAUNCHED", "DETAIL"), *rows])


def cancel(run: Run, folder: Folder = DEFAULT_FOLDER) -> None:
    """End a run that is queued, waiting or running."""
    from voicefed_server.store import open_store
    from voicefed_server.store.runs import cancel_run

    cancel_run(open_store(folder), run)
    print(f"Cancelled run {run}.")


def export(
    run: Run,
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Write a finished run's model, report and model card."""
    from voicefed.results import write_results
    from voicefed_server.store import open_store

    files = open_store(folder).files(run)
    write_results(files, out)
    print(*(out / name for name in files), sep="\n")


def _follow(store: "Store", run_id: int) -> "RunSummary":
    from voicefed_server.store.database import OutageError

    with show_progress() as show:
        last = Progress(stage="", done=0, total=0)

        def observer(event: Progress) -> None:
            """A stage that has given way to another is over, though no look saw its end."""
            nonlocal last
            if last.total and last.stage != event.stage:
                show(last._replace(done=last.total))
            show(last := event)

        while True:
            try:
                run = store.run(run_id)
            except OutageError:
                observer(Progress(stage="Waiting for the database", done=0, total=1))
                time.sleep(1)
                continue
            if run.ended:
                return run
            if run.awaited or run.state != "running":
                observer(Progress(stage=_detail(run), done=0, total=1))
            elif run.stage:
                observer(Progress(stage=run.stage, done=run.done or 0, total=run.total or 0))
            time.sleep(0.2)


def _detail(run: "RunSummary") -> str:
    if run.error:
        return run.error
    if run.awaited:
        return f"Waiting for {run.reasons} until {local_time(run.deadline)}"
    if run.state == "queued":
        return "Approved; waiting for its turn at `voicefed-server serve`"
    if run.state == "finished":
        auc = "no AUC" if run.auc is None else f"AUC {run.auc:.3f}"
        return f"{auc} on synthetic voices" if run.synthetic else auc
    return f"{run.stage} {run.done}/{run.total}" if run.stage else ""
