"""What a long job tells whoever is watching."""

from collections.abc import Callable, Mapping
from typing import NamedTuple


class Progress(NamedTuple):  # every command imports it, and pydantic would double their start
    """`done` of `total` steps of a stage are over. A stage may end before its total."""

    stage: str
    done: int
    total: int
    metrics: Mapping[str, float] = {}  # a point on the stage's learning curves


Observer = Callable[[Progress], None]


def unobserved(progress: Progress) -> None:
    """The observer for callers that do not watch."""
