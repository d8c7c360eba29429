"""Where the networks run."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

MOST_SHARES = 6  # beyond this, threads mostly wait for the interpreter

_lock, _numpy_limit = threading.Lock(), ExitStack()
_sharers = _cores = 0


def default_device() -> torch.device:
    """CUDA where there is one that `CUDA_VISIBLE_DEVICES` does not hide, else the processor."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # By default cuDNN rounds to ten bits and picks kernels that do not repeat. Scores would then
    # depend on the hardware and on the batch.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    return torch.device("cuda")


def gains_from_bfloat16(device: torch.device) -> bool:
    """Other processors emulate it slowly, and on a GPU these networks are too small to gain."""
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


@contextmanager
def sharing_cores(jobs: int = MOST_SHARES) -> Iterator[int]:
    """How many threads should work on these jobs. Each then has its share of torch's cores.

    One job has too many small steps to keep several cores busy.
    """
    global _sharers, _cores
    with _lock:  # a caller that overlaps another would take that one's share for the whole
        if not _sharers:
            _cores = torch.get_num_threads()
            _numpy_limit.enter_context(_numpy_threads().limit(limits=1))
        _sharers += 1
        threads = max(1, min(_cores, jobs, MOST_SHARES))
        torch.set_num_threads(_cores // threads)
    try:
        yield threads
    finally:
        with _lock:
            _sharers -= 1
            torch.set_num_threads(_cores)
            if not _sharers:
                _numpy_limit.close()


@cache
def _numpy_threads() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
