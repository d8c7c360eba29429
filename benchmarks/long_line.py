"""A TCP proxy on loopback that delays all that passes, as a long line would, and counts it."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from voicefed.federation.wire import Address


class Line:
    """`round_trip` is in seconds, and may be changed at any time. Bandwidth is not limited."""

    def __init__(self) -> None:
        self.round_trip, self.carried = 0.0, 0

    @contextmanager
    def to(self, far: Address) -> Iterator[Address]:
        async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(OSError):
                far_reader, far_writer = await asyncio.open_connection(*far, limit=2**20)
                await asyncio.gather(
                    self._carry(reader, far_writer), self._carry(far_reader, writer)
                )

        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0, limit=2**20))
        threading.Thread(target=loop.run_forever, daemon=True).start()
        try:
            yield Address(*server.sockets[0].getsockname())
        finally:
            loop.call_soon_threadsafe(server.close)

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        loop, on_the_way = asyncio.get_running_loop(), asyncio.Queue[tuple[float, bytes]]()

        async def take() -> None:
            with suppress(OSError):
                while piece := await reader.read(2**20):
                    self.carried += len(piece)
                    on_the_way.put_nowait((loop.time() + self.round_trip / 2, piece))
            on_the_way.put_nowait((0, b""))

        async def give() -> None:
            while (next_up := await on_the_way.get())[1]:
                await asyncio.sleep(next_up[0] - loop.time())
                writer.write(next_up[1])
            writer.close()

        await asyncio.gather(take(), give())
