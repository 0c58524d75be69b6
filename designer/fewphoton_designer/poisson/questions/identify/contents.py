"""What one row of counts says of each chemical's amount."""

from dataclasses import dataclass, replace

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference.blends.weighing import Blends
from fewphoton_designer.poisson.inference.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Contents:
    """Each is (chemicals,)."""

    presence: Floats  # the chance that it is there, if the sample is made of library chemicals
    amount: Floats
    amount_sd: Floats
    fraction: Floats
    fraction_sd: Floats


def _pure_moments(found: Posterior, row: int) -> Floats:
    """Presence, two moments of the amount and two of the fraction, each times its chance: (5, chemicals)."""
    chance, (amount, square) = np.exp(found.log_pure[row, :-1]), found.pure_amounts
    ones = np.ones_like(chance)
    moments: Floats = chance * np.array([ones, amount[row], square[row], ones, ones])
    return moments


def _blend_moments(blends: Blends) -> Floats:
    amounts, fractions = blends.amounts, blends.drawn_fractions
    drawn = np.array([np.sign(amounts), amounts, amounts**2, fractions, fractions**2])
    return np.array([blends.summed(each) for each in blends.weights[:, None] @ drawn])


def contents_of(found: Posterior, row: int, foreign: float) -> Contents:
    """`foreign` is the chance, beyond what a verdict has ruled out, that the library says nothing of the sample."""
    model, moments, library = found.masked.model, _pure_moments(found, row), np.exp(found.log_pure[row, :-1]).sum()
    if found.blends:
        moments += found.blended[row] * _blend_moments(found.blends[row])
        library += found.blended[row]
    presence, *moments_if_known = moments / (library + 1e-300)
    # With nothing known, any chemical may be all of the light, as often as its prior says.
    own_hz = model.own_hz[:-1].sum(1)
    whole = found.centre(row)[0] @ own_hz / own_hz
    unknown = model.priors * np.array([whole, whole**2, *np.ones((2, len(whole)))])
    amount, amount_square, fraction, fraction_square = (1 - foreign) * np.array(moments_if_known) + foreign * unknown
    amount_sd, fraction_sd = np.sqrt(np.maximum([amount_square - amount**2, fraction_square - fraction**2], 0))
    return Contents(presence, amount, amount_sd, fraction, fraction_sd)


def no_surer_than(contents: Contents, fraction_sd: Floats) -> Contents:
    """The prior favours purity, which would make an absent chemical surer than the counts do."""
    return replace(
        contents,
        amount_sd=np.maximum(contents.amount_sd, fraction_sd * contents.amount.sum()),
        fraction_sd=np.maximum(contents.fraction_sd, fraction_sd),
    )
