"""What all the commands share: errors without a traceback, and progress on standard error."""

import gc
import getpass
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from voicefed.errors import VoicefedError
from voicefed.manifest.problems import printable
from voicefed.progress import Observer, Progress

OS_ERROR_FIX = "Check the path, its permissions and the free space on its disk."


class _Argument(typer.core.TyperArgument):
    """Typer 0.20, the newest that Flower allows, sets the help before Click 8.5 clears it."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.help = settings.get("help")


def new_app(summary: str) -> typer.Typer:
    vars(typer.main)["TyperArgument"] = _Argument
    # Typer lists the arguments, and Click 8.5 would list them again.
    typer.core.TyperCommand.format_arguments = lambda *_: None  # type: ignore[method-assign]
    typer.core.HAS_RICH = False  # or plain help would import Rich, and show its escapes as "\["
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def run_app(app: Callable[[], object]) -> None:
    # Full collections would take a third of the time that imports take, and as much again at exit.
    gc.set_threshold(700, 10, 100)
    try:
        app()
    except VoicefedError as error:
        _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.\n{OS_ERROR_FIX}")
    finally:
        gc.freeze()


def _fail(message: str) -> None:
    sys.exit("\n".join(map(printable, f"Error: {message}".split("\n"))))


def advise(text: str) -> None:
    """What happens next, on standard error, so that a script reads only the result."""
    print(printable(text), file=sys.stderr)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[printable(" ".join(cell.split("\n"))) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def user_name() -> str:
    """Who runs this command, for an audit."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


@contextmanager
def show_progress() -> Iterator[Observer]:
    """Bars with the time left on a terminal; elsewhere, a line as each stage starts."""
    from rich import console, progress

    screen = console.Console(stderr=True, markup=False, highlight=False)
    bars = progress.Progress(
        progress.SpinnerColumn("line"),  # a stage of one long step shows that it lives
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=screen,
        disable=not screen.is_terminal,
        redirect_stdout=False,
    )
    stages: dict[str, progress.TaskID] = {}

    def observe(event: Progress) -> None:
        if event.stage not in stages:
            stages[event.stage] = bars.add_task(event.stage)
            if not screen.is_terminal:
                screen.print(event.stage, soft_wrap=True)
        bars.update(stages[event.stage], completed=event.done, total=event.total)

    with bars:
        yield observe
