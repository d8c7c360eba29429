import threading
from concurrent.futures import ThreadPoolExecutor

import torch

from voicefed.audio.threads import in_threads
from voicefed.device import sharing_cores


def test_callers_that_overlap_leave_every_core_to_the_next():
    before, first, second = torch.get_num_threads(), sharing_cores(), sharing_cores()
    torch.set_num_threads(2)
    try:
        with ThreadPoolExecutor(1) as other:
            assert first.__enter__() == other.submit(second.__enter__).result() == 2
            first.__exit__(None, None, None)
            other.submit(second.__exit__, None, None, None).result()
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(before)


def test_a_reader_that_stops_leaves_the_waiting_work_undone():
    started, go_on = [], threading.Event()
    results = in_threads(lambda item: started.append(item) or not item or go_on.wait(), range(9), 2)
    next(results)
    threading.Timer(0.5, go_on.set).start()
    results.close()
    assert max(started) <= 2
