"""The site's audit log: lines of JSON, each of which starts with the hash of the line before.

The ledger holds the last line's hash, so a change at the end shows too. No entry names a speaker.
"""

import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from voicefed.errors import FederationError
from voicefed.files import write_whole
from voicefed.formats import refuse_newer_json
from voicefed.manifest.terms import inert
from voicefed_client.folder import AUDIT_FILE
from voicefed_client.ledger import Ledger

FORMAT = 1
MARK = b'"format": %d,' % FORMAT  # in every line of this format
LINK = b'{"previous": "%b"'  # how a line starts
COLUMNS = ("number", "time", "event", "run", "study", "detail", "bytes", "sha256", "previous")


class Head(NamedTuple):
    """The end of the log."""

    entries: int = 0
    hash: str = "0" * 64
    size: int = 0  # bytes

    def after(self, line: bytes) -> "Head":
        return Head(self.entries + 1, hashlib.sha256(line).hexdigest(), self.size + len(line))


def append(
    ledger: Ledger,
    event: str,
    detail: str = "",
    *,
    run: int | None = None,
    study: str | None = None,
    payload: bytes | None = None,
) -> None:
    """The entry is on the disk when this returns. Of a payload it keeps the size and the hash."""
    fields = {"format": FORMAT, "event": event, "run": run, "study": study, "detail": detail}
    if payload is not None:
        fields |= {"bytes": len(payload), "sha256": hashlib.sha256(payload).hexdigest()}
    with ledger.transaction(), _open(ledger, "a+b") as file:
        head = _recover(file, _head(ledger))
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        entry = {"previous": head.hash, "number": head.entries + 1, "time": time} | fields
        line = json.dumps(entry).encode() + b"\n"
        file.write(line)
        file.flush()
        os.fsync(file.fileno())
        ledger.set("audit", json.dumps(head.after(line)))


def read_hash(text: str) -> str:
    """A hash as it was pasted. A slip in copying it must not look like a tampered log."""
    digits = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise FederationError(
            "A hash has 64 characters, each 0 to 9 or a to f.\nCopy all of it, and nothing else."
        )
    return digits


def verify(ledger: Ledger, expect: str | None = None) -> Head:
    """The end of an intact log. `expect` is an earlier end's hash, which was kept elsewhere."""
    recorded, (entries, last, size) = _head(ledger), Head()
    expect = None if expect is None else read_hash(expect)
    reached, found = recorded.entries == 0, expect is None
    other = b""
    for line in _lines(ledger):
        if not line.startswith(LINK % last.encode()):
            raise _broken(ledger, f"it was changed at line {max(entries, 1)} or the next")
        entries, last, size = entries + 1, hashlib.sha256(line).hexdigest(), size + len(line)
        reached, found = reached or last == recorded.hash, found or last == expect
        if MARK not in line:
            other = line
    head = Head(entries, last, size)
    if head.entries < recorded.entries:
        raise _broken(ledger, f"it has only {head.entries:,} of its {recorded.entries:,} entries")
    if not reached:
        raise _broken(ledger, f"it was changed at or before line {recorded.entries}")
    if not head.entries:
        raise _broken(ledger, "it lacks even the site's enrolment")
    if not found:
        raise _broken(ledger, "no entry has the expected hash")
    # Last, so that an edited number shows as an edit.
    refuse_newer_json(other, ledger.folder / AUDIT_FILE, FederationError)
    return head


def export(ledger: Ledger, out: Path, head: Head) -> None:
    """Write the entries up to `head` as CSV, or as they are if `out` ends in .jsonl."""
    if out.resolve().parent == ledger.folder.resolve() and out.suffix != ".csv":
        raise FederationError(
            f"{out}: this could replace one of the site's own files.\nExport to another folder."
        )
    write_whole(out, (as_jsonl if out.suffix.lower() == ".jsonl" else as_csv)(ledger, head))


def entries(ledger: Ledger, start: int, stop: int) -> Iterator[dict[str, Any]]:
    """A slice of the log, counted from 0. Only what `verify` has passed can be trusted."""
    return map(json.loads, islice(_lines(ledger), start, stop))


def as_jsonl(ledger: Ledger, head: Head) -> bytes:
    return b"".join(islice(_lines(ledger), head.entries))


def as_csv(ledger: Ledger, head: Head) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for entry in entries(ledger, 0, head.entries):
        # A spreadsheet would read some hashes, such as 12e45..., as numbers.
        for name in ("study", "sha256", "previous"):
            entry[name] = entry.get(name) and f"sha256:{entry[name]}"
        entry["detail"] = inert(entry["detail"])
        writer.writerow(map(entry.get, COLUMNS))
    return text.getvalue().encode("utf-8-sig")


def _head(ledger: Ledger) -> Head:
    return Head(*json.loads(ledger.setting("audit") or "[]"))


def _open(ledger: Ledger, mode: str) -> BinaryIO:
    path = ledger.folder / AUDIT_FILE
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))  # type: ignore[return-value]


def _lines(ledger: Ledger) -> Iterator[bytes]:
    """The whole lines. One that is still being written, or never was finished, is no entry."""
    with suppress(FileNotFoundError), _open(ledger, "rb") as file:
        for line in file:
            if not line.endswith(b"\n"):
                return
            yield line


def _recover(file: BinaryIO, head: Head) -> Head:
    """Take up what a killed writer left past the recorded end. Signs of an edit are left as is."""
    file.seek(head.size)
    for line in file:
        if not line.endswith(b"\n"):
            file.truncate(head.size)
        if not (line.endswith(b"\n") and line.startswith(LINK % head.hash.encode())):
            break
        head = head.after(line)
    return head._replace(size=file.seek(0, os.SEEK_END))


def _broken(ledger: Ledger, cause: str) -> FederationError:
    return FederationError(
        f"{ledger.folder / AUDIT_FILE}: the audit log is not intact: {cause}.\n"
        "Keep the file as it is, compare it with a backup, and tell your data-protection officer."
    )
