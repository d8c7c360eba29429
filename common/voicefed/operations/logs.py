"""A service's log: all that the process and its libraries say, as text or as lines of JSON."""

import json
import logging
import sys
import threading
import time
from datetime import datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TYPE_CHECKING

from voicefed.errors import VoicefedError
from voicefed.manifest.problems import printable
from voicefed.operations.settings import LogFormat
from voicefed.terminal import OS_ERROR_FIX

if TYPE_CHECKING:
    from voicefed.progress import Observer, Progress

PACKAGES = ("voicefed", "voicefed_client", "voicefed_server", "voicefed_dashboard")
FILE_BYTES = 10**7
PROGRESS_SECONDS = 30  # between two lines on one stage

log = logging.getLogger(__name__)


def start_log(form: LogFormat) -> None:
    """Log to standard error. Call it before Flower or Streamlit is imported."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if form == LogFormat.JSON else _Text())
    logging.root.addHandler(handler)
    logging.setLoggerClass(_LibraryLogger)
    for name in PACKAGES:
        logging.getLogger(name).setLevel(logging.INFO)
    logging.raiseExceptions = False  # on a full disk it would print the fault being handled, whole
    logging.captureWarnings(True)
    threading.excepthook = lambda failure: log_fault(log, failure.exc_value)
    sys.unraisablehook = lambda failure: log_fault(log, failure.exc_value, logging.WARNING)


def copy_log(path: Path) -> None:
    """Keep the log in a file too. When that is full, it replaces the one before."""
    file = RotatingFileHandler(path, maxBytes=FILE_BYTES, backupCount=1, encoding="utf-8")
    file.setFormatter(logging.root.handlers[0].formatter)
    logging.root.addHandler(file)


def is_own(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] in PACKAGES


def log_fault(
    logger: logging.Logger, error: BaseException | None, level: int = logging.ERROR
) -> None:
    """Only a fault that nobody foresaw gets a traceback."""
    expected = isinstance(error, VoicefedError | OSError)
    fix = f"\n{OS_ERROR_FIX}" if isinstance(error, OSError) else ""
    logger.log(level, "%s%s", error, fix, exc_info=None if expected else error)


def log_progress() -> "Observer":
    logged: dict[str, float] = {}

    def observe(progress: "Progress") -> None:
        if time.monotonic() >= logged.get(progress.stage, -PROGRESS_SECONDS) + PROGRESS_SECONDS:
            logged[progress.stage] = time.monotonic()
            log.info("%s: %d of %d", progress.stage, progress.done, progress.total)

    return observe


class _LibraryLogger(logging.Logger):
    """Flower and Streamlit give their loggers handlers and levels of their own."""

    def callHandlers(self, record: logging.LogRecord) -> None:
        if is_own(record) or record.levelno >= logging.WARNING:
            logging.root.callHandlers(record)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = map(printable, super().format(record).rstrip().split("\n"))
        if record.levelno == logging.CRITICAL:  # the process ends, in the way of any command
            return f"{_time(record)} ERROR Stopped by a fault\nError: " + "\n".join(lines)
        # Indented, so that no text from outside can pass for an entry.
        return f"{_time(record)} {record.levelname} " + "\n  ".join(lines)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": _time(record), "level": record.levelname.lower(), "logger": record.name}
        return json.dumps(entry | {"message": super().format(record)})


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="seconds")
