"""Runs and their verdicts, under default settings."""

import numpy as np
import pytest

from fewphoton_designer import poisson
from fewphoton_designer.errors import InputError
from tests.designer.poisson.made_up import (
    ALIEN,
    BLANK,
    DETECTOR,
    GLOW,
    RELATIVE_OF_A,
    SPECTRA,
    TIMING,
    exposure_s,
    learn,
    run,
    spectrum,
)  # fmt: skip

MODES = ["fixed", "sequential", "adaptive"]
A = SPECTRA["a"]


def outcome(result):
    return result.verdict, result.reason, result.chemical


@pytest.mark.parametrize("mode", MODES)
def test_library_chemicals_are_identified_and_the_result_is_that_of_infer(model, design, mode):
    for seed, (name, light) in enumerate(SPECTRA.items()):
        result, trips = run(model, design, light, seed, mode, 10)
        assert outcome(result) == ("identified", "", name)
    played = poisson.Exposures(
        *(np.concatenate([getattr(trip, part) for trip, _ in trips]) for part in ("mask", "dwell_s"))
    )
    (again,) = poisson.infer(model, DETECTOR, design.bank, played, np.concatenate([counts for _, counts in trips]))
    assert again.confidence == result.confidence
    assert abs(result.spectrum_hz - light).max() < 0.25 * light.max()


def test_each_mode_takes_fewer_photons_than_the_last(model, design):
    for closed_set in (False, True):
        fixed, sequential, adaptive = (
            sum(
                exposure_s(run(model, design, y, seed, mode, 10, closed_set=closed_set)[1])
                for seed, y in enumerate(SPECTRA.values())
            )
            for mode in MODES
        )
        assert fixed > sequential > adaptive


@pytest.mark.parametrize(
    "light",
    [
        A / 5,
        A * 5,
        A * 200,
        A + 5e4 * GLOW,
        0.75 * A + 0.25 * np.roll(A, 1),
        lambda s: A + 1e5 * GLOW * 0.5 ** min(s / 0.04, 1),
    ],
    ids=["dim", "bright", "far brighter than stated", "fluorescent", "drifted", "bleaching"],
)
def test_changed_conditions_are_tolerated(model, design, light):
    assert [run(model, design, light, seed)[0].chemical for seed in range(4)] == ["a"] * 4


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("light", [ALIEN, RELATIVE_OF_A, (A + ALIEN) / 2], ids=["alien", "relative", "foreign blend"])
def test_strangers_are_unknown(model, design, light, mode):
    assert {outcome(run(model, design, light, seed, mode, 10)[0]) for seed in range(3)} == {("unknown", "no_match", "")}


def test_a_foreign_substance_does_not_pass_for_fluorescence(model, design):
    rng = np.random.default_rng(0)
    foreign = [spectrum(dict(zip(rng.uniform(430, 1770, 3), (1, 0.7, 0.5), strict=True))) for _ in range(30)]
    halves = [(A + light) / 2 for light in [*foreign, *[ALIEN] * 10]]
    timing = poisson.Timing(switch_time_s=1e-4, round_trip_s=2e-3)
    runs = [run(model, design, light, seed, "adaptive", 0.1, timing=timing) for seed, light in enumerate(halves)]
    assert sum(result.chemical != "" for result, _ in runs) <= 1


def test_counts_that_cannot_rule_strangers_out_name_nothing(model, design):
    masks = design.masks[:2]
    exposures = poisson.Exposures(np.arange(2), np.ones(2))
    counts = np.round([DETECTOR.passed(masks) @ light + 200 for light in SPECTRA.values()])
    assert {result.chemical for result in poisson.infer(model, DETECTOR, masks, exposures, counts)} == {""}


