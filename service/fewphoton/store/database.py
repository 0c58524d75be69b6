"""The SQLite file: one service at a time, migrated when opened, and on disk after every commit."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event, select
from sqlalchemy.dialects.sqlite import insert

from fewphoton.errors import ConflictError
from fewphoton.store import tables

FILE_NAME = "fewphoton.sqlite"
_PRAGMAS = ["journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={2**25}"]


class Database:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._one_writer = threading.Lock()  # SQLite's own way to take turns is to sleep and retry
        with ExitStack() as opened:
            try:
                opened.enter_context(filelock.FileLock(folder / "fewphoton.lock", timeout=0, thread_local=False))
            except filelock.Timeout:
                raise ConflictError(f"Another service is using {folder}. Stop it, or choose another folder.") from None
            url = URL.create("sqlite", database=str(folder / FILE_NAME))
            self._engine = create_engine(url, hide_parameters=True, max_overflow=-1)
            opened.callback(self._engine.dispose)
            event.listen(self._engine, "connect", _configure)
            self._migrate()
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def reading(self) -> Connection:
        return self._engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, durable once the block has ended."""
        with self._one_writer, self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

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

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "fewphoton.store:migrations")
        with self.writing() as connection:
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise ConflictError(f"A newer fewphoton wrote this database ({error}). Upgrade fewphoton.") from None


def share(connection: Connection, content: bytes) -> str:
    """Keep bytes once, however often they are given, and return the key to them."""
    digest = hashlib.sha256(content).hexdigest()
    connection.execute(insert(tables.shared).on_conflict_do_nothing(), {"digest": digest, "content": content})
    return digest


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # the driver would leave CREATE TABLE out of a transaction
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
