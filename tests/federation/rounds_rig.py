"""A real coordinator on loopback, with sites whose every call is made by the test."""

import http.client
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import httpx
import numpy as np
import pytest
from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.supercore.primitives.asymmetric import public_key_to_bytes

from federation.federation_rig import eventually
from voicefed.errors import FederationError
from voicefed.federation import wire
from voicefed.federation.consent import Offer, Peer, Proposal
from voicefed.federation.requests import Cohort, OwnFigures, Survey
from voicefed.federation.wire import free_address
from voicefed.study import ResolvedStudy
from voicefed_client.client_app import client_app
from voicefed_client.enrolment import enroll, read_key, read_membership
from voicefed_client.fleet import Fleet
from voicefed_client.trust import tls_context
from voicefed_server import asking, gate
from voicefed_server.coordinator import start_coordinator
from voicefed_server.enrolment import invite, set_up
from voicefed_server.server_app import federate

COHORT = Cohort(band=16000, tasks=("vowel",), diagnosis_tasks=())
PAIR = Survey(length=2)


class RigSite:
    """Its own policy, which admits every run and lists what was sent."""

    def __init__(self, home, vector=(0, 0)):
        self.home, self.vector, self.sent = home, np.array(vector, float), []
        self.membership, self.key = read_membership(home), read_key(home)
        pem = public_key_to_bytes(self.key.public_key()).decode()
        self.peer = Peer(name=self.membership.site, public_key=pem)
        self.fleet = connect(self.membership, self.key)
        self.push = self.fleet.push
        self.restart()

    def restart(self):
        """Lose all that a killed process would."""
        self.app = client_app(self, self.peer.name, self.key, self.home)

    def admit(self, offer):
        return self

    def record(self, offer, kind, payload):
        self.sent.append((kind, payload))

    def sum(self, request):
        return self.vector

    def handle(self, instruction):
        return self.app(instruction, Context(0, 0, {}, RecordDict(), {}))

    def pull(self):
        return eventually(self.fleet.pull, pause=0.005)

    def step(self):
        self.push(sent := self.handle(self.pull()))
        return sent

    def push_half(self):
        """Begin an upload and send no more of it. Gives the status that comes back."""
        requests = []
        self.fleet.client.event_hooks["request"] = [requests.append]
        self.fleet._activate()  # for its signed headers
        host, port = wire.Address.parse(self.membership.address)
        peer = http.client.HTTPSConnection(host, port, context=tls_context(self.membership))
        peer.request(
            "POST", wire.PUSH_PATH, b"half", {**requests[0].headers, "content-length": "8"}
        )
        status = peer.getresponse().status
        peer.close()
        return status


class Rig:
    """It stands in for the run's record too."""

    def __init__(self, root, coordinator, pool):
        self.root, self.pool, self.link = root, pool, coordinator.link
        self.folder = root / "coordinator"
        self.homes = [self.join(name).home for name in "abcd"]

    def join(self, name, **options):
        (invitation,) = invite(self.folder, [name], self.root, **options)
        home = self.root / f"{name}{len(options)}"
        enroll(home, invitation)
        return RigSite(home)

    @contextmanager
    def afresh(self):
        sites = [RigSite(home, (10**n, 2 * 10**n)) for n, home in enumerate(self.homes)]
        self.a, self.b, self.c, self.d = sites
        self.sites = dict(zip("abcd", sites, strict=True))
        self.awaited, self.cancelled = [], False
        try:
            yield
        finally:
            self.stop()

    def stop(self):
        """End the run in progress, with all that the coordinator holds of it in memory."""
        self.cancelled = True
        self.pool.submit(lambda: None).result(120)
        self.cancelled = False

    def waiting_for(self, sites):
        self.awaited = sites

    def require_running(self):
        if self.cancelled:
            raise FederationError("cancelled")

    def offer(self, sites="ab", study=None):
        roster = [self.sites[name].peer for name in sites]
        proposal = Proposal(study=study or ResolvedStudy(), roster=roster)
        return Offer(run=1, token=secrets.token_hex(16), proposal=proposal)

    def run(self, job, offer=None, patience=600):
        offer, patience = offer or self.offer(), timedelta(seconds=patience)
        return self.pool.submit(federate, self.link, self, offer, job, patience=patience)

    def ask(self, request=PAIR, offer=None, **options):
        call = "each" if isinstance(request, OwnFigures) else "sum"
        return self.run(lambda federation: getattr(federation, call)(request), offer, **options)

    def keyed(self, **options):
        """A sum over a and b, which have given their exchange keys."""
        total = self.ask(**options)
        self.a.step()
        self.b.step()
        return total

    def finish(self, outcome, sites="abcd", until=lambda: False):
        """Let these sites answer in turn whatever they are asked."""
        deadline = time.monotonic() + 600
        while not outcome.done():
            assert time.monotonic() < deadline, "the run hangs"
            time.sleep(0.001)
            for name in sites:
                if until():
                    return None
                site = self.sites[name]
                if self.link.nodes[name].instruction and (instruction := site.fleet.pull()):
                    try:
                        site.push(site.handle(instruction))
                    except httpx.HTTPStatusError as error:  # the attempt was given up meanwhile
                        if error.response.status_code != 409:
                            raise
        return outcome.result()


@contextmanager
def started_rig(root):
    set_up(root / "coordinator", free_address())
    with (
        pytest.MonkeyPatch.context() as patch,
        ThreadPoolExecutor(1) as pool,
        start_coordinator(root / "coordinator") as coordinator,
    ):
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr(asking, "TICK_SECONDS", 0.02)
        patch.setattr(asking, "QUIET", timedelta(hours=1))  # these sites send no heartbeats
        patch.setattr(gate, "HOLD_SECONDS", 0.001)
        yield Rig(root, coordinator, pool)


def connect(membership, key):
    fleet = Fleet(membership, key)
    fleet._activate()
    return fleet


def reply(instruction, payload):
    content = RecordDict({wire.RECORD: ConfigRecord({wire.PAYLOAD: payload})})
    return Message(content, reply_to=instruction)


def payload_of(message):
    return message.content[wire.RECORD][wire.PAYLOAD]


def status_of(call, *arguments):
    with pytest.raises(httpx.HTTPStatusError) as refused:
        call(*arguments)
    return refused.value.response.status_code
