"""Where an upload is read: in the service if it is short text, and otherwise in a worker process."""

import shutil
from collections.abc import Callable, Sequence
from functools import partial
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import BinaryIO, TypeVar

from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.scratch import scratch

T = TypeVar("T")
Reader = Callable[[list[tuple[str, bytes]]], T]
READING_S = 300.0  # many times what the largest import takes
_AT_ONCE_BYTES = 2**18  # more would hold up the instrument's thread
_LARGE_BYTES = 2**20  # after so much the worker ends, which frees its memory


def read_uploads(pool: ProcessPool, read: Reader[T], files: Sequence[tuple[str, BinaryIO]]) -> T:
    """What is not text may swell, and another project's parser may crash or never end on a damaged file."""
    size_bytes = sum(file.seek(0, SEEK_END) for _, file in files)
    for _, file in files:
        file.seek(0)
    if size_bytes < _LARGE_BYTES:
        contents = [(name, file.read()) for name, file in files]
        if size_bytes < _AT_ONCE_BYTES and not any(b"\0" in content for _, content in contents):
            return read(contents)
        return pool.answer(partial(read, contents), within_s=READING_S)
    with scratch() as folder:
        paths = [(name, folder / str(index)) for index, (name, _) in enumerate(files)]
        for (_, file), (_, path) in zip(files, paths, strict=True):
            with path.open("wb") as copy:
                shutil.copyfileobj(file, copy)
        return pool.answer(partial(_read_paths, read, paths), keep=False, within_s=READING_S)


def read_small(pool: ProcessPool, read: Callable[[str, bytes], T], name: str, content: bytes) -> T:
    """The same for one file that is in memory."""
    return read_uploads(pool, partial(_read_one, read), [(name, BytesIO(content))])


def _read_paths(read: Reader[T], paths: Sequence[tuple[str, Path]]) -> T:
    return read([(name, path.read_bytes()) for name, path in paths])


def _read_one(read: Callable[[str, bytes], T], files: list[tuple[str, bytes]]) -> T:
    return read(*files[0])
