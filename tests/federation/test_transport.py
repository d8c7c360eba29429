"""The coordinator's port and rounds, over real TLS, with each site's calls made by the test.

These are also the contract tests of the private Flower parts in `link.py` and `fleet.py`.
"""

import errno
import gc
import ssl
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Error, Message
from flwr.proto.fleet_pb2 import PullMessagesRequest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.federation_rig import eventually, everything_in
from federation.rounds_rig import COHORT, PAIR, connect, payload_of, reply, started_rig, status_of
from voicefed.errors import AudioError, FederationError
from voicefed.federation import wire
from voicefed.federation.parcel import ENVELOPE_HEADER, PIECE, Arrival, Parcel
from voicefed.federation.requests import OwnFigures, Survey
from voicefed.federation.wire import free_address
from voicefed_client.enrolment import read_key, read_membership
from voicefed_client.fleet import Fleet
from voicefed_client.trust import tls_context
from voicefed_server import asking, gate, server_app
from voicefed_server.enrolment import set_up
from voicefed_server.identity import read_identity


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with started_rig(tmp_path_factory.mktemp("transport")) as rig:
        yield rig


@pytest.fixture
def rig(started):
    with started.afresh():
        yield started


def test_many_rounds_leave_nothing_in_the_link(rig):
    values = np.arange(50_000, dtype=np.float32) / 1024
    request = Survey(length=len(values), values=values)

    def job(federation):
        for _ in range(20):
            np.testing.assert_array_equal(federation.sum(request), 2 * values)
        state = rig.link.state
        held = [state.message_ins_store, state.message_res_store, state.object_store.store]
        return sum(map(len, [*held, state.message_ins_id_to_message_res_id]))

    rig.a.sum = rig.b.sum = lambda request: request.values.astype(float)
    assert rig.finish(rig.run(job)) == 0


def test_a_rounds_vectors_are_freed_without_waiting_for_the_garbage_collector(rig):
    request = Survey(length=250_000, values=np.zeros(250_000, np.float32))

    def job(federation):
        for _ in range(12):
            federation.sum(request)
        return tracemalloc.get_traced_memory()[0]

    rig.a.sum = rig.b.sum = lambda request: request.values
    rig.a.record = rig.b.record = lambda *sent: None
    gc.disable()
    tracemalloc.start()
    try:
        assert rig.finish(rig.run(job)) < 10 * request.values.nbytes
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_push_brings_the_next_instruction_so_that_a_round_is_one_call(rig, monkeypatch):
    total = rig.run(lambda federation: [federation.sum(PAIR).tolist() for _ in range(3)])
    instructions = {site: site.pull() for site in (rig.a, rig.b)}
    monkeypatch.setattr(gate, "HOLD_SECONDS", 600)

    def answer(site):
        instruction = instructions[site]
        for _ in range(3):  # the key, and two sums
            instruction = site.push(site.handle(instruction))
        return site.handle(instruction)

    with ThreadPoolExecutor(2) as pool:
        last = dict(zip(instructions, pool.map(answer, instructions), strict=True))
    monkeypatch.undo()
    assert [site.push(sent) for site, sent in last.items()] == [None, None]
    assert total.result(120) == [[11, 22]] * 3


@settings(derandomize=True)
@given(st.binary(), st.binary(), st.integers(1, 9))
def test_a_parcel_arrives_whole_however_it_is_cut(envelope, attachment, cut):
    parcel, body = Parcel(envelope, attachment), envelope + attachment
    assert b"".join(parcel.pieces()) == body
    arrival = Arrival(parcel.headers, len(body))
    for start in range(0, len(body), cut):
        arrival.add(body[start : start + cut])
    assert arrival.parcel() == parcel
    with pytest.raises(OverflowError):
        arrival.add(b"1")


@pytest.mark.parametrize("size", ["-1", "many", "1", "9" * 30])
def test_a_wrong_size_of_envelope_is_refused(rig, monkeypatch, size):
    total = rig.keyed()
    instruction = rig.a.pull()

    def announce(request):
        request.headers[ENVELOPE_HEADER] = size

    with monkeypatch.context() as patch:
        patch.setitem(rig.a.fleet.client.event_hooks, "request", [announce])
        assert status_of(rig.a.push, reply(instruction, b"\xff" * 24)) == 400
    assert rig.finish(total).tolist() == [11, 22]


@pytest.mark.parametrize("change", [lambda sent: sent[:-8], lambda sent: sent + bytes(8), str])
def test_a_malformed_upload_fails_the_run_and_names_the_site(rig, change):
    total = rig.keyed()
    instruction = rig.a.pull()
    rig.a.push(reply(instruction, change(payload_of(rig.a.handle(instruction)))))
    with pytest.raises(FederationError, match="Site a sent a malformed answer"):
        total.result(120)


