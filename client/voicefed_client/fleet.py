"""A site's connection to Flower's Fleet API. The site's private Flower imports are all here.

It takes the place of Flower's SuperNode, which would run whatever code a coordinator sent. It
only connects outward, and it makes no call that could fetch an app bundle.
"""

import logging
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import ConfigRecord, Context, Error, Message, RecordDict
from flwr.app.message import make_message
from flwr.clientapp import ClientApp
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import (
    ActivateNodeRequest,
    ActivateNodeResponse,
    PullMessagesRequest,
    PullMessagesResponse,
    PushMessagesRequest,
)
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest, SendNodeHeartbeatResponse
from flwr.proto.node_pb2 import Node
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.protobuf.client import ProtobufRequestContext
from flwr.supercore.protobuf.constants import PROTOBUF_MEDIA_TYPE
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor
from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Proto

from voicefed.errors import FederationError
from voicefed.federation import wire
from voicefed.federation.parcel import Arrival, Parcel
from voicefed.federation.service import FaultLog
from voicefed_client.trust import TIMEOUT_SECONDS, RevokedError, refusal, tls_context

P = TypeVar("P", bound=Proto)

RETRY_SECONDS = 1
MAX_INSTRUCTION = 2**31  # bytes

log = logging.getLogger(__name__)


def record_of(message: Message) -> ConfigRecord:
    """Not by `config_records`, whose cycle would keep a vector until a garbage collection."""
    record = message.content.get(wire.RECORD)
    return record if isinstance(record, ConfigRecord) else ConfigRecord()


