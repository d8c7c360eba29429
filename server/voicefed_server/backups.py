"""A backup is one ZIP file: the coordinator's identity, and its store as a SQLite database.

It is the same for either kind of database, and restores to either. An open run's totals are left
out, since they must be gone once the run has ended.
"""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel
from sqlalchemy import MetaData, update

from voicefed.errors import VoicefedError
from voicefed.federation.service import IDENTITY_FILE
from voicefed.federation.wire import VERSION
from voicefed.files import PARTIAL, write_whole
from voicefed.formats import refuse_newer_json
from voicefed_server.identity import read_identity
from voicefed_server.store import Store, StoreError, create_store, open_store, tables
from voicefed_server.store.audit import audit
from voicefed_server.store.copying import copy_rows
from voicefed_server.store.database import DATABASE_FILE, URL_FILE
from voicefed_server.store.runs import end_runs
from voicefed_server.store.sites import site_keys

LABEL_FILE = "backup.json"


class Label(BaseModel, frozen=True):
    format: Literal[1] = 1
    version: str  # of the voicefed that wrote it
    made_at: datetime


class Restored(NamedTuple):
    made_at: datetime
    sites: list[str]  # whose keys it admits


def back_up(folder: Path, file: Path) -> None:
    read_identity(folder)
    label = Label(version=VERSION, made_at=tables.now())
    with ExitStack() as undo, _scratch(folder) as scratch:
        try:
            descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            raise VoicefedError(
                f"{file}: it exists, and a backup replaces nothing.\nChoose a new file's name."
            ) from None
        undo.callback(file.unlink)
        with os.fdopen(descriptor, "wb") as out:
            with _closing(open_store(folder)) as store, _closing(create_store(scratch)) as copy:
                copy_rows(store.database, copy.database)
            with zipfile.ZipFile(out, "w", strict_timestamps=False) as archive:
                archive.writestr(LABEL_FILE, label.model_dump_json(indent=2))
                archive.write(folder / IDENTITY_FILE, IDENTITY_FILE)
                archive.write(scratch / DATABASE_FILE, DATABASE_FILE)
            out.flush()
            os.fsync(descriptor)
        undo.pop_all()


def restore(file: Path, folder: Path, database_url: str | None = None) -> Restored:
    """A restore that fails leaves the folder and the database empty."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(path.name != "lost+found" for path in folder.iterdir()):
        raise VoicefedError(
            f"{folder}: it is not empty, and a restore replaces nothing.\n"
            "Move it aside, or choose another folder with --dir."
        )
    folder.chmod(0o700)
    with ExitStack() as undo, _scratch(folder) as scratch:
        label = _unpack(file, scratch)
        with _closing(open_store(scratch)) as kept:  # which migrates an older backup
            _catch_up(kept, label)
            for name in (URL_FILE, DATABASE_FILE):
                undo.callback((folder / name).unlink, missing_ok=True)
            with _closing(create_store(folder, database_url)) as store:
                undo.callback(_empty, store)
                copy_rows(kept.database, store.database)
            sites = sorted(site_keys(kept))
        write_whole(folder / IDENTITY_FILE, (scratch / IDENTITY_FILE).read_bytes())
        undo.pop_all()
    return Restored(label.made_at, sites)


def _unpack(file: Path, scratch: Path) -> Label:
    try:
        with zipfile.ZipFile(file) as archive:
            refuse_newer_json(content := archive.read(LABEL_FILE), file)
            label = Label.model_validate_json(content)
            for name in (IDENTITY_FILE, DATABASE_FILE):
                with archive.open(name) as packed, (scratch / name).open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError):
        raise VoicefedError(
            f"{file}: this is not a whole backup.\n"
            "Give a file exactly as `voicefed-server backup` wrote it."
        ) from None
    read_identity(scratch)
    return label


def _catch_up(store: Store, label: Label) -> None:
    """Since the backup, its open runs may have ended and its open invitations been spent."""
    cause = "The coordinator was restored from a backup.\nLaunch the study again."
    with store.database.transaction() as sql:
        end_runs(sql, tables.OPEN, cause, "interrupted")
        sql.execute(update(tables.sites).values(invitation_digest=None, invitation_expires_at=None))
        audit(sql, None, "restored", f"the backup of {label.made_at:%Y-%m-%d %H:%M} UTC")


def _empty(store: Store) -> None:
    """Only for a database that `create_store` has just found empty."""
    with _closing(store), suppress(StoreError), store.database.transaction() as sql:
        made = MetaData()
        made.reflect(sql)
        made.drop_all(sql)


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """In the coordinator's folder, which is private and has room for its store."""
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=folder) as name:
        yield Path(name)


@contextmanager
def _closing(store: Store) -> Iterator[Store]:
    """With its last connection closed, SQLite leaves all of a database in the one file."""
    try:
        yield store
    finally:
        store.database.engine.dispose()
