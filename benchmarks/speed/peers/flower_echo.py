"""A Flower app whose sites send back what they are sent. It imports no torch."""

import json
import time
from pathlib import Path

import numpy as np
from benchmarks.speed.peers.flower_grid import ask_all, connected, vector_of
from flwr.app import ArrayRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp

client = ClientApp()
server = ServerApp()


@client.train()
def echo(message: Message, context: Context) -> Message:
    return Message(
        RecordDict({"vector": ArrayRecord([vector_of(message.content)])}), reply_to=message
    )


@server.main()
def time_rounds(grid: Grid, context: Context) -> None:
    config, random, taken = context.run_config, np.random.default_rng(0), []
    nodes = connected(grid, int(config["sites"]))
    for _ in range(int(config["rounds"])):
        values = random.random(int(config["length"]), np.float32)
        began = time.perf_counter()
        replies = ask_all(grid, nodes, RecordDict({"vector": ArrayRecord([values])}))
        total = sum(map(vector_of, replies))
        taken.append(time.perf_counter() - began)
        np.testing.assert_allclose(total, len(nodes) * values, rtol=1e-6)
    Path(str(config["result"])).write_text(json.dumps({"seconds": taken}))
