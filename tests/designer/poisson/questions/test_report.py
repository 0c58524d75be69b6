import numpy as np
import pytest

from fewphoton_designer import poisson
from tests.designer.poisson.made_up import ALIEN, BANDS, EDGES, SPECTRA, learn, library, spectrum

CHANNELS = poisson.Channels(EDGES)
FINE = np.linspace(300, 1900, 1601)


def replicates(count=6, noise=0.01, seed=0):
    rng = np.random.default_rng(seed)
    return [(name, row * rng.normal(1, noise, len(row))) for name, row in SPECTRA.items() for _ in range(count)]


def report(spectra):
    return poisson.report_library(spectra, CHANNELS, poisson.ModelOptions(photon_rate_hz=1e5))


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
