"""Libraries, scans, and the units of the models made from them."""

import numpy as np
import pytest

from fewphoton.lab.library import uploads
from tests.service import toy
from tests.service.toy import problem

FINE = np.arange(300.0, 2100, 5)
IMPORTED = toy.csv({name: toy.spectrum(bands, FINE, total=3) for name, bands in toy.BANDS.items()}, FINE)


def model_spectra(api, library, **options):
    model = api.make("/models", library_id=library["id"], **options)
    return model, {row["chemical"]: np.array(row["spectrum_hz"]) for row in model["spectra"]}


def scan_of(api, spectrum_hz, **options):
    api.show(spectrum_hz)
    return api.make("/scans", **options)


@pytest.mark.parametrize("in_a_worker", [False, True])
def test_spectra_come_back_as_they_were_read(api, monkeypatch, in_a_worker):
    if in_a_worker:
        monkeypatch.setattr(uploads, "_LARGE_BYTES", 0)
    library = api.library(toy.csv([*toy.RATES.items(), ("Blank", toy.STRANGER), ("alpha", toy.STRANGER)]))
    assert (library["chemicals"], library["blanks"], library["n_spectra"]) == (list(toy.RATES), ["Blank"], 5)
    assert "cm-1" in " ".join(library["files"][0]["notes"])
    spectra = api.ok("GET", f"/libraries/{library['id']}/spectra")["spectra"]
    assert (spectra[1]["x"], spectra[1]["y"]) == (toy.CENTRES.tolist(), toy.RATES["beta"].tolist())
    assert api.ok("GET", f"/libraries/{library['id']}/spectra", chemical="alpha", offset=1)["spectra"] == spectra[4:]


def test_only_a_library_from_another_spectrometer_is_blurred(api):
    imported = api.library(IMPORTED)
    _, sharp = model_spectra(api, imported)
    api.ok("PUT", "/instrument/simulator", {"blur_channels": 1.5})
    model, blurred = model_spectra(api, imported)
    assert (model["photon_rate_hz"], blurred["alpha"].sum()) == (1e5, pytest.approx(1e5, rel=0.01))
    assert blurred["alpha"].max() < 0.7 * sharp["alpha"].max()
    _, on_centres = model_spectra(api, api.library())
    assert on_centres["alpha"] == pytest.approx(toy.RATES["alpha"], rel=1e-3)


@pytest.mark.parametrize("content", [IMPORTED, toy.csv()], ids=["imported", "on the channels"])
def test_a_sample_picked_from_a_library_looks_as_its_model_expects(api, content):
    api.ok("PUT", "/instrument/simulator", {"blur_channels": 1.5})
    library = api.library(content)
    api.ok("PUT", "/instrument/sample", {"library_id": library["id"], "chemical": "beta", "brightness": 2})
    scanned = np.array(api.make("/scans", precision=0.002)["spectrum_hz"])
    assert scanned == pytest.approx(2 * model_spectra(api, library)[1]["beta"], abs=0.02 * scanned.max())


@pytest.mark.parametrize("method", ["raster", "hadamard"])
def test_a_scan_measures_the_true_rates_to_the_precision_asked_for(api, method):
    api.ok("PUT", "/instrument/simulator", {"mask_capacity": 7, "dead_time_s": 1e-6, "dark_rate_hz": 2000})
    scan = scan_of(api, toy.STRANGER, method=method, precision=0.005)
    error, sd = scan["spectrum_hz"] - toy.STRANGER, np.array(scan["spectrum_sd_hz"])
    assert 0.6 < np.std(error / sd) < 1.5
    assert scan["target_met"]
    assert 0.004 < np.sqrt(np.mean(sd**2)) / toy.STRANGER.max() < 0.0052


def test_a_scan_of_darkness_ends_in_time_and_cannot_become_a_chemical(api):
    scan = scan_of(api, [0] * toy.CHANNELS, max_exposure_s=2)
    assert (scan["target_met"], scan["exposure_s"]) == (False, pytest.approx(2, abs=1e-3))
    add = {"add": {"scan_id": scan["id"], "chemical": "ghost"}}
    assert "noise" in problem(api.post(f"/libraries/{api.library()['id']}/versions", json=add), 422)


