"""How the coordinator's and a site's processes keep their chores going, and serve a simulation."""

import ctypes
import json
import logging
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from voicefed.errors import FederationError
from voicefed.operations.logs import log_fault, log_progress
from voicefed.progress import Observer

SIMULATED = "VOICEFED_SIMULATED"  # set in the environment of the processes of a simulation
IDENTITY_FILE = "identity.json"  # in the coordinator's folder; holds its private key
LAST_ERROR_FILE = "last-error.txt"  # in a site's folder
STOP_SECONDS = 5


def reuse_freed_memory() -> None:
    """Keep up to 512 MB for the next round. glibc would map and fault in every vector anew."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # from malloc.h
        for option, value in ((trim_threshold, 2**29), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


class FaultLog:
    """Logs a lasting fault once."""

    def __init__(self, log: logging.Logger) -> None:
        self._log, self._last = log, ""

    def note(self, error: Exception) -> None:
        if repr(error) != self._last:
            self._last = repr(error)
            log_fault(self._log, error)

    def clear(self) -> None:
        self._last = ""


@contextmanager
def repeating(seconds: float, task: Callable[[], None], log: logging.Logger) -> Iterator[None]:
    """Repeat a task in a thread that outlives any failure, and waits a little longer after one."""
    stop = threading.Event()

    def repeat() -> None:
        faults = FaultLog(log)
        while not stop.is_set():
            try:
                task()
                faults.clear()
            except Exception as error:
                faults.note(error)
                stop.wait(1)
            stop.wait(seconds)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(0.5)  # it may be in a long call, or waiting for the database


@contextmanager
def exclusive(lock: Path, holder: str) -> Iterator[None]:
    """Keep a second `holder` out of the lock's folder. The lock dies with the process."""
    from filelock import FileLock, Timeout

    try:
        held = FileLock(lock, mode=0o600).acquire(timeout=1)
    except Timeout as error:
        raise FederationError(
            f"{lock.parent}: another {holder} is using this folder.\n"
            "Stop it first, or choose another folder."
        ) from error
    with held:
        yield


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    """Make SIGTERM unwind the stack as Ctrl-C does. Only the main thread can be signalled."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def end_with_simulation() -> None:
    """In a simulation, stop when standard input closes, as it does however the parent ends."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(STOP_SECONDS)
        os._exit(1)

    if SIMULATED in os.environ:
        threading.Thread(target=watch, daemon=True).start()


def progress_reporter() -> Observer:
    """Progress goes to the log; or to a simulation, which reads it as lines of JSON."""
    if SIMULATED in os.environ:
        return lambda progress: print(json.dumps(progress._asdict()), flush=True)
    return log_progress()