def test_malformed_figures_are_not_quoted(rig):
    figures = rig.ask(OwnFigures(cohort=COHORT, alone=False))
    rig.a.push(reply(rig.a.pull(), b'{"patient": "Marker"}'))
    with pytest.raises(FederationError, match="Site a sent a malformed") as failure:
        figures.result(120)
    assert "Marker" not in str(failure.value)


def test_an_oversized_reply_is_refused_and_ends_the_run(rig):
    total = rig.keyed()
    instruction = rig.b.pull()
    oversized = reply(instruction, bytes(3_000_000))
    assert status_of(rig.b.push, oversized) == 413
    rig.b.fleet._reply(oversized, instruction)
    with pytest.raises(FederationError, match="Site b sent a malformed"):
        total.result(120)


@pytest.mark.parametrize("field", ["_created_at", "_run_id"])
def test_a_reply_that_flower_drops_ends_the_run(rig, field):
    total = rig.keyed()
    spoilt = rig.a.handle(rig.a.pull())
    spoilt.metadata.__dict__[field] = 1
    rig.a.push(spoilt)
    with pytest.raises(FederationError, match="Site a sent a malformed"):
        total.result(120)


def test_a_site_can_neither_pose_as_another_nor_instruct_it(rig):
    total = rig.keyed()
    for_a, a, b = rig.a.pull(), rig.a.fleet, rig.b.fleet
    assert status_of(b.push, reply(for_a, bytes(24))) == 400
    as_itself = reply(for_a, bytes(24))
    as_itself.metadata.__dict__["_src_node_id"] = b.node.node_id
    assert status_of(b.push, as_itself) == 409
    assert status_of(b.push, Message(for_a.content, a.node.node_id, "query")) == 400
    pulled = b._next(wire.PULL_PATH, PullMessagesRequest(node=a.node))
    assert pulled.metadata.dst_node_id == b.node.node_id
    a.push(rig.a.handle(for_a))
    assert status_of(a.push, reply(for_a, bytes(24))) == 409
    assert rig.finish(total).tolist() == [11, 22]


@pytest.mark.parametrize(
    ("error", "code", "cause"),
    [
        (AudioError("/scans/Marker.wav is broken"), "bad_recording", "one of its recordings"),
        (KeyError("Marker"), "unexpected", "failed unexpectedly"),
        (OSError(errno.ENOSPC, "No space left on device", "Marker"), "disk_full", "a full disk"),
    ],
)
@pytest.mark.parametrize("failing", ["sum", "record"])
def test_only_a_code_leaves_a_failing_site(rig, caplog, failing, error, code, cause):
    def fail(*arguments):
        raise error

    total = rig.keyed()
    setattr(rig.a, failing, fail)
    sent = rig.a.step()
    assert (sent.has_content(), sent.error.reason) == (False, code)
    assert "Marker" in caplog.text
    with pytest.raises(FederationError, match=f"Site a .*{cause}"):
        total.result(120)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (wire.NOT_APPROVED, "has not approved"),
        (wire.WITHDRAWN, "has withdrawn"),
        (wire.OUTSIDE_STUDY, "beyond the study"),
        (wire.DATA_CHANGED, "changed its recordings"),
        (wire.TOO_FEW_SPEAKERS, "too few speakers"),
    ],
)
def test_a_policy_can_refuse_even_a_key_exchange(rig, code, cause):
    def refuse(offer):
        raise type("Refusal", (FederationError,), {"code": code})

    rig.a.admit = refuse
    with pytest.raises(FederationError, match=f"Site a .*{cause}"):
        rig.finish(rig.ask())
    assert rig.a.sent == [("refusal", code.encode())]


def test_the_coordinator_repeats_no_text_from_a_faulty_site(rig):
    total = rig.ask()
    rig.a.push(Message(Error(0, "Marker"), reply_to=rig.a.pull()))
    assert "Marker" not in str(total.exception(120))
    assert b"marker" not in everything_in(rig.folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": "0.0.0"}, "another version"),
        ({"request": '{"kind": "read_file", "length": 2}'}, "did not understand"),
        ({"offer": '{"encoder_file": "a/path"}'}, "did not understand"),
        ({"values": 3}, "did not understand"),
        ({"step": '{"kind": "plain"}'}, "did not understand"),  # a sum without masks
        ({"step": '{"kind": "install"}', "fab": b"import os"}, "did not understand"),
        ({"fab": b"import os"}, "did not understand"),
    ],
)
def test_a_site_answers_only_what_its_own_code_defines(rig, change, cause):
    total = rig.keyed()
    instruction = rig.a.pull()
    instruction.content[wire.RECORD].update(change)
    rig.a.push(rig.a.handle(instruction))
    with pytest.raises(FederationError, match=cause):
        total.result(120)


def test_a_run_waits_visibly_for_a_silent_site_then_gives_up(rig):
    rig.link.nodes["a"].seen_at -= asking.QUIET
    rig.ask(patience=600)
    eventually(lambda: "a" in rig.awaited)
    rig.stop()
    with pytest.raises(FederationError, match="Site a has been offline"):
        rig.ask(patience=0.1).result(120)


