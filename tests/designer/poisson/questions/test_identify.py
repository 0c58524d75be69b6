"""Blends, limits on impurity and verification, under default settings."""

import numpy as np
import pytest

from fewphoton_designer import poisson
from fewphoton_designer.errors import InputError
from tests.designer.poisson.made_up import (
    ALIEN,
    BANDS,
    DETECTOR,
    GLOW,
    SPECTRA,
    TIMING,
    exposure_s,
    learn,
    run,
    spectrum,
)

A, B, C, D = SPECTRA.values()


def parts(result):
    return {part.chemical: part.fraction for part in result.components}


def designed(model, **goal):
    return model, poisson.design_masks(model, DETECTOR, TIMING, poisson.DesignGoal(**goal))


@pytest.mark.parametrize("mode", ["fixed", "sequential", "adaptive"])
@pytest.mark.parametrize("truth", [{"a": 0.65, "b": 0.35}, {"d": 0.5, "c": 0.3, "a": 0.2}])
def test_a_blend_is_a_mixture_of_its_components(model, design, truth, mode):
    light = sum(share * SPECTRA[name] for name, share in truth.items())
    result, _ = run(model, design, 3 * light + 3e4 * GLOW, 1, mode, 10)
    assert (result.verdict, result.chemical, result.impurity_at_most) == ("mixture", "", None)
    assert list(parts(result)) == list(truth)
    assert all(abs(part.fraction - truth[part.chemical]) < 3 * part.sd < 0.16 for part in result.components)
    assert result.confidence < 0.01
    assert "library." not in result.advice
    assert np.mean(abs(result.spectrum_hz - 3 * light - 3e4 * GLOW) < 2 * result.spectrum_sd_hz) > 0.85


def test_a_slight_impurity_is_within_the_stated_limit_and_error_bars(model, design):
    results = [run(model, design, 0.96 * A + 0.04 * B, seed)[0] for seed in range(12)]
    named = [result for result in results if result.verdict == "identified"]
    assert len(named) >= 6
    assert all(0.04 <= result.impurity_at_most <= 0.25 for result in named)
    assert all(f"at most {100 * result.impurity_at_most:g}%" in result.advice for result in named)
    assert np.mean([abs(result.fraction - [0.96, 0.04, 0, 0]) < 2 * result.fraction_sd for result in named]) > 0.9


def test_a_closed_set_claims_no_limit_and_an_unknown_no_fraction(model, design):
    assert run(model, design, A, closed_set=True)[0].impurity_at_most is None
    unknown, _ = run(model, design, ALIEN)
    assert (unknown.verdict, unknown.components) == ("unknown", ())
    assert unknown.fraction_sd.min() > 0.3


def test_a_stranger_near_a_blend_is_mostly_unknown(model, design):
    bands = {top: 0.5 * height for name in "ac" for top, height in BANDS[name].items()}
    bands[770], bands[1280] = bands.pop(800), bands.pop(1250) * 2
    verdicts = [run(model, design, spectrum(bands), seed, max_exposure_s=10)[0].verdict for seed in range(12)]
    # Only two of its eight bands differ, and with some designs two runs in five look at neither.
    assert set(verdicts) <= {"unknown", "mixture"}
    assert verdicts.count("unknown") > verdicts.count("mixture")


def test_a_tighter_limit_takes_longer_and_one_under_the_floor_stops_early(model, design):
    (_, usual), (tight, longer), (floor, longest) = (
        run(model, design, A, max_exposure_s=3600, max_impurity=share) for share in (None, 0.03, 1e-4)
    )
    assert tight.impurity_at_most <= 0.03
    assert 2 * exposure_s(usual) < exposure_s(longer) < exposure_s(longest) < 100
    assert floor.chemical == "a"
    assert "was not reached. More light will not help" in floor.advice


@pytest.mark.parametrize(
    ("light", "limit", "outcome", "found"),
    [
        (A, None, "pass", "a"),
        (A, 0.1, "pass", "a"),
        (0.85 * A + 0.15 * D, 0.3, "pass", "a"),
        (0.8 * A + 0.2 * D, 0.1, "fail", "ad"),
        (0.5 * A + 0.5 * B, None, "fail", "ab"),
        (C, 0.1, "fail", "c"),
        (ALIEN, 0.1, "fail", ""),
        (0.85 * A + 0.15 * ALIEN, 0.1, "fail", ""),
        (0 * A, 0.1, "undecided", ""),
        (1e5 * GLOW, None, "undecided", ""),
    ],
)
def test_a_drum_passes_or_fails_with_what_it_holds(model, design, light, limit, outcome, found):
    result, _ = run(model, design, light, max_exposure_s=10, expect="a", max_impurity=limit)
    assert result.outcome == outcome
    assert set(found) <= set(parts(result)) <= set(found + "d" * (outcome == "pass"))
    assert outcome != "pass" or result.impurity_at_most <= (limit or 0.5)


