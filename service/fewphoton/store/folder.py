"""The data folder's files: its lock, the format of its database, backups and restoring."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import filelock
from alembic.config import Config
from alembic.script import ScriptDirectory

from fewphoton.errors import ConflictError, RefusedError
from fewphoton.scratch import scratch, sweep
from fewphoton.store.room import FULL, is_full, uri_of

FILE_NAME = "fewphoton.sqlite"
BACKUPS = "backups"
ARCHIVED = "archived before"  # the preference that marks an archive


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when its process ends, however that happens."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / "fewphoton.lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ConflictError(f"Another service is using {folder}. Stop it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()


def migrations() -> Config:
    config = Config()
    config.set_main_option("script_location", "fewphoton.store:migrations")
    return config


def known_formats() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory.from_config(migrations()).walk_revisions()]


def format_of(path: Path) -> str:
    """Empty for a database with nothing in it yet. One that this version cannot open is refused, and not touched."""
    if not path.exists():
        return ""
    with _explained(path), _reading(path) as database:
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            return ""
        (found,) = database.execute("SELECT max(version_num) FROM alembic_version").fetchone()
    if found not in known_formats():
        raise ConflictError(f"A newer fewphoton wrote this database (format {found}). Upgrade fewphoton.")
    return str(found)


def back_up(folder: Path, to: Path | None = None, occasion: str = "fewphoton") -> Path:
    """A checked copy of one moment, even while a service writes. `to` is a new file, or a folder to put one in."""
    source = records_in(folder)
    if to is None:
        (to := folder / BACKUPS).mkdir(exist_ok=True)
    target = file_in(to, occasion)
    with new_copy(source, target) as copy, _reading(source) as database:
        database.execute("PRAGMA schema_version")  # raises if it is locked, where the copy would wait for ever
        database.backup(copy)
        copy.execute("PRAGMA journal_mode=DELETE")  # one file, which also opens on a read-only medium
    return target


def file_in(to: Path, occasion: str) -> Path:
    """`to` itself, unless it is a folder."""
    return to / f"{occasion}-{_moment()}.sqlite" if to.is_dir() else to


def records_in(folder: Path) -> Path:
    if not (folder / FILE_NAME).exists():
        raise RefusedError(f"{folder} holds no records. Give the service's folder with --data-dir.")
    return folder / FILE_NAME


@contextmanager
def new_copy(source: Path, target: Path) -> Iterator[sqlite3.Connection]:
    """An empty database to fill. It takes the name `target` only once it is checked and on the disk."""
    if not target.parent.is_dir():
        raise RefusedError(f"There is no folder {target.parent}. Make it, or check that its disk is connected.")
    _require_new(target)
    sweep(target.parent)
    with scratch(target.parent) as folder:
        try:
            with closing(sqlite3.connect(partial := folder / FILE_NAME, isolation_level=None, uri=True)) as copy:
                yield copy
        except sqlite3.Error as error:
            remedy = "Choose a disk with more room." if is_full(error) else _if_locked(error) or "Check both disks."
            raise RefusedError(f"{source} could not be copied to {target}: {error}. {remedy}") from None
        _check(partial, source)
        _require_new(target)
        partial.replace(target)
    with suppress(OSError), ExitStack() as opened:  # Windows cannot open a folder, and does not need to
        opened.callback(os.close, descriptor := os.open(target.parent, os.O_RDONLY))
        os.fsync(descriptor)


def _require_new(target: Path) -> None:
    if target.exists():
        raise RefusedError(f"{target} exists, and this replaces no file. Give a new name, or a folder.")


def restore(folder: Path, backup: Path) -> Path | None:
    """Put a backup in place, and give the folder that the database it replaces was moved to."""
    present = folder / FILE_NAME
    if Path(f"{backup}-wal").exists() and Path(f"{backup}-wal").stat().st_size:
        raise RefusedError(f"{backup} lacks its newest records, which are in its -wal file. Use `fewphoton backup`.")
    with locked(folder), scratch(folder) as beside:
        shutil.copyfile(backup, partial := beside / FILE_NAME)
        with _explained(backup), closing(sqlite3.connect(partial)) as copy, copy:
            if present.exists() and copy.execute("SELECT 1 FROM preferences WHERE name = ?", [ARCHIVED]).fetchone():
                raise RefusedError(f"{backup} is an archive, with only old records. Give a new folder with --data-dir.")
            # A token that was revoked since the backup must not come back to life.
            revoked = set(copy.execute("SELECT digest FROM tokens")) - _token_digests(present)
            copy.executemany("DELETE FROM tokens WHERE digest = ?", revoked)
        _check(partial, backup)
        format_of(partial)
        aside = None
        if replaced := list(folder.glob(f"{FILE_NAME}*")):
            (aside := folder / BACKUPS / f"replaced-{_moment()}").mkdir(parents=True)
            for path in replaced:
                path.rename(aside / path.name)
        partial.replace(present)
    return aside


def _token_digests(path: Path) -> set[tuple[str]]:
    with suppress(sqlite3.Error), _reading(path) as database:
        return set(database.execute("SELECT digest FROM tokens"))
    return set()


def _reading(path: Path) -> closing[sqlite3.Connection]:
    # Only a writer can roll back the journal that a kill leaves while the file is first made.
    mode = "rw" if Path(f"{path}-journal").exists() else "ro"
    return closing(sqlite3.connect(uri_of(path, mode), uri=True))


def _check(copy: Path, source: Path) -> None:
    """Read a copy through, and see that it is on the disk."""
    with _explained(source), closing(sqlite3.connect(copy)) as database:
        (finding,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        if finding != "ok":
            raise sqlite3.DatabaseError(finding)
    with copy.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        remedy = "Check the disk and the file's permissions. If it is damaged, `fewphoton restore` a sound backup."
        remedy = FULL if is_full(error) else _if_locked(error) or remedy
        raise ConflictError(f"{path} cannot be read as fewphoton's records: {error}. {remedy}") from None


def _if_locked(error: sqlite3.Error) -> str:
    is_locked = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    return "A service that started on a full disk keeps the file to itself. Stop it first." * is_locked


def _moment() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
