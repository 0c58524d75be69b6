"""How spectra follow a value, with the complexity that cross-validation chooses.

A spectrum is its brightness times the sum of a mean, a slope times the value, a few components and white scatter. The
value is then a ratio of two weighted sums of the light, as it truly is in a mixture.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from fewphoton_designer.arrays import Floats, Ints, Progress
from fewphoton_designer.poisson.library import shapes
from fewphoton_designer.poisson.library.known_values import KnownValues

Scaling = Literal["bands", "total", "recorded", "fitted"]
"""What stands for a calibration spectrum's brightness: its bands' light, all its light, nothing, or a fit."""
FOLDS = 10
MOST_COMPONENTS = 30
AS_GOOD_WITHIN = 1.02  # of the least cross-validated error, among which the simplest is taken
LEAST_SCATTER = 1e-3  # of a channel's light; no sample repeats more closely
DARK_CHANNEL = 0.1  # of the mean channel: the least light that a channel's scatter is scaled to
# The fitted brightness: components for the value, the first of them that may bear on brightness, and by how much.
FITTED_COMPONENTS, BRIGHTNESS_COMPONENTS, BRIGHTNESS_SD = 20, 6, 0.1


@dataclass(frozen=True, eq=False)
class Fit:
    """Spectra are on the usable channels, and values in standard deviations from their mean."""

    mean: Floats
    slope: Floats
    scale: Floats  # (channels,): what the axes and variances are relative to
    axes: Floats  # (MOST_COMPONENTS + 1 at most, channels)
    variances: Floats

    def components(self, count: int) -> tuple[Floats, Floats]:
        """So many, each one standard deviation, and the white scatter, which is as large as the next would be."""
        excess = self.variances[:count] - self.variances[count]
        return np.sqrt(excess)[:, None] * self.axes[:count] * self.scale, np.sqrt(self.variances[count]) * self.scale

    def predictions(self, rows: Floats, most: int) -> tuple[Floats, Floats, Floats]:
        """For 0 to `most` components: (most + 1, rows) of values and of mean square misfits, and the variances."""
        terms = np.vstack([self.mean, self.slope, rows]) / self.scale
        along, white = terms @ self.axes.T, self.variances[np.minimum(np.arange(most + 1), len(self.variances) - 1)]
        relief = 1 / np.maximum(self.variances, white[:, None]) - 1 / white[:, None]
        products = terms @ terms[:2].T / white[:, None, None] + (along * relief[:, None]) @ along[:2].T
        covariance = np.linalg.inv(products[:, :2] + np.diag([0, 1]))
        brightness, shift = (amounts := products[:, 2:] @ covariance).transpose(2, 0, 1)
        squares = (terms[2:] ** 2).sum(1) / white[:, None] + relief @ along[2:].T ** 2
        misfits = (squares - (amounts * products[:, 2:]).sum(2)) / brightness**2 / rows.shape[1]
        return shift / brightness, misfits, np.asarray(covariance[:, 1, 1], float)


@dataclass(frozen=True, eq=False)
class Validated:
    fit: Fit
    scaling: Scaling
    components: int
    held_out: Floats  # (spectra,): each one's value, as predicted without its sample
    misfits: Floats  # likewise, how far its spectrum is from those of the others
    error: float  # the root mean square, in the values' unit, over samples
    explained_error: float  # the part of it that the fit itself expects
    mean: float  # of the values, like `spread`
    spread: float


def _principal(rows: Floats, most: int) -> tuple[Floats, Floats]:
    """The leading sums of squares and their axes, through the smaller of the two Gram matrices."""
    is_wide = len(rows) < rows.shape[1]
    squares, axes = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    squares, axes = np.maximum(squares[::-1][:most], 0), axes[:, ::-1][:, :most].T
    return squares, axes @ rows / np.sqrt(squares + 1e-12 * squares[0] + 1e-300)[:, None] if is_wide else axes


def _scale(mean: Floats) -> Floats:
    """As shot noise has it."""
    return np.asarray(np.sqrt((mean + DARK_CHANNEL * mean.mean()) * mean.mean()))


def _fitted_brightness(rows: Floats, values: Floats) -> Floats:
    """The one under which the values are linear in the spectra. Ingredients differ in how much light they give."""
    brightness, count = rows.sum(1), min(FITTED_COMPONENTS, len(rows) // 3)
    for _ in range(2):
        scaled = rows / brightness[:, None]
        centred = (scaled - scaled.mean(0)) / _scale(scaled.mean(0))
        squares, axes = _principal(centred, count)
        scores = centred @ axes.T * np.sqrt(len(rows) / (squares + 1e-9 * squares[0] + 1e-300))
        linear, leading = scores @ (values @ scores) / len(rows), scores[:, :BRIGHTNESS_COMPONENTS]
        noise = ((values - linear) ** 2).sum() / (len(rows) - count - 1) + 1e-12
        allowed = BRIGHTNESS_SD * (np.sqrt(squares[:BRIGHTNESS_COMPONENTS] / (squares[0] + 1e-300)) + 0.1)
        terms = np.column_stack([np.ones(len(rows)), scores, linear[:, None] * leading])
        ridge = np.diag(np.append(np.full(1 + len(axes), 1e-9), noise / allowed**2))
        bending = np.linalg.solve(terms.T @ terms + ridge, values @ terms)[1 + len(axes) :]
        brightness = brightness * np.clip(1 - leading @ bending, 0.2, 5)
    return np.asarray(brightness)


def _fit(rows: Floats, values: Floats, brightness: Floats | None) -> tuple[Fit, float, float]:
    """With the values' mean and standard deviation. A brightness of None is fitted."""
    centre, spread = float(values.mean()), float(values.std())
    standard = (values - centre) / (spread or 1)
    brightness = _fitted_brightness(rows, standard) if brightness is None else brightness
    scaled = rows / brightness[:, None]
    scaled *= rows.mean() / scaled.mean()
    mean, slope = scaled.mean(0), standard @ scaled / len(rows)
    residuals = (scaled - mean - np.outer(standard, slope)) / _scale(mean)
    squares, axes = _principal(residuals, min(MOST_COMPONENTS + 1, len(rows) - 2))
    return Fit(mean, slope, _scale(mean), axes, np.maximum(squares / (len(rows) - 2), LEAST_SCATTER**2)), centre, spread


