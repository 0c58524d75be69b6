import numpy as np
import pytest
from scipy import stats

from fewphoton_drivers.errors import ConfigurationError, DeviceError
from fewphoton_drivers.instrument import SampleHolder
from fewphoton_drivers.playback import play_all
from fewphoton_drivers.simulation import Simulator, SimulatorFaults, SimulatorSettings

IDEAL = dict.fromkeys(["dark_rate_hz", "leakage", "dead_time_s", "afterpulsing", "blur_channels"], 0)


def lit(spectrum_hz, masks=None, **flaws):
    simulator = Simulator(SimulatorSettings(**{**IDEAL, "channels": len(spectrum_hz), "seed": 1, **flaws}))
    simulator.set_sample(spectrum_hz)
    simulator.load(np.ones((1, len(spectrum_hz)), bool) if masks is None else np.array(masks, bool))
    return simulator


def counts(simulator, dwell_s, mask):
    return np.concatenate([batch.counts for batch in play_all(simulator, mask, np.full(len(mask), dwell_s))])


def test_counts_are_poisson_with_dark_counts_and_leakage():
    drawn = counts(lit([2000, 50_000], [[1, 0]], dark_rate_hz=500, leakage=0.01), 1e-3, [0] * 50_000)
    expected = np.append(stats.poisson.pmf(range(10), 3), stats.poisson.sf(9, 3)) * len(drawn)
    assert stats.chisquare(np.bincount(np.minimum(drawn, 10)), expected).pvalue > 0.001


@pytest.mark.parametrize(("busy", "afterpulsing"), [(0.3, 0), (3, 0), (0, 0.2), (0.3, 0.05)])
def test_mean_and_fano_factor_follow_theory(busy, afterpulsing):
    drawn = counts(lit([1e7, 0], dead_time_s=busy / 1e7, afterpulsing=afterpulsing), 1e-3, [0] * 40_000)
    measured_hz = drawn.mean() / 1e-3 / (1 + afterpulsing)
    assert measured_hz / (1 - busy / 1e7 * measured_hz) == pytest.approx(1e7, rel=1e-3)
    fano = (1 + afterpulsing) / (1 + busy) ** 2 + afterpulsing * (1 - afterpulsing) / (1 + afterpulsing)
    assert drawn.var() / drawn.mean() == pytest.approx(fano, rel=0.03)


def test_dead_time_agrees_with_counting_photon_by_photon():
    arrivals_s = np.cumsum(np.random.default_rng(0).exponential(1e-6, 1_500_000) + 1e-6)
    slow = np.bincount((arrivals_s / 2e-4).astype(int))[:-1]
    fast = counts(lit([1e6, 0], dead_time_s=1e-6), 2e-4, [0] * 15_000)
    assert stats.ks_2samp(slow, fast).statistic < 0.025


def test_blur_spreads_a_line_and_keeps_its_photons():
    drawn = counts(lit(np.eye(41)[20] * 1e12, np.eye(41), blur_channels=3), 1, range(41))
    assert drawn / 1e12 == pytest.approx(stats.norm.pdf(range(41), 20, 3), abs=1e-4)


def test_bleaching_halves_with_the_clock():
    simulator = lit([0, 0], switch_time_s=0, round_trip_s=0)
    counts(simulator, 5, [0])
    simulator.set_sample([1e9, 0], bleaching_hz=[0, 8e9], half_life_s=1)
    assert counts(simulator, 1, [0] * 3) == pytest.approx(1e9 + np.array([4e9, 2e9, 1e9]) / np.log(2), rel=1e-3)


def test_a_sample_on_other_bins_is_shared_out():
    simulator = lit([0, 0], np.eye(2), range_cm1=(0, 200))
    assert isinstance(simulator, SampleHolder)
    simulator.set_sample([4e9, 2e9], edges_cm1=[25, 125, 275])
    assert counts(simulator, 1, [0, 1]) == pytest.approx([3e9, 2e9], rel=1e-3)


def test_a_seed_repeats_the_counts():
    first, again, other = (counts(lit([1e5, 0], seed=seed), 1e-3, [0] * 20).tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_real_time_comes_in_short_batches_and_takes_its_time():
    simulator = lit([1e5, 0], realtime=True)
    start_s = simulator.clock_s
    first = next(play_all(simulator, [0] * 1000, [0.02] * 1000))
    assert 0.02 <= first.dwell_s.sum() <= min(0.1, simulator.clock_s - start_s)


def test_a_lost_reply_keeps_the_counts_so_far_and_happens_once():
    simulator = lit([1e5, 0])
    simulator.faults = SimulatorFaults(lose_reply_after=3)
    batches = play_all(simulator, [0] * 5, [1e-3] * 5)
    assert len(next(batches).counts) == 3
    with pytest.raises(DeviceError, match="did not reply"):
        next(batches)
    simulator.load(np.ones((1, 2), bool))
    assert len(counts(simulator, 1e-3, [0] * 5)) == 5


def test_other_faults():
    simulator = lit([1e5, 0], dead_time_s=1e-7)
    simulator.faults = SimulatorFaults(laser_off=True)
    assert counts(simulator, 1, [0]) == 0
    simulator.faults = SimulatorFaults(saturated=True)
    assert counts(simulator, 1, [0])[0] == pytest.approx(1e7, rel=0.01)
    simulator.faults = SimulatorFaults(unplugged=True)
    with pytest.raises(DeviceError, match="unplugged"):
        counts(simulator, 1, [0])
    with pytest.raises(DeviceError, match="unplugged"):
        simulator.load(np.ones((1, 2), bool))


@pytest.mark.parametrize(
    ("name", "value"),
    [("channels", 2.5), ("leakage", 1), ("dark_rate_hz", np.nan), ("range_cm1", (9, 1)), ("seed", -1)],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ConfigurationError, match=name):
        SimulatorSettings(**{name: value})


@pytest.mark.parametrize("spectrum_hz", [[1], [1, -1], [1, np.nan], [1e308, 1e308]])
def test_a_bad_sample_changes_nothing(spectrum_hz):
    simulator = lit([1e9, 0])
    with pytest.raises(ConfigurationError, match="spectrum_hz"):
        simulator.set_sample(spectrum_hz)
    assert counts(simulator, 1, [0])[0] == pytest.approx(1e9, rel=1e-3)
