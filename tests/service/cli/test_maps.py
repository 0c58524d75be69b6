import re

import numpy as np
import pytest
import tifffile

from tests.service import scene


def test_a_map_is_made_listed_and_exported(fewphoton, api, ids, tmp_path):
    scene.show(api, ids.library)
    said = fewphoton(f"map --design {ids.design} --rows 20 --columns 30 --closed-set --sample tile")
    beta = float(re.search(r"([\d.]+)%  beta", said)[1])
    assert beta == pytest.approx(100 * np.mean(scene.NAMES == "beta"), abs=1.5)
    assert "20x30" in fewphoton("maps list --search tile")
    fewphoton(f"export map --out {tmp_path / 'map.csv'}")
    assert len((tmp_path / "map.csv").read_bytes().splitlines()) == scene.NAMES.size + 1


def test_a_tiff_of_counts_becomes_a_map(fewphoton, api, ids, tmp_path):
    stack = scene.stack_for(api.ok("GET", f"/designs/{ids.design}"), 2e-3, np.random.default_rng(0))
    tifffile.imwrite(tmp_path / "counts.tif", stack, photometric="minisblack")
    assert "%  beta" in fewphoton(f"maps from-stack {tmp_path / 'counts.tif'} --design {ids.design} --dwell-s 2e-3")
