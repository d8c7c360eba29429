"""Help and the listing commands, from the shell, on the state that long use leaves."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.speed.rows import Row, side_by_side

from voicefed.federation.consent import Offer, Peer, Proposal
from voicefed.study import Features, ResolvedStudy, Study
from voicefed_client import audit
from voicefed_client.holdings import Source
from voicefed_client.ledger import Ledger
from voicefed_client.policy import SitePolicy
from voicefed_server.store import create_store
from voicefed_server.store.runs import cancel_run, queue_run
from voicefed_server.store.sites import open_invitation
from voicefed_server.store.tables import now

RUNS, OPEN_RUNS, SITES, STUDIES, ENTRIES = 200, 10, 30, 5, 100_000
REPEATS = 5
COORDINATOR = f"{RUNS} runs of {SITES} sites"
# Each command's state, and the libraries that it cannot do without.
COMMANDS = {
    "voicefed --help": ("", "typer"),
    "voicefed-server --help": ("", "typer"),
    "voicefed-client --help": ("", "typer"),
    "voicefed-dashboard --help": ("", "typer"),
    "voicefed-server runs": (COORDINATOR, "typer, sqlalchemy"),
    "voicefed-server sites": (COORDINATOR, "typer, sqlalchemy"),
    "voicefed-server audit": (COORDINATOR, "typer, sqlalchemy"),
    "voicefed-client studies": (f"{STUDIES} on offer", "typer, pydantic.main"),
    "voicefed-client audit": (f"{ENTRIES:,} entries", "typer"),
}


def rows(manifest: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _fill_coordinator(folder / "coordinator")
        fill_site(folder / "site", ENTRIES)
        variables = os.environ | {
            "VOICEFED_SERVER_DIR": str(folder / "coordinator"),
            "VOICEFED_CLIENT_DIR": str(folder / "site"),
            # pip compiles what it installs, and a checkout may not be compiled.
            "PYTHONPYCACHEPREFIX": str(folder / "compiled"),
            "PYTHONDONTWRITEBYTECODE": "",
        }

        def job(*words: object) -> partial:
            return partial(subprocess.run, words, env=variables, check=True, capture_output=True)

        jobs = {}
        for command, (_, libraries) in COMMANDS.items():
            program, word = command.split()
            jobs[command] = job(Path(sys.executable).with_name(program), word)
            jobs[libraries] = job(sys.executable, "-c", f"import {libraries}")
        taken = side_by_side(jobs, REPEATS)
    for command, (state, libraries) in COMMANDS.items():
        limit = f"Python and `import {libraries}`", taken[libraries]
        yield Row(f"`{command}`", taken[command], {}, limit, note=state)


def _fill_coordinator(folder: Path) -> None:
    store, names = create_store(folder), [f"site-{number}" for number in range(SITES)]
    for name in names:
        open_invitation(store, name, now() + timedelta(days=1))
    for number in range(RUNS):
        run = queue_run(store, Study(name=f"study {number}"), names)
        if number < RUNS - OPEN_RUNS:
            cancel_run(store, run)
    store.database.engine.dispose()


def fill_site(folder: Path, entries: int) -> None:
    folder.mkdir()
    (folder / "site.key").touch()
    roster = tuple(Peer(name=f"site-{n:02}", public_key=str(n)) for n in range(SITES))
    studies = (ResolvedStudy(seed=n, features=Features(encoder="none")) for n in range(STUDIES))
    offers = [
        Offer(run=run, token=f"{run:032x}", proposal=Proposal(study=study, roster=roster))
        for run, study in enumerate(studies, 1)
    ]
    with Ledger(folder) as ledger:
        SitePolicy(ledger, roster[0], Source(folder / "unread.csv"), bytes).consider(offers)
        study = offers[0].proposal.hash
        with patch.object(os, "fsync", id), ledger.transaction():
            for _ in range(entries):
                audit.append(ledger, "sent", "train", run=1, study=study, payload=b"")
