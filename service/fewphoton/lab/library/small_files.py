"""Reading a table of samples or of their values."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from fewphoton.lab.jobs.processes import ProcessPool

T = TypeVar("T")
READING_S = 300.0  # many times what the largest import takes
_AT_ONCE_BYTES = 2**16


def read_small(pool: ProcessPool, read: Callable[[str, bytes], T], name: str, content: bytes) -> T:
    """Short text is read here. Anything else may swell, and would hold up the instrument's thread."""
    if len(content) < _AT_ONCE_BYTES and b"\0" not in content:
        return read(name, content)
    return pool.answer(partial(read, name, content), within_s=READING_S)
