"""How this instrument sees a library from another spectrometer: a smooth throughput, and a wider line."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import least_squares

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.axis import centres, moved, rebin
from fewphoton_designer.poisson.library.spectrum import Spectrum

THROUGHPUT_LOG_SD = np.array([30, 2, 0.7, 0.3, 0.15, 0.08])  # of its Legendre terms, so that it is smooth between bands
SHAPE_ERROR = 0.02
FLOOR = 0.001  # relative to the tallest band
BACKGROUND_DEGREE = 2
LEAST_EXPLAINED = 0.9
LARGEST_SHIFT_CHANNELS, LARGEST_SHIFT_CM1 = 0.5, 4.0  # whichever is wider


@dataclass(frozen=True, eq=False)
class ResponseFit:
    throughput: Floats  # as `Channels` takes it; it turns the library's units into photons a second
    blur_channels: float
    shift_cm1: float  # of the scans' bands from the library's
    explained: Floats  # for each scan, the share of its variance about a smooth background
    brightness: Floats  # for each scan; their geometric mean is 1


def fit_response(
    imported: Sequence[Spectrum], scans: Sequence[Spectrum], edges_cm1: Floats, usable: Bools
) -> ResponseFit:
    """`scans` lie on the channels' centres and have their `sd`. `imported` has one or more spectra of each label.

    Each scan may have its own brightness and smooth background. Raises `InputError` if one does not match.
    """
    width_cm1, position = float(np.diff(edges_cm1).mean()), np.linspace(-1, 1, len(usable))
    pairs = [_Pair(scan, [s for s in imported if s.label == scan.label], edges_cm1, usable) for scan in scans]
    terms = legendre.legvander(position, len(THROUGHPUT_LOG_SD) - 1) * THROUGHPUT_LOG_SD
    scale = np.exp(np.mean([np.log(pair.scale) for pair in pairs]))
    start = np.concatenate([[np.sqrt(10 / width_cm1), 0], np.zeros(len(pairs) + terms.shape[1])])

    def parts(x: Floats) -> tuple[float, float, Floats, Floats]:
        gain, smooth = np.split(x[2:], [len(pairs)])
        return float(x[0] ** 2), float(x[1] * width_cm1), np.exp(gain - gain.mean()), scale * np.exp(terms @ smooth)

    def misfits_hz(x: Floats) -> list[Floats]:
        blur, shift_cm1, brightness, throughput = parts(x)
        return [pair.misfit_hz(b * throughput, blur, shift_cm1) for pair, b in zip(pairs, brightness, strict=True)]

    def residuals(x: Floats) -> Floats:
        weighted = [misfit * pair.weight for misfit, pair in zip(misfits_hz(x), pairs, strict=True)]
        return np.concatenate([*weighted, x[1:2] / 3, x[2:]])

    reach = np.concatenate([[np.sqrt(len(usable) / 10), 0.06 * len(usable)], np.full(len(start) - 2, 10)])
    solved = least_squares(residuals, start.clip(max=reach), bounds=(-reach, reach), x_scale="jac", max_nfev=60).x
    blur, shift_cm1, brightness, throughput = parts(solved)
    explained = np.array([pair.explained(misfit) for pair, misfit in zip(pairs, misfits_hz(solved), strict=True)])
    if not explained.min() >= LEAST_EXPLAINED:
        raise InputError(
            f"The library's {scans[int(explained.argmin())].label} explains only {max(explained.min(), 0):.0%} of its "
            "scan. Check what was scanned, and calibrate the axis first."
        )
    if abs(shift_cm1) > max(LARGEST_SHIFT_CHANNELS * width_cm1, LARGEST_SHIFT_CM1):
        raise InputError(
            f"The scans' bands lie {abs(shift_cm1):.0f} cm-1 from the library's. "
            "Calibrate the axis first. If that is done, the library's own axis is off."
        )
    return ResponseFit(throughput, blur, shift_cm1, explained, brightness)


class _Pair:
    """One substance on both spectrometers."""

    def __init__(self, scan: Spectrum, imported: Sequence[Spectrum], edges_cm1: Floats, usable: Bools) -> None:
        self._imported, self._edges_cm1 = imported, edges_cm1
        for spectrum in (scan, *imported):
            low_cm1, high_cm1 = spectrum.shift_cm1[[0, -1]]
            usable = usable & (centres(edges_cm1) >= low_cm1 - 1e-6) & (centres(edges_cm1) <= high_cm1 + 1e-6)
        usable = usable & np.roll(usable, 1) & np.roll(usable, -1)
        usable[[0, -1]] = False  # the line shape brings light into the ends from beyond them
        self._scan_hz, library = rebin(scan.shift_cm1, scan.intensity, edges_cm1), self._binned(0)
        sd_hz = 0 * library if scan.sd is None else rebin(scan.shift_cm1, scan.sd, edges_cm1)
        if usable.sum() < 10 or not library[usable].std() > 0:
            raise InputError(f"The library's {scan.label} has no bands in the instrument's range. Choose another.")
        if not self._scan_hz[usable].std() > 3 * np.median(sd_hz[usable]):
            raise InputError(f"The scan of {scan.label} is mostly noise. Check the laser and the focus.")
        self.scale = float(self._scan_hz[usable].std() / library[usable].std())
        floor_hz = FLOOR * self._scan_hz[usable].max()
        self.weight = usable / np.sqrt(sd_hz**2 + (SHAPE_ERROR * self._scan_hz) ** 2 + floor_hz**2)
        self._background = legendre.legvander(np.linspace(-1, 1, len(usable)), BACKGROUND_DEGREE)
        self._to_background = np.linalg.pinv(self._background * self.weight[:, None]) * self.weight

    def misfit_hz(self, throughput: Floats, blur_channels: float, shift_cm1: float) -> Floats:
        seen_hz = gaussian_filter1d(self._binned(shift_cm1), max(blur_channels, 1e-3)) * throughput
        return self._without_background(self._scan_hz - seen_hz)

    def explained(self, misfit_hz: Floats) -> float:
        used = self.weight > 0
        return float(1 - misfit_hz[used].var() / self._without_background(self._scan_hz)[used].var())

    def _without_background(self, values_hz: Floats) -> Floats:
        return np.asarray(values_hz - self._background @ (self._to_background @ values_hz))

    def _binned(self, shift_cm1: float) -> Floats:
        rows = [
            rebin(each.shift_cm1, moved(each.shift_cm1, each.intensity, shift_cm1), self._edges_cm1)
            for each in self._imported
        ]
        return np.asarray(np.mean(rows, axis=0))