def test_the_end_of_a_sites_lease_in_flower_loses_no_reply(rig):
    total = rig.keyed()
    sent = {site: site.handle(site.pull()) for site in (rig.a, rig.b)}
    for node in rig.link.state.nodes.values():
        node.online_until = 1.0
    for site, message in sent.items():
        site.push(message)
    assert total.result(120).tolist() == [11, 22]


def test_a_busy_sites_heartbeats_keep_it_online(rig, monkeypatch):
    monkeypatch.setattr(wire, "HEARTBEAT_SECONDS", 0.1)
    with Fleet(read_membership(rig.a.home), read_key(rig.a.home)).connected():
        rig.link.nodes["a"].seen_at = None
        eventually(lambda: rig.link.nodes["a"].seen_at)


def test_an_upload_is_written_in_pieces_so_that_a_slow_line_meets_no_timeout(rig, monkeypatch):
    sizes, send = [], ssl.SSLSocket.send
    monkeypatch.setattr(
        ssl.SSLSocket, "send", lambda s, data: sizes.append(len(data)) or send(s, data)
    )
    rig.a.sum = rig.b.sum = lambda request: np.ones(request.length)
    assert (rig.finish(rig.ask(Survey(length=100_000))) == 2).all()
    assert max(sizes) == PIECE


def test_a_site_that_is_online_but_never_answers_ends_the_run(rig, monkeypatch):
    total = rig.keyed()
    rig.a.step()
    eventually(lambda: len(rig.link.state.message_ins_store) == 1)
    monkeypatch.setattr(asking, "LONGEST_ANSWER", timedelta(0))
    with pytest.raises(FederationError, match="Site b has not answered"):
        total.result(120)


def test_an_upload_that_always_stalls_ends_the_run(rig, monkeypatch):
    monkeypatch.setattr(server_app, "MOST_REPEATS", 1)
    push, statuses = rig.a.push, []

    def stall(message):
        if message.has_error() or rig.a.sent[-1][0] != PAIR.kind:
            return push(message)
        with monkeypatch.context() as patch:
            patch.setattr(gate, "STALL_SECONDS", 0.1)
            statuses.append(rig.a.push_half())

    rig.a.push = stall
    with pytest.raises(FederationError, match="Site a had its upload stall"):
        rig.finish(rig.ask())
    assert statuses == [408, 408]


def test_a_run_that_is_cancelled_stops_waiting(rig):
    total = rig.keyed()
    rig.cancelled = True
    with pytest.raises(FederationError, match="cancelled"):
        total.result(120)


def test_the_port_serves_nothing_else_of_flowers_even_to_an_enrolled_site(rig):
    from fastapi.routing import iter_route_contexts
    from flwr.superlink.main import create_app

    admitted = ("activate-node", "send-node-heartbeat", "pull-messages", "push-messages")
    stock = {route.path for route in iter_route_contexts(create_app().routes)}
    others = stock - {f"/v1/fleet/{call}" for call in admitted}
    assert {"/v1/control/start-run", "/v1/fleet/get-fab", "/v1/fleet/register-node"} <= others

    assert {status_of(rig.a.fleet._next, path, PullMessagesRequest()) for path in others} == {404}
    assert {
        wire.ACTIVATE_PATH,
        wire.HEARTBEAT_PATH,
        wire.PULL_PATH,
        wire.PUSH_PATH,
    } == stock - others


def test_an_unknown_key_is_refused(rig):
    with pytest.raises(FederationError, match="does not know this site's key"):
        connect(read_membership(rig.a.home), ec.generate_private_key(ec.SECP256R1()))


def test_a_known_key_needs_its_signature(rig):
    fleet = Fleet(read_membership(rig.a.home), read_key(rig.a.home))
    fleet._signer._private_key = ec.generate_private_key(ec.SECP256R1())
    assert status_of(fleet.pull) == 401


def test_a_replaced_key_stops_working(rig):
    old = rig.join("e")
    with pytest.raises(FederationError, match="already enrolled"):
        rig.join("e")
    rig.join("e", replace=True)
    assert status_of(old.fleet.pull) == 403


def test_an_enrolment_is_small(rig):
    membership = read_membership(rig.a.home)
    url, tls = f"https://{membership.address}{wire.ENROLMENT_PATH}", tls_context(membership)
    tls.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    assert httpx.post(url, content=bytes(100_000), verify=tls).status_code == 413
    assert httpx.post(url, content=b"{", verify=tls).status_code == 403


def test_a_site_trusts_only_the_authority_that_invited_it(rig, tmp_path):
    set_up(tmp_path, free_address())
    other = {"authority": read_identity(tmp_path).authority}
    with pytest.raises(FederationError, match="is not that of the coordinator"):
        connect(read_membership(rig.a.home).model_copy(update=other), read_key(rig.a.home))
