import numpy as np
import pytest

from fewphoton_designer.poisson.axis import centres
from fewphoton_designer.poisson.library.continuum import continuum_of, white_noise

EDGES = np.linspace(200, 3200, 257)
SHIFT = centres(EDGES)
BANDS = sum(height * np.exp(-0.5 * ((SHIFT - top) / 14) ** 2) for top, height in {620: 1, 1000: 0.6, 2900: 0.8}.items())
EVERYWHERE = np.ones((1, 256), bool)
BACKGROUNDS = {
    "none": 0 * SHIFT,
    "offset": 5 + 0 * SHIFT,
    "negative offset": -0.2 + 0 * SHIFT,
    "fluorescence": 10 * np.exp(-SHIFT / 1500),
    "hump": np.exp(-0.5 * ((SHIFT - 1800) / 450) ** 2),
    "wing": 20 * np.exp(-(SHIFT - 200) / 40),
}


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_the_bands_are_left_whatever_lies_under_them(name):
    rows = (BANDS + BACKGROUNDS[name])[None]
    smooth, wing = continuum_of(rows, EVERYWHERE, EDGES)
    assert (rows - smooth - wing)[0] == pytest.approx(BANDS, abs=0.1)
    assert (wing.sum() > 50) == (name == "wing")


def test_the_curve_runs_through_the_noise_and_not_under_it():
    rows = BANDS + 2 + np.random.default_rng(0).normal(0, 0.05, (20, 256))
    covered = EVERYWHERE.repeat(20, axis=0)
    assert white_noise(rows, covered).mean() == pytest.approx(0.05, rel=0.15)
    assert np.mean(sum(continuum_of(rows, covered, EDGES))) == pytest.approx(2, abs=0.02)
