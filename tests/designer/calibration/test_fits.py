"""The fits against benches whose truth the test sets. Counts are simulated."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from fewphoton.formats import read_files
from fewphoton_designer.calibration import STANDARDS, Estimate, fit_axis, fit_response, levels
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson import Detector, Spectrum

FINE_CM1 = np.arange(-200.0, 3800.0)
BELIEVED_CM1 = np.linspace(200, 3200, 257)
WIDTH_CM1 = 3000 / 256
ALL = np.ones(256, bool)
SLOPE = np.linspace(1.5, 0.5, 256)


def bands(shifts, areas, sd_cm1=3):
    return np.exp(-0.5 * ((FINE_CM1[:, None] - shifts) / sd_cm1) ** 2) @ np.asarray(areas, float)


def tabulated(standard):
    """Gaussian lines whose areas miss the table's, unlike the fit's own shapes."""
    shifts, heights, widths = STANDARDS[standard].T
    return bands(shifts, heights * widths * np.random.default_rng(1).uniform(0.75, 1.25, len(shifts)))


def seen(light, edges_cm1, fwhm_cm1=30):
    below = np.cumsum(gaussian_filter1d(light, fwhm_cm1 / 2.355))
    return np.diff(np.interp(edges_cm1, FINE_CM1 + 0.5, below)) * SLOPE


def scanned(spectrum, total_hz=1e5):
    spectrum_hz = np.maximum(spectrum, 0) * total_hz / spectrum.sum() + np.linspace(600, 100, 256)
    sd_hz = np.sqrt((spectrum_hz + 1000) / 0.5)
    return np.random.default_rng(0).normal(spectrum_hz, sd_hz), sd_hz


def off_by(offset, stretch, bow):
    u = np.linspace(-1, 1, 257)
    return BELIEVED_CM1 + WIDTH_CM1 * (offset + stretch * u + bow * u**2)


@pytest.mark.parametrize("standard", STANDARDS)
@pytest.mark.parametrize("error", [(0, 0, 0), (8, -4, 3)])
def test_the_axis_is_found_to_half_a_channel(standard, error):
    true_cm1 = off_by(*error)
    fit = fit_axis(standard, BELIEVED_CM1, *scanned(seen(tabulated(standard), true_cm1)), ALL)
    assert np.abs(fit.edges_cm1 - true_cm1).max() < WIDTH_CM1 / 2
    assert (abs(fit.shift_channels) > 3) == any(error)


@pytest.mark.parametrize(
    ("light", "direction", "message"),
    [
        (tabulated("polystyrene"), 1, "does not look like cyclohexane"),
        (tabulated("cyclohexane"), -1, "direction"),
        (bands([801.3], [1]), 1, "does not look like cyclohexane"),
        (np.ones_like(FINE_CM1), 1, "no bands"),
    ],
    ids=["the other standard", "mirrored", "one line", "a lamp"],
)
def test_what_is_not_the_standard_is_refused(light, direction, message):
    with pytest.raises(InputError, match=message):
        fit_axis("cyclohexane", BELIEVED_CM1, *scanned(seen(light, BELIEVED_CM1)[::direction]), ALL)


def test_measured_cyclohexane_calibrates_and_its_look_alikes_do_not(data_dir):
    (file,) = read_files([("solvents.csv.gz", (data_dir / "solvents.csv.gz").read_bytes())])
    true_cm1, errors = off_by(-3, 1, 1), {}
    for solvent in (each for each in file.spectra if each.chemical in ("cyclohexane", "n-Heptane", "ethanol")):
        scan = scanned(seen(np.interp(FINE_CM1, solvent.x, solvent.y), true_cm1))
        try:
            errors[solvent.chemical] = np.abs(fit_axis("cyclohexane", BELIEVED_CM1, *scan, ALL).edges_cm1 - true_cm1)
        except InputError:
            continue
    assert list(errors) == ["cyclohexane"]
    assert errors["cyclohexane"].max() < WIDTH_CM1 / 2


LIBRARY = {
    "a": bands([420, 900, 1450, 2900], [1, 3, 2, 4]),
    "b": bands([650, 1700, 2250, 3050], [2, 2, 3, 1]),
    "c": bands([300, 1200, 2000, 2650], [2, 3, 1, 2]),
}


def response(labels="abc", edges_cm1=BELIEVED_CM1, gains=(1, 1, 1)):
    centres_cm1, scans = BELIEVED_CM1[:-1] + WIDTH_CM1 / 2, []
    for label, light, gain in zip(labels, LIBRARY.values(), gains, strict=True):
        spectrum_hz = seen(light, edges_cm1) * 2000 * gain
        scans.append(Spectrum(label, centres_cm1, *scanned(spectrum_hz, spectrum_hz.sum())))
    imported = [Spectrum(label, FINE_CM1, light) for label, light in LIBRARY.items()]
    return fit_response(imported, scans, BELIEVED_CM1, ALL)


def test_throughput_blur_and_scale_are_found_whatever_each_scans_brightness():
    fit = response(gains=(0.5, 1, 2))
    assert fit.throughput[10:-10] == pytest.approx((2000 * WIDTH_CM1 * SLOPE)[10:-10], rel=0.05)
    assert fit.blur_channels == pytest.approx(30 / 2.355 / WIDTH_CM1, rel=0.08)
    assert fit.brightness == pytest.approx([0.5, 1, 2], rel=0.05)


def test_a_response_is_refused_for_swapped_substances_or_a_wrong_axis():
    with pytest.raises(InputError, match="Check what was scanned"):
        response(labels="acb")
    with pytest.raises(InputError, match="the axis first"):
        response(edges_cm1=off_by(1, 0, 0))


def counted(light_hz, dark_hz=450, leakage=0.008):
    true_hz, dwell_s = dark_hz + light_hz * np.array([leakage, 1]), np.array([100.0, 100.0])
    counts = true_hz / (1 + true_hz * 1e-7) * 1.01 * dwell_s
    return levels(dwell_s, counts, Detector(dead_time_s=1e-7, afterpulsing=0.01))


def test_dark_rate_and_leakage_come_out_through_dead_time_and_afterpulses():
    assert counted(0).unlit_dark_hz().value == pytest.approx(450)
    assert counted(1e6).leakage(Estimate(450, 1)).value == pytest.approx(0.008)
    assert counted(1e6).dark_hz(0.008).value == pytest.approx(450)


def test_each_needs_its_own_light():
    with pytest.raises(InputError, match="Block the laser"):
        counted(1e4).unlit_dark_hz()
    with pytest.raises(InputError, match="too little light"):
        counted(100).leakage(Estimate(450, 1))
    with pytest.raises(InputError, match="no longer 2000"):
        counted(1e5).leakage(Estimate(2000, 1))
    with pytest.raises(InputError, match="hardly switch"):
        counted(1e5, leakage=0.6).leakage(Estimate(450, 1))
