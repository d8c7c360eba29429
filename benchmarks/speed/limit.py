"""How fast this machine multiplies matrices."""

import timeit
from functools import cache

import torch

SIDE = 768


def product_seconds(operations: float, dtype: torch.dtype) -> float:
    """On the threads that torch has now."""
    return operations / _per_second(dtype, torch.get_num_threads())


@cache
def _per_second(dtype: torch.dtype, threads: int) -> float:
    """The better of torch's two libraries, MKL and oneDNN."""
    matrix = torch.randn(SIDE, SIDE, dtype=dtype)
    best = min(
        min(timeit.repeat(lambda m=each: torch.nn.functional.linear(m, m), number=1, repeat=20))
        for each in (matrix, matrix.to_mkldnn())
    )
    return 2 * SIDE**3 / best
