"""Moving old runs and maps to a file, and opening that again."""

import os
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from fewphoton import store
from fewphoton.api.server import running
from fewphoton.errors import RefusedError
from fewphoton.settings import Settings
from fewphoton.store.folder import FILE_NAME
from tests.service import kept, scene, toy
from tests.service.store.test_backups import fewphoton
from tests.service.store.test_kept import each_format, require_all_of
from tests.service.toy import problem

archiving = sys.modules["fewphoton.store.archive"]


@pytest.fixture
def own(tmp_path):
    with running(Settings(data_dir=tmp_path / "data", port=0, workers=1)) as url, toy.Api(url) as api:
        api.folder, api.design = tmp_path / "data", kept.import_design(api)
        api.show(toy.RATES["alpha"])
        yield api


def archive(api, before=None, meanwhile=lambda file: None):
    return store.archive(api.folder, before or datetime.now(UTC), api.folder.parent, meanwhile)


def listed(api, kind):
    return [one["id"] for one in api.ok("GET", f"/{kind}", limit=1000)["items"]]


@each_format
def test_what_is_archived_opens_whole_and_the_rest_stays(folder, tmp_path):
    data, file, reopened = tmp_path / "data", tmp_path / "2026 #1.sqlite", tmp_path / "old"
    with kept.opened(data, folder) as (api, replies):
        assert "Moved" in fewphoton("archive", file, "--before", "2999-01-01", "--data-dir", data)
        moved = {path: reply for path, reply in replies.items() if api.get(path).status_code == 404}
        ended = {path for path, reply in replies.items() if path.startswith("/runs/") and reply["status"] != "waiting"}
        assert set(moved) == ended | {path for path in replies if path.startswith(("/maps/", "/batches/"))}
        for path in (path for path in replies.keys() - moved.keys() if path.count("/") > 1):
            require_all_of(replies[path], api.ok("GET", path), path)
    assert "is an archive" in fewphoton("restore", file, "--data-dir", data, status=1)
    fewphoton("restore", file, "--data-dir", reopened)
    with running(Settings(data_dir=reopened, port=0)) as url, toy.Api(url) as old:
        for path, reply in moved.items():
            require_all_of(reply, old.ok("GET", path), path)
        assert len(old.ok("GET", "/runs", metadata="well=A1")["items"]) == 1
        assert len(old.ok("GET", "/exports/runs", format="json")["runs"]) == len(ended)
    for each in (file, data / FILE_NAME):
        with closing(sqlite3.connect(each)) as database:
            assert database.execute("PRAGMA foreign_key_check").fetchall() == []
            assert len(database.execute("SELECT * FROM tokens").fetchall()) == (each != file)


def test_only_what_is_older_goes_and_its_room_is_given_back(own):
    with pytest.raises(RefusedError, match="Nothing was written"):
        archive(own)
    request = {"design_id": own.design["id"], "mode": "fixed"}
    for _ in range(40):
        own.make("/runs", **request, notes=os.urandom(4000).hex())
    between, newer = datetime.now(UTC), own.make("/runs", **request)
    moved = archive(own, between)
    assert (moved.runs, listed(own, "runs")) == (40, [newer["id"]])
    (file,) = own.folder.parent.glob("archive-*")
    assert moved.freed_bytes > 40 * 8000
    assert (own.folder / FILE_NAME).stat().st_size < file.stat().st_size - 30 * 8000
    assert "replaces no file" in fewphoton(
        "archive", file, "--before", "2999-01-01", "--data-dir", own.folder, status=1
    )
    assert own.make("/runs", **request)["chemical"] == "alpha"


def test_what_is_in_use_or_changes_meanwhile_stays(own, monkeypatch):
    monkeypatch.setattr(archiving, "NEWEST_OF_A_MONITOR", 1)
    design = {"design_id": own.design["id"]}
    amended, plain = (own.make("/runs", **design)["id"] for _ in range(2))
    unbegun, going_on, closed = (
        own.ok("POST", "/batches", design | {"samples": [{"sample": "A"}, {"sample": "B"}]})["id"] for _ in range(3)
    )
    first, _ = (own.make(f"/batches/{batch}/runs")["id"] for batch in (going_on, closed))
    monitor = own.ok("POST", "/monitors", design | {"interval_s": 1000})
    watched = own.until(f"/monitors/{monitor['id']}", lambda monitor: monitor["n_runs"])["last_run_id"]
    scene.show(own, own.design["library_id"])
    source, other = (own.make("/maps", **design, rows=4, columns=4)["id"] for _ in range(2))
    own.make(f"/maps/{other}/reinfer", model_id=own.design["model_id"])
    later = []

    def meanwhile(_):
        own.ok("POST", f"/runs/{amended}/amendments", {"notes": "late", "reason": "Seen later"})
        later.append(own.make(f"/batches/{going_on}/runs")["id"])
        later.append(own.make(f"/maps/{source}/reinfer", model_id=own.design["model_id"])["id"])

    assert archive(own, meanwhile=meanwhile)[:2] == (2, 2)
    assert set(listed(own, "runs")) == {amended, first, watched, later[0]}
    assert (set(listed(own, "maps")), set(listed(own, "batches"))) == ({source, later[1]}, {unbegun, going_on})
    assert own.make(f"/maps/{later[1]}/reinfer", model_id=own.design["model_id"])["photons"] > 0
    problem(own.get(f"/runs/{plain}"), 404)


def test_nothing_goes_unless_the_file_is_sound(own, monkeypatch):
    run = own.make("/runs", design_id=own.design["id"])
    monkeypatch.setitem(archiving._COPIED, "pictures", "no_such_column")
    with pytest.raises(RefusedError, match="could not be copied"):
        archive(own)
    assert (listed(own, "runs"), list(own.folder.parent.iterdir())) == ([run["id"]], [own.folder])
