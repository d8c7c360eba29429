"""A real coordinator and real site processes on loopback, in a run that does no training.

Each site answers with the vector that it was sent. All else is as in a study: TLS, signed calls,
consent, the checks of the site's data, its ledger and audit log, masks, and the checkpoint.
"""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from datetime import date, timedelta
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn
from unittest.mock import patch

import numpy as np
import psutil
import tomli_w

from voicefed.bands import BANDS
from voicefed.federation.consent import RULES_FILE
from voicefed.federation.interface import Federation
from voicefed.federation.requests import Cohort, Train
from voicefed.federation.service import reuse_freed_memory
from voicefed.federation.wire import Address, free_address
from voicefed.progress import unobserved
from voicefed.site.site import Site
from voicefed.study import parse_study
from voicefed.synthetic.corpus import write_corpus
from voicefed_client import limits
from voicefed_client.enrolment import enroll, own_peer
from voicefed_client.holdings import Source
from voicefed_client.member import GuardedSite
from voicefed_client.serving import serve
from voicefed_server.coordinator import start_coordinator
from voicefed_server.enrolment import invite, set_up
from voicefed_server.launching import launch
from voicefed_server.store import open_store

SPEAKERS = 50  # at each site, with two recordings apiece
COHORT = Cohort(band=BANDS[0], tasks=("vowel",), diagnosis_tasks=())
PATIENCE = timedelta(minutes=2)

# Stands between the sites and the address given, and gives the address for them to use.
Line = Callable[[Address], AbstractContextManager[Address]]


class EchoFederation:
    def __init__(
        self, folder: Path, orders: Connection, coordinator: int, sites: list[int]
    ) -> None:
        self._folder, self._orders = folder, orders
        self.coordinator = psutil.Process(coordinator)
        self.sites = list(map(psutil.Process, sites))

    def wait_for_sites(self) -> None:
        store, deadline = open_store(self._folder), time.monotonic() + PATIENCE.total_seconds()
        while any(site.state != "online" for site in store.sites()):
            if time.monotonic() > deadline:
                raise TimeoutError("Not every site came online.")
            time.sleep(0.2)

    def launch(self, quorum: int | None = None) -> None:
        study = parse_study({"features": {"encoder": "none"}, "training": {"quorum": quorum}})
        launch(open_store(self._folder), study)
        self.rounds(1, 1)

    def rounds(self, length: int, number: int) -> list[float]:
        """The seconds that each takes, as the coordinator's training loop sees them."""
        self._orders.send((length, number))
        if not self._orders.poll(PATIENCE.total_seconds()):
            raise TimeoutError("The rounds did not end.")
        taken: list[float] = self._orders.recv()
        return taken


@contextmanager
def echo_federation(sites: int, line: Line = nullcontext) -> Iterator[EchoFederation]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "voicefed_client.client_app"])
    with ExitStack() as stack:

        def start(target: Callable[..., None], *arguments: object) -> int:
            process = context.Process(target=target, args=arguments, daemon=True)
            process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            assert process.pid
            return process.pid

        stack.enter_context(patch.dict(os.environ, no_proxy="127.0.0.1"))
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder, listen = root / "coordinator", free_address()
        set_up(folder, stack.enter_context(line(listen)))
        orders, theirs = context.Pipe()
        coordinator = start(_coordinate, folder, listen, theirs)
        theirs.close()
        (manifest,) = write_corpus(root / "voices", sites=1, speakers=SPEAKERS).values()
        orders.recv()
        homes = [root / f"site-{number}" for number in range(sites)]
        for home, invitation in zip(
            homes, invite(folder, [h.name for h in homes], root), strict=True
        ):
            enroll(home, invitation)
        keys = {peer.name: peer.fingerprint for peer in map(own_peer, homes)}
        rules = {"until": date.max, "runs": 1, "sites": keys, "max_rounds": 10**6, "quorum": True}
        for home in homes:
            (home / RULES_FILE).write_text(tomli_w.dumps({"approve": rules | {"min_sites": 2}}))
        started = [start(_echo, home, manifest) for home in homes]
        yield EchoFederation(folder, orders, coordinator, started)


def _coordinate(folder: Path, listen: Address, orders: Connection) -> None:
    def obey(federation: Federation, *_: object) -> NoReturn:
        numbers = count()
        while True:
            length, rounds = orders.recv()
            values, taken = np.random.default_rng(0).random(length, np.float32), []
            for _number in range(rounds):
                request = Train(
                    length=length,
                    values=values,
                    cohort=COHORT,
                    network="screener",
                    round=next(numbers),
                    learn=True,
                    folds=(0,),
                )
                began = time.perf_counter()
                total = federation.sum(request)
                taken.append(time.perf_counter() - began)
            expected = len(federation.sites) * values[::97].astype(float)
            np.testing.assert_allclose(total[::97], expected, atol=1e-5)
            orders.send(taken)

    reuse_freed_memory()
    with (
        patch("voicefed.training.run.run_study", obey),
        start_coordinator(folder, listen) as serving,
    ):
        orders.send("listening")
        serving.take_runs(unobserved, PATIENCE)


def _echo(home: Path, manifest: Path) -> None:
    def allow(_: limits.Limits, request: Train) -> limits.Allowed:
        return limits.Allowed(request.length, request.length, f"round {request.round}")

    with (
        patch.dict(os.environ, no_proxy="127.0.0.1", VOICEFED_CACHE=str(home / "cache")),
        patch.dict(limits.RULES, train=allow),
        patch.object(Site, "sum", lambda _, request: request.values),
        patch.object(GuardedSite, "_check_speakers", lambda *_: None),  # it extracts features
        (home / "terminal.txt").open("w") as terminal,
    ):
        os.dup2(terminal.fileno(), 2)
        serve(home, Source(manifest))
