"""What several subcommands take or print."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from voicefed_server.folder import FOLDER_VARIABLE

Folder = Annotated[
    Path, typer.Option("--dir", envvar=FOLDER_VARIABLE, help="The coordinator's folder.")
]


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else "never"
