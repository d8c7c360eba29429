"""A round over Flower's Message API, as its own strategies make one."""

import time
from collections.abc import Sequence
from typing import Any

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid
from numpy.typing import NDArray


def connected(grid: Grid, count: int) -> list[int]:
    while len(nodes := sorted(grid.get_node_ids())) < count:
        time.sleep(0.2)
    return nodes


def ask_all(grid: Grid, nodes: Sequence[int], content: RecordDict) -> list[RecordDict]:
    replies = list(grid.send_and_receive([Message(content, node, "train") for node in nodes]))
    if failures := [reply.error.reason for reply in replies if reply.has_error()]:
        raise RuntimeError(f"A site failed: {failures[0]}")
    contents = {reply.metadata.src_node_id: reply.content for reply in replies}
    return [contents[node] for node in nodes]


def vector_of(content: RecordDict) -> NDArray[Any]:
    """One flat array, since each array costs Flower its own requests."""
    return content.array_records["vector"].to_numpy_ndarrays()[0]
