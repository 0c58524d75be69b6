from io import BytesIO

import numpy as np
import pytest

from fewphoton_designer import poisson
from fewphoton_designer.errors import InputError
from tests.designer.poisson.made_up import ALIEN, BANDS, EDGES, SHIFT, SPECTRA, learn, library, spectrum

CHANNELS = poisson.Channels(EDGES)
FINE = np.linspace(300, 1900, 1601)


def replicates(count=6, noise=0.01, seed=0):
    rng = np.random.default_rng(seed)
    return [(name, row * rng.normal(1, noise, len(row))) for name, row in SPECTRA.items() for _ in range(count)]


def report(spectra):
    return poisson.report_library(spectra, CHANNELS, poisson.ModelOptions(photon_rate_hz=1e5))


def test_a_library_on_the_channels_passes_through():
    assert learn().spectra_hz == pytest.approx(np.array(list(SPECTRA.values())), rel=1e-3)


def test_rebinning_keeps_the_area_of_a_band_narrower_than_a_channel():
    uneven = 300 + 1600 * np.linspace(0, 1, 4000) ** 1.3
    binned = poisson.rebin(uneven, np.exp(-0.5 * ((uneven - 1003) / 2) ** 2), EDGES)
    assert binned.sum() * np.diff(EDGES)[0] == pytest.approx(2 * np.sqrt(2 * np.pi), rel=1e-3)
    assert EDGES[binned.argmax()] < 1003 < EDGES[binned.argmax() + 1]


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
    directions_hz = learn(rows, allow_for=()).directions_hz[0]
    along_alien = np.linalg.norm(directions_hz @ ALIEN) / (ALIEN @ ALIEN)
    assert along_alien == pytest.approx(0.05, rel=0.15)


def test_a_spike_in_one_replicate_is_removed_and_reported():
    rows = replicates()
    rows[7][1][60] += 3e4
    assert learn(rows).spectra_hz[1] == pytest.approx(SPECTRA["b"], rel=0.05)
    assert [(each.index, each.problem) for each in report(library(rows)).suspects] == [(7, "spiked")]


def test_a_spike_in_a_lone_spectrum_is_tolerated_and_reported():
    rows = {name: spectrum(bands, FINE) for name, bands in BANDS.items()}
    rows["c"][1100] += 4e4
    model = poisson.learn_model(library(rows, FINE), CHANNELS, poisson.ModelOptions(photon_rate_hz=1e5))
    channel = np.searchsorted(EDGES, FINE[1100]) - 1
    assert model.roughness_hz[2, channel] > 0.8 * model.own_hz[2, channel]
    assert [(each.index, each.problem) for each in report(library(rows, FINE)).suspects] == [(2, "spiked")]


def test_a_clean_library_has_a_clean_report():
    found = report(library(replicates()))
    assert (found.suspects, found.look_alikes) == ((), ())
    assert (found.cross_validation.spectra, found.cross_validation.accuracy) == (24, 1)
    assert report(library()).cross_validation is None


def test_mislabelled_saturated_and_duplicate_spectra_are_reported():
    rows = [*replicates(), ("a", SPECTRA["d"]), ("also c", 2 * SPECTRA["c"]), ("clipped", np.minimum(ALIEN, 4000))]
    found = report(library(rows))
    assert {(each.index, each.problem) for each in found.suspects} == {(24, "mislabelled"), (26, "saturated")}
    assert (found.look_alikes[0].chemical, found.look_alikes[0].other, found.look_alikes[0].duplicate) == (
        "c",
        "also c",
        True,
    )
    assert found.cross_validation.accuracy < 1


@pytest.mark.parametrize(
    ("spectra", "options", "cause"),
    [
        (library({"a": SPECTRA["a"]}), {}, "at least two chemicals"),
        (library(), {"priors": {"a": 1}}, "at least two chemicals"),
        (library(), {"priors": {"a": 1, "z": 1}}, "no spectrum labelled 'z'"),
        (library(shift_cm1=SHIFT + 2000), {}, "outside most of the instrument's range"),
        (library({**SPECTRA, "e": -SPECTRA["a"]}), {}, "'e' has no light"),
        (library({**SPECTRA, "e": SPECTRA["a"] * np.nan}), {}, "finite"),
    ],
)
def test_what_cannot_make_a_model_is_refused(spectra, options, cause):
    with pytest.raises(InputError, match=cause):
        poisson.check_library(spectra, CHANNELS, poisson.ModelOptions(**options))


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
