"""Maps of a known scene, on the simulator and from a client's own scanner."""

import io

import numpy as np
import pytest

from fewphoton.formats import FormatError
from fewphoton.lab.lab import Lab
from fewphoton.settings import Settings
from fewphoton.store import back_up
from tests.service import scene, toy
from tests.service.scene import COLUMNS, NAMES, ROWS, names_in


@pytest.fixture
def api(api, ids):
    scene.show(api, ids.library)
    return api


def test_a_map_names_the_scene_with_its_speck_and_its_bare_corner(api, ids):
    expected = api.ok("POST", "/maps/estimate", scene.request(ids.design))
    made = api.make("/maps", **scene.request(ids.design))
    names = names_in(api, made)
    assert np.mean(names == NAMES) > 0.98
    assert names[scene.SPECK] == "gamma"
    assert (made["simulated"], made["width_um"], made["height_um"]) == (True, *scene.FIELD_UM)
    assert 1 / 3 < expected["exposure_s"] / made["exposure_s"] < 3
    for share in made["shares"]:
        answer = {"named": share["chemical"], "empty": ""}.get(share["state"], share["state"])
        assert share["share"] == pytest.approx(np.mean(names == answer))
    particles = api.ok("GET", f"/maps/{made['id']}/particles")["particles"]
    speck = next(one for one in particles if (one["row"], one["column"]) == scene.SPECK)
    assert [speck[name] for name in ("chemical", "x_um", "y_um", "area_um2")] == ["gamma", 55, 22.5, 50]


def test_an_area_and_a_runs_position_mean_the_same_place(api, ids):
    corner = {"x_um": 200, "y_um": 60, "width_um": 100, "height_um": 40}
    made = api.make("/maps", design_id=ids.design, rows=6, columns=6, closed_set=True, **corner)
    assert np.mean(names_in(api, made) == "gamma") > 0.9
    places = [(250, 80), (250, 20), (20, 20)]
    runs = [api.make("/runs", design_id=ids.design, x_um=x, y_um=y) for x, y in places]
    assert [(run["chemical"], run["x_um"]) for run in runs] == [("gamma", 250), ("beta", 250), ("alpha", 20)]


def test_a_foreign_grain_is_unknown_until_another_model_knows_it(api, ids):
    larger, names = api.library(toy.csv(toy.RATES | {"delta": toy.STRANGER}))["id"], NAMES.copy()
    names[2:9, 18:26] = "delta"
    scene.show(api, larger, names)
    made = api.make("/maps", **scene.request(ids.design))
    assert np.mean(names_in(api, made)[names == "delta"] == "unknown") > 0.9
    again = api.make(f"/maps/{made['id']}/reinfer", model_id=api.make("/models", library_id=larger)["id"])
    assert (again["source_map_id"], again["photons"]) == (made["id"], made["photons"])
    assert np.mean(names_in(api, again)[names == "delta"] == "delta") > 0.8


def test_amounts_are_within_their_error_bars(api, ids):
    model = api.make("/models", library_id=ids.library, task="quantify")
    made = api.make("/maps", **scene.request(api.make("/designs", model_id=model["id"])["id"], max_exposure_s=6))
    pixels = api.ok("GET", f"/maps/{made['id']}/pixels")
    errors = np.array(pixels["amount"]) - (NAMES.ravel() == np.array(pixels["chemicals"])[:, None])
    assert np.sqrt(np.mean(errors**2)) < 0.06
    assert np.mean(abs(errors) <= 2 * np.array(pixels["amount_sd"])) > 0.9
    layer = api.get(f"/maps/{made['id']}/layers/amount", params={"chemical": "beta"}).content
    assert np.frombuffer(layer, "<f4") == pytest.approx(pixels["amount"][1], abs=1e-4)


def test_a_time_limit_holds_on_the_instruments_own_clock(api, ids):
    slow = {"move_time_s": 3e-4, "flyback_s": 5e-4, "switch_time_s": 1e-4, "round_trip_s": 2e-3}
    scene.show(api, ids.library, **slow)
    made = api.make("/maps", **scene.request(ids.design, max_clock_s=0.15, closed_set=True))
    assert 0.1 < made["clock_s"] <= 0.15
    assert made["exposure_s"] < made["clock_s"]
    names = names_in(api, made)
    assert np.mean((names != NAMES) & (names != "unsure")) < 0.01


def test_an_external_map_takes_each_list_once(api, ids):
    made, rng = api.ok("POST", "/maps", scene.request(ids.design, external=True)), np.random.default_rng(0)
    path, photons = f"/maps/{made['id']}/counts", 0
    assert "1 values" in toy.problem(api.post(path, json={"counts": [1]}), 422)
    while made["status"] == "waiting":
        body = {"counts": scene.counts_for(made, rng), "trip": made["trips"]}
        made, photons = api.ok("POST", path, body), photons + sum(body["counts"])
        assert api.ok("POST", path, body) == made
    assert (made["status"], made["photons"], made["simulated"]) == ("done", photons, False)
    assert np.mean(names_in(api, made) == NAMES) > 0.98
    assert "not waiting" in toy.problem(api.post(path, json={"counts": [1]}), 409)
    again = api.make(f"/maps/{made['id']}/reinfer", model_id=ids.model)
    assert "not waiting" in toy.problem(api.post(f"/maps/{again['id']}/counts", json=body), 409)


