"""Opening and migrating the coordinator's database: SQLite in its folder, or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from sqlite3 import Connection as SqliteConnection

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, OperationalError

from voicefed.errors import VoicefedError
from voicefed_server.store.password import PASSWORD_FILE, read_password
from voicefed_server.store.tables import REVISION

DATABASE_FILE = "coordinator.db"
URL_FILE = "database.url"  # in place of the above

# Without these, a server that has vanished would hold a call for a quarter of an hour.
POSTGRES_TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "10", "tcp_user_timeout": "30000"}


class StoreError(VoicefedError):
    code = "bad_store"


class OutageError(StoreError):
    """The database cannot be used now, and may be later."""


class FullError(OutageError):
    """The disk of the coordinator's folder takes no more."""


class Database:
    """The database of a coordinator's folder. Threads and processes may share it."""

    def __init__(self, folder: Path, url: str | None = None) -> None:
        self.folder = folder
        if url is None and (folder / URL_FILE).is_file():
            url = (folder / URL_FILE).read_text(encoding="utf-8-sig", errors="replace")
        if url is not None:
            self.engine = _postgres(url)
            self.place = f"The PostgreSQL database {self.engine.url.database}"
            self._fix = "Check that its server is up and has free space, and the database URL."
        else:
            self.engine = _sqlite(folder)
            self.place = str(folder / DATABASE_FILE)
            self._fix = (
                "Check the file's permissions and the free space on its disk, or restore a backup."
            )

    @property
    def _is_sqlite(self) -> bool:
        return self.engine.dialect.name == "sqlite"

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[Connection]:
        """On SQLite it starts at its first write, so what is read before that may be stale.

        A power cut can undo SQLite's latest commits, unless they are `durable` and so slower.
        """
        try:
            with self.engine.begin() as connection:
                if self._is_sqlite:
                    level = "FULL" if durable else "NORMAL"
                    connection.exec_driver_sql(f"PRAGMA synchronous = {level}")
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            kind = OutageError if isinstance(error, OperationalError) else StoreError
            name = getattr(error.orig, "sqlite_errorname", "")
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                kind = FullError
            cause = str(error.orig).partition("\n")[0].rstrip(".")
            raise kind(f"{self.place}: {cause}.\n{self._fix}") from error

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", "voicefed_migrations:")
        with self.transaction(durable=True) as connection:
            # One process at a time, and all or nothing: sqlite3 opens no transaction for DDL.
            if self._is_sqlite:
                # Alembic alters a table by replacing it, which foreign keys to it would forbid.
                connection.detach()
                connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise StoreError(
                    f"{self.place}: a newer voicefed wrote this database.\nUpgrade voicefed."
                ) from error

    def is_empty(self) -> bool:
        with self.transaction() as connection:
            return not inspect(connection).get_table_names()

    def is_current(self) -> bool:
        with self.transaction() as connection:
            return (
                inspect(connection).has_table("alembic_version")
                and connection.scalar(text("SELECT version_num FROM alembic_version")) == REVISION
            )


def _postgres(written: str) -> Engine:
    """No error here repeats the URL, or any part of it that could be a piece of the password."""
    try:
        url = make_url(written.strip())
        known = url.get_backend_name() in ("postgresql", "postgres")
        if not known or not url.database or written.count("@") > 1:
            raise ValueError
    except (ArgumentError, ValueError):
        raise StoreError(
            "The database URL cannot be used.\n"
            "Write postgresql://USER@HOST:PORT/DATABASE, with %40 for an @ in a name."
        ) from None
    options = POSTGRES_TIMEOUTS | dict(url.query)
    password_file = options.pop(PASSWORD_FILE, None)
    url = url.set(drivername="postgresql+psycopg", query=options)
    try:
        engine = create_engine(
            url, client_encoding="utf8", pool_pre_ping=True, hide_parameters=True
        )
    except ImportError as error:
        raise StoreError(
            "PostgreSQL needs the psycopg package.\nInstall voicefed with its `postgres` extra."
        ) from error
    if password_file:
        event.listen(engine, "do_connect", partial(_add_password, Path(str(password_file))))
    return engine


def _add_password(file: Path, _: object, __: object, ___: object, options: dict[str, str]) -> None:
    try:
        options["password"] = read_password(file)
    except VoicefedError as error:  # it may be in the midst of being changed
        raise OutageError(str(error)) from None


def _sqlite(folder: Path) -> Engine:
    path = folder / DATABASE_FILE
    if not path.is_file():
        raise StoreError(
            f"{folder}: no coordinator here.\n"
            "Give its folder with --dir, or make one with `voicefed-server init`."
        )
    url = URL.create("sqlite", database=str(path.resolve()))
    engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: SqliteConnection, _: object) -> None:
    # With a write-ahead log, readers never block a run, and a power cut cannot corrupt the file.
    for pragma in ("journal_mode = WAL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
