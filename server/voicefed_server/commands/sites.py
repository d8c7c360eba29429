"""Inviting, revoking and listing sites, and the audit of who did so."""

from pathlib import Path
from typing import Annotated

import typer

from voicefed.terminal import advise, print_table
from voicefed_server.commands.shared import Folder, local_time
from voicefed_server.folder import DEFAULT_FOLDER


def invite(
    names: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="A short name for each site.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the invitations.")] = Path(),
    replace: Annotated[bool, typer.Option("--replace", help="Let a site change its key.")] = False,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Write each site an invitation that works once, within 7 days."""
    from voicefed_server import enrolment

    print(*enrolment.invite(folder, names, out, replace=replace), sep="\n", flush=True)
    advise("Send each site its file by a private channel. Next: voicefed-server serve")


def revoke(
    name: Annotated[str, typer.Argument(help="The site, as `sites` lists it.")],
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Shut a site out for good, and end its runs."""
    from voicefed_server.store import open_store
    from voicefed_server.store.sites import revoke_site

    revoke_site(open_store(folder), name)
    print(f"Revoked {name}.")


def sites(folder: Folder = DEFAULT_FOLDER) -> None:
    """List the sites."""
    from voicefed_server.store import open_store

    store = open_store(folder)
    rows, waiting = [], [run for run in reversed(store.runs()) if run.awaited]
    for site in store.sites():
        version = f"{site.version or ''}{' (other)' if site.other_version else ''}"
        awaited = ", ".join(
            f"run {run.id} ({run.awaited[site.name]}, until {local_time(run.deadline)})"
            for run in waiting
            if site.name in run.awaited
        )
        rows.append((site.name, site.state, version, local_time(site.seen_at), awaited))
    print_table([("SITE", "STATE", "VERSION", "LAST SEEN", "AWAITED BY"), *rows])


def audit(folder: Folder = DEFAULT_FOLDER) -> None:
    """List who launched, cancelled, invited, revoked and restored."""
    from voicefed_server.store import open_store

    rows = [
        (
            event.at.astimezone().isoformat(timespec="seconds"),
            event.actor,
            event.action,
            event.subject,
        )
        for event in open_store(folder).events()
    ]
    print_table([("TIME", "WHO", "ACTION", "WHAT"), *rows])