def test_an_unknown_is_scanned_added_and_then_identified(api):
    api.ok("PUT", "/instrument/simulator", {"blur_channels": 1})
    first, scan = api.library(IMPORTED), scan_of(api, 0.3 * toy.STRANGER)
    second = api.ok("POST", f"/libraries/{first['id']}/versions", {"add": {"scan_id": scan["id"], "chemical": "delta"}})
    assert (second["parent_id"], second["version"], second["simulated"]) == (first["id"], 2, True)
    assert api.ok("GET", f"/libraries/{first['id']}") == first | {"newest_id": second["id"]}

    _, before = model_spectra(api, first)
    model, after = model_spectra(api, second)
    assert after["alpha"] == pytest.approx(before["alpha"], rel=0.01)
    assert after["delta"] == pytest.approx(np.maximum(scan["spectrum_hz"], 0), abs=1)
    design = api.make("/designs", model_id=model["id"], n_masks=6, exposure_s=0.1)
    assert api.make("/runs", design_id=design["id"])["chemical"] == "delta"


def test_a_chemical_that_is_both_imported_and_scanned_tells_the_scale(api):
    library, scan = api.library(IMPORTED), scan_of(api, 20 * toy.RATES["beta"])
    both = api.ok("POST", f"/libraries/{library['id']}/versions", {"add": {"scan_id": scan["id"], "chemical": "Beta"}})
    model, spectra = model_spectra(api, both)
    assert list(spectra) == list(toy.BANDS)
    assert [spectra["alpha"].sum(), model["photon_rate_hz"]] == pytest.approx([2e6, 2e6], rel=0.05)


def test_a_library_of_scans_keeps_its_rates_and_its_blank(api):
    samples = {"bright": 5 * toy.RATES["alpha"], "dim": 0.5 * toy.RATES["beta"], "cuvette": 0.02 * toy.STRANGER}
    add = [
        {"scan_id": scan_of(api, rates_hz)["id"], "chemical": name, "blank": name == "cuvette"}
        for name, rates_hz in samples.items()
    ]
    model, spectra = model_spectra(api, api.ok("POST", "/libraries/from-scans", {"name": "mine", "add": add}))
    assert (model["photon_rate_hz"], model["blanks"]) == (None, ["cuvette"])
    assert {name: row.sum() for name, row in spectra.items()} == pytest.approx({"bright": 5e5, "dim": 5e4}, rel=0.05)


def test_labels_are_corrected_and_spectra_dropped_in_a_new_version(api):
    rows = [*toy.RATES.items(), ("alpha", toy.RATES["beta"]), ("blank", toy.STRANGER)]
    path = f"/libraries/{api.library(toy.csv(rows))['id']}/versions"
    relabel = [{"index": 3, "to": "BETA"}, {"chemical": "blank", "to": "glass"}]
    revised = api.ok("POST", path, {"relabel": relabel, "drop": 2})
    spectra = api.ok("GET", f"/libraries/{revised['id']}/spectra")["spectra"]
    assert [spectrum["chemical"] for spectrum in spectra] == ["alpha", "beta", "beta", "glass"]
    assert revised["blanks"] == ["glass"]
    path = f"/libraries/{revised['id']}/versions"
    assert "index 5" in problem(api.post(path, json={"drop": 5}), 422)
    assert "at least one" in problem(api.post(path, json={"drop": list(range(4))}), 422)


def test_the_model_report_names_a_duplicate(api):
    model, _ = model_spectra(api, api.library(toy.csv({**toy.RATES, "alias": toy.RATES["beta"]})))
    (pair,) = [pair for pair in model["report"]["look_alikes"] if pair["duplicate"]]
    assert {pair["chemical"], pair["other"]} == {"beta", "alias"}
