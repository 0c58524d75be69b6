"""Libraries as other spectrometers leave them."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from fewphoton_designer import poisson
from fewphoton_designer.poisson.scans import usable_bands
from tests.designer.poisson import made_up
from tests.designer.poisson.made_up import (
    ALIEN,
    BANDS,
    DETECTOR,
    EDGES,
    GLOW,
    RELATIVE_OF_A,
    SHIFT,
    SPECTRA,
    learn,
    library,
    spectrum,
)

CHANNELS = poisson.Channels(EDGES)
WING = np.exp(-(SHIFT - SHIFT[0]) / 40) / np.exp(-(SHIFT - SHIFT[0]) / 40).sum()
BACKGROUNDS = {"offset": np.full(len(SHIFT), 5e5 / len(SHIFT)), "fluorescence": 1e6 * GLOW, "wing": 3e5 * WING}


def answers(model, spectra_hz, dwell_s=0.1):
    """From a raster scan, there and back."""
    masks = usable_bands(model.usable, 48)
    order = np.r_[np.arange(len(masks)), np.arange(len(masks))[::-1]]
    counts = np.random.default_rng(0).poisson(DETECTOR.rates_hz(masks[order], np.array(spectra_hz)) * dwell_s)
    return poisson.infer(model, DETECTOR, masks, poisson.Exposures(order, np.full(len(order), dwell_s)), counts)


def names(model, spectra_hz):
    return [result.chemical or result.verdict for result in answers(model, spectra_hz)]


def report(spectra, channels=CHANNELS, **options):
    return poisson.report_library(spectra, channels, poisson.ModelOptions(**options))


def on_another_spectrometer(bands):
    moved = spectrum({top + 2.5: height for top, height in bands.items()})
    return gaussian_filter1d(moved, 0.45) * np.geomspace(1.5, 0.6, len(SHIFT))


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_a_background_counts_neither_for_nor_against(background):
    added = BACKGROUNDS[background]
    model = learn({**SPECTRA, "a": SPECTRA["a"] + added})
    assert names(model, [SPECTRA["a"], SPECTRA["b"] + added, SPECTRA["a"] + added]) == ["a", "b", "a"]
    assert not {"a", "b", "c", "d"} & set(names(model, [added, RELATIVE_OF_A + added, ALIEN + added]))


def test_the_report_says_what_was_set_aside():
    found = report(library({**SPECTRA, "a": SPECTRA["a"] + 4e5 * GLOW, "b": SPECTRA["b"] + 1e5 * WING})).set_aside
    floor = SPECTRA["c"].min() * len(SHIFT) / 1e5
    assert found[0].smooth == pytest.approx(0.8 + floor / 5, abs=0.02)
    assert (found[1].wing, found[2].wing, found[2].smooth) == pytest.approx((0.5, 0, floor), abs=0.03)
    assert not any(each.smooth or each.wing for each in report(library(), allow_for=("drift",)).set_aside)


def test_a_class_with_wide_scatter_takes_in_no_other():
    rng = np.random.default_rng(0)
    rows = [(name, row * rng.normal(1, 0.02, len(row))) for name, row in SPECTRA.items() for _ in range(6)]
    dyes = [spectrum({rng.uniform(450, 1750): 1}) * rng.uniform(0, 0.5) for _ in range(6)]
    rows[:6] = [("a", SPECTRA["a"] + dye + rng.uniform(0, 3000)) for dye in dyes]
    assert names(learn(rows), [SPECTRA["b"] + 3000, SPECTRA["c"] + 3000, SPECTRA["a"] + 3000]) == ["b", "c", "a"]


def test_a_chemical_without_bands_keeps_its_continuum():
    water = 4e4 * GLOW
    rows = {**{name: row + water for name, row in SPECTRA.items()}, "water": water}
    assert [(each.chemical, each.problem) for each in report(library(rows)).suspects] == [("water", "bandless")]
    assert learn(rows).own_hz[4] == pytest.approx(water, rel=1e-3)


def test_imports_are_allowed_another_spectrometer_and_scans_are_not():
    samples = [on_another_spectrometer(bands) for bands in BANDS.values()]
    assert names(learn(), samples) == list(BANDS)
    scans = [poisson.Spectrum(name, SHIFT, row, 0 * row + 1, local=True) for name, row in SPECTRA.items()]
    assert not poisson.learn_model(scans, CHANNELS, poisson.ModelOptions()).wide_directions_hz.size
    saving = report(library()).calibration_saving
    assert saving.photons > saving.calibrated_photons
    calibrated = poisson.Channels(EDGES, throughput=np.ones(len(SHIFT)))
    assert report(scans).calibration_saving is report(library(), calibrated).calibration_saving is None


def test_another_spectrometer_never_becomes_a_component():
    samples = [on_another_spectrometer(bands) + 1e5 * GLOW for bands in BANDS.values()]
    found = answers(learn(task="quantify"), samples, dwell_s=1.0)
    assert [[part.chemical for part in result.components] for result in found] == [[name] for name in BANDS]


def test_a_short_spectrum_is_used_where_it_has_data_and_blinds_no_other():
    stone = spectrum({600: 1, 760: 0.5})
    spectra = [*library(), poisson.Spectrum("stone", SHIFT[:36], stone[:36])]
    model, found = poisson.learn_model(spectra, CHANNELS, poisson.ModelOptions()), report(spectra)
    assert (found.used_range_cm1, found.limited_by) == ((400, 1800), ())
    assert [(each.index, each.problem) for each in found.suspects] == [(4, "short")]
    with_unseen_band = stone + 0.3 * spectrum({1400: 1})
    assert names(model, [*SPECTRA.values(), with_unseen_band]) == [*SPECTRA, "stone"]


def test_a_short_replicate_is_filled_from_the_others():
    spectra = [*library(), poisson.Spectrum("a", SHIFT[:50], 3 * SPECTRA["a"][:50])]
    model = poisson.learn_model(spectra, CHANNELS, poisson.ModelOptions())
    assert model.spectra_hz[0] == pytest.approx(2 * SPECTRA["a"], rel=0.01)


def test_the_report_names_the_spectrum_that_limits_the_range():
    found = report([*library(), poisson.Spectrum("vial", SHIFT[:60], ALIEN[:60])], blanks=("vial",))
    assert found.used_range_cm1 == (400, EDGES[60])
    assert [(each.index, each.chemical) for each in found.limited_by] == [(4, "vial")]


@pytest.mark.parametrize("noise_hz", [20, 200, 600])
def test_a_noisy_scan_under_a_second_name_is_flagged_and_never_told_apart(noise_hz):
    noisy = on_another_spectrometer(BANDS["c"]) + np.random.default_rng(0).normal(0, noise_hz, len(SHIFT))
    spectra = [*library(), poisson.Spectrum("misnamed", SHIFT, noisy, np.full(len(SHIFT), noise_hz), local=True)]
    assert [(pair.chemical, pair.other) for pair in report(spectra).look_alikes if pair.duplicate] == [
        ("c", "misnamed")
    ]
    model = poisson.learn_model(spectra, CHANNELS, poisson.ModelOptions())
    assert (
        poisson.score_masks(model, DETECTOR, usable_bands(model.usable, 12), np.ones(12)).confused_pairs[0].error_rate
        > 0.3
    )


def test_a_relative_is_no_duplicate():
    assert not any(pair.duplicate for pair in report(library({**SPECTRA, "relative": RELATIVE_OF_A})).look_alikes)


@pytest.mark.parametrize("in_sample", [1, 0])
def test_a_drum_is_held_to_its_limit_with_or_without_the_librarys_continuum(in_sample):
    kinked_hz = np.maximum(400 - 0.6 * (made_up.SHIFT - 400), 250)
    model = made_up.learn({name: each + kinked_hz for name, each in made_up.SPECTRA.items()})
    masks, exposures = np.eye(48, dtype=bool).repeat(2, axis=1), poisson.Exposures(np.arange(48), np.full(48, 0.5))
    drums_hz = np.array([[1, 0], [0.85, 0.15]]) @ [made_up.SPECTRA["a"], made_up.SPECTRA["b"]] + in_sample * kinked_hz
    counts = np.round(made_up.DETECTOR.rates_hz(masks, drums_hz) * 0.5)
    criteria = poisson.Criteria(expect="a", max_impurity=0.1)
    results = poisson.infer(model, made_up.DETECTOR, masks, exposures, counts, criteria)
    assert [result.outcome for result in results] == ["pass", "fail"]