@pytest.mark.parametrize("closed_set", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_no_light_is_said_so_and_soon(model, design, mode, closed_set):
    result, trips = run(model, design, 0 * A, 0, mode, 100, closed_set=closed_set)
    assert outcome(result) == ("inconclusive", "no_light", "")
    assert exposure_s(trips) < 10


def test_a_very_dim_sample_is_not_taken_for_no_light(model, design):
    assert run(model, design, A / 100, max_exposure_s=300)[0].chemical == "a"


def test_fluorescence_alone_is_no_sample(model, design):
    assert outcome(run(model, design, 1e5 * GLOW)[0]) == ("inconclusive", "no_sample", "")


@pytest.mark.parametrize("mode", ["sequential", "adaptive"])
def test_the_exposure_limit_holds(model, design, mode):
    result, trips = run(model, design, A / 20, 0, mode, 1e-3)
    assert outcome(result) == ("inconclusive", "too_few_photons", "")
    assert 0.9e-3 < exposure_s(trips) <= 1e-3


def test_a_detector_may_be_given_in_whole_numbers(model, design):
    assert run(model, design, A, detector=poisson.Detector(dark_rate_hz=200, leakage=0))[0].chemical == "a"


def test_a_misspelt_mode_is_refused(model, design):
    with pytest.raises(InputError, match="not 'adaptve'"):
        run(model, design, A, mode="adaptve")


def test_several_rows_for_one_trip_are_refused_and_nothing_is_recorded(model, design):
    measurement = poisson.Measurement(model, design, DETECTOR, TIMING, "fixed", poisson.Criteria(), 10)
    trip = measurement.next_exposures()
    with pytest.raises(InputError, match="one row of counts, not 2"):
        measurement.record(trip, np.ones((2, len(trip))))
    with pytest.raises(InputError, match="Nothing has been measured"):
        measurement.result()


def test_a_plan_longer_than_the_limit_is_refused(model, design):
    with pytest.raises(InputError, match="Raise max_exposure_s"):
        run(model, design, A, mode="fixed", max_exposure_s=design.dwell_s.sum() / 2)


@pytest.mark.parametrize("mode", MODES)
def test_saturation_is_not_a_chemical(model, design, mode):
    detector = poisson.Detector(200, 0.003, dead_time_s=3e-8)
    timing = poisson.Timing(min_dwell_s=1e-5)
    result, _ = run(model, design, A * 1e4, 0, mode, 10, detector, timing)
    assert outcome(result) == ("inconclusive", "saturated", "")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("after", [SPECTRA["c"], 0 * A], ids=["swapped", "removed"])
def test_a_swap_is_not_a_chemical(model, design, mode, after):
    for seed in range(3):
        # The same seed gives the same counts up to the swap, so the run is still going then. At the default
        # confidence these sharp spectra take so few photons that a swap may leave no trace.
        swap_s = 0.5 * exposure_s(run(model, design, A, seed, mode, 10, confidence=0.99999)[1])
        result, _ = run(
            model, design, lambda s, swap_s=swap_s: A if s < swap_s else after, seed, mode, 10, confidence=0.99999
        )
        assert outcome(result) == ("inconclusive", "sample_changed", "")


def test_duplicates_are_called_look_alikes():
    model = learn({**SPECTRA, "a again": A})
    design = poisson.design_masks(model, DETECTOR, TIMING, poisson.DesignGoal(6, 0.01))
    result, trips = run(model, design, A, max_exposure_s=100)
    assert outcome(result) == ("inconclusive", "look_alike", "")
    assert "a again" in result.advice
    assert exposure_s(trips) < 1


def test_a_blank_is_background():
    model = learn({**SPECTRA, "cuvette": BLANK}, blanks=("cuvette",))
    design = poisson.design_masks(model, DETECTOR, TIMING, poisson.DesignGoal(6, 0.01))
    assert model.chemicals == tuple(SPECTRA)
    assert [run(model, design, A + share * BLANK)[0].chemical for share in (0, 1, 3)] == ["a"] * 3
    assert outcome(run(model, design, BLANK)[0]) == ("inconclusive", "no_sample", "")


def test_costly_trips_are_few(model, design):
    timing = poisson.Timing(min_dwell_s=1e-4, time_step_s=1e-6, switch_time_s=1e-4, round_trip_s=0.05)
    runs = [run(model, design, light, 0, timing=timing, closed_set=True) for light in SPECTRA.values()]
    assert [(result.chemical, len(trips)) for result, trips in runs] == [(name, 1) for name in SPECTRA]
    assert min(trips[0][0].dwell_s.min() for _, trips in runs) >= 1e-4
    assert len(run(model, design, A, closed_set=True)[1]) > 3


@pytest.fixture(scope="module")
def mixtures():
    model = learn({**SPECTRA, "cuvette": BLANK}, task="quantify", blanks=("cuvette",))
    return model, poisson.design_masks(model, DETECTOR, TIMING, poisson.DesignGoal())


@pytest.mark.parametrize("background", [BLANK, BLANK + 3e4 * GLOW], ids=["blank", "fluorescent"])
def test_fractions_leave_backgrounds_out_and_have_honest_errors(mixtures, background):
    model, design = mixtures
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.ones(4), 200)
    light = truth @ np.array(list(SPECTRA.values())) + background
    counts = rng.poisson((light @ DETECTOR.passed(design.masks).T + 200) * design.dwell_s)
    results = poisson.infer(
        model, DETECTOR, design.masks, poisson.Exposures(np.arange(len(design.masks)), design.dwell_s), counts
    )
    errors, sd = (
        np.array([result.fraction for result in results]) - truth,
        np.array([result.fraction_sd for result in results]),
    )
    assert np.mean([result.verdict == "quantified" for result in results]) > 0.95
    assert np.sqrt(np.mean(errors**2)) < 0.04
    assert 0.6 < np.sqrt(np.mean((errors / sd) ** 2)) < 1.25