def test_too_little_light_decides_nothing(model, design):
    assert run(model, design, A, max_exposure_s=1e-3, expect="a", max_impurity=0.01)[0].outcome == "undecided"


@pytest.mark.parametrize("goal", [{}, {"n_masks": 24, "exposure_s": 0.5}])
def test_a_library_of_one_chemical_verifies(goal):
    model, design = designed(learn({"a": A}), **goal)
    limited = [
        run(model, design, light, max_exposure_s=10, expect="a", max_impurity=0.1)[0]
        for light in (A, B, 0.8 * A + 0.2 * C)
    ]
    assert [result.outcome for result in limited] == ["pass", "fail", "fail"]
    sequential = [run(model, design, light, 0, "sequential", 10, expect="a")[0] for light in (A, B)]
    assert [result.outcome for result in sequential] == ["pass", "fail"]
    with pytest.raises(InputError, match="would name every sample"):
        run(model, design, A, closed_set=True)


@pytest.mark.parametrize("mode", ["sequential", "adaptive"])
def test_a_foreign_impurity_does_not_pass_wherever_its_band_is(mode):
    own = spectrum({520: 1, 800: 0.6, 1050: 0.4}) + 3e4 * GLOW
    model, design = designed(learn({"a": own}))
    # The plan's masks may take a band at the very start of the range for the laser's wing.
    tops_cm1 = (440, 640, 920, 1200, 1450, 1720)[mode == "sequential" :]
    drums = [0.75 * own + 0.25 * spectrum({top_cm1: 1}) for top_cm1 in tops_cm1]
    outcomes = {run(model, design, light, 0, mode, 10, expect="a", max_impurity=0.1)[0].outcome for light in drums}
    assert "fail" in outcomes or mode == "sequential"  # whose masks may not see the band
    assert "pass" not in outcomes


def test_a_duplicate_entry_ends_a_mixture_early_and_is_named_as_the_limit():
    model, design = designed(learn({**SPECTRA, "b again": B}), n_masks=6, exposure_s=0.01)
    runs = [run(model, design, 0.6 * A + 0.4 * B, seed, max_exposure_s=3600) for seed in range(5)]
    mixtures = [result for result, _ in runs if result.verdict == "mixture"]
    # Up to one run in seven is inconclusive, and which one depends on the processor's rounding.
    assert len(mixtures) >= 3
    assert all(list(parts(result)) == ["a"] and "no exposure will tell apart" in result.advice for result in mixtures)
    assert np.median([exposure_s(trips) for _, trips in runs]) < 2
    assert run(model, design, B, expect="b")[0].outcome == "undecided"


def test_a_scattered_library_is_named_as_the_limit():
    rng = np.random.default_rng(0)
    rows = [(name, row * rng.lognormal(0, 0.15, len(row))) for name, row in SPECTRA.items() for _ in range(6)]
    result, trips = run(*designed(learn(rows), n_masks=6, exposure_s=0.01), A, max_exposure_s=3600, max_impurity=0.002)
    assert (result.chemical, result.impurity_at_most > 0.002) == ("a", True)
    assert "too scattered" in result.advice
    assert exposure_s(trips) < 30


@pytest.mark.parametrize("noise", [0.003, 0.03])
def test_a_pigment_alone_is_not_named_as_the_chemical_that_it_came_with(noise):
    rng, dyes = np.random.default_rng(0), {"a": [0, 0, 0, 0, 2, 2.5]}
    rows = [
        (name, (row + dye * ALIEN) * rng.lognormal(0, noise, len(row)))
        for name, row in SPECTRA.items()
        for dye in dyes.get(name, [0] * 6)
    ]
    model, design = designed(learn(rows))
    swamped = [run(model, design, ALIEN, seed)[0] for seed in range(6)]
    assert "other_bands" in {result.reason for result in swamped}
    assert not any(result.chemical for result in swamped)
    assert run(model, design, A + 0.5 * ALIEN)[0].chemical == "a"


def test_a_blend_is_found_among_more_chemicals_than_are_searched_together():
    rng = np.random.default_rng(0)
    rows = {
        f"c{index}": spectrum(dict(zip(rng.uniform(430, 1770, 5), rng.uniform(0.3, 1, 5), strict=True)))
        for index in range(30)
    }
    model, masks = learn(rows), np.eye(48, dtype=bool).repeat(2, axis=1)
    truth = {"c3": 0.4, "c17": 0.3, "c22": 0.2, "c9": 0.1}
    counts = rng.poisson(DETECTOR.rates_hz(masks, sum(share * rows[name] for name, share in truth.items())))
    (result,) = poisson.infer(model, DETECTOR, masks, poisson.Exposures(np.arange(48), np.ones(48)), counts)
    assert parts(result) == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize(
    ("criteria", "cause"),
    [({"expect": "z"}, "no chemical 'z'"), ({"closed_set": True, "max_impurity": 0.1}, "Leave one out")],
)
def test_criteria_that_mean_nothing_are_refused(model, design, criteria, cause):
    with pytest.raises(InputError, match=cause):
        run(model, design, A, **criteria)
