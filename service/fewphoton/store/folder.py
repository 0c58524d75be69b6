"""The data folder's files: its lock, the format of its database, backups and restoring."""

import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import filelock
from alembic.config import Config
from alembic.script import ScriptDirectory

from fewphoton.errors import ConflictError, RefusedError

FILE_NAME = "fewphoton.sqlite"
BACKUPS = "backups"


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
    source = folder / FILE_NAME
    if not source.exists():
        raise RefusedError(f"{folder} holds no records. Give the service's folder with --data-dir.")
    if to is None:
        (to := folder / BACKUPS).mkdir(exist_ok=True)
    target = to / f"{occasion}-{_moment()}.sqlite" if to.is_dir() else to
    if target.exists():
        raise RefusedError(f"{target} exists, and a backup replaces no file. Give a new name, or a folder.")
    with _scratch(target.parent) as partial:
        try:
            with _reading(source) as database, closing(sqlite3.connect(partial)) as copy:
                database.backup(copy)
                copy.execute("PRAGMA journal_mode=DELETE")  # one file, which also opens on a read-only medium
        except sqlite3.Error as error:
            raise RefusedError(f"{source} could not be copied to {target}: {error}. Check both disks.") from None
        _check(partial, source)
        partial.replace(target)
    return target


def restore(folder: Path, backup: Path) -> Path | None:
    """Put a backup in place, and give the folder that the database it replaces was moved to."""
    present = folder / FILE_NAME
    if Path(f"{backup}-wal").exists() and Path(f"{backup}-wal").stat().st_size:
        raise RefusedError(f"{backup} lacks its newest records, which are in its -wal file. Use `fewphoton backup`.")
    with locked(folder), _scratch(folder) as partial:
        shutil.copyfile(backup, partial)
        with _explained(backup), closing(sqlite3.connect(partial)) as copy, copy:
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
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True))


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
        raise ConflictError(f"{path} cannot be read as fewphoton's records: {error}. {remedy}") from None


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    path = folder / f"fewphoton-{secrets.token_hex(4)}.part"
    try:
        yield path
    finally:
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)


def _moment() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