def test_fluorescence_that_few_masks_cannot_see_is_in_the_error_bars():
    model, rng = learn(task="quantify"), np.random.default_rng(0)
    design = poisson.design_masks(model, DETECTOR, TIMING, poisson.DesignGoal(4, 1.0))
    truth = rng.dirichlet(np.ones(4), 100)
    counts = rng.poisson(DETECTOR.rates_hz(design.masks, truth @ model.spectra_hz + 3e4 * GLOW) * design.dwell_s)
    exposures = poisson.Exposures(np.arange(len(design.masks)), design.dwell_s)
    results = poisson.infer(model, DETECTOR, design.masks, exposures, counts)
    assert np.mean([abs(r.fraction - true) <= 2 * r.fraction_sd for r, true in zip(results, truth, strict=True)]) > 0.87


def test_a_precision_under_the_models_floor_stops_early_and_says_so(mixtures):
    result, trips = run(*mixtures, 0.7 * A + 0.3 * SPECTRA["d"] + BLANK, max_exposure_s=3600, precision=1e-4)
    assert outcome(result) == ("inconclusive", "model_floor", "")
    assert exposure_s(trips) < 100
    assert "more light will not help" in result.advice
    assert [part.chemical for part in result.components] == ["a", "d"]


def test_a_design_within_its_scores_own_error_of_the_goal_has_met_it(mixtures):
    model, design = mixtures
    reached = design.score.fraction_sd
    met = [
        poisson.adopt_masks(model, DETECTOR, TIMING, design.masks, design.dwell_s, poisson.DesignGoal(precision=goal))
        for goal in (reached / 1.0004, reached / 1.2)
    ]
    assert [each.target_met for each in met] == [True, False]


def test_a_mixture_run_stops_at_its_precision(mixtures):
    light = 0.7 * A + 0.3 * SPECTRA["d"] + BLANK
    (rough, quick), (fine, slow) = (
        run(*mixtures, light, max_exposure_s=10, precision=each, closed_set=True) for each in (0.04, 0.006)
    )
    assert fine.fraction_sd.max() <= 0.006 < rough.fraction_sd.max() <= 0.04
    assert exposure_s(slow) > 3 * exposure_s(quick)
    assert fine.fraction == pytest.approx([0.7, 0, 0, 0.3], abs=0.03)


@pytest.mark.parametrize(
    ("light", "reason"), [(0.6 * A + 0.4 * ALIEN + BLANK, "no_match"), (BLANK, "no_sample"), (0 * A, "no_light")]
)
def test_what_is_no_mixture_of_the_library_gets_no_fractions(mixtures, light, reason):
    assert run(*mixtures, light, max_exposure_s=10, precision=0.02)[0].reason == reason
