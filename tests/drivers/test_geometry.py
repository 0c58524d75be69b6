import numpy as np
import pytest
from scipy import stats

from fewphoton_drivers.configuration import open_instrument
from fewphoton_drivers.contract import played
from fewphoton_drivers.errors import ConfigurationError
from fewphoton_drivers.geometry import Geometry
from tests.drivers.benches import DARK_HZ, INSTRUMENTS, SHIPPED, noiseless

SPECTRUM_HZ = 1e4 * np.array([3, 1, 4, 1, 5, 9, 2, 6])
STRIP = {"channels": 8, "length": 400, "height": 60, "axis_cm1": [0, 2]}


def scanned(pairing="alp-sr400", spectrum_hz=SPECTRUM_HZ, edges_cm1=None, **changes):
    instrument = noiseless(pairing, **changes)
    instrument.set_sample(spectrum_hz, edges_cm1=edges_cm1)
    channels = instrument.description.channels
    instrument.load(np.eye(channels, dtype=bool))
    return played(instrument, range(channels), 0.05).counts / 0.05 - DARK_HZ


def small_map(**keys):
    strip = {"channels": 2, "centre": (3, 2), "length": 4, "height": 2, "axis_cm1": (0, 1)}
    return Geometry(**strip | keys).channel_map(6, 4).tolist()


def test_maps_drawn_by_hand():
    outside = [2] * 6
    assert small_map() == [outside, *[[2, 0, 0, 1, 1, 2]] * 2, outside]
    assert small_map(direction="descending")[1] == [2, 1, 1, 0, 0, 2]
    assert small_map(angle_deg=90) == [[2, 2, 0, 0, 2, 2]] * 2 + [[2, 2, 1, 1, 2, 2]] * 2
    assert small_map(height=4, curvature=2)[:2] == [[2, 2, 0, 0, 1, 1], [2, 0, 0, 1, 1, 2]]
    assert small_map(excluded_cm1=[(1.5, 2)])[1] == [2, 2, 2, 1, 1, 2]


def test_edges_follow_the_polynomial_at_whole_mirrors():
    geometry = Geometry(channels=3, centre=(5, 5), length=10, height=1, axis_cm1=(100, 10, 1))
    assert geometry.edges_cm1.tolist() == [100, 139, 196, 300]


@pytest.mark.parametrize("pairing", ["dlpc900-sr400", "alp-sr400"])
@pytest.mark.parametrize(
    "keys", [{"angle_deg": 45}, {"angle_deg": -3, "curvature": 12}, {"direction": "descending", "inverted": True}]
)
def test_a_scan_returns_the_spectrum(pairing, keys):
    assert scanned(pairing, geometry=STRIP | keys) == pytest.approx(SPECTRUM_HZ, abs=600)


@pytest.mark.parametrize("chip", ["1080p", "WUXGA", "WQXGA"])
def test_every_vialux_chip_has_its_row_length(chip):
    assert scanned(geometry=STRIP, mirrors={"chip": chip}) == pytest.approx(SPECTRUM_HZ, abs=20)


@pytest.mark.parametrize("inverted", [False, True])
def test_an_excluded_band_stays_dark(inverted):
    rates_hz = scanned(geometry=STRIP | {"excluded_cm1": [[150, 250]], "inverted": inverted})
    assert rates_hz == pytest.approx(SPECTRUM_HZ * [1, 0, 0, 1, 1, 1, 1, 1], abs=20)


def test_the_bench_follows_its_own_truth_and_not_the_configuration():
    def on_bench(**truth):
        return scanned(geometry=STRIP, emulator=truth)

    assert on_bench(geometry={"direction": "descending"}) == pytest.approx(SPECTRUM_HZ[::-1], abs=20)
    assert on_bench(geometry={"axis_cm1": [200, 2]}) == pytest.approx([*SPECTRUM_HZ[2:], 0, 0], abs=20)
    assert on_bench(throughput=[1, 3]) == pytest.approx(SPECTRUM_HZ * (1.125 + np.arange(8) / 4), rel=0.003)
    leaky_hz = 0.9 * SPECTRUM_HZ + 0.1 * SPECTRUM_HZ.sum()
    assert on_bench(detector={"leakage": 0.1}) == pytest.approx(leaky_hz, abs=20)


def test_the_bench_blurs_a_line():
    rates_hz = scanned("alp-sr400", [1e6], [419, 421], geometry=STRIP, emulator={"blur_fwhm_cm1": 150})
    assert rates_hz / 1e6 == pytest.approx(np.diff(stats.norm.cdf(range(0, 801, 100), 420, 150 / 2.3548)), abs=1e-3)


def test_the_bench_bleaches():
    instrument = noiseless("alp-sr400")
    instrument.load(np.ones((1, 8), bool))
    instrument.set_sample(np.zeros(8), np.full(8, 1e5), half_life_s=100)
    instrument.bench.clock.sleep(200)
    assert played(instrument, [0], 0.01).counts == pytest.approx(2002, abs=3)


@pytest.mark.parametrize("pairing", SHIPPED)
def test_the_shipped_emulators_see_what_their_description_promises(pairing):
    from scipy.ndimage import gaussian_filter1d

    rng, instrument = np.random.default_rng(0), open_instrument(INSTRUMENTS / f"emulated-{pairing}.toml")
    spectrum_hz, masks, told = rng.gamma(0.2, 2e4, 256), rng.random((30, 256)) < 0.5, instrument.description
    instrument.set_sample(spectrum_hz)
    instrument.load(masks)
    batch = played(instrument, range(30), 0.05)
    rate_hz = np.where(masks, 1, told.leakage) @ gaussian_filter1d(spectrum_hz, told.blur_channels) + told.dark_rate_hz
    expected = rate_hz / (1 + rate_hz * told.dead_time_s) * (1 + told.afterpulsing) * batch.dwell_s
    assert stats.chi2.sf(np.sum((batch.counts - expected) ** 2 / expected), 30) > 0.001


def test_a_calibration_is_laid_over_a_description():
    description = noiseless("alp-tdc1").description
    new = description.calibrated(edges_cm1=range(9), leakage=0.01)
    assert (new.edges_cm1[-1], new.leakage, new.dark_rate_hz, new.limits) == (8, 0.01, DARK_HZ, description.limits)
    for wrong in [{"edges_cm1": range(8)}, {"edges_cm1": range(9, 0, -1)}, {"dark_rate_hz": np.nan}]:
        with pytest.raises(ConfigurationError):
            description.calibrated(**wrong)
