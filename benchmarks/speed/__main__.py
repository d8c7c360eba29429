"""Prints the table in docs/speed.md: `python -m benchmarks.speed MANIFEST [PART ...]`."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.speed.rows import Row, measure
from benchmarks.tables import print_table

PARTS = ("rounds", "features", "epochs", "scoring", "commands", "study")
HEADER = ("Work", "voicefed", "Times as fast as each peer", "Times the limit")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time voicefed beside its peers.")
    parser.add_argument("manifest", type=Path, help="real recordings, such as svd's")
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"some of: {', '.join(PARTS)}")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    notes = []

    def cells() -> Iterator[tuple[str, ...]]:
        for part in options.parts:
            # A process each, so that no part's imports, threads or memory weigh on the next.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                for row in process.submit(measure, part, options.manifest.resolve()).result():
                    notes.extend([f"- {row.work}: {row.note}"] if row.note else [])
                    yield _cells(row)

    with tempfile.TemporaryDirectory() as cache:
        os.environ["VOICEFED_CACHE"] = cache
        print_table(HEADER, cells())
    print("\n".join(notes))


def _cells(row: Row) -> tuple[str, ...]:
    def speed(seconds: float) -> str:
        return (
            f"{row.audio / seconds:,.0f}\N{MULTIPLICATION SIGN}"
            if row.audio
            else f"{seconds:.3g} s"
        )

    peers = (
        f"**{taken / row.ours:.1f}** {name} ({speed(taken)})" for name, taken in row.peers.items()
    )
    floor, least = row.limit
    return (
        row.work,
        speed(row.ours),
        "; ".join(peers),
        f"{row.ours / least:.1f}: {floor} ({speed(least)})",
    )


if __name__ == "__main__":
    main()
