"""How well a calibration predicts its own samples when they are held out, and which of them look wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewphoton_designer.poisson.library.known_values import KnownValues
from fewphoton_designer.poisson.library.spectrum import Spectrum
from fewphoton_designer.poisson.library.spikes import MAD_TO_SD
from fewphoton_designer.poisson.model.regression import Scaling, Validated

OUTLIER_SDS = 4.0  # robust ones, of the errors
LEAST_OUTLIER = 0.05  # of the spread; a smaller error does no harm
ODD_SPECTRUM_RATIO = 10.0  # of its mean square misfit over the median one


@dataclass(frozen=True)
class HeldOut:
    index: int  # among the spectra as given
    sample: str
    known: float
    predicted: float
    outlier: bool


@dataclass(frozen=True)
class ValueValidation:
    """On whole spectra with no shot noise. Errors and values are in the property's unit."""

    samples: int
    error: float  # root mean square
    spread: float
    low: float
    high: float
    components: int
    scaling: Scaling
    points: tuple[HeldOut, ...]


def outliers(known: KnownValues, found: Validated) -> Iterator[tuple[int, str]]:
    """Rows, each with what is odd about it."""
    errors = abs(found.held_out - known.values)
    is_far = errors > max(OUTLIER_SDS * MAD_TO_SD * float(np.median(errors)), LEAST_OUTLIER * found.spread)
    is_odd = found.misfits > ODD_SPECTRUM_RATIO * max(np.median(found.misfits), 0.01)
    for row in sorted(np.flatnonzero(is_far | is_odd).tolist(), key=lambda row: -errors[row]):
        far = f"Its value is given as {known.values[row]:g}, and the others predict {found.held_out[row]:.4g}."
        yield row, "Its spectrum is unlike those of the other samples." if is_odd[row] else far


def validation_of(spectra: Sequence[Spectrum], known: KnownValues, found: Validated) -> ValueValidation:
    odd, values = dict(outliers(known, found)), known.values.tolist()
    rows = zip(known.library.source.tolist(), values, found.held_out.tolist(), strict=True)
    points = tuple(
        HeldOut(index, spectra[index].label, value, predicted, row in odd)
        for row, (index, value, predicted) in enumerate(rows)
    )
    samples = int(known.sample.max()) + 1
    return ValueValidation(
        samples, found.error, found.spread, min(values), max(values), found.components, found.scaling, points
    )
