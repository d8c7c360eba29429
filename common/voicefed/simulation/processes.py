"""The processes of a simulation. None outlives it: each stops when its standard input closes."""

import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from voicefed.errors import FederationError
from voicefed.federation.service import SIMULATED, STOP_SECONDS
from voicefed.operations.settings import without_settings

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(eq=False)
class Process:
    name: str  # as a message calls it
    popen: subprocess.Popen[str]
    errors: Path
    on_line: Callable[[str], None] | None
    output: list[str] = field(default_factory=list)  # the lines, unless `on_line` takes them
    ended: bool = False

    def failure(self) -> FederationError:
        text = self.errors.read_text(encoding="utf-8", errors="replace").strip()
        _, found, message = f"\n{text}".rpartition("\nError: ")
        if found:
            return FederationError(message)
        status = self.popen.returncode
        fix = "If memory ran out, try fewer sites." if status < 0 else text[-2000:]
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        return FederationError(f"{self.name} stopped unexpectedly, {how}.\n{fix}")


class Processes:
    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._all: list[Process] = []
        self._lines: queue.SimpleQueue[tuple[Process, str | None]] = queue.SimpleQueue()

    def start(
        self,
        name: str,
        module: str,
        *arguments: str | Path,
        threads: int = 1,
        on_line: Callable[[str], None] | None = None,
    ) -> Process:
        """Start `python -m module`. One with `on_line` is a service, which must not end."""
        settings = dict.fromkeys(THREAD_VARIABLES, str(threads))
        settings["OMP_WAIT_POLICY"] = "passive"  # a waiting thread must leave its core to others
        direct = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
        settings["no_proxy"] = direct if direct == "*" else f"127.0.0.1,{direct}"
        errors = self._logs / f"{len(self._all)}.log"
        with errors.open("wb") as stderr:
            popen = subprocess.Popen(
                # -P: a file in the user's folder must not stand in for a module.
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=without_settings() | settings | {SIMULATED: "1", "PYTHONIOENCODING": "utf-8"},
                encoding="utf-8",
                errors="replace",
                start_new_session=True,  # Ctrl-C reaches only the simulation, which stops them all
            )
        process = Process(name, popen, errors, on_line)
        self._all.append(process)
        threading.Thread(target=self._read, args=[process], daemon=True).start()
        return process

    def finish(self, *jobs: Process) -> None:
        """Wait until these have succeeded, passing on every process's lines meanwhile."""
        self.wait_until(lambda: all(job.ended for job in jobs))

    def wait_until(self, done: Callable[[], bool]) -> None:
        """Raises as soon as any process fails."""
        while not done():
            try:
                process, line = self._lines.get(timeout=0.05)
            except queue.Empty:
                continue
            if line is not None:
                (process.on_line or process.output.append)(line)
            elif process.popen.wait() or process.on_line:
                raise process.failure()
            else:
                process.ended = True

    def _read(self, process: Process) -> None:
        assert process.popen.stdout
        with process.popen.stdout as lines:
            for line in lines:
                self._lines.put((process, line.rstrip("\n")))
        self._lines.put((process, None))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._all:
            assert process.popen.stdin
            process.popen.stdin.close()
        for process in self._all:
            with suppress(subprocess.TimeoutExpired):
                process.popen.wait(STOP_SECONDS)
            process.popen.kill()
            process.popen.wait()


def cores() -> int:
    """How many this process may use: those it can run on, or `OMP_NUM_THREADS` if fewer."""
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(usable, int(asked)) if asked.isdecimal() else usable