class Fleet:
    def __init__(self, membership: wire.Membership, key: ec.EllipticCurvePrivateKey) -> None:
        self.membership = membership
        self._public_key = public_key_to_bytes(key.public_key())
        self._signer = NodeAuthHttpInterceptor(key, key.public_key())
        # Flower's own client follows redirects, which could point this site's calls at a machine
        # inside the hospital, and drops a connection between one heartbeat and the next.
        self.client = httpx.Client(
            verify=tls_context(membership),
            timeout=TIMEOUT_SECONDS,
            limits=httpx.Limits(keepalive_expiry=wire.KEEP_ALIVE_SECONDS),
        )
        self.node = Node()
        self._beat_due = 0.0
        self.calls = Counter[str]()  # by the name in their path, for the audit log
        self.before_refusal: Callable[[str], None] = lambda code: None

    def call(
        self, path: str, body: bytes | None = None, *, limit: int
    ) -> tuple[bytes, httpx.Headers]:
        """A call of voicefed's own, which is a POST of JSON if it has a body."""
        method = "GET" if body is None else "POST"
        answer, headers = self._send(method, path, "application/json", Parcel(body or b""), limit)
        return answer.envelope, headers

    @contextmanager
    def connected(self, *, patient: bool = False) -> Iterator[None]:
        """Connect, or say why not; if `patient`, wait until it works or the site is revoked.

        A thread then sends heartbeats, however long a request takes.
        """
        stop = threading.Event()

        def beat() -> None:
            while not stop.wait(self._beat_due - time.monotonic()):
                if time.monotonic() < self._beat_due:
                    continue  # another call has shown that the site lives
                request = SendNodeHeartbeatRequest(node=self.node)
                # The next pull or push meets the fault too; or the client has just been closed.
                with suppress(httpx.HTTPError, RuntimeError):
                    self._fleet_call(wire.HEARTBEAT_PATH, request, SendNodeHeartbeatResponse())

        with self.client:
            self._activate_patiently() if patient else self._activate()
            threading.Thread(target=beat, daemon=True).start()
            try:
                yield
            finally:
                stop.set()

    def serve(self, app: ClientApp) -> None:
        """Answer instructions until interrupted or revoked, through any outage."""
        while True:
            try:
                instruction = self.pull()
                while instruction:
                    context = Context(
                        instruction.metadata.run_id, self.node.node_id, {}, RecordDict(), {}
                    )
                    instruction = self._reply(app(instruction, context), instruction)
            except httpx.HTTPError:
                time.sleep(RETRY_SECONDS)
                self._activate_patiently()

    def pull(self) -> Message | None:
        """The next instruction. The coordinator holds the call open for a while if it has none."""
        return self._next(wire.PULL_PATH, PullMessagesRequest(node=self.node))

    def push(self, reply: Message) -> Message | None:
        """Send a reply, and pull the next instruction in the same call."""
        reply.metadata.__dict__["_message_id"] = wire.reply_id(reply.metadata.reply_to_message_id)
        payload = b""
        if reply.has_content() and isinstance(found := record_of(reply).get(wire.PAYLOAD), bytes):
            payload = found
            reply = make_message(reply.metadata, RecordDict({wire.RECORD: ConfigRecord()}))
        request = PushMessagesRequest(node=self.node, messages_list=[message_to_proto(reply)])
        return self._next(wire.PUSH_PATH, request, payload)

    def _reply(self, reply: Message, instruction: Message) -> Message | None:
        try:
            return self.push(reply)
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            if status == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
                self.before_refusal(wire.BAD_REPLY)
                return self.push(Message(Error(0, wire.BAD_REPLY), reply_to=instruction))
            if status == httpx.codes.CONFLICT:  # which says only that the round has ended
                return None
            raise

    def _next(self, path: str, request: Proto, attachment: bytes = b"") -> Message | None:
        pulled, values = self._fleet_call(path, request, PullMessagesResponse(), attachment)
        if not pulled.messages_list:
            return None
        instruction = message_from_proto(pulled.messages_list[0])
        if values:
            record_of(instruction)[wire.VALUES] = values
        return instruction

    def _fleet_call(
        self, path: str, request: Proto, response: P, attachment: bytes = b""
    ) -> tuple[P, bytes]:
        """`response`, filled in, and its attachment."""
        parcel = Parcel(request.SerializeToString(), attachment)
        answer, _ = self._send("POST", path, PROTOBUF_MEDIA_TYPE, parcel, MAX_INSTRUCTION)
        try:
            response.ParseFromString(answer.envelope)
        except DecodeError as error:
            raise httpx.DecodingError("its answer is not in Flower's form") from error
        return response, answer.attachment

    def _send(
        self, method: str, path: str, media_type: str, parcel: Parcel, limit: int
    ) -> tuple[Parcel, httpx.Headers]:
        """Every call is signed and counted here."""
        self._beat_due = time.monotonic() + wire.HEARTBEAT_SECONDS
        self.calls[re.sub("/[0-9a-f]{64}$", "", path).rpartition("/")[2]] += 1
        request = httpx.Request(
            method,
            f"https://{self.membership.address}{path}",
            content=parcel.pieces(),
            headers=parcel.headers | {"content-type": media_type, "accept-encoding": "identity"},
        )
        context = ProtobufRequestContext(path, self.node, request)
        with closing(
            self._signer.intercept(context, lambda _: self.client.send(request, stream=True))
        ) as response:
            response.raise_for_status()
            try:
                arrival = Arrival(response.headers, limit)
                for piece in response.iter_raw():
                    arrival.add(piece)
            except (OverflowError, ValueError) as error:
                raise httpx.DecodingError(f"its answer is refused, since {error}") from error
        return arrival.parcel(), response.headers

    def _activate(self) -> None:
        request = ActivateNodeRequest(public_key=self._public_key)
        try:
            activated, _ = self._fleet_call(wire.ACTIVATE_PATH, request, ActivateNodeResponse())
        except httpx.HTTPError as error:
            raise refusal(self.membership, error) from error
        self.node = Node(node_id=activated.node_id)
        log.info("Connected to %s as %s", self.membership.address, self.membership.site)

    def _activate_patiently(self) -> None:
        faults = FaultLog(log)
        while True:
            try:
                return self._activate()
            except RevokedError:
                raise
            except FederationError as error:
                faults.note(FederationError(f"{error}\nTrying again until it works."))
            time.sleep(RETRY_SECONDS)
