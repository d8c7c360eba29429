"""How a service ends: with status 0 on SIGTERM or Ctrl-C, and with 1 and a log entry on a fault."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from voicefed.operations.logs import log_fault, start_log
from voicefed.operations.settings import LogFormat

UNWIND_SECONDS = 8  # a container's engine kills after ten

log = logging.getLogger(__name__)


def run_service(work: Callable[[], object], form: LogFormat) -> NoReturn:
    """Be the service that `work` is, with its log started, until the process ends."""
    start_log(form)
    # A library can swallow the interrupt, or hang. All that is stored survives even a kill.
    deadline = threading.Timer(UNWIND_SECONDS, _end, [0])
    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        if not stopping:
            stopping = True
            deadline.start()
            raise KeyboardInterrupt

    try:
        signal.signal(signal.SIGTERM, stop)
        signal.signal(signal.SIGINT, stop)
        work()
    except BaseException as error:
        if not stopping:  # an interrupted import can fail as anything
            stopping = True
            log_fault(log, error, logging.CRITICAL)
            _end(1)
    _end(0)


def _end(status: int) -> NoReturn:
    """Python's own exit aborts the process if another thread is inside torch."""
    try:
        if status == 0:
            log.info("Stopped")
        with suppress(OSError):
            sys.stdout.flush()
    finally:
        os._exit(status)
