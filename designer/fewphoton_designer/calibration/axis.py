"""Channel to Raman shift, from a scan of a standard.

No peak is picked. All of the standard's lines are fitted to the scan at once, each with its own height and width,
under one cubic correction of the axis. Lines that merge therefore pull the axis no way, and a scan that the lines
cannot explain is of something else.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial import legendre
from scipy.ndimage import gaussian_filter1d, grey_opening
from scipy.optimize import OptimizeResult, least_squares
from scipy.special import ndtr

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.calibration.standards import MINOR_BANDS, STANDARDS, lorentzian_below
from fewphoton_designer.errors import InputError

REACH = 0.06  # the search's largest offset, stretch and bow, as shares of the range
AXIS_SD = np.array([0.05, 0.05, 0.02, 0.001])  # of the correction's terms, likewise
STARTS = 3
BASELINE_DEGREE = 5
SHAPE_ERROR = 0.05  # no band has quite the fitted shape
FLOOR = 0.004  # and there are weak bands that no table lists, relative to the tallest
AREA_LOG_SD = 0.35  # of a line against the table, beside a smooth throughput
MINOR_AREA_LOG_SD = 1.0
MINOR_SHIFT_SD_CM1 = 6.0
WIDTH_LOG_SD = 0.3
LEAST_BANDS = 4
LEAST_SPAN = 0.45  # of the range, from the first band to the last
LEAST_EXPLAINED = 0.97
LARGEST_AREA_FACTOR = 3.0
LARGEST_SD_CHANNELS, LARGEST_SD_CM1 = 0.5, 3.0  # between the bands, whichever is wider


@dataclass(frozen=True)
class Band:
    """A line, or several that merge."""

    tabulated_cm1: float
    found_cm1: float  # on the axis that was given
    residual_cm1: float  # on the fitted axis


@dataclass(frozen=True, eq=False)
class AxisFit:
    edges_cm1: Floats
    shift_channels: float  # the given axis's largest error between the outermost bands; positive if it read too high
    sd_channels: float  # the largest, over the whole range
    band_rate_hz: float
    bands: tuple[Band, ...]
    fitted_hz: Floats


def fit_axis(standard: str, edges_cm1: Floats, spectrum_hz: Floats, sd_hz: Floats, usable: Bools) -> AxisFit:
    """Raises `InputError` if the scan is not of the standard, or cannot fix the axis."""
    peaks_hz = _above_baseline(spectrum_hz, edges_cm1, usable)
    if not peaks_hz.max() > 10 * np.median(sd_hz[usable]):
        raise InputError(f"The scan shows no bands. Switch the laser on, put {standard} in, and check the focus.")
    noise_hz = np.sqrt(sd_hz**2 + (SHAPE_ERROR * peaks_hz) ** 2 + (FLOOR * peaks_hz.max()) ** 2)
    fits = [
        _Lines(standard, edges_cm1, spectrum_hz, usable / noise_hz, start, peaks_hz.sum())
        for start in _starts(STANDARDS[standard], edges_cm1, peaks_hz)
    ]
    lines, best = min(((each, each.solve()) for each in fits), key=lambda pair: pair[1].cost)
    fitted_edges, profiles_hz = lines.edges(best.x), lines.profiles_hz(best.x)
    misfit_hz = lines.misfit_hz(profiles_hz.sum(1))
    bands = lines.bands(best.x)
    # The weights even out strong and weak bands, so that one tall line cannot vouch for the rest.
    weight = (usable / noise_hz) ** 2
    explained = 1 - weight @ (misfit_hz**2 - sd_hz**2) / (weight @ peaks_hz**2)
    doubts = {
        f"only {len(bands)} of its bands are found, and {LEAST_BANDS} are needed": len(bands) < LEAST_BANDS,
        f"its bands explain only {max(explained, 0):.0%} of the scan": not explained >= LEAST_EXPLAINED,
        "its bands have the wrong heights": lines.worst_area_factor(best.x) > LARGEST_AREA_FACTOR,
        "its bands are out of order": np.diff(fitted_edges).min() <= 0,
    }
    if doubt := next((words for words, holds in doubts.items() if holds), ""):
        raise InputError(
            f"The scan does not look like {standard}: {doubt}. Check the sample, and that direction and axis_cm1 "
            f"under [geometry] are right to within {REACH * np.ptp(edges_cm1):.0f} cm-1."
        )
    width_cm1 = float(np.diff(fitted_edges).mean())
    among = np.linspace(bands[0].tabulated_cm1, bands[-1].tabulated_cm1)
    sd_cm1 = lines.axis_sd_cm1(best)
    vague = np.interp(among, fitted_edges, sd_cm1).max() > max(LARGEST_SD_CHANNELS * width_cm1, LARGEST_SD_CM1)
    if vague or np.ptp(among) < LEAST_SPAN * np.ptp(fitted_edges):
        raise InputError(
            f"The bands of {standard} fix the axis only to {sd_cm1.max():.0f} cm-1. "
            "Scan to a finer precision, or use a standard whose bands reach both ends of the range."
        )
    errors = (np.interp(among, fitted_edges, edges_cm1) - among) / width_cm1
    return AxisFit(
        edges_cm1=fitted_edges,
        shift_channels=float(max(errors, key=abs)),
        sd_channels=float(sd_cm1.max() / width_cm1),
        band_rate_hz=float(profiles_hz[usable].sum()),
        bands=bands,
        fitted_hz=spectrum_hz - misfit_hz,
    )


def _position(shift_cm1: Floats, edges_cm1: Floats) -> Floats:
    """From -1 to 1 across the range."""
    return np.asarray(2 * (shift_cm1 - edges_cm1[0]) / np.ptp(edges_cm1) - 1)


def _above_baseline(spectrum_hz: Floats, edges_cm1: Floats, usable: Bools) -> Floats:
    index = np.arange(len(usable))
    filled_hz = np.interp(index, index[usable], spectrum_hz[usable])
    window = max(int(250 / np.diff(edges_cm1).mean()), 3)  # wider than any cluster of bands
    baseline_hz = grey_opening(gaussian_filter1d(filled_hz, 1.0), window, mode="nearest")
    return np.asarray(np.maximum(filled_hz - baseline_hz, 0) * usable)


def _starts(table: Floats, edges_cm1: Floats, peaks_hz: Floats) -> list[Floats]:
    """The few distinct corrections that best put the lines on peaks."""
    span_cm1, (shift_cm1, height, _) = float(np.ptp(edges_cm1)), table.T
    steps = np.linspace(-REACH, REACH, 41) * span_cm1
    terms = np.array(list(product(steps, repeat=3)))
    places_cm1 = shift_cm1 - terms @ legendre.legvander(_position(shift_cm1, edges_cm1).clip(-1, 1), 2).T
    smooth_hz = gaussian_filter1d(peaks_hz, (steps[1] - steps[0]) / 2 / np.diff(edges_cm1).mean())
    met = np.interp(places_cm1, (edges_cm1[1:] + edges_cm1[:-1]) / 2, np.sqrt(smooth_hz), left=0, right=0)
    score, starts = met @ height**0.25, []
    for _ in range(STARTS):
        best = places_cm1[score.argmax()]
        inside = abs(_position(best, edges_cm1)) < 1.1
        basis = legendre.legvander(_position(best[inside], edges_cm1), 2)
        starts.append(np.append(np.linalg.lstsq(basis, (shift_cm1 - best)[inside])[0], 0))
        score[abs(places_cm1 - best).max(1) < 0.015 * span_cm1] = -1
    return starts


class _Lines:
    """The parameters are the correction's four terms, the throughput's three, the instrument's line width, and
    each line's departures in area and width from the table, then each minor band's in shift.
    All are in units of their prior spread."""

    def __init__(
        self, standard: str, edges_cm1: Floats, spectrum_hz: Floats, weight: Floats, start_cm1: Floats, rate_hz: float
    ) -> None:
        table, self._tabulated = np.vstack([STANDARDS[standard], MINOR_BANDS[standard]]), len(STANDARDS[standard])
        self._shift_cm1, height, self._width_cm1 = table.T
        self._area_log_sd = np.where(np.arange(len(table)) < self._tabulated, AREA_LOG_SD, MINOR_AREA_LOG_SD)
        self._area_hz = rate_hz * height * self._width_cm1 / (height @ self._width_cm1)
        self._edges_cm1, self._spectrum_hz, self._weight = edges_cm1, spectrum_hz, weight
        self._correction_cm1 = legendre.legvander(_position(edges_cm1, edges_cm1), 3) * AXIS_SD * np.ptp(edges_cm1)
        self._trend = legendre.legvander(_position(self._shift_cm1, edges_cm1).clip(-1, 1), 2) * [3, 1.5, 0.5]
        self._baseline = legendre.legvander(np.linspace(-1, 1, len(weight)), BASELINE_DEGREE)
        self._baseline *= np.diff(edges_cm1)[:, None]
        self._to_baseline = np.linalg.pinv(self._baseline * weight[:, None]) * weight
        self._start = np.concatenate(
            [start_cm1 / AXIS_SD / np.ptp(edges_cm1), np.zeros(4 + 3 * len(table) - self._tabulated)]
        )

    def edges(self, x: Floats) -> Floats:
        return np.asarray(self._edges_cm1 + self._correction_cm1 @ x[:4])

    def profiles_hz(self, x: Floats, moved_cm1: Floats | float = 0.0) -> Floats:
        """(channels, lines): each a Voigt profile, in the usual approximation by a sum."""
        area, width, minor_shift = self._departures(x)
        shift_cm1 = self._shift_cm1 + moved_cm1 + MINOR_SHIFT_SD_CM1 * np.pad(minor_shift, (self._tabulated, 0))
        own_cm1, total_cm1 = self._width_cm1 * np.exp(WIDTH_LOG_SD * width), self._total_width_cm1(x)
        ratio = own_cm1 / total_cm1
        lorentzian = 1.36603 * ratio - 0.47719 * ratio**2 + 0.11116 * ratio**3
        distance = (self.edges(x)[:, None] - shift_cm1) / total_cm1
        below = lorentzian * lorentzian_below(distance) + (1 - lorentzian) * ndtr(2.3548 * distance)
        area_hz = self._area_hz * np.exp(self._trend @ x[4:7] + self._area_log_sd * area)
        return np.asarray(np.diff(below, axis=0) * area_hz)

    def misfit_hz(self, bands_hz: Floats) -> Floats:
        rest_hz = self._spectrum_hz - bands_hz
        return np.asarray(rest_hz - self._baseline @ (self._to_baseline @ rest_hz))

    def solve(self) -> OptimizeResult:
        def residuals(x: Floats) -> Floats:
            return np.concatenate([self.misfit_hz(self.profiles_hz(x).sum(1)) * self._weight, x])

        return least_squares(residuals, self._start, bounds=(-20, 20), x_scale="jac", ftol=1e-4, max_nfev=40)

    def axis_sd_cm1(self, solved: OptimizeResult) -> Floats:
        scatter = max(1, 2 * solved.cost / np.count_nonzero(self._weight))
        covariance = np.linalg.inv(solved.jac.T @ solved.jac)[:4, :4] * scatter
        return np.asarray(np.sqrt(np.sum(self._correction_cm1 @ covariance * self._correction_cm1, axis=1)))

    def worst_area_factor(self, x: Floats) -> float:
        """By which a line departs from the table. A minor band may be missing, but not take over."""
        logs = self._departures(x)[0] * self._area_log_sd
        return float(np.exp(max(logs.max(), -logs[: self._tabulated].min())))

    def bands(self, x: Floats) -> tuple[Band, ...]:
        """Those that stand out of the noise, each with where it lies if it is let move by itself."""
        profiles_hz, edges_cm1, width_cm1 = self.profiles_hz(x), self.edges(x), self._total_width_cm1(x)
        slopes = (self.profiles_hz(x, 0.5) - self.profiles_hz(x, -0.5)) * self._weight[:, None]
        misfit = self.misfit_hz(profiles_hz.sum(1)) * self._weight
        apart = np.diff(self._shift_cm1) > np.maximum(width_cm1[1:], 2 * np.diff(edges_cm1).mean())
        bands = []
        for group in np.split(np.arange(self._tabulated), np.flatnonzero(apart[: self._tabulated - 1]) + 1):
            shape_hz, slope = profiles_hz[:, group], slopes[:, group].sum(1)
            tabulated_cm1 = float(self._shift_cm1[group].mean())
            if edges_cm1[0] < tabulated_cm1 < edges_cm1[-1] and np.linalg.norm(shape_hz.sum(1) * self._weight) > 5:
                tabulated_cm1 = float(np.average(self._shift_cm1[group], weights=shape_hz.sum(0)))
                residual_cm1 = float(slope @ misfit / (slope @ slope))
                found_cm1 = float(np.interp(tabulated_cm1 + residual_cm1, edges_cm1, self._edges_cm1))
                bands.append(Band(tabulated_cm1, found_cm1, residual_cm1))
        return tuple(bands)

    def _departures(self, x: Floats) -> list[Floats]:
        return np.split(x[8:], [len(self._area_hz), 2 * len(self._area_hz)])

    def _total_width_cm1(self, x: Floats) -> Floats:
        own_cm1 = self._width_cm1 * np.exp(WIDTH_LOG_SD * self._departures(x)[1])
        return np.asarray(0.5346 * own_cm1 + np.sqrt(0.2166 * own_cm1**2 + (20 * np.exp(x[7])) ** 2))
