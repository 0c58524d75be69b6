"""What is left after the service has been killed, or its disk, a worker or its instrument has failed."""

import subprocess
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest

from fewphoton.api.server import LOG_NAME
from fewphoton.lab.lab import Lab
from fewphoton.schemas.runs import MonitorRequest, RunRequest
from fewphoton.settings import Settings
from fewphoton.store import Database, DesignRecord, Filter, LibraryRecord, ModelRecord, Records, RunRecord
from fewphoton_drivers.simulation import Simulator, SimulatorFaults, SimulatorSettings
from tests.benchmarks import kills
from tests.service import kept, toy
from tests.service.toy import counts_for, problem


def test_a_kill_loses_nothing_reported_and_a_stop_keeps_the_counts_so_far(tmp_path):
    rng = np.random.default_rng(0)

    def answered(run):
        return api.ok("POST", f"/runs/{run['id']}/counts", {"counts": counts_for(run["next"], toy.RATES["beta"], rng)})

    with toy.serving(tmp_path) as (api, process):
        ids = api.prepare()
        api.show(toy.RATES["alpha"])
        reported = {
            f"/runs/{(done := api.make('/runs', design_id=ids.design))['id']}": done,
            f"/designs/{ids.design}": api.ok("GET", f"/designs/{ids.design}"),
            f"/models/{ids.model}": api.ok("GET", f"/models/{ids.model}"),
        }
        waiting = answered(api.ok("POST", "/runs", {"design_id": ids.design, "external": True}))
        unfinished = [api.slow_run(ids.slow), api.ok("POST", "/runs", {"design_id": ids.design})]
        workers = process.children()
    assert workers
    for worker in psutil.wait_procs(workers, timeout=2)[1]:
        with suppress(psutil.NoSuchProcess):
            assert worker.status() == psutil.STATUS_ZOMBIE

    with toy.serving(tmp_path) as (api, process):
        assert {path: api.ok("GET", path) for path in reported} == reported
        assert api.ok("GET", "/instrument/simulator") == toy.SIMULATOR | {"realtime": True}
        for run in (api.ok("GET", f"/runs/{run['id']}") for run in unfinished):
            assert (run["status"], run["error"][:11]) == ("failed", "Interrupted")
        assert (api.ok("GET", f"/runs/{waiting['id']}"), waiting["status"]) == (waiting, "waiting")
        while waiting["status"] == "waiting":
            waiting = answered(waiting)
        assert waiting["chemical"] == "beta"

        live = api.slow_run(ids.slow)
        process.terminate()
        assert process.wait(20) == 0 or psutil.WINDOWS

    with closing(Database(tmp_path)) as database:
        stopped = Records(database).get(RunRecord, live["id"])
    assert psutil.WINDOWS or (stopped.status, stopped.photons >= live["photons"]) == ("failed", True)


def test_the_demo_is_made_once_and_a_device_fault_fails_only_its_run(tmp_path):
    def finished(job):
        assert job.ended.wait(60)
        return job.record

    for _ in range(2):
        simulator = Simulator(SimulatorSettings(channels=48, seed=0))
        with Lab(Settings(data_dir=tmp_path), simulator) as lab:
            lab.prepare_demo()
            library, model, design = (
                lab.jobs.page(kind, Filter(), 5) for kind in (LibraryRecord, ModelRecord, DesignRecord)
            )
            assert len(library) == len(model) == len(design) == 1
            request = RunRequest(design_id=design[0].id)

            simulator.faults = SimulatorFaults(lose_reply_after=2)
            failed = lab.runs.view(finished(lab.runs.measure(request)))
            assert (failed.status, failed.verdict, len(failed.exposures)) == ("failed", "", 2)
            assert "did not reply" in failed.error
            run = lab.runs.view(finished(lab.runs.measure(request)))
            assert (run.chemical, run.synthetic) == ("acetone", True)

            simulator.faults = SimulatorFaults(unplugged=True)
            monitor = finished(lab.monitors.start(MonitorRequest(design_id=design[0].id, interval_s=0)))
            assert (monitor.status, monitor.n_runs) == ("failed", 3)
            assert "unplugged" in monitor.error


def test_kills_at_random_moments_lose_nothing(tmp_path):
    outcome = kills.survive(tmp_path, kills=2, longest_s=0.5)
    assert outcome.reported
    assert outcome.faults == []


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux can limit another process's files")
def test_a_full_disk_or_a_dead_worker_fails_its_work_and_the_service_recovers(tmp_path):
    with toy.serving(tmp_path, stderr=subprocess.DEVNULL) as (api, process):
        design = kept.import_design(api)
        fixed = {"design_id": design["id"], "mode": "fixed"}
        api.show(toy.RATES["alpha"])
        done = api.make("/runs", **fixed)

        sweep = api.ok("POST", "/sweeps", {"model_id": design["model_id"], "beta": [-step / 99 for step in range(99)]})
        while sweep["status"] in ("queued", "running"):
            for child in process.children():
                with suppress(psutil.NoSuchProcess):
                    if "spawn_main" in " ".join(child.cmdline()):
                        child.kill()
            sweep = api.ok("GET", f"/sweeps/{sweep['id']}", wait=0.05)
        assert (sweep["status"], sweep["error"][:23]) == ("failed", "The worker process died")
        assert api.ok("GET", "/health")["workers"] == "fault"
        slow = api.make("/designs", model_id=design["model_id"], masks=design["masks"][:1], dwell_s=100)
        assert api.ok("GET", "/health")["status"] == "ok"

        live, room = api.slow_run(slow["id"]), process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (0, room[1]))  # every write to a file now fails
        assert "disk" in problem(api.post("/runs", json=fixed), 503)
        assert "disk" in problem(api.upload(b" " * 2**21), 503)
        assert "disk" in problem(api.get("/health"), 503)
        lost = api.ok("POST", f"/runs/{live['id']}/cancel")
        assert (lost["status"], "disk" in lost["error"], bool(lost["exposures"])) == ("failed", True, True)
        assert api.ok("GET", f"/runs/{done['id']}") == done

        process.rlimit(psutil.RLIMIT_FSIZE, room)
        assert api.ok("GET", "/health")["status"] == "ok"
        assert api.make("/runs", **fixed)["chemical"] == "alpha"
    with closing(Database(tmp_path)) as database:
        stored = Records(database).get(RunRecord, live["id"])
    assert (stored.error, stored.photons) == (lost["error"], lost["photons"])
    assert f"{done['id']} started by local" in (tmp_path / LOG_NAME).read_text()
