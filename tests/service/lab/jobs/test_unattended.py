"""Months with nobody there: a full disk, kills, and work that was left behind."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from fewphoton import Client, ServiceError, limits
from fewphoton.api.server import running
from fewphoton.errors import ConflictError, UnavailableError
from fewphoton.lab.measure import monitors
from fewphoton.lab.upkeep import housekeeping
from fewphoton.scratch import scratch, sweep
from fewphoton.settings import Settings
from fewphoton.store import Database, Records, compact
from fewphoton.store.kinds import EXPOSURE
from fewphoton.store.room import SPARE_NAME
from tests.benchmarks.service import stored_bytes
from tests.service import kept, scene, toy
from tests.service.store.test_backups import fewphoton
from tests.service.toy import problem

linux_only = pytest.mark.skipif(not psutil.LINUX, reason="only Linux can limit another process's files")


@contextmanager
def full_for(*methods):
    def refuse(*_):
        raise UnavailableError("The records cannot be written: database or disk is full.")

    with pytest.MonkeyPatch.context() as patch:
        for method in methods:
            patch.setattr(Records, method, refuse)
        yield


def test_work_that_could_not_be_stored_shows_no_result(api, ids):
    before = api.ok("GET", "/instrument")["detector"]
    with full_for("save"):
        run = api.ok("POST", "/runs", {"design_id": ids.design, "expect": "alpha"}, wait=60)
        design = api.ok("POST", "/designs", {"model_id": ids.model, "exposure_s": 0.1}, wait=60)
        api.show(toy.RATES["alpha"], brightness=0)
        dark = api.ok("POST", "/calibrations", {"kind": "dark", "confirm": True}, wait=60)
    assert api.ok("GET", "/health")["status"] == "ok"
    assert [one["status"] for one in (run, design, dark)] == ["failed"] * 3
    assert api.ok("GET", f"/runs/{run['id']}") == run
    assert [run[name] for name in ("verdict", "chemical", "outcome", "posterior")] == ["", "", "", []]
    assert run["photons"] > 0
    assert api.ok("GET", "/runs", verdict="identified", status="failed")["items"] == []
    assert (design["target_met"], design["predicted_accuracy"]) in [(False, None), (None, None)]
    assert (dark["outcome"], dark["standing"], api.ok("GET", "/instrument")["detector"]) == ("", "", before)


def test_an_upgrade_mends_what_a_full_disk_and_a_kill_left(tmp_path):
    def spoil(database):
        database.execute(
            "UPDATE records SET status = 'failed' WHERE kind IN ('run', 'monitor', 'map') AND status = 'done'"
        )
        database.execute("UPDATE contents SET summary = json_replace(summary, '$.n_runs', 0, '$.last_run_id', '')")
        maps = "(SELECT number FROM records WHERE kind = 'map')"
        spoilt = "summary = json_set(summary, '$.photons', 0), detail = json_set(detail, '$.trips', 0)"
        database.execute(f"UPDATE contents SET {spoilt} WHERE record IN {maps}")

    with kept.opened(tmp_path, kept.FOLDERS[2], before=spoil) as (api, replies):
        assert api.ok("GET", "/runs", verdict="identified")["items"] == []
        runs = [api.ok("GET", path) for path in replies if path.startswith("/runs/")]
        assert {(run["chemical"], len(run["spectrum_hz"])) for run in runs} == {("", 0)}
        for kind, names in [("monitors", ("n_runs", "last_run_id")), ("maps", ("photons", "trips"))]:
            path = f"/{kind}/{replies[f'/{kind}']['items'][0]['id']}"
            assert [api.ok("GET", path)[name] for name in names] == [replies[path][name] for name in names]


def test_a_killed_monitor_counts_its_stored_runs_and_raises_its_alarm(tmp_path):
    with toy.serving(tmp_path) as (api, _):
        request = {"design_id": kept.import_design(api)["id"], "mode": "fixed", "interval_s": 0, "expect": "beta"}
        api.show(toy.RATES["alpha"])
        path = f"/monitors/{api.ok('POST', '/monitors', request)['id']}"
        api.until(path, lambda monitor: monitor["n_runs"] > 105)
    with running(Settings(data_dir=tmp_path, port=0)) as url, toy.Api(url) as api:
        monitor, runs = api.ok("GET", path), api.ok("GET", "/runs", limit=1000)["items"]
    assert (monitor["n_runs"], monitor["n_alarms"], monitor["last_run_id"]) == (len(runs), len(runs), runs[0]["id"])
    assert (monitor["status"], monitor["alarm"], "has stopped" in monitor["last_alarm"]) == ("failed", True, True)


def test_a_monitor_that_is_refused_says_so_and_goes_on_later(api, ids, monkeypatch):
    monkeypatch.setattr(monitors, "_RETRY_S", 0.01)
    request = {"design_id": ids.design, "mode": "fixed", "interval_s": 0.01, "expect": "alpha"}
    path = f"/monitors/{api.ok('POST', '/monitors', request)['id']}"
    with full_for("save"):
        so_far = api.ok("GET", path)["n_runs"]
        assert api.until(path, lambda monitor: monitor["n_runs"] > so_far + 4)["alarm"]
    with full_for("add"):
        held = api.until(path, lambda monitor: monitor["held_up_by"])
        assert (held["status"], held["alarm"], "disk is full" in held["last_alarm"]) == ("running", True, True)
        assert [api.ok("GET", "/health")[name] for name in ("status", "monitors")] == ["degraded", "held_up"]
    again = api.until(path, lambda monitor: monitor["n_runs"] > held["n_runs"] and not monitor["alarm"])
    assert (again["held_up_by"], api.ok("GET", "/health")["status"]) == ("", "ok")


def test_the_client_does_not_wait_in_silence_for_a_monitor_that_is_held_up(api, ids, monkeypatch):
    monkeypatch.setattr(monitors, "_RETRY_S", 0.01)
    with Client(api.url) as client:
        runs = client.monitor(ids.design, mode="fixed", interval_s=0.05)
        next(runs)
        with full_for("add"), pytest.raises(ServiceError, match="disk is full"):
            list(runs)
        told, full = [], full_for("add")

        def make_room(monitor):
            told.append(monitor.held_up_by)
            full.__exit__(None, None, None)

        runs = client.monitor(ids.design, mode="fixed", interval_s=0.05, on_held_up=make_room)
        next(runs)
        full.__enter__()
        assert next(run for run in runs if told).chemical == "alpha"
        runs.close()
    assert len(told) == 1


def test_a_monitors_run_is_small_and_reads_like_any_other(api, ids):
    request = {"design_id": ids.design, "sample": "line 3", "metadata": {"key": "lot", "value": "7"}}
    api.show(0.6 * toy.RATES["alpha"] + 0.4 * toy.RATES["beta"])
    api.ok("PUT", "/instrument/simulator", {"seed": 5})
    alone = api.make("/runs", **request)
    api.ok("PUT", "/instrument/simulator", {"seed": 5})
    path = f"/runs/{api.make('/monitors', **request, max_runs=1)['last_run_id']}"
    differing = {name for name, value in api.ok("GET", path).items() if value != alone[name]}
    assert differing <= {"id", "created_at", "finished_at", "monitor_id", "clock_s", "abundances"}
    for short, exact in zip(api.ok("GET", path)["abundances"], alone["abundances"], strict=True):
        assert short == pytest.approx(exact, abs=exact["sd"] / 100)
    api.ok("POST", f"{path}/amendments", {"notes": "foam", "reason": "Seen later"})
    assert [api.ok("GET", path)[name] for name in ("notes", "exposures")] == ["foam", alone["exposures"]]
    assert api.get(f"/exports{path}/spectrum").is_success

    api.show(toy.RATES["alpha"])
    before = stored_bytes(api.folder)
    api.make("/monitors", **request, mode="fixed", max_runs=200, interval_s=0)
    assert (stored_bytes(api.folder) - before) / 200 < 1500


def test_packing_keeps_every_bit():
    table = np.zeros(9, EXPOSURE)
    table["dwell_s"] = [1479 * 1e-6, 0, -0.0, 1e-300, np.pi, 3600, np.inf, np.nan, -1e30]
    table["counts"], table["mask"] = 10**13 - np.arange(9), -1
    assert compact._as_tables(compact._as_bytes({"one": table}))["one"].tobytes() == table.tobytes()


def test_abandoned_work_is_limited_and_expires(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNFINISHED_WORK", 2)
    monkeypatch.setattr(housekeeping, "EVERY_S", 0.02)
    with running(Settings(data_dir=tmp_path, port=0)) as url, toy.Api(url) as api:
        own = {"design_id": kept.import_design(api)["id"]}
        requests = {"/runs": own | {"external": True}, "/maps": scene.request(own["design_id"], external=True)}
        paths = [f"{path}/{api.ok('POST', path, request)['id']}" for path, request in requests.items()]
        for path, request in requests.items():
            assert "fewphoton work" in problem(api.post(path, json=request), 429)
        api.make("/runs", **own, mode="fixed")
        assert [one["status"] for one in api.ok("GET", "/work")["items"]] == ["waiting"] * 2
        monkeypatch.setattr(limits, "WAITING_DAYS", 0)
        for path in paths:
            assert api.until(path, lambda work: work["status"] == "failed")["error"].startswith("Abandoned")


@linux_only
@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_the_service_starts_on_a_full_disk_and_names_the_cause(tmp_path, ending):
    import resource

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))

    with toy.serving(tmp_path) as (api, process):
        own = {"design_id": kept.import_design(api)["id"], "mode": "fixed"}
        api.show(toy.RATES["alpha"])
        done, monitor = api.make("/runs", **own), api.ok("POST", "/monitors", own | {"interval_s": 1000})
        assert (tmp_path / SPARE_NAME).exists()
        getattr(process, ending)()
        process.wait(30)
    with toy.serving(tmp_path, stderr=subprocess.DEVNULL, preexec_fn=fill_the_disk) as (api, process):
        assert api.ok("GET", f"/runs/{done['id']}") == done
        assert api.ok("GET", f"/monitors/{monitor['id']}")["status"] == "failed"
        for reply in (api.post("/runs", json=own), api.get("/health")):
            assert "disk" in problem(reply, 503)
        process.rlimit(psutil.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert api.make("/runs", **own)["id"] != done["id"]


def test_health_warns_before_the_disk_is_full(api, monkeypatch):
    for free, total, state in [(1.9e9, 1e12, "low"), (2.1e9, 1e12, "ok"), (0.5e9, 4e9, "ok"), (0.3e9, 4e9, "low")]:
        monkeypatch.setattr(
            "shutil.disk_usage", lambda _, free=free, total=total: SimpleNamespace(free=free, total=total)
        )
        health = api.ok("GET", "/health")
        assert (health["disk"], health["status"]) == (state, {"low": "degraded"}.get(state, state))


def test_what_a_killed_process_left_is_swept_and_nothing_else(tmp_path):
    script = "import os, sys; from fewphoton.scratch import scratch\nwith scratch(sys.argv[1]): os._exit(0)"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    (left,) = tmp_path.iterdir()
    with scratch(tmp_path) as in_use:
        sweep(tmp_path)
        assert (left.exists(), in_use.exists()) == (False, True)


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(ConflictError, match=r"3\.35 is needed"):
        Database(tmp_path)


@linux_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_the_monitor_command_stops_measuring_when_it_is_told_to_end(api, ids, name):
    command = [sys.executable, "-m", "fewphoton", "monitor", "--design", ids.design, "--url", api.url]
    as_in_a_terminal = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **as_in_a_terminal) as process:
        assert "alpha" in process.stdout.readline()
        process.send_signal(getattr(signal, name))
        process.communicate(timeout=30)
    assert api.ok("GET", "/monitors", limit=1)["items"][0]["status"] == "cancelled"


def test_work_is_listed_and_cancelled_from_the_command_line(api, ids):
    fewphoton("cancel", "--all", "--url", api.url)
    first, second = api.slow_run(ids.slow), api.ok("POST", "/scans", {"sample": "vial 9"})
    rows = [line.split() for line in fewphoton("work", "--url", api.url).splitlines()[1:]]
    assert [(row[0], "running" in row, "vial" in row) for row in rows] == [
        (first["id"], True, False),
        (second["id"], False, True),
    ]
    assert fewphoton("cancel", second["id"], "--url", api.url) == f"{second['id']} is cancelled."
    assert "Not among" in fewphoton("cancel", second["id"], "--url", api.url, status=1)
    fewphoton("cancel", "--all", "--url", api.url)
    assert fewphoton("work", "--url", api.url) == "No work is unfinished."
