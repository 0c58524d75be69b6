"""Opening the records on a full disk, where SQLite cannot make the small file through which processes share them."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

FULL = "The data folder's disk is full. Make room, for example with `fewphoton archive`."
SPARE_NAME = "spare-room"
_SPARE_BYTES = 2**23
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_SHMOPEN")


def is_full(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorname", "") in _NO_ROOM


def keep_spare(folder: Path) -> None:
    """Set room aside, since even removing records takes some."""
    if not (spare := folder / SPARE_NAME).exists():
        try:
            spare.write_bytes(os.urandom(_SPARE_BYTES))  # a file system that compresses would keep no room for zeros
        except OSError:
            use_spare(folder)


def use_spare(folder: Path) -> None:
    with suppress(OSError):
        (folder / SPARE_NAME).unlink()


def uri_of(path: Path, mode: str) -> str:
    """If the spare room is not enough, one that needs no shared file, and so keeps other processes out."""
    file = path.resolve().as_uri()
    if not _lacks_room(shared := f"{file}?mode={mode}"):
        return shared
    use_spare(path.parent)
    return f"{file}?mode=rw&vfs=unix-excl" if os.name == "posix" and _lacks_room(shared) else shared


def _lacks_room(uri: str) -> bool:
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=0)) as database:
            database.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return is_full(error)
    return False
