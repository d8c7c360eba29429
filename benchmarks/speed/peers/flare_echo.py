"""A FLARE job whose clients send back what they are sent."""

import json
import time
from pathlib import Path
from queue import SimpleQueue

import numpy as np
from nvflare.apis.dxo import DXO, DataKind, from_shareable
from nvflare.apis.executor import Executor
from nvflare.apis.fl_constant import FLContextKey
from nvflare.apis.fl_context import FLContext
from nvflare.apis.shareable import Shareable
from nvflare.apis.signal import Signal
from nvflare.app_common.abstract.fl_model import FLModel
from nvflare.app_common.workflows.model_controller import ModelController


class Echo(Executor):
    """An executor, since a script under the Client API waits on a poll of its own."""

    def execute(
        self, task_name: str, shareable: Shareable, fl_ctx: FLContext, abort_signal: Signal
    ) -> Shareable:
        return DXO(DataKind.WEIGHTS, from_shareable(shareable).data).to_shareable()


class TimeRounds(ModelController):
    def __init__(
        self, length: int, rounds: int, sites: int, pauses: list[float], result: str
    ) -> None:
        super().__init__(persistor_id="")
        self.length, self.rounds, self.sites = length, rounds, sites
        self.pauses, self.result = pauses, result

    def run(self) -> None:
        taken = []
        for pause in self.pauses:
            # The job's `server.task_request_interval`, set here to spare a start-up for each value.
            self.fl_ctx.get_prop(FLContextKey.RUNNER).config.task_request_interval = pause
            taken.append([self._round(done) for done in range(self.rounds)])
        Path(self.result).write_text(json.dumps(taken))

    def _round(self, done: int) -> float:
        values = np.random.default_rng(done).random(self.length, np.float32)
        replies: SimpleQueue[FLModel] = SimpleQueue()
        began = time.perf_counter()
        # `send_model_and_wait` polls every 0.2 s, whatever `task_check_period` says.
        self.send_model(data=FLModel(params={"vector": values}), callback=replies.put)
        total = sum(replies.get(timeout=120).params["vector"] for _ in range(self.sites))
        taken = time.perf_counter() - began
        np.testing.assert_allclose(total, self.sites * values, rtol=1e-6)
        return taken
