"""Decoding many recordings at once, in flat memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from voicefed.errors import AudioError

Item = TypeVar("Item")
Value = TypeVar("Value")

MOST_THREADS = 4  # each holds one decoded recording


def in_threads(
    work: Callable[[Item], Value], items: Iterable[Item], threads: int | None = None
) -> Iterator[tuple[Item, Value | AudioError]]:
    """Each item with its result or refusal, in order, and only a few ahead of the reader."""

    def attempt(item: Item) -> tuple[Item, Value | AudioError]:
        try:
            return item, work(item)
        except AudioError as error:
            return item, type(error)(*error.args)  # without the traceback, which holds samples

    threads = threads or min(os.cpu_count() or 1, MOST_THREADS)
    if threads == 1:  # a new thread would start with cold caches
        yield from map(attempt, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[tuple[Item, Value | AudioError]]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(attempt, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for the whole queue
