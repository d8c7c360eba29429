"""Where voicefed keeps its own files, and how it reads and writes small ones."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from voicefed.errors import VoicefedError

PARTIAL = ".partial-"
TOML_FIX = "Give a TOML file saved as UTF-8, with text in straight quotes."
SMALL_BYTES = 1_000_000  # the most in a file of settings or of secrets


def cache_folder(name: str) -> Path:
    """A folder in the cache, which only its owner can enter."""
    root = Path(os.environ.get("VOICEFED_CACHE") or platformdirs.user_cache_dir("voicefed"))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    return root / name


def write_whole(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Write a file that only its owner can read, and that no reader ever sees in part.

    It outlasts a power cut, unless it can be made again and so need not be `durable`.
    """
    # Named after its file, so that `forget` finds what a killed writer has left.
    prefix = f"{PARTIAL}{path.name.encode('ascii', 'ignore').decode()[:80]}."
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=prefix, delete=False) as partial:
        try:
            partial.write(content)
            partial.flush()
            if durable:
                os.fsync(partial)
            partial.close()
            Path(partial.name).replace(path)
        finally:
            Path(partial.name).unlink(missing_ok=True)
    if durable and os.name == "posix":  # where a name is safe only once its folder is synced
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def reading(path: Path, what: str, fix: str) -> Iterator[None]:
    """Turns a failure of `read_small` or `read_toml` into a message for the user."""
    try:
        yield
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise VoicefedError(f"{path}: cannot read {what}: {cause}.\n{fix}") from None


def read_small(path: Path, *, secret: bool = False) -> str:
    """A text that people edit. Raises `OSError`, or a `ValueError` that quotes none of it."""
    with path.open("rb") as file:
        if secret and os.fstat(file.fileno()).st_mode & 0o027:
            raise VoicefedError(
                f"{path}: other users can read or change it, and it holds a secret.\n"
                "Make it private with chmod 600."
            )
        content = file.read(SMALL_BYTES + 1)
    if len(content) > SMALL_BYTES:
        raise ValueError(f"it is larger than {SMALL_BYTES:,} bytes")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8") from None


def read_toml(path: Path, *, secret: bool = False) -> dict[str, Any]:
    return parse_toml(read_small(path, secret=secret))


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
