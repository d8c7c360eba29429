"""All that the port serves: enrolment, and for enrolled sites notices, files and Fleet calls."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from voicefed.federation import wire
from voicefed.federation.consent import FILES_PATH, NOTICES_PATH
from voicefed.federation.parcel import Arrival, Parcel
from voicefed.federation.wire import HOLD_SECONDS
from voicefed_server.board import Board
from voicefed_server.enrolment import accept_enrolment
from voicefed_server.link import HEARTBEAT, Link, Node
from voicefed_server.store import Store, StoreError

SMALL_BODY = 16_384  # bytes in any call, beyond the answer that a push was asked for
STATUS_BODY = 262_144  # bytes in a site's status: its answers to 5,000 offers
IDLE_HOLD_SECONDS = HOLD_SECONDS  # that a poll is held, while its site has no offer to decide on
STALL_SECONDS = 60  # between two pieces of a body

log = logging.getLogger(__name__)


class Gate:
    """An ASGI app. It knows the caller before it reads a body."""

    def __init__(self, link: Link, store: Store, board: Board) -> None:
        self._board = board
        self._link = link
        self._store = store
        self._instructions = asyncio.Event()
        self._closing = False
        self._told: dict[bytes, object] = {}  # by key: the last poll's connection and notices
        self._posts = {
            NOTICES_PATH: self._notices,
            wire.ACTIVATE_PATH: self._activate,
            wire.HEARTBEAT_PATH: self._heartbeat,
            wire.PULL_PATH: self._pull,
            wire.PUSH_PATH: self._push,
        }

    def wake(self) -> None:
        """Let the held calls look for work. Call it in the event loop."""
        self._instructions.set()
        self._instructions = asyncio.Event()

    def close(self) -> None:
        self._closing = True
        self.wake()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"]
        try:
            if request.method == "POST" and path == wire.ENROLMENT_PATH:
                await self._enrol(request)
                return await Response(status_code=204)(scope, receive, send)
            if request.method == "POST" and path in self._posts:
                answer = self._posts[path]
            elif request.method == "GET" and path.startswith(FILES_PATH):
                answer = self._file
            else:
                raise HTTPException(404)
            node = self._link.authenticate(request)
            await self._send(node, await answer(node, request), send)
        except StoreError:
            await Response(status_code=503)(scope, receive, send)
        except HTTPException as refusal:
            await Response(status_code=refusal.status_code)(scope, receive, send)
        except ClientDisconnect:
            pass

    async def _enrol(self, request: Request) -> None:
        body = await _read(request, SMALL_BODY)
        enrolled = await run_in_threadpool(accept_enrolment, self._store, body.envelope)
        if enrolled is None:
            raise HTTPException(403)
        self._link.register(*enrolled)
        log.info("Site %s enrolled", enrolled[0])

    async def _notices(self, node: Node, request: Request) -> Parcel:
        """A poll that would only repeat itself is held until there is news, to spare the CPU."""

        def telling() -> tuple[object, bytes]:
            return request.client, self._board.notices(node.key)

        status = (await self._receive(node, request, STATUS_BODY)).envelope
        if self._board.is_news(node.key, status):
            try:
                await run_in_threadpool(self._board.hear, node.name, node.key, status)
            except ValueError:
                raise HTTPException(400) from None
            except StoreError:  # the site says it again with its next poll
                pass
        elif not self._board.has_offer(node.key):
            await self._hold(node, IDLE_HOLD_SECONDS, lambda: telling() != self._told.get(node.key))
        self._told[node.key] = _, notices = telling()
        return Parcel(notices)

    async def _file(self, node: Node, request: Request) -> Parcel:
        digest = request.scope["path"].removeprefix(FILES_PATH)
        content = await run_in_threadpool(self._board.file, node.key, digest)
        if content is None:
            raise HTTPException(404)
        return Parcel(content)

    async def _activate(self, node: Node, request: Request) -> Parcel:
        await self._receive(node, request, SMALL_BODY)
        log.info("Site %s connected", node.name)
        return self._link.activate(node)

    async def _heartbeat(self, node: Node, request: Request) -> Parcel:
        await self._receive(node, request, SMALL_BODY)
        return HEARTBEAT

    async def _pull(self, node: Node, request: Request) -> Parcel:
        await self._receive(node, request, SMALL_BODY)
        return await self._instruction(node)

    async def _push(self, node: Node, request: Request) -> Parcel:
        self._link.push(node, await self._receive(node, request, SMALL_BODY + node.largest_reply))
        return await self._instruction(node)

    async def _instruction(self, node: Node) -> Parcel:
        await self._hold(node, HOLD_SECONDS, lambda: node.instruction is not None)
        return self._link.pull(node)

    async def _hold(self, node: Node, seconds: float, has_work: Callable[[], bool]) -> None:
        """Wait for work, so that a site neither polls nor learns of a round late."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not has_work():
                    if self._closing:
                        raise HTTPException(503)
                    await self._instructions.wait()
                    self._require_admitted(node)

    async def _receive(self, node: Node, request: Request, limit: int) -> Parcel:
        body = await _read(request, limit)
        self._require_admitted(node)
        return body

    async def _send(self, node: Node, parcel: Parcel, send: Send) -> None:
        headers = [(name.encode(), value.encode()) for name, value in parcel.headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        for piece in parcel.pieces():
            if not self._link.admits(node):
                raise ClientDisconnect  # too late for a status, so break the connection off
            await send({"type": "http.response.body", "body": piece, "more_body": True})
        await send({"type": "http.response.body"})

    def _require_admitted(self, node: Node) -> None:
        if not self._link.admits(node):
            raise HTTPException(403)


async def _read(request: Request, limit: int) -> Parcel:
    try:
        arrival = Arrival(request.headers, limit)
        async with asyncio.timeout(STALL_SECONDS) as deadline:
            async for piece in request.stream():
                arrival.add(piece)
                deadline.reschedule(asyncio.get_running_loop().time() + STALL_SECONDS)
    except ValueError:
        raise HTTPException(400) from None
    except TimeoutError:
        raise HTTPException(408) from None
    except OverflowError:
        raise HTTPException(413) from None
    return arrival.parcel()