def _folds(known: KnownValues) -> Ints:
    """(spectra,). Replicates stay together, and each fold spans the values."""
    first = np.unique(known.sample, return_index=True)[1]
    return np.asarray(np.argsort(np.argsort(known.values[first], kind="stable"))[known.sample] % FOLDS)


def validated(known: KnownValues, progress: Progress) -> Validated:
    """Every scaling and number of components is tried on held-out samples."""
    library, values, fold = known.library, known.values, _folds(known)
    rows, weights = library.rows_hz[:, library.usable], 1 / np.bincount(known.sample)[known.sample]
    bands = (library.rows_hz - shapes.baseline(library.rows_hz, library.edges_cm1))[:, library.usable].sum(1)
    scalings = [bands + 1e-3 * rows.sum(1), rows.sum(1), np.ones(len(rows)), None]
    most = min(MOST_COMPONENTS, len(rows) - np.bincount(fold).max() - 3, rows.shape[1] - 1)
    held_out, misfits = np.zeros((2, len(scalings), max(most, 0) + 1, len(rows)))
    for number in range(FOLDS):
        held = fold == number
        for place, brightness in enumerate(scalings):
            fit, centre, spread = _fit(rows[~held], values[~held], None if brightness is None else brightness[~held])
            standard, misfits[place][:, held], _ = fit.predictions(rows[held], max(most, 0))
            held_out[place][:, held] = centre + spread * standard
        progress((number + 1) / FOLDS)
    errors = np.sqrt(np.average((held_out - values) ** 2, axis=2, weights=weights))
    count, place = np.argwhere((errors <= AS_GOOD_WITHIN * np.nanmin(errors)).T)[0].tolist()
    fit, centre, spread = _fit(rows, values, scalings[place])
    explained = spread * float(np.sqrt(fit.predictions(rows[:1], count)[2][count]))
    chosen, scaling = (place, count), get_args(Scaling)[place]
    return Validated(
        fit, scaling, count, held_out[chosen], misfits[chosen], float(errors[chosen]), explained, centre, spread
    )
