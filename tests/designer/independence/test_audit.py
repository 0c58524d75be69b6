import numpy as np
import pytest
from scipy.stats import poisson

from fewphoton_designer.errors import InputError
from fewphoton_designer.independence import audit_counts
from tests.benchmarks.toy_instrument import ToyInstrument


def test_information_agrees_with_direct_summation_despite_ties():
    rng, means = np.random.default_rng(0), {"a": [3, 0.5], "b": [0.5, 3]}
    labels = ["a", "b"] * 150
    counts = rng.poisson([means[label] for label in labels])
    audit = audit_counts(labels, counts, lambda label, n: rng.poisson(means[label], (n, 2)))
    table = np.outer(poisson(3).pmf(range(25)), poisson(0.5).pmf(range(25)))
    exact = np.sum(table * np.log2(2 * table / (table + table.T)))
    assert audit.predicted_bits == pytest.approx(exact, abs=0.04)
    assert audit.measured_bits == pytest.approx(exact, abs=3 * audit.predicted_spread_bits)
    assert audit.ceiling_bits == pytest.approx(1)
    assert not audit.stale


def test_false_alarms_keep_to_their_rate():
    audits = [ToyInstrument(seed).audit(runs=5, chemicals=2, false_alarm=0.1) for seed in range(25)]
    assert sum(audit.stale for audit in audits) <= 5
    assert 0.3 < np.mean([audit.p_values["divergence"] for audit in audits]) < 0.7


@pytest.mark.parametrize("brightness", [0.4, 1, 2.5])
def test_steadier_samples_than_the_model_allows_are_no_drift(brightness):
    assert not ToyInstrument(0).audit(runs=15, brightness=brightness).stale


def test_a_shifted_axis_is_flagged():
    audit = ToyInstrument(0).audit(runs=15, shift=3)
    assert audit.stale
    assert audit.divergence_bits > 1


def test_stray_light_shows_as_lost_information():
    audit = ToyInstrument(0).audit(runs=15, stray=3)
    assert "information" in audit.failed
    assert audit.measured_bits < audit.predicted_bits - 3 * audit.predicted_spread_bits


def test_counts_that_move_without_losing_information_are_flagged():
    rng, means = np.random.default_rng(0), {"a": [300, 30, 100], "b": [30, 300, 100]}
    counts = rng.poisson([[300, 30, 100]] * 10 + [[30, 240, 160]] * 10)
    audit = audit_counts(["a"] * 10 + ["b"] * 10, counts, lambda label, n: rng.poisson(means[label], (n, 3)))
    assert audit.failed == ("divergence",)
    assert audit.divergence_by_chemical_bits["b"] > 3 + audit.divergence_by_chemical_bits["a"]


@pytest.mark.parametrize("brightness", [0, 1000])
def test_a_dead_laser_or_a_flood_of_light_is_flagged(brightness):
    assert "brightness" in ToyInstrument(0).audit(runs=5, brightness=brightness).failed


@pytest.mark.parametrize(
    ("labels", "counts", "cause"),
    [
        ("aaaaab", np.ones((6, 2)), "b has 1 runs"),
        ("aaaaa", np.ones((6, 2)), "one label for each"),
        ("aaaaa", np.full((5, 2), 0.5), "whole numbers"),
        ("aaaaa", np.ones((5, 3)), "shape"),
    ],
)
def test_bad_input_names_its_cause(labels, counts, cause):
    with pytest.raises(InputError, match=cause):
        audit_counts(list(labels), counts, lambda label, n: np.ones((n, 2)))
