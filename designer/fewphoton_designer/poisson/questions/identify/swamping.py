"""Whether a sample's bands are mostly not those of the chemical that it would be named as.

Replicates teach a model what may come with a chemical, such as a pigment. A sample that shows little but that pigment
is then likeliest to be that chemical, although the counts show nothing of the chemical itself.
"""

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.library.shapes import baseline
from fewphoton_designer.poisson.model.learning import scatters
from fewphoton_designer.poisson.model.prior import Model, per_candidate

LEAST_OWN_SHARE = 1 / 3  # of the bands' sum of squares; set by trial on dyed plastics and fouled polymers
LEAST_BANDS = 0.1  # of the spectrum's sum of squares; with less, it is known by its lack of bands
LEAST_UNSTEADY = 0.1  # of the own spectrum's norm


@per_candidate
def varies(model: Model, chemical: int) -> bool:
    """Whether its replicates differ enough for a swamped sample to pass for it."""
    own_hz, steady_hz = model.own_hz[chemical, model.usable], model.steady_hz[chemical, model.usable]
    unsteady = bool(np.linalg.norm(own_hz - steady_hz) > LEAST_UNSTEADY * np.linalg.norm(own_hz))
    return unsteady or scatters(model, chemical)


def is_swamped(model: Model, chemical: int, spectrum_hz: Floats) -> bool:
    """Of a reconstructed spectrum without its backgrounds."""
    spectra_hz = np.array([np.maximum(spectrum_hz, 0), model.steady_hz[chemical]])
    bands, own = (spectra_hz - baseline(spectra_hz, model.edges_cm1))[:, model.usable]
    has_bands = bands @ bands > LEAST_BANDS * (spectra_hz[0, model.usable] ** 2).sum()
    return bool(has_bands and (bands @ own) ** 2 < LEAST_OWN_SHARE * (bands @ bands) * (own @ own))
