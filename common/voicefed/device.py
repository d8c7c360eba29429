"""Where the networks run."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

MOST_SHARES = 6  # beyond this, threads mostly wait for the interpreter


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
    cores = torch.get_num_threads()
    threads = max(1, min(cores, jobs, MOST_SHARES))
    torch.set_num_threads(cores // threads)
    try:
        with _numpy_threads().limit(limits=1):
            yield threads
    finally:
        torch.set_num_threads(cores)


@cache
def _numpy_threads() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