def test_a_worker_reads_a_stack_into_small_numbers(tmp_path):
    np.save(file := io.BytesIO(), stack := 100.0 * np.arange(24).reshape(2, 3, 4))
    with Lab(Settings(data_dir=tmp_path)) as lab:
        counts = lab.maps.read_stack("counts.npy", file)
        with pytest.raises(FormatError, match=r"counts\.npy: .*cut short"):
            lab.maps.read_stack("counts.npy", io.BytesIO(file.getvalue()[:-8]))
    assert (counts.dtype, counts.tolist()) == (np.uint16, stack.tolist())


def test_a_stack_of_recorded_counts_is_a_map(api, ids):
    stack = scene.stack_for(api.ok("GET", f"/designs/{ids.design}"), 2e-3, np.random.default_rng(0))

    def send(images, key="", **fields):
        np.save(file := io.BytesIO(), images)
        form = {"design_id": ids.design, "dwell_s": 2e-3} | fields
        files = {"file": ("counts.npy", file.getvalue())}
        return api.post("/maps/from-stack?wait=100", data=form, files=files, headers={"Idempotency-Key": key})

    made = send(stack, "stack").json()
    assert send(stack, "stack").json() == made
    assert "another request" in toy.problem(send(stack + 1, "stack"), 422)
    assert (made["status"], made["photons"], made["width_um"]) == ("done", stack.sum(), None)
    assert np.mean(names_in(api, made) == NAMES) > 0.97
    assert f"needs {len(stack)}" in toy.problem(send(stack[1:]), 422)
    assert "both width_um and height_um" in toy.problem(send(stack, width_um=5), 422)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"x_um": 290, "width_um": 20}, "range"),
        ({"y_um": 101}, "range"),
        ({"rows": 2049, "columns": 2048}, "at most 4,194,304 pixels"),
        ({"rows": 0}, "rows"),
        ({"timing": {"move_time_s": 1}}, "Only an external map"),
        ({"external": True, "max_exposure_s": 1e-9}, "too short"),
    ],
)
def test_a_map_that_cannot_be_made_is_refused_by_its_cause(api, ids, options, cause):
    before = api.ok("GET", "/maps", limit=1)
    assert cause in toy.problem(api.post("/maps", json=scene.request(ids.design, **options)), 422)
    assert api.ok("GET", "/maps", limit=1) == before


def test_a_fault_and_a_cancel_keep_what_was_measured(api, ids):
    api.ok("PUT", "/instrument/faults", {"lose_reply_after": 2})
    failed = api.ok("POST", "/maps", scene.request(ids.design), wait=100)
    api.ok("PUT", "/instrument/faults", {})
    api.ok("PUT", "/instrument/simulator", {"realtime": True})
    path = f"/maps/{api.ok('POST', '/maps', scene.request(ids.design, rows=300, columns=300))['id']}"
    api.until(path, lambda made: made["pictures"])
    assert api.ok("GET", f"{path}/pixels", limit=1)["state"]
    api.ok("POST", f"{path}/cancel")
    cancelled = api.until(path, lambda made: made["status"] != "running")
    assert (failed["status"], cancelled["status"]) == ("failed", "cancelled")
    for made in (failed, cancelled):
        assert made["photons"] > 0
        assert sum(share["pixels"] for share in made["shares"]) == made["rows"] * made["columns"]
    assert np.mean(names_in(api, cancelled) == "unsure") > 0.5


def test_counts_outlive_a_kill_and_are_in_a_backup(api, ids, tmp_path):
    (folder := tmp_path / "restored").mkdir()
    rng, waiting = np.random.default_rng(0), api.ok("POST", "/maps", scene.request(ids.design, external=True))
    waiting = api.ok("POST", f"/maps/{waiting['id']}/counts", {"counts": scene.counts_for(waiting, rng)})
    api.ok("PUT", "/instrument/simulator", {"realtime": True})
    path = f"/maps/{api.ok('POST', '/maps', scene.request(ids.design, rows=10 * ROWS, columns=10 * COLUMNS))['id']}"
    seen = api.until(path, lambda made: made["trips"])
    # A copy of the database in mid-map is what a kill would leave.
    back_up(api.folder, folder / "fewphoton.sqlite")
    api.ok("POST", f"{path}/cancel")
    with toy.serving(folder) as (restored, _):
        killed = restored.ok("GET", path)
        assert (killed["status"], killed["photons"] >= seen["photons"]) == ("failed", True)
        assert len(restored.ok("GET", f"{path}/pixels")["state"]) == 100 * NAMES.size
        while waiting["status"] == "waiting":
            waiting = restored.ok("POST", f"/maps/{waiting['id']}/counts", {"counts": scene.counts_for(waiting, rng)})
        assert np.mean(names_in(restored, waiting) == NAMES) > 0.98
