import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from fewphoton.formats import read_files
from fewphoton_designer.errors import InputError
from fewphoton_designer.phases import Phases

X = np.linspace(400, 1800, 500)


def made_up(count, rng):
    """Mixtures of uneven brightness, some empty, on an offset and fluorescence, with noise and cosmic rays."""
    pure = (1 / (1 + ((X - rng.uniform(450, 1750, (count, 4, 1))) / 8) ** 2)).sum(1)
    amounts = rng.dirichlet([0.15] * count, 2000) * rng.gamma(4, 0.25, (2000, 1)) * (rng.random((2000, 1)) > 0.2)
    spectra = 500.0 + rng.poisson(200 * amounts @ pure + rng.gamma(2, 20, (2000, 1)) * np.exp(-X / 2000))
    spectra[rng.integers(2000, size=40), rng.integers(len(X), size=40)] += 20_000
    return amounts, spectra


@pytest.mark.parametrize("count", [2, 4, 7])
def test_the_purest_pixels_are_nearly_pure_and_each_of_another_substance(count):
    amounts, spectra = made_up(count, np.random.default_rng(count))
    found = np.array([amounts[each].sum(0) for each in Phases(X, spectra).purest(count, np.arange(2000))])
    assert sorted(found.argmax(1)) == list(range(count))
    assert (found.max(1) / found.sum(1)).min() > 0.9


def test_noise_holds_no_substances():
    with pytest.raises(InputError, match="stand out"):
        Phases(X, np.random.default_rng(0).poisson(500, (900, len(X))) * 1.0).purest(3, np.arange(900))


def test_the_emulsions_four_phases_are_those_about_its_known_purest_pixels(data_dir):
    (file,) = read_files([("map.csv.gz", (data_dir / "emulsion-map.csv.gz").read_bytes())])
    spectra = np.array([each.y for each in file.spectra])
    smooth = uniform_filter(spectra.reshape(60, 60, -1), (3, 3, 1))
    known = [smooth[place] for place in [(23, 25), (23, 0), (39, 6), (5, 0)]]
    found = [spectra[each].mean(0) for each in Phases(file.spectra[0].x, spectra).purest(4, np.arange(3600))]
    likeness = np.corrcoef(known, found)[:4, 4:]
    assert sorted(likeness.argmax(1)) == [0, 1, 2, 3]
    assert likeness.max(1).min() > 0.98
