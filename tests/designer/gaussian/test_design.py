import sys

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import check_estimator

from fewphoton_designer.errors import InputError
from fewphoton_designer.gaussian import Channel, design_from_samples, design_projection, fit_mixture, lda
from fewphoton_designer.gaussian.transformer import ITMProjection
from tests.benchmarks.gaussian_paper import load


def interleaved(features=5):
    """Two classes with equal means and variances, which differ only in the shape of the first feature."""
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 2
    samples = rng.normal(size=(600, features))
    samples[labels == 1, 0] = rng.choice([-1, 1], 300) + 0.1 * rng.normal(size=300)
    return samples, labels


def shifted(count, features):
    rng = np.random.default_rng(0)
    labels = np.arange(count) % 3
    return rng.normal(size=(count, features)) + rng.normal(size=(3, features))[labels], labels


@pytest.mark.parametrize("units", [1, 1e-9, [1e-3, 1e3, 1, 10, 0.1]])
def test_finds_a_feature_that_second_moments_miss_in_any_units(units):
    samples, labels = interleaved()
    row = design_from_samples(samples * units, labels, 1, components=2).matrix[0] * units
    assert abs(row[0]) / np.linalg.norm(row) > 0.99


def test_renaming_the_classes_changes_nothing():
    samples, labels = shifted(60, 3)
    first, second = (design_from_samples(samples, names, 1, steps=20).matrix for names in (labels, 2 - labels))
    assert np.array_equal(first, second)


def test_em_recovers_a_known_mixture():
    samples, labels = interleaved(2)
    fitted = fit_mixture(samples, labels, 2)
    assert fitted.priors == pytest.approx([0.5, 0.5])
    assert np.sort(fitted.means[fitted.owners == 1, 0]) == pytest.approx([-1, 1], abs=0.03)
    assert fitted.covariances[fitted.owners == 1, 0, 0] == pytest.approx(0.01, abs=0.01)


def test_lda_agrees_with_scikit_learn():
    samples, labels = shifted(300, 4)
    expected = LinearDiscriminantAnalysis(solver="eigen").fit(samples, labels).scalings_[:, 0]
    row = lda(fit_mixture(samples, labels, 1, ridge=1e-9), 1)[0]
    assert abs(row @ expected) == pytest.approx(np.linalg.norm(expected))


@pytest.mark.parametrize("beta", [-3, 0, 0.2, 5])
def test_constraints_hold(mixture, beta):
    def gram(constraint):
        matrix = design_projection(mixture, 2, beta, constraint, noise=0.5, steps=40).matrix
        return matrix @ matrix.T

    assert gram("orthonormal") == pytest.approx(np.eye(2))
    assert np.trace(gram("fixed_energy")) == pytest.approx(2)
    assert 0 < np.trace(gram("energy")) < 2 + 1e-9


def test_beta_trades_class_for_signal(mixture):
    classifying, recovering = (design_projection(mixture, 1, beta, steps=100).information for beta in (0, -1000))
    assert classifying.class_nats > recovering.class_nats + 0.03
    assert recovering.signal_nats > classifying.signal_nats + 0.03


def test_rank_falls_as_beta_grows(mixture):
    designs = [design_projection(mixture, 4, beta) for beta in (0.005, 0.25, 0.97, 50)]
    assert designs[0].rank == 4 > designs[1].rank >= designs[2].rank == designs[3].rank == 1
    assert [design.collapsed for design in designs] == [False, False, True, True]
    bottleneck = designs[1]
    assert np.sum(bottleneck.reduced**2) == pytest.approx(bottleneck.rank)
    kept = Channel(mixture, bottleneck.reduced, bottleneck.noise[0, 0]).information(np.random.default_rng(0))
    assert kept.class_nats >= bottleneck.information.class_nats


def test_a_table_wider_than_it_is_long_generalises():
    samples, labels = shifted(330, 1500)
    matrix = design_from_samples(samples[:30], labels[:30], 2, constraint="orthonormal", steps=60).matrix
    features = samples @ matrix.T
    assert matrix @ matrix.T == pytest.approx(np.eye(2))
    assert LinearDiscriminantAnalysis().fit(features[:30], labels[:30]).score(features[30:], labels[30:]) > 0.95


@pytest.mark.parametrize("features", [5, 300])
def test_repeated_samples_and_constant_features_attract_no_rows(features):
    samples, labels = np.random.default_rng(0).normal(size=(30, features)), np.arange(30) % 3
    samples *= np.logspace(1, -1, features)
    samples[:, -1] = 7
    matrix = design_from_samples(np.tile(samples, (2, 1)), np.tile(labels, 2), 2, -1000, steps=60).matrix
    assert np.abs(matrix[:, -1]).max() < 0.02
    assert (samples @ matrix.T).var(axis=0).sum() > 0.8 * np.linalg.eigvalsh(np.cov(samples.T))[-2:].sum()


def test_one_row_classifies_satellite_better_than_the_paper(data_dir):
    (samples, labels), (held_out, truth) = load("satellite-train"), load("satellite-test")
    fitted = fit_mixture(samples, labels)
    matrix = design_projection(fitted, 1).matrix
    assert np.mean(Channel(fitted, matrix, 1e-6).classify(held_out @ matrix.T) == truth) > 0.71


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rows": 4}, "1 to 3 rows"),
        ({"labels": [0] * 12}, "one class"),
        ({"labels": [0, 1]}, "one label for each"),
        ({"samples": np.ones((12, 3))}, "the same"),
        ({"samples": np.full((12, 3), np.nan)}, "Row 1, column 1"),
        ({"beta": np.inf}, "finite"),
        ({"constraint": "unit"}, "constraint must be"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    samples, labels = shifted(12, 3)
    with pytest.raises(InputError, match=cause):
        design_from_samples(**{"samples": samples, "labels": labels, "rows": 1} | change)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.cluster", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[analysis\]"'):
        fit_mixture(*shifted(12, 3))


def test_transformer_passes_scikit_learns_checks():
    results = check_estimator(ITMProjection(steps=4), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_transformer_drops_the_rows_that_beta_turns_off():
    samples, labels = shifted(300, 6)
    transformer = ITMProjection(5, beta=0.2, n_gaussians=1).fit(samples, labels)
    assert transformer.transform(samples).shape == (300, 2)  # Three means span a plane.
    assert len(transformer.get_feature_names_out()) == 2
