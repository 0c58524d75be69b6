"""The SQLite file: one service at a time, migrated when opened, and on disk after every commit."""

import hashlib
import secrets
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from alembic import command
from sqlalchemy import Connection, QueuePool, create_engine, event, select
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DBAPIError

from fewphoton.errors import ConflictError, UnavailableError
from fewphoton.store import tables
from fewphoton.store.folder import FILE_NAME, back_up, format_of, known_formats, locked, migrations
from fewphoton.store.room import FULL, is_full, keep_spare, uri_of

_PRAGMAS = ["journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={2**25}"]
_DISK_FAULTS = ("FULL", "IOERR", "READONLY", "CANTOPEN", "BUSY", "CORRUPT", "NOTADB")
_PROBE_CHARACTERS = 2**16  # more than a run takes
_OLDEST_SQLITE = (3, 35)  # for RETURNING
_LOW_BYTES, _LOW_SHARE = 2 * 10**9, 0.1


class Database:
    def __init__(self, folder: Path, *, guest: bool = False) -> None:
        """A `guest` may work beside the folder's service, as long as there is nothing to migrate."""
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            needed = ".".join(map(str, _OLDEST_SQLITE))
            raise ConflictError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and {needed} is needed. Use a newer one."
            )
        self.folder, self._failing = folder, False
        self._one_writer = threading.Lock()  # SQLite's own way to take turns is to sleep and retry
        path, newest = folder / FILE_NAME, known_formats()[0]
        with ExitStack() as opened:
            if not (guest and format_of(path) == newest):
                opened.enter_context(locked(folder))
            found = format_of(path)
            uri = uri_of(path, "rwc")
            connect = partial(sqlite3.connect, uri, uri=True, check_same_thread=False)
            options = {"poolclass": QueuePool, "max_overflow": -1, "hide_parameters": True}
            self._engine = create_engine("sqlite://", creator=connect, **options)
            opened.callback(self._engine.dispose)
            event.listen(self._engine, "connect", _configure)
            if found != newest:
                self._migrate(found)
            if not guest:
                self._let_shrink()
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._explained("read"), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, durable once the block has ended."""
        with self._one_writer, self._explained("written"), self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def probe(self) -> None:
        """Raise unless records can be read and, if the disk has failed since the last probe, written."""
        self.preference("probe")
        if self._failing:
            self.set_preference("probe", secrets.token_hex(_PROBE_CHARACTERS // 2))
            self.set_preference("probe", "")
            self._failing = False

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.folder).free

    def is_low_on_room(self) -> bool:
        disk = shutil.disk_usage(self.folder)
        return disk.free < min(_LOW_BYTES, _LOW_SHARE * disk.total)

    def keep_spare(self) -> None:
        if not self.is_low_on_room():
            keep_spare(self.folder)

    def share(self, content: bytes) -> str:
        with self.writing() as connection:
            return share(connection, content)

    def shared(self, digest: str) -> bytes:
        with self.reading() as connection:
            query = select(tables.shared.c.content).where(tables.shared.c.digest == digest)
            return bytes(connection.execute(query).scalar_one())

    def preference(self, name: str) -> Any:
        """The value last set, or None."""
        with self.reading() as connection:
            return connection.scalar(select(tables.preferences.c.value).where(tables.preferences.c.name == name))

    def set_preference(self, name: str, value: Any) -> None:
        with self.writing() as connection:
            connection.execute(insert(tables.preferences).prefix_with("OR REPLACE"), {"name": name, "value": value})

    def _migrate(self, found: str) -> None:
        """In one transaction, so a migration that fails or is killed changes nothing."""
        if found:
            back_up(self.folder, occasion=f"format-{found}")
        config = migrations()
        with self.writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def _let_shrink(self) -> None:
        """A file must be written anew, once, before it can give room back. Without room for that, it waits."""
        figures = "SELECT auto_vacuum, (page_count - freelist_count) * page_size FROM pragma_auto_vacuum"
        figures += ", pragma_page_count, pragma_freelist_count, pragma_page_size"
        with suppress(UnavailableError), self.reading() as connection:
            shrinks, used_bytes = connection.exec_driver_sql(figures).one()
            if not shrinks and self.free_bytes() > 3 * used_bytes:
                for statement in ("PRAGMA auto_vacuum=INCREMENTAL", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
                    connection.exec_driver_sql(statement).close()

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            if not getattr(error.orig, "sqlite_errorname", "").removeprefix("SQLITE_").startswith(_DISK_FAULTS):
                raise
            self._failing = True
            remedy = FULL if is_full(error.orig) else "Check that the data folder's disk has room and works."
            raise UnavailableError(f"The records cannot be {action}: {error.orig}. {remedy}") from error


def share(connection: Connection, content: bytes) -> str:
    """Keep bytes once, however often they are given, and return the key to them."""
    digest = hashlib.sha256(content).hexdigest()
    connection.execute(insert(tables.shared).on_conflict_do_nothing(), {"digest": digest, "content": content})
    return digest


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # the driver would leave CREATE TABLE out of a transaction
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
