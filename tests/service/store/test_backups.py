"""Backups, restoring, and databases of other versions."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fewphoton import store
from fewphoton.api.server import running
from fewphoton.cli import app
from fewphoton.errors import ConflictError, RefusedError
from fewphoton.settings import Settings
from fewphoton.store import Database, Tokens
from fewphoton.store.folder import BACKUPS, FILE_NAME, format_of, known_formats, migrations
from tests.service import toy


def fewphoton(*words, status=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output.strip()


@pytest.fixture
def folder(tmp_path):
    with closing(Database(tmp_path / "my data #1")) as database:
        database.set_preference("note", "first")
    return database.folder


def note(folder):
    with closing(Database(folder)) as database:
        return database.preference("note")


def test_a_backup_made_while_measuring_restores_to_a_working_service(api, ids, tmp_path):
    run = api.make("/runs", design_id=ids.design)
    with ThreadPoolExecutor(1) as pool:
        going = pool.submit(api.make, "/monitors", design_id=ids.design, mode="fixed", interval_s=0, max_runs=10)
        backup = fewphoton("backup", tmp_path, "--data-dir", api.folder)
        going.result()
    assert list(tmp_path.iterdir()) == [Path(backup)]
    assert "replaces no file" in fewphoton("backup", backup, "--data-dir", api.folder, status=1)
    assert "Another service" in fewphoton("restore", backup, "--data-dir", api.folder, status=1)
    fewphoton("restore", backup, "--data-dir", tmp_path / "new")
    with running(Settings(data_dir=tmp_path / "new", port=0)) as url, toy.Api(url) as restored:
        assert restored.ok("GET", f"/runs/{run['id']}") == run
        restored.show(toy.RATES["beta"])
        assert restored.make("/runs", design_id=ids.design)["chemical"] == "beta"


def test_a_backup_of_a_locked_database_gives_up_and_says_why(folder, monkeypatch):
    with closing(sqlite3.connect(folder / FILE_NAME)) as service:
        service.executescript("PRAGMA locking_mode=EXCLUSIVE; DELETE FROM preferences")
        monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, timeout=0))
        with pytest.raises(RefusedError, match="Stop it first"):
            store.back_up(folder)


def test_restoring_keeps_what_it_replaces_and_revives_no_token(folder):
    with closing(Database(folder)) as database:
        for name in ("stays", "left"):
            Tokens(database).create(name, "operator")
        backup = store.back_up(folder)
        Tokens(database).revoke("left")
        database.set_preference("note", "second")
    aside = store.restore(folder, backup)
    assert (note(folder), note(aside)) == ("first", "second")
    with closing(Database(folder)) as database:
        assert [token.name for token in Tokens(database).all()] == ["stays"]


@pytest.mark.parametrize("damage", [lambda whole: whole[: len(whole) // 2], lambda _: b"text" * 99, lambda _: b""])
def test_a_damaged_backup_is_not_restored(folder, damage):
    backup = store.back_up(folder)
    backup.write_bytes(damage(backup.read_bytes()))
    with pytest.raises(ConflictError, match="cannot be read"):
        store.restore(folder, backup)
    assert (note(folder), list(folder.glob("*.part*"))) == ("first", [])


def test_a_damaged_database_is_refused_and_can_be_restored_over(folder):
    backup = store.back_up(folder)
    (folder / FILE_NAME).write_bytes(os.urandom(9000))
    with pytest.raises(ConflictError, match="fewphoton restore"):
        Database(folder)
    with pytest.raises(RefusedError, match="could not be copied"):
        store.back_up(folder)
    store.restore(folder, backup)
    assert note(folder) == "first"


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_newer_database_is_refused_untouched_even_after_a_kill(folder, tmp_path, journal):
    with closing(sqlite3.connect(folder / FILE_NAME, isolation_level=None)) as database:
        database.execute(f"PRAGMA journal_mode={journal}")
        database.execute("UPDATE alembic_version SET version_num = '9999'")
        killed = shutil.copytree(folder, tmp_path / "killed", ignore=shutil.ignore_patterns("*-shm"))
    before = {path: path.read_bytes() for path in killed.glob(f"{FILE_NAME}*")}
    assert len(before) == (2 if journal == "WAL" else 1)
    for guest in (False, True):
        with pytest.raises(ConflictError, match="newer"):
            Database(killed, guest=guest)
    assert {path: path.read_bytes() for path in before} == before


def test_a_migration_comes_after_a_backup_and_happens_whole_or_not_at_all(folder, tmp_path, monkeypatch):
    today, config = known_formats()[0], migrations()
    scripts = shutil.copytree(Path(store.__file__).with_name("migrations"), tmp_path / "migrations")
    config.set_main_option("script_location", str(scripts))
    for module in (store.folder, store.database):
        monkeypatch.setattr(module, "migrations", lambda: config)
    script = f"""from alembic import op
revision, down_revision = "next", "{today}"
def upgrade():
    op.execute("UPDATE preferences SET value = replace(value, 'first', 'migrated')")
    op.execute("CREATE TABLE more (x)")
"""
    (scripts / "versions" / "next.py").write_text(script + "    1 / 0\n")
    with pytest.raises(ZeroDivisionError):
        Database(folder)
    assert format_of(folder / FILE_NAME) == today

    (scripts / "versions" / "next.py").write_text(script)
    assert (note(folder), note(folder), format_of(folder / FILE_NAME)) == ("migrated", "migrated", "next")
    backups = list((folder / BACKUPS).iterdir())
    assert [format_of(backup) for backup in backups] == [today, today]
    for backup in backups:
        with closing(sqlite3.connect(backup)) as database:
            assert database.execute("SELECT value FROM preferences").fetchall() == [('"first"',)]
