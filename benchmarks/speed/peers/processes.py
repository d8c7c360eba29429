"""Starting a peer's programs so that nothing of them is left afterwards."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from voicefed.federation.service import sigterm_interrupts

ROOT = Path(__file__).parents[3]
SITES = 3


@contextmanager
def scratch() -> Iterator[Path]:
    with sigterm_interrupts(), tempfile.TemporaryDirectory(prefix="bench-") as folder:
        yield Path(folder)


@contextmanager
def started(
    *command: str | Path, folder: Path, settings: Mapping[str, str], log: Path | None = None
) -> Iterator[subprocess.Popen[str]]:
    """A program of this environment, whose output goes to `log` or else to a pipe.

    At the end it is killed with all its descendants.
    """
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "",  # or each new process would compile its code again
        "TMPDIR": str(folder),
        "no_proxy": "127.0.0.1,localhost",
    }
    with (
        (log or Path(os.devnull)).open("a") as file,
        subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **environment, **settings},
            stdin=subprocess.DEVNULL,
            stdout=file if log else subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,  # or Ctrl-C would orphan its children before they are listed
        ) as process,
    ):
        try:
            yield process
        finally:
            if process.poll() is None:
                _kill(psutil.Process(process.pid))


def finish(*command: str | Path, folder: Path, settings: Mapping[str, str]) -> str:
    with started(*command, folder=folder, settings=settings) as process:
        output, _ = process.communicate()
    if process.returncode:
        raise RuntimeError(f"{command[0]} {command[1]} failed:\n{output[-4000:]}")
    return output


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.suspend()  # so that it starts no more children
        try:
            for child in process.children():
                _kill(child)
        finally:  # a second Ctrl-C must not leave it suspended
            process.kill()
