"""Setting up, serving, probing, backing up and restoring a coordinator."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from voicefed.operations.settings import LogFormat
from voicefed_server.commands.shared import Folder, local_time
from voicefed_server.folder import DEFAULT_FOLDER, LOG_FILE

DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="VOICEFED_SERVER_DATABASE",
        help="An empty PostgreSQL database, in place of SQLite. The URL holds no password.",
    ),
]
PasswordFile = Annotated[
    Path | None,
    typer.Option(
        envvar="VOICEFED_SERVER_DATABASE_PASSWORD_FILE",
        help="A private file with that database's password, read at each connection.",
    ),
]


def init(
    address: Annotated[
        str,
        typer.Option(
            metavar="HOST:PORT",
            envvar="VOICEFED_SERVER_ADDRESS",
            help="Where sites will reach this coordinator.",
        ),
    ],
    database: DatabaseUrl = None,
    database_password_file: PasswordFile = None,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Make the coordinator's certificate authority and database."""
    from voicefed.federation.wire import Address
    from voicefed_server.enrolment import set_up
    from voicefed_server.store.password import url_to_keep

    set_up(folder, Address.parse(address), url_to_keep(database, database_password_file))
    print(f"Set up a coordinator in {folder}. Next: voicefed-server invite NAME...")


def serve(
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            envvar="VOICEFED_SERVER_LISTEN",
            help="Where to listen, if not where sites connect.",
        ),
    ] = None,
    patience: Annotated[
        int,
        typer.Option(
            min=1,
            max=10**6,
            envvar="VOICEFED_SERVER_PATIENCE",
            help="Seconds that a run waits for an offline site or a full disk.",
        ),
    ] = 600,
    log_format: Annotated[
        LogFormat,
        typer.Option(
            case_sensitive=False, envvar="VOICEFED_SERVER_LOG_FORMAT", help="The form of the log."
        ),
    ] = LogFormat.TEXT,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Accept sites and carry out the launched runs, until stopped."""
    from voicefed.operations.lifetime import run_service
    from voicefed.operations.logs import copy_log

    def work() -> None:
        from voicefed.federation import service
        from voicefed.federation.wire import Address
        from voicefed_server.coordinator import start_coordinator
        from voicefed_server.identity import read_identity

        read_identity(folder)  # before a log is made in a folder that is not a coordinator's
        copy_log(folder / LOG_FILE)
        service.reuse_freed_memory()
        with start_coordinator(folder, Address.parse(listen) if listen else None) as coordinator:
            coordinator.take_runs(service.progress_reporter(), timedelta(seconds=patience))

    run_service(work, log_format)


def health(folder: Folder = DEFAULT_FOLDER) -> None:
    """Exit 0 if `serve` works. It must use its database and answer on its port."""
    from voicefed_server.health import require_healthy

    require_healthy(folder)
    print("ok")


def backup(
    file: Annotated[Path, typer.Argument(help="The ZIP file to make.")],
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Write the identity and database to a new file. `serve` may be running."""
    from voicefed_server.backups import back_up

    back_up(folder, file)
    print(f"Backed up to {file}. It holds the coordinator's private key, so keep it secret.")


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")],
    database: DatabaseUrl = None,
    database_password_file: PasswordFile = None,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Make a backup's coordinator in an empty folder. Its sites carry on as they are."""
    from voicefed_server import backups
    from voicefed_server.store.password import url_to_keep

    restored = backups.restore(file, folder, url_to_keep(database, database_password_file))
    print(f"Restored the coordinator of {local_time(restored.made_at)} in {folder}.")
    print(f"It admits these sites: {', '.join(restored.sites) or 'none'}.")
    print("Revoke again any that was revoked or changed its key since then, before you serve.")
