"""`serve`: take the approved runs one after another, and stay up whatever becomes of them."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from voicefed.federation.interface import Federation
from voicefed.federation.service import SIMULATED, exclusive, repeating
from voicefed.federation.wire import HEARTBEAT_SECONDS, Address
from voicefed.files import write_whole
from voicefed.operations.health import Pulse
from voicefed.progress import Observer, Progress
from voicefed_server.board import Board
from voicefed_server.folder import LISTENING_FILE, LOCK_FILE
from voicefed_server.identity import ServingCertificate, read_identity
from voicefed_server.port import default_listen, open_port, serving
from voicefed_server.store import Store, StoreError, open_store
from voicefed_server.store.database import FullError, OutageError
from voicefed_server.store.offers import open_offers
from voicefed_server.store.record import RunEndedError, RunRecord
from voicefed_server.store.runs import (
    interrupt_runs,
    mark_runs_alive,
    resume_run,
    start_next_run,
    sweep,
)
from voicefed_server.store.sites import mark_seen, revoked_keys, site_keys

if TYPE_CHECKING:
    from voicefed.training.run import Result
    from voicefed_server.link import Link

WATCH_SECONDS = 1  # between looks at what commands have written to the store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Coordinator:
    store: Store
    link: "Link"
    board: Board

    def take_runs(self, observer: Observer, patience: timedelta) -> None:
        from voicefed_server.offering import expire_runs, offer_runs

        def offer() -> None:
            if self.board.has_queue:
                offer_runs(self.store)
                self.board.refresh()

        with (
            repeating(WATCH_SECONDS / 2, offer, log),
            repeating(10, lambda: expire_runs(self.store), log),
        ):
            while True:
                self.board.changed.clear()
                with suppress(OutageError):  # the watch logs it, and the run is resumed after it
                    if record := resume_run(self.store) or self._start_run():
                        record.patience = patience
                        self._conduct(record, observer)
                        continue
                self.board.changed.wait(5)

    def _start_run(self) -> RunRecord | None:
        approved = [run.id for run in self.store.runs("queued") if not run.awaited]
        return start_next_run(self.store, approved) if approved else None

    def _conduct(self, record: RunRecord, observer: Observer) -> None:
        from voicefed_server.offering import explain_failure

        log.info("Run %d is running with %s", record.id, ", ".join(record.sites))
        try:
            result = self._train(record, observer)
            record.finish(result.report, result.files())
        except RunEndedError:
            pass
        except Exception as error:
            if isinstance(error, FullError):  # make room to say so
                shutil.rmtree(self.store.run_folder(record.id), ignore_errors=True)
            record.fail(explain_failure(record.id, error))
        sweep(self.store)
        self.board.refresh()
        run = self.store.run(record.id)
        cause = run.error.partition("\n")[0] if run.error else "Its model is stored."
        log.info("Run %d %s. %s", run.id, run.state, cause)

    def _train(self, record: RunRecord, observer: Observer) -> "Result":
        from voicefed.training.run import run_study
        from voicefed_server.journal import Journal
        from voicefed_server.pinning import pinned_inputs
        from voicefed_server.server_app import federate

        offers = record.persist(lambda: open_offers(self.store))
        record.require_running()
        offer = offers[record.id]
        inputs = pinned_inputs(offer.proposal.study, self.store.run_folder(record.id))

        def job(federation: Federation) -> "Result":
            journal = Journal(federation, record)

            def observe(progress: Progress) -> None:
                record.observe(progress, journal.absent)
                observer(progress)

            return run_study(journal, inputs, observe)

        return federate(self.link, record, offer, job, patience=record.patience)


@contextmanager
def start_coordinator(folder: Path, listen: Address | None = None) -> Iterator[Coordinator]:
    """A coordinator that sites can reach. The next one resumes a run that it leaves unfinished."""
    identity = read_identity(folder)
    listen = listen or default_listen(identity.address)
    with exclusive(folder / LOCK_FILE, "coordinator"), open_port(listen) as listener:
        Pulse(folder).stop()  # a killed coordinator's
        with suppress(OSError):  # a full disk must not keep it from starting
            write_whole(folder / LISTENING_FILE, str(listen).encode())
        # Flower takes a second to import. Meanwhile sites queue at the open port.
        from voicefed_server.link import Link

        store, link = open_store(folder), Link()
        board = Board(store)
        board.refresh()
        for name, key in site_keys(store).items():
            link.register(name, key)
        watch = _Watch(store, link, board)
        try:
            with (
                serving(listener, ServingCertificate(identity, folder), link, store, board),
                repeating(WATCH_SECONDS, watch.look, log),
            ):
                log.info("Listening on %s; sites connect to %s", listen, identity.address)
                yield Coordinator(store, link, board)
        finally:
            with suppress(StoreError):
                mark_runs_alive(store, alive=False)
                if SIMULATED in os.environ:  # its keys go with it, so nothing can be resumed
                    interrupt_runs(store)


class _Watch:
    """Acts on revocations, and tells the store that the coordinator and its sites live."""

    def __init__(self, store: Store, link: "Link", board: Board) -> None:
        self._store, self._link, self._board = store, link, board
        self._told: dict[str, datetime] = {}
        self._looks = 0

    def look(self) -> None:
        for name in self._link.revoke(revoked_keys(self._store)):
            log.info("Site %s is revoked", name)
        self._board.refresh()
        seen = {node.name: node.seen_at for node in list(self._link.nodes.values()) if node.seen_at}
        if self._looks % HEARTBEAT_SECONDS == 0:
            mark_runs_alive(self._store)
            mark_seen(self._store, dict(seen.items() - self._told.items()))
            self._told = seen
        self._looks += 1
        Pulse(self._store.database.folder).beat()
