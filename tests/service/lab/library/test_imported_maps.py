import time
from functools import partial

import numpy as np
import pytest

from fewphoton import Client
from fewphoton.errors import RefusedError
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.lab.library.layout import layout_of
from tests.service import toy
from tests.service.toy import problem

RASTER = np.array([(x, y) for y in range(4) for x in range(6)], float)
IN_ORDER = np.arange(24).reshape(4, 6)


@pytest.mark.parametrize(
    ("positions", "expected"),
    [
        (RASTER * [0.5, 20] - 3000, IN_ORDER),
        (RASTER * [1, -1], IN_ORDER),
        (RASTER + np.random.default_rng(0).normal(0, 0.02, (24, 2)), IN_ORDER),
        (RASTER[:, ::-1], IN_ORDER.T),
        (np.vstack([RASTER, RASTER]), IN_ORDER),
        (RASTER[:21], np.where(IN_ORDER < 21, IN_ORDER, -1)),
        (RASTER[:6] + np.random.default_rng(0).normal(0, 0.02, (6, 2)), IN_ORDER[:1]),
    ],
    ids=["oblong", "y upwards", "jitter", "down the columns", "two depths", "stopped", "a line"],
)
def test_a_raster_gets_one_pixel_a_spectrum(positions, expected):
    assert layout_of(positions).spectrum.tolist() == expected.tolist()


def test_a_turned_raster_and_far_points_stay_small_and_visible():
    turned = RASTER @ [[0.8, 0.6], [-0.6, 0.8]]
    assert len(np.unique(layout_of(turned).spectrum)) > 20
    assert layout_of(np.array([[0, 0], [1e-6, 0], [0, 1e-6], [1e6, 1e6]])).spectrum.size < 300**2


def test_a_map_gives_a_picture_a_library_and_a_scene_that_is_mapped_again(api):
    source = api.library(toy.map_csv())
    assert source["maps"] == [{"source": "toy.csv", "rows": 6, "columns": 8, "width_um": 40, "height_um": 12}]
    assert api.ok("GET", f"/libraries/{source['id']}/spectra", offset=9, limit=1)["spectra"][0]["position"] == [5, 2]
    with Client(api.url) as client:
        band = client.imported_map(source["id"], low_cm1=550, high_cm1=600).intensity.reshape(6, 8)
        assert ((band > band.max() / 2) == (toy.STRIPES == "alpha")).all()
        purest = client.library_from_map(source["id"], "found", purest=3)
        tallest = {toy.CENTRES[each.y[:16].argmax()] for each in client.spectra(purest)}
        assert (tallest, purest.maps) == ({575, 775, 975}, [])
        library = client.library_from_map(source["id"], "picked", {name: name == toy.STRIPES for name in toy.BANDS})
        design = client.design(client.learn(library))
        client.set_sample(source["id"], map_index=0)
        made = client.map(design, 6, 8, closed_set=True)
    pixels = api.ok("GET", f"/maps/{made.id}/pixels")
    assert np.array(pixels["chemicals"])[pixels["best_match_index"]].tolist() == toy.STRIPES.ravel().tolist()


def test_two_maps_of_one_name_stay_apart_and_bad_picks_are_refused(api):
    first = api.library(toy.map_csv())["id"]
    other = {"files": ("toy.csv", toy.map_csv(1))}
    library = api.post(f"/libraries/{first}/files", files=other).raise_for_status().json()
    assert [each["source"] for each in library["maps"]] == ["toy.csv", "toy.csv (2)"]
    path = f"/libraries/{first}/maps"
    assert "maps 0 to 0" in problem(api.get(f"{path}/1"), 404)
    assert "no pixel 48" in problem(
        api.post(f"{path}/0/library", json={"name": "a", "picks": {"chemical": "a", "pixels": 48}}), 422
    )
    assert "stand out" in problem(api.get(f"{path}/0/purest?count=9"), 422)
    assert "no point" in problem(api.get(f"{path}/0?low_cm1=9000"), 422)
    assert "none of the map's" in problem(api.get(f"{path}/0/spectrum?row=6"), 422)


def test_what_is_not_raman_is_shown_and_never_learned_until_the_user_says_so(api):
    content = b"Data type: Infrared spectrum\n" + toy.csv()
    assert "toy.csv: it holds an infrared spectrum" in problem(api.upload(content, only_usable="true"), 422)
    library = api.library(content)
    assert (library["files"][0]["says"], len(library["warnings"])) == ("Infrared spectrum", 1)
    assert "toy.csv: it holds an infrared" in problem(api.post("/models", json={"library_id": library["id"]}), 422)
    for overruled in (
        api.ok("POST", f"/libraries/{library['id']}/versions", {"is_raman": True}),
        api.library(content, is_raman="true"),
    ):
        assert api.make("/models", library_id=overruled["id"])["n_chemicals"] == 3


def test_a_reader_that_never_ends_is_given_up():
    pool = ProcessPool(1)
    with pytest.raises(RefusedError, match="given up"):
        pool.answer(partial(time.sleep, 1000), within_s=0.1)
    pool.close()
