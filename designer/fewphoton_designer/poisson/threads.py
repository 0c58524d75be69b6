"""Work on large arrays, shared between two cores. NumPy lets go of the interpreter while it computes."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

THREADS = 2  # more would mostly wait for each other
Part = TypeVar("Part")
Done = TypeVar("Done")


def each_of(work: Callable[[Part], Done], parts: Sequence[Part]) -> list[Done]:
    """In order. No part may read what another writes."""
    if len(parts) < THREADS:
        return list(map(work, parts))
    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(work, parts))
