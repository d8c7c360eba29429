"""A service's pulse: a file that it touches whenever its work succeeds, for `health` to read."""

import time
from pathlib import Path

from voicefed.errors import VoicefedError

PULSE_FILE = "pulse"


class UnhealthyError(VoicefedError):
    pass


class Pulse:
    def __init__(self, folder: Path) -> None:
        self._path = folder / PULSE_FILE

    def beat(self) -> None:
        self._path.touch(mode=0o600)

    def stop(self) -> None:
        self._path.unlink(missing_ok=True)

    def is_within(self, seconds: float) -> bool:
        try:
            return time.time() - self._path.stat().st_mtime < seconds
        except FileNotFoundError:
            return False


def require_running(lock: Path, command: str) -> None:
    """The service holds its folder's lock for as long as it lives."""
    from filelock import FileLock, Timeout

    try:
        # Probing a lock that was never taken would make its file, perhaps as another user.
        if lock.exists():
            FileLock(lock, mode=0o600).acquire(timeout=0).lock.release()
    except Timeout:
        return
    raise UnhealthyError(
        f"{lock.parent}: `{command}` is not running.\nStart it; its log says why it stopped."
    )


def local_host(listening: str) -> str:
    """Where this machine reaches a port that listens on `listening`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}.get(listening, listening)
