"""Flower's SuperLink in this process. The coordinator's private Flower imports are all here.

The link's state is in memory and holds one round at a time. The gate hands it the Fleet calls:
Flower's own HTTP app would read a body before it knows the caller, and believe any envelope.
"""

import secrets
import threading
from base64 import b64decode
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from flwr.app import ConfigRecord, Context, Error, Message, RecordDict
from flwr.app.message import make_message
from flwr.common.constant import (
    HEARTBEAT_MAX_INTERVAL,
    NOOP_ACCOUNT_NAME,
    NOOP_FLWR_AID,
    SUPERLINK_NODE_ID,
    SubStatus,
)
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import (
    ActivateNodeRequest,
    ActivateNodeResponse,
    PullMessagesResponse,
    PushMessagesRequest,
)
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatResponse
from flwr.server.superlink.linkstate import InMemoryLinkState, LinkStateFactory
from flwr.supercore.constant import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLWR_IN_MEMORY_DB_NAME,
    NOOP_FEDERATION_ID,
    TaskType,
)
from flwr.supercore.object_store import ObjectStoreFactory
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.federation import NoOpFederationManager
from flwr.superlink.grid.inmemory_grid import InMemoryGrid
from flwr.superlink.routers.fleet.node_auth import authenticate_node
from google.protobuf.message import DecodeError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from voicefed.federation.parcel import Parcel
from voicefed.federation.wire import BAD_REPLY, PAYLOAD, RECORD, VALUES, reply_id

HEARTBEAT = Parcel(SendNodeHeartbeatResponse(success=True).SerializeToString())


@dataclass
class Node:
    """An enrolled site, as the link knows it."""

    name: str
    id: int
    key: bytes
    seen_at: datetime | None = None
    instruction: Message | None = None  # until it is answered or withdrawn
    largest_reply: int = 0  # bytes; the most that it has ever been asked for


def record_of(message: Message) -> ConfigRecord:
    """Not by `config_records`, whose cycle would keep a vector until a garbage collection."""
    record = message.content.get(RECORD)
    return record if isinstance(record, ConfigRecord) else ConfigRecord()


