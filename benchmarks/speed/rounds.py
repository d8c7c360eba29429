"""A masked round with three sites and no training, beside its peers and bare TCP."""

import multiprocessing
import socket
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.echo_federation import echo_federation
from benchmarks.speed import grpc_peer
from benchmarks.speed.rows import Row, side_by_side

SITES = 3
SMALL, LARGE = 300_000, 11_000_000  # values
ROUNDS = {SMALL: 60, LARGE: 7}
NOTE = (
    "Each site returns the values that it is sent. voicefed alone pays for masks, the sites' "
    "consent, data checks, ledgers and audit logs, and a checkpoint on the disk; gRPC has no TLS."
)


def rows(manifest: Path) -> Iterator[Row]:
    from benchmarks.speed import flare, stock_flower

    with echo_federation(SITES) as federation:
        federation.launch()
        ours = {n: statistics.median(federation.rounds(n, 1 + ROUNDS[n])[1:]) for n in ROUNDS}
    for length, rounds in ROUNDS.items():
        peers = {"unauthenticated gRPC": grpc_peer.round_seconds(length, rounds)}
        if length == SMALL:
            peers["stock Flower"] = stock_flower.round_seconds(length)
            peers["NVIDIA FLARE"] = flare.round_seconds(length)
        work = f"A masked round, {length / 1e6:g} M parameters, three sites"
        yield Row(work, ours[length], peers, ("bare TCP", tcp_seconds(length, rounds)), note=NOTE)


def tcp_seconds(length: int, rounds: int) -> float:
    """The same bytes to three processes and back, with no copy but the kernel's."""

    def trip(peer: socket.socket) -> None:
        peer.sendall(buffers[peer])
        peer.recv_into(buffers[peer], 0, socket.MSG_WAITALL)

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        context, buffers = multiprocessing.get_context("forkserver"), {}
        for _ in range(SITES):
            echo = context.Process(target=_echo, args=(listener.getsockname(), length))
            echo.start()
            stack.callback(echo.join)
            buffers[stack.enter_context(listener.accept()[0])] = bytearray(4 * length)
        pool = stack.enter_context(ThreadPoolExecutor(SITES))
        return side_by_side({"tcp": lambda: list(pool.map(trip, buffers))}, rounds)["tcp"]


def _echo(address: tuple[str, int], length: int) -> None:
    buffer = bytearray(4 * length)
    with socket.create_connection(address) as peer:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while peer.recv_into(buffer, 0, socket.MSG_WAITALL):
            peer.sendall(buffer)
