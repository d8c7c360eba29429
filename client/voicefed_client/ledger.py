"""What a site must remember through a restart. All its processes share one SQLite file."""

import errno
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from voicefed.errors import FederationError
from voicefed.formats import refuse_newer
from voicefed_client.folder import KEY_FILE, LEDGER_FILE, not_enrolled

FORMAT = 1
WAIT_SECONDS = 60  # for another process's transaction

SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS proposals (
    hash TEXT PRIMARY KEY, json TEXT, consent TEXT DEFAULT 'pending', expires TEXT,
    runs_left INTEGER DEFAULT 0);
-- Runs on offer. `data` is the digest of the cohort that the manifest would give them.
CREATE TABLE IF NOT EXISTS offers (
    token TEXT PRIMARY KEY, number INTEGER, hash TEXT, obstacle TEXT, data TEXT,
    speakers INTEGER);
-- `forgotten` counts the speakers forgotten before the run began.
CREATE TABLE IF NOT EXISTS runs (
    token TEXT PRIMARY KEY, number INTEGER, hash TEXT, name TEXT, started TEXT, rule TEXT,
    pin TEXT, data TEXT, forgotten INTEGER, results TEXT);
CREATE TABLE IF NOT EXISTS choices (token TEXT, name TEXT, value TEXT, PRIMARY KEY (token, name));
CREATE TABLE IF NOT EXISTS requests (
    token TEXT, slot TEXT, digest TEXT, PRIMARY KEY (token, slot, digest));
-- Many runs have the same cohort, so its speakers are stored once, under its digest.
CREATE TABLE IF NOT EXISTS cohorts (token TEXT, stage TEXT, data TEXT, PRIMARY KEY (token, stage));
CREATE TABLE IF NOT EXISTS members (
    data TEXT, speaker TEXT, audio TEXT, facts TEXT, PRIMARY KEY (data, speaker));
CREATE TABLE IF NOT EXISTS cautions (
    hash TEXT, data TEXT, earlier TEXT, speakers INTEGER, accepted INTEGER DEFAULT 0,
    PRIMARY KEY (hash, data, earlier));
CREATE TABLE IF NOT EXISTS files (stamp TEXT PRIMARY KEY, content TEXT);
CREATE TABLE IF NOT EXISTS contents (speaker TEXT, content TEXT, PRIMARY KEY (speaker, content));
CREATE TABLE IF NOT EXISTS forgotten (number INTEGER PRIMARY KEY, speaker TEXT UNIQUE);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Ledger:
    """Any thread may use it. A failure of its disk is an `OSError`."""

    def __init__(self, folder: Path) -> None:
        if not (folder / KEY_FILE).exists():
            raise not_enrolled(folder)
        self.folder, self._path = folder, folder / LEDGER_FILE
        self._lock = threading.RLock()
        if not self._path.exists():
            self._path.touch(mode=0o600)
        with self._guarded():
            self._db = sqlite3.connect(
                self._path, WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._db.row_factory = sqlite3.Row
            if not (found := self.value("PRAGMA user_version")):
                self._db.executescript(SCHEMA)
            refuse_newer(found, self._path, FederationError, known=FORMAT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and alone among threads and processes. It may be nested."""
        with self._guarded():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    @contextmanager
    def unsynced_transaction(self) -> Iterator[None]:
        """One that reaches the disk only with the next commit, which syncs the same log."""
        with self._lock:
            self.sql("PRAGMA synchronous = NORMAL")
            try:
                with self.transaction():
                    yield
            finally:
                self.sql("PRAGMA synchronous = FULL")

    def sql(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._guarded():
            return self._db.execute(statement, values).fetchall()

    def row(self, query: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.sql(query, *values)), None)

    def value(self, query: str, *values: object) -> Any:
        row = self.row(query, *values)
        return None if row is None else row[0]

    def setting(self, name: str) -> str | None:
        value: str | None = self.value("SELECT value FROM settings WHERE name = ?", name)
        return value

    def set(self, name: str, value: str | None) -> None:
        self.sql("REPLACE INTO settings VALUES (?, ?)", name, value)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            code = errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else errno.EIO
            raise OSError(code, str(error), str(self._path)) from error
        except sqlite3.DatabaseError as error:
            raise FederationError(
                f"{self._path}: cannot use the site's records: {error}.\n"
                "Restore the site's folder from a backup."
            ) from error
