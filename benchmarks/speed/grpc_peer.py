"""Flower's deprecated gRPC mode, with no TLS, authentication or masks: three clients echo a vector.

The server and each client run this module as a process.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import numpy as np

from voicefed.federation.wire import free_address

SITES = 3
QUIET = {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1", "no_proxy": "127.0.0.1"}


def round_seconds(length: int, rounds: int) -> float:
    """The median of `rounds`, after one to warm up."""
    command = [sys.executable, __file__, str(free_address())]
    with ExitStack() as stack:

        def start(*arguments: object) -> subprocess.Popen[bytes]:
            process = subprocess.Popen(
                [*command, *map(str, arguments)],
                env=os.environ | QUIET | {"PYTHONSAFEPATH": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        server = start(length, rounds)
        for _ in range(SITES):
            start()
        ends: list[float] = json.loads(server.communicate(timeout=300)[0])
    return statistics.median(after - before for before, after in pairwise(ends))


def _serve(address: str, length: int, rounds: int) -> None:
    from flwr.common import ndarrays_to_parameters, parameters_to_ndarrays
    from flwr.server import ServerConfig, start_server
    from flwr.server.strategy import FedAvg

    values, ends = np.random.default_rng(0).random(length, np.float32), []

    class Sum(FedAvg):
        def aggregate_fit(self, server_round: int, results: Any, failures: Any) -> Any:
            total = np.zeros(length, np.float32)
            for _, result in results:
                total += parameters_to_ndarrays(result.parameters)[0]
            np.testing.assert_allclose(total[:9], SITES * values[:9], rtol=1e-6)
            ends.append(time.perf_counter())
            return ndarrays_to_parameters([values]), {}

    strategy = Sum(
        fraction_evaluate=0,
        min_fit_clients=SITES,
        min_available_clients=SITES,
        initial_parameters=ndarrays_to_parameters([values]),
    )
    start_server(server_address=address, config=ServerConfig(1 + rounds), strategy=strategy)
    print(json.dumps(ends))


def _echo(address: str) -> None:
    from flwr.client import NumPyClient, start_client

    class Echo(NumPyClient):
        def fit(self, parameters: Any, config: Any) -> Any:
            return parameters, 1, {}

    start_client(server_address=address, client=Echo().to_client(), insecure=True, max_retries=None)


if __name__ == "__main__":
    address, *sizes = sys.argv[1:]
    _serve(address, *map(int, sizes)) if sizes else _echo(address)
