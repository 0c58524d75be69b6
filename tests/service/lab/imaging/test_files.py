"""A map's exports, read back by other libraries, and the client that fetches them."""

import csv
import io
import re
from importlib.resources import files

import h5py
import numpy as np
import pytest
import tifffile
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from fewphoton.client import Client
from fewphoton.formats.images import drawing
from tests.service import scene, toy
from tests.service.scene import COLUMNS, NAMES, ROWS

FORMULA = "=$1+$2"  # text that a spreadsheet, or a plot's mathematics, might act on


@pytest.fixture(scope="module")
def mapped(service):
    api, _ = service
    api.ok("PUT", "/instrument/simulator", toy.SIMULATOR)
    library = api.library(toy.csv(zip(["alpha", "beta", FORMULA], toy.RATES.values(), strict=True)))
    scene.show(api, library["id"], np.where(NAMES == "gamma", FORMULA, NAMES))
    design = api.make("/designs", model_id=api.make("/models", library_id=library["id"])["id"], exposure_s=0.1)
    with Client(api.url) as client:
        made = client.map(design["id"], ROWS, COLUMNS, sample=FORMULA)
        yield client, made, client.pixels(made)


def test_the_clients_arrays_are_the_scene(mapped):
    client, made, images = mapped
    assert np.mean(images.chemical == np.where(NAMES == "gamma", FORMULA, NAMES)) > 0.98
    assert np.median(images.brightness_hz[NAMES == "beta"]) == pytest.approx(1e5, rel=0.15)
    assert sum(one.pixels for one in client.particles(made)) == np.count_nonzero(images.chemical)


def test_an_ome_tiff_has_the_pixel_size_and_named_channels(mapped, tmp_path):
    client, made, images = mapped
    with tifffile.TiffFile(client.export_map(made, tmp_path / "map.ome.tif")) as tiff:
        about, planes = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"], tiff.asarray()
    channels = dict(zip((channel["Name"] for channel in about["Channel"]), planes, strict=True))
    assert (about["PhysicalSizeX"], about["PhysicalSizeY"]) == (10, 5)
    assert np.array_equal(channels["beta"], images.chemical == "beta")
    assert np.array_equal(channels["confidence"], images.confidence)


def test_hdf5_holds_the_pixels_and_every_raw_count(mapped, tmp_path):
    client, made, images = mapped
    with h5py.File(client.export_map(made, tmp_path / "map.h5")) as file:
        assert np.array_equal(file["chemical_index"], images.chemical_index)
        assert file["exposures/counts"][:].sum() == made.photons
        assert file["exposures/dwell_s"][:].sum() == pytest.approx(made.exposure_s)


def test_tables_have_each_pixel_in_its_place_and_keep_names_as_text(mapped, tmp_path):
    client, made, _ = mapped
    for kind in ("csv", "particles"):
        text = client.export_map(made, tmp_path / f"{kind}.csv", format=kind).read_text("utf-8-sig")
        speck = next(row for row in csv.DictReader(io.StringIO(text)) if (row["x_um"], row["y_um"]) == ("55.0", "22.5"))
        assert speck["chemical"] == f"'{FORMULA}"


def test_a_png_gives_each_chemical_its_share_in_the_pages_colours(mapped, tmp_path):
    client, made, images = mapped
    picture = imread(client.export_map(made, tmp_path / "map.png"))[..., :3]
    areas = np.array([np.all(abs(picture - to_rgb(colour)) < 0.004, 2).sum() for colour in drawing.COLOURS[:3]])
    named = np.bincount(images.chemical_index[images.chemical_index >= 0])
    assert areas / areas.sum() == pytest.approx(named / named.sum(), abs=0.01)
    page = (files("fewphoton") / "web/static/parts/map/layers.js").read_text()
    colours = [*drawing.COLOURS, drawing.OTHERS, drawing.EMPTY, drawing.UNKNOWN, drawing.UNSURE]
    assert re.findall("#[0-9a-f]{6}", page)[: len(colours)] == colours
