"""Where the coordinator keeps its state."""

import os
import sys
from pathlib import Path

import platformdirs

FOLDER_VARIABLE = "VOICEFED_SERVER_DIR"
DEFAULT_FOLDER = Path(platformdirs.user_data_dir("voicefed")) / "coordinator"

LOCK_FILE = "coordinator.lock"
LOG_FILE = "coordinator.log"
LISTENING_FILE = "listening"  # the address that `serve` listens on, for `health`
RUNS_FOLDER = "runs"  # a folder for each open run: its totals, encoder and starting model

APPROVAL_DAYS = 14  # that a queued run waits for its sites


def write_durably(path: Path, *pieces: bytes | memoryview) -> None:
    """Write a private file through to the disk, before the database comes to rely on it."""
    try:
        path.touch(mode=0o600)
        with path.open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "linux":  # the next write then reuses these pages of the cache
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    except OSError:
        path.unlink(missing_ok=True)  # a full disk needs the room
        raise
