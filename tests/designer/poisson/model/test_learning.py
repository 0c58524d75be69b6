from io import BytesIO

import numpy as np
import pytest

from fewphoton_designer import poisson
from fewphoton_designer.errors import InputError
from tests.designer.poisson.made_up import ALIEN, BANDS, EDGES, SHIFT, SPECTRA, learn, library, spectrum

CHANNELS = poisson.Channels(EDGES)
FINE = np.linspace(300, 1900, 1601)


def test_a_library_on_the_channels_passes_through():
    assert learn().spectra_hz == pytest.approx(np.array(list(SPECTRA.values())), rel=1e-3)


def test_any_axis_and_scale_give_the_same_model():
    spectra = library({name: spectrum(bands, FINE, 7.0) for name, bands in BANDS.items()}, FINE)
    model = poisson.learn_model(spectra, CHANNELS, poisson.ModelOptions(photon_rate_hz=1e5))
    assert np.median(model.spectra_hz.sum(1)) == pytest.approx(1e5)
    assert model.spectra_hz == pytest.approx(learn().spectra_hz, abs=0.05 * model.spectra_hz.max())


def test_channels_that_the_library_lacks_stay_off():
    spectra = library({name: row[20:] for name, row in SPECTRA.items()}, SHIFT[20:])
    model = poisson.learn_model(spectra, poisson.Channels(EDGES, excluded=(50,)), poisson.ModelOptions())
    assert np.flatnonzero(~model.usable).tolist() == [*range(20), 50]
    design = poisson.design_masks(
        model, poisson.Detector(), poisson.Timing(mask_capacity=60), poisson.DesignGoal(4, 0.01)
    )
    assert not design.bank[:, ~model.usable].any()


def test_priors_weigh_and_exclude():
    model = learn(priors={"c": 3, "a": 1, "b": 0})
    assert (model.chemicals, model.priors.tolist()) == (("a", "c"), [0.25, 0.75])


def test_replicates_teach_how_samples_vary():
    rng = np.random.default_rng(0)
    rows = [(name, row + rng.normal(0.2, 0.05) * ALIEN) for name, row in SPECTRA.items() for _ in range(200)]
    model = learn(rows, allow_for=(), brightness_spread=0)
    drawn = np.linalg.lstsq(np.c_[SPECTRA["a"], ALIEN], model.draw_spectra(np.zeros(4000, int), rng).T)[0]
    shares = drawn[1] / drawn[0]
    assert (shares.mean(), shares.std()) == pytest.approx((0.2, 0.05), rel=0.25)


def test_models_and_designs_survive_storage(model, design):
    for record in (model, design):
        file = BytesIO()
        np.savez(file, **record.to_arrays())
        file.seek(0)
        arrays = dict(np.load(file, allow_pickle=False))
        again = type(record).from_arrays(arrays)
        for name in record.__dataclass_fields__:
            np.testing.assert_equal(getattr(again, name), getattr(record, name))
        with pytest.raises(InputError, match="newer version"):
            type(record).from_arrays(arrays | {"format_version": np.array(99)})