class Link:
    def __init__(self) -> None:
        self.factory = LinkStateFactory(
            FLWR_IN_MEMORY_DB_NAME,
            NoOpFederationManager(),
            ObjectStoreFactory(FLWR_IN_MEMORY_DB_NAME),
        )
        state = self.factory.state()
        assert isinstance(state, InMemoryLinkState)
        self.state = state
        self.nodes: dict[str, Node] = {}
        self.news = threading.Event()  # set when a site connects or replies
        self.on_instructions: Callable[[], object] = lambda: None
        self._by_key: dict[bytes, Node] = {}
        self._admitting = threading.Lock()

    def register(self, name: str, public_key: bytes) -> None:
        """Admit a site's key in place of any earlier one."""
        if public_key in self._by_key:
            return
        node_id = self.state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, public_key, 0)
        self.state.activate_node(node_id, HEARTBEAT_MAX_INTERVAL)  # or it could be sent nothing
        self.nodes[name] = Node(name, node_id, public_key)
        with self._admitting:
            others = {key: node for key, node in self._by_key.items() if node.name != name}
            self._by_key = others | {public_key: self.nodes[name]}

    def revoke(self, keys: Collection[bytes]) -> list[str]:
        """Shut out these keys, and break off their held pulls. Gives the sites newly shut out."""
        with self._admitting:
            names = [self._by_key.pop(key).name for key in keys if key in self._by_key]
        if names:
            self.on_instructions()
            self.news.set()
        return names

    def admits(self, node: Node) -> bool:
        return node.key in self._by_key

    def authenticate(self, request: Request) -> Node:
        """The site that signed the request's headers, which Flower checks as an activation's."""
        try:
            key = b64decode(request.headers[FLEET_HTTP_PUBLIC_KEY_HEADER])
            node = self._by_key[key]
        except (KeyError, ValueError):
            raise HTTPException(403) from None
        request.state.protobuf_request = ActivateNodeRequest(public_key=key)
        authenticate_node(request)
        node.seen_at = datetime.now(UTC)
        return node

    def activate(self, node: Node) -> Parcel:
        """The answer to a site that connects. Flower would refuse it until its last lease ends."""
        self.news.set()
        return Parcel(ActivateNodeResponse(node_id=node.id).SerializeToString())

    def pull(self, node: Node) -> Parcel:
        """The site's instruction, if any. One that asks again has lost it, so it is sent again."""
        if (instruction := node.instruction) is None:
            return Parcel()  # an empty envelope is a list of no messages
        fields = dict(record_of(instruction))
        values, fields[VALUES] = fields[VALUES], b""
        assert isinstance(values, bytes)
        envelope = make_message(instruction.metadata, RecordDict({RECORD: ConfigRecord(fields)}))
        pulled = PullMessagesResponse(messages_list=[message_to_proto(envelope)])
        return Parcel(pulled.SerializeToString(), values)

    def push(self, node: Node, parcel: Parcel) -> None:
        """Take a site's reply, if it is its own and answers the instruction that it holds."""
        try:
            (message,) = PushMessagesRequest.FromString(parcel.envelope).messages_list
        except (DecodeError, ValueError):
            raise HTTPException(400) from None
        asked = message.metadata.reply_to_message_id
        if (
            message.metadata.src_node_id != node.id
            or message.metadata.dst_node_id != SUPERLINK_NODE_ID
            or message.metadata.message_id != reply_id(asked)
        ):
            raise HTTPException(400)
        with self.state.lock:
            instruction = node.instruction
            if instruction is None or instruction.metadata.message_id != asked:
                raise HTTPException(409)
            stored = None
            with suppress(TypeError, ValueError):
                reply = message_from_proto(message)
                if parcel.attachment:
                    record_of(reply)[PAYLOAD] = parcel.attachment
                stored = self.state.store_message_res(reply)
            if stored is None:  # Flower drops a malformed reply, and the run would wait for ever
                failure = Message(Error(0, BAD_REPLY), reply_to=instruction)
                failure.metadata.__dict__["_message_id"] = reply_id(asked)
                self.state.store_message_res(failure)
            node.instruction = None
        self.news.set()

    @contextmanager
    def run(self) -> Iterator[tuple["LinkGrid", Context]]:
        """A Flower run, started with no app bundle and no Control call."""
        run_id = self.state.create_run(
            None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        (run,) = self.state.get_run_info(run_ids=[run_id])
        task_id = run.primary_task_id
        assert task_id is not None
        self.state.claim_task(task_id)
        self.state.activate_task(task_id)
        # The ServerApp shares the link's process, so it needs no heartbeat to show that it lives.
        self.state.task_token_store[task_id].active_until = datetime.max.replace(tzinfo=UTC)
        TaskIdentity.run_id, TaskIdentity.task_id = run_id, task_id
        TaskIdentity.node_id = SUPERLINK_NODE_ID
        grid = LinkGrid(self)
        grid.set_run(run)
        try:
            yield grid, Context(run_id, SUPERLINK_NODE_ID, {}, RecordDict(), {})
        finally:
            self.state.finish_task(task_id, SubStatus.COMPLETED, "")
            grid.end_round()


class LinkGrid(InMemoryGrid):
    """Flower's in-process grid, made to reach sites over the Fleet API."""

    def __init__(self, link: Link) -> None:
        super().__init__(link.factory)
        self._link = link

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        nodes = {node.id: node for node in list(self._link.nodes.values())}
        message_ids = []
        for message in messages:
            message_id = message.metadata.__dict__["_message_id"] = secrets.token_hex(32)
            self.state.store_message_ins(message)
            nodes[message.metadata.dst_node_id].instruction = message
            message_ids.append(message_id)
        self._link.on_instructions()
        return message_ids

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        """Only true replies. Flower would make one up for a site whose lease has ended."""
        state = self._link.state
        with state.lock:
            answered = state.message_ins_id_to_message_res_id.keys() & message_ids
            for each in answered:
                node_id = state.message_ins_store[each].metadata.dst_node_id
                state.acknowledge_node_heartbeat(node_id, HEARTBEAT_MAX_INTERVAL)
            return super().pull_messages(answered) if answered else []

    def end_round(self) -> None:
        """Forget all that the link holds of the round, answered or not."""
        state = self._link.state
        with state.lock:
            for node in list(self._link.nodes.values()):
                node.instruction = None
            state.delete_messages(set(state.message_ins_store))
