"""The SQLite file: one service at a time, migrated when opened, and on disk after every commit."""

import hashlib
import secrets
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from sqlalchemy import URL, Connection, create_engine, event, select
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DBAPIError

from fewphoton.errors import UnavailableError
from fewphoton.store import tables
from fewphoton.store.folder import FILE_NAME, back_up, format_of, known_formats, locked, migrations

_PRAGMAS = ["journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={2**25}"]
_DISK_FAULTS = ("FULL", "IOERR", "READONLY", "CANTOPEN", "BUSY", "CORRUPT", "NOTADB")
_PROBE_CHARACTERS = 2**16  # more than a run takes


class Database:
    def __init__(self, folder: Path, *, guest: bool = False) -> None:
        """A `guest` may work beside the folder's service, as long as there is nothing to migrate."""
        self.folder, self._failing = folder, False
        self._one_writer = threading.Lock()  # SQLite's own way to take turns is to sleep and retry
        path, newest = folder / FILE_NAME, known_formats()[0]
        with ExitStack() as opened:
            if not (guest and format_of(path) == newest):
                opened.enter_context(locked(folder))
            found = format_of(path)
            url = URL.create("sqlite", database=str(path))
            self._engine = create_engine(url, hide_parameters=True, max_overflow=-1)
            opened.callback(self._engine.dispose)
            event.listen(self._engine, "connect", _configure)
            if found != newest:
                self._migrate(found)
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

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            if not getattr(error.orig, "sqlite_errorname", "").removeprefix("SQLITE_").startswith(_DISK_FAULTS):
                raise
            self._failing = True
            remedy = "Check that the data folder's disk has room and works, then try again."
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
