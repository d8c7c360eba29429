"""How rounds grow with sites, distance and time: `python -m benchmarks.federation_scale`.

It prints the tables of docs/scale.md, and fails if memory creeps or an idle coordinator is busy.
"""

import statistics
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import psutil
from benchmarks.echo_federation import EchoFederation, echo_federation
from benchmarks.long_line import Line
from benchmarks.tables import print_table

SITES, MANY = (3, 10, 30), 200
SMALL, LARGE = 300_000, 4_000_000  # values
ROUNDS = {SMALL: 15, LARGE: 4}
ROUND_TRIP = 0.05  # seconds
VALUE_BYTES = 8  # to a site and back
GIGABIT = 125e6  # bytes a second
IDLE_SECONDS, IDLE_PERCENT = 40, 2  # two whole holds of the sites' calls
LONG_RUN, CREEP = 500, 20e6  # rounds, and the bytes that a process may gain in the last 400


class Cost(NamedTuple):
    """Of one round, in seconds and bytes. A site's is the mean."""

    coordinator_cpu: float
    site_cpu: float
    coordinator_memory: float
    site_memory: float

    def cells(self) -> list[str]:
        return [*map(_ms, self[:2]), *map(_mb, self[2:])]


COST = ("Coordinator's CPU", "A site's CPU", "Coordinator's memory", "A site's memory")


def by_sites(costs: dict[tuple[int, int], Cost]) -> Iterator[list[str]]:
    for sites in SITES:
        with echo_federation(sites) as federation:
            federation.launch()
            for length, rounds in ROUNDS.items():
                federation.rounds(length, 2)
                before = _cpu(federation)
                taken = statistics.median(federation.rounds(length, rounds))
                cpu = [(b - a) / rounds for a, b in zip(before, _cpu(federation), strict=True)]
                cost = costs[sites, length] = Cost(*cpu, *_memory(federation))
                yield [str(sites), f"{length:,}", _ms(taken), *cost.cells()]


def extended(costs: dict[tuple[int, int], Cost]) -> Iterator[list[str]]:
    """Each cost is a line through the two largest federations, and never falls."""
    fewer, more = SITES[-2:]
    for length in ROUNDS:
        pairs = zip(costs[fewer, length], costs[more, length], strict=True)
        cost = Cost(*(b + max(b - a, 0) * (MANY - more) / (more - fewer) for a, b in pairs))
        traffic = VALUE_BYTES * length * MANY
        yield [str(MANY), f"{length:,}", *cost.cells(), _mb(traffic), f"{traffic / GIGABIT:.0f} s"]


def by_distance() -> Iterator[list[str]]:
    for sites, quorum in [*((each, None) for each in SITES), (SITES[0], 2)]:
        line, taken = Line(), []
        with echo_federation(sites, line.to) as federation:
            federation.launch(quorum)
            federation.rounds(SMALL, 2)
            line.carried = 0
            for line.round_trip in (0, ROUND_TRIP):
                taken.append(statistics.median(federation.rounds(SMALL, ROUNDS[SMALL])))
            traffic = line.carried / (2 * ROUNDS[SMALL])
        name = f"{sites}, with a quorum" if quorum else str(sites)
        yield [
            name,
            *map(_ms, taken),
            _mb(traffic, 1),
            f"{traffic / (VALUE_BYTES * SMALL * sites):.3f}",
        ]


def by_time(memory: list[tuple[float, float]]) -> Iterator[list[str]]:
    with echo_federation(SITES[0]) as federation:
        federation.launch()
        for done in range(0, LONG_RUN, 100):
            taken = statistics.median(federation.rounds(SMALL, 100))
            memory.append(_memory(federation))
            yield [f"{done + 1} to {done + 100}", _ms(taken), *map(_mb, memory[-1])]


def idle_percent() -> float:
    with echo_federation(SITES[-1]) as federation:
        federation.wait_for_sites()
        time.sleep(3)
        return float(federation.coordinator.cpu_percent(IDLE_SECONDS))


def _cpu(federation: EchoFederation) -> tuple[float, float]:
    def seconds(process: psutil.Process) -> float:
        return float(sum(process.cpu_times()[:2]))

    return seconds(federation.coordinator), statistics.mean(map(seconds, federation.sites))


def _memory(federation: EchoFederation) -> tuple[float, float]:
    sites = statistics.mean(site.memory_info().rss for site in federation.sites)
    return federation.coordinator.memory_info().rss, sites


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.0f} ms"


def _mb(size: float, digits: int = 0) -> str:
    return f"{size / 1e6:,.{digits}f} MB"


def main() -> None:
    costs: dict[tuple[int, int], Cost] = {}
    memory: list[tuple[float, float]] = []
    print_table(["Sites", "Values", "A round", *COST], by_sites(costs))
    delayed = f"With {_ms(ROUND_TRIP)}"
    print_table(["Sites", "No delay", delayed, "Traffic", "Times the vectors"], by_distance())
    print_table(["Rounds", "A round", *COST[2:]], by_time(memory))
    idle = idle_percent()
    print_table(["Sites", "An idle coordinator"], [[str(SITES[-1]), f"{idle}% of a core"]])
    print_table(["Sites", "Values", *COST, "Traffic", "At 1 Gbit/s"], extended(costs))
    if any(last - first > CREEP for first, last in zip(memory[0], memory[-1], strict=True)):
        sys.exit(f"A process gained over {_mb(CREEP)} after its first 100 rounds.")
    if idle > IDLE_PERCENT:
        sys.exit(f"An idle coordinator took over {IDLE_PERCENT}% of a core.")


if __name__ == "__main__":
    main()
