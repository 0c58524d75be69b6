"""Temporary folders that do not outlast their process for long, however that ends."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX, _SUFFIX = "fewphoton-", ".part"


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder, by default among the system's temporary files."""
    with tempfile.TemporaryDirectory(_SUFFIX, _PREFIX, parent) as folder, _lock(Path(folder)):
        (content := Path(folder, "content")).mkdir()
        yield content


def sweep(parent: Path | None = None) -> None:
    """Remove those that a killed process has left. The system has dropped their locks."""
    user = getattr(os, "getuid", int)()  # Windows gives 0 for every file's owner
    # `content` is made under the lock, so a folder that is just being made is passed over.
    found = []
    with suppress(OSError):  # on a full disk, Python finds no temporary folder
        found = list(Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*{_SUFFIX}/content"))
    for content in found:
        with suppress(OSError):  # which a lock that is held raises too
            if content.parent.lstat().st_uid == user:
                with _lock(content.parent):
                    pass
                shutil.rmtree(content.parent)


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / "lock", timeout=0, thread_local=False)
