"""A row of the speed table, and how its contestants are timed."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

OURS = "voicefed"


@dataclass(frozen=True)
class Row:
    """Seconds for the same work on the same cores."""

    work: str
    ours: float
    peers: Mapping[str, float]
    limit: tuple[str, float]  # what the machine cannot avoid doing, and its seconds
    audio: float | None = None  # seconds of sound, if speed is told in times real time
    note: str = ""


def measure(part: str, manifest: Path) -> list[Row]:
    return list(import_module(f"benchmarks.speed.{part}").rows(manifest))


def side_by_side(jobs: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Median seconds after a run to warm up. Jobs take turns, so that a slow spell hits all."""
    taken: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(1 + repeats):
        for name, job in jobs.items():
            taken[name].append(seconds(job))
    return {name: statistics.median(times[1:]) for name, times in taken.items()}


def seconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began
