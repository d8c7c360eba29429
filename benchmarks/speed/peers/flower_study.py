"""The ServerApp of the stock study: `run_study`, with Flower carrying its rounds unmasked."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from benchmarks.speed.peers.flower_grid import ask_all, connected, vector_of
from flwr.app import ArrayRecord, ConfigRecord, Context, RecordDict
from flwr.serverapp import Grid, ServerApp

from voicefed.evaluation.report import SiteFigures
from voicefed.federation.requests import EachRequest, SumRequest, encode_request
from voicefed.study import ResolvedStudy, Study
from voicefed.training.resolution import resolve
from voicefed.training.run import run_study
from voicefed.units import Floats

server = ServerApp()


class GridFederation:
    absent: Sequence[str] = ()

    def __init__(self, grid: Grid, sites: int, study: ResolvedStudy) -> None:
        self._grid, self._nodes, self._study = grid, connected(grid, sites), study
        self.sites = [f"site-{number}" for number in range(1, sites + 1)]
        self.rounds: list[tuple[str, float]] = []  # each one's kind and seconds
        self.extracted = 0

    def sum(self, request: SumRequest) -> Floats:
        return sum(map(vector_of, self._ask(request)), np.zeros(request.length))

    def each(self, request: EachRequest) -> dict[str, SiteFigures]:
        texts = (str(reply.config_records["figures"]["json"]) for reply in self._ask(request))
        return dict(zip(self.sites, map(SiteFigures.model_validate_json, texts), strict=True))

    def _ask(self, request: SumRequest | EachRequest) -> list[RecordDict]:
        began = time.perf_counter()
        settings, values = encode_request(request)
        told = ConfigRecord({"study": self._study.model_dump_json(), "settings": settings})
        vector = ArrayRecord([np.frombuffer(values, np.uint8)])
        replies = ask_all(self._grid, self._nodes, RecordDict({"request": told, "vector": vector}))
        self.extracted += sum(reply["work"]["extracted"] for reply in replies)
        self.rounds.append((request.kind, taken := time.perf_counter() - began))
        print(f"Round {len(self.rounds)}, {request.kind}: {taken:.1f} s", flush=True)
        if request.kind == "census" and not self.extracted:
            raise RuntimeError("The sites did not get their features from the stock extractor.")
        return replies


@server.main()
def run(grid: Grid, context: Context) -> None:
    config = context.run_config
    sites, result = int(config["sites"]), Path(str(config["result"]))
    inputs = resolve(Study.model_validate_json(str(config["study"])), sites)
    federation = GridFederation(grid, sites, inputs.study)
    outcome = run_study(federation, inputs)
    outcome.save(result.with_name("out"))
    result.write_text(
        json.dumps({"auc": outcome.report.screening.auc, "rounds": federation.rounds})
    )
