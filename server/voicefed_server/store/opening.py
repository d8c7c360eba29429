"""Finding a coordinator's store, or making one."""

from pathlib import Path

from voicefed.files import write_whole
from voicefed_server.store.database import DATABASE_FILE, URL_FILE, Database, StoreError
from voicefed_server.store.reading import Store


def open_store(folder: Path) -> Store:
    """The store in a coordinator's folder. Raises `StoreError` if there is none."""
    database = Database(folder)
    if not database.is_current():
        database.migrate()
    return Store(database)


def create_store(folder: Path, url: str | None = None) -> Store:
    """The store of a folder, made first if there is none: in SQLite, or at a PostgreSQL URL."""
    if url is not None:
        database = Database(folder, url)
        if (folder / DATABASE_FILE).exists():
            raise StoreError(f"{folder}: it has a SQLite database.\nChoose another folder.")
        # Setting up in another coordinator's database would cut off all of its sites.
        if not (folder / URL_FILE).exists() and not database.is_empty():
            raise StoreError(f"{database.place} is not empty.\nGive each coordinator its own.")
        database.engine.dispose()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if url is not None:
        write_whole(folder / URL_FILE, url.encode())
    elif not (folder / URL_FILE).exists():
        (folder / DATABASE_FILE).touch(mode=0o600)
    return open_store(folder)
