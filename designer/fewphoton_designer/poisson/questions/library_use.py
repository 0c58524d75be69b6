"""What a model takes from a library: the range that it uses, and the backgrounds that it sets aside."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewphoton_designer.arrays import Bools
from fewphoton_designer.poisson.design.checking import WIDE_SHARE, typical_check_photons
from fewphoton_designer.poisson.library.binning import Library
from fewphoton_designer.poisson.library.coverage import by_owner
from fewphoton_designer.poisson.library.spectrum import Spectrum
from fewphoton_designer.poisson.model.learning import Tolerances, kept_continuum, model_of
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.options import ModelOptions

LEAST_GAP = 0.03  # of the usable channels; files from one spectrometer differ by less at their ends


@dataclass(frozen=True)
class Reach:
    """The range of one spectrum."""

    index: int  # among the spectra as given
    chemical: str
    range_cm1: tuple[float, float]


@dataclass(frozen=True)
class SetAside:
    """Shares of the light in a chemical's library spectra."""

    chemical: str
    smooth: float  # an offset and fluorescence
    wing: float


@dataclass(frozen=True)
class CalibrationSaving:
    """Predicted photons from a typical sample until it is checked, if the library's spectrometer differs from this."""

    photons: float
    calibrated_photons: float


def used_range_cm1(library: Library) -> tuple[float, float]:
    first, last = np.flatnonzero(library.usable)[[0, -1]]
    return float(library.edges_cm1[first]), float(library.edges_cm1[last + 1])


def _reach(spectra: Sequence[Spectrum], library: Library, row: int) -> Reach:
    spectrum = spectra[index := int(library.source[row])]
    return Reach(index, spectrum.label, (float(spectrum.shift_cm1[0]), float(spectrum.shift_cm1[-1])))


def limiting(spectra: Sequence[Spectrum], library: Library, is_open: Bools) -> tuple[Reach, ...]:
    """For each end of the range that falls short of the instrument's open channels, a spectrum that stops there."""
    channels, rows = np.flatnonzero(is_open), []
    first, last = np.flatnonzero(library.usable[channels])[[0, -1]]
    has_data = by_owner(library.covered, library.owner)[library.owner]
    for end, beyond in [(first, first - 1), (last, last + 1)]:
        if 0 <= beyond < len(channels):
            stops = np.flatnonzero(library.covered[:, channels[end]] & ~has_data[:, channels[beyond]])
            rows.append(int(stops[library.owner[stops].argmax()]))  # a blank's, if one stops there
    return tuple(_reach(spectra, library, row) for row in dict.fromkeys(rows))


def short(spectra: Sequence[Spectrum], library: Library) -> Iterator[Reach]:
    """The spectra that lack part of the range that is used."""
    gaps = (library.usable & ~library.covered).sum(1)
    return (_reach(spectra, library, row) for row in np.flatnonzero(gaps > LEAST_GAP * library.usable.sum()).tolist())


def set_aside(library: Library, tolerances: Tolerances) -> Iterator[SetAside]:
    parts = (library.smooth_hz, library.wing_hz, library.bands_hz)
    smooth, wing, bands = (np.maximum(library.means(each).sum(1), 0) for each in parts)
    total, smooth = smooth + wing + bands + 1e-300, smooth * ~kept_continuum(library, tolerances)
    for index, name in enumerate(library.chemicals):
        yield SetAside(name, float(smooth[index] / total[index]), float(wing[index] / total[index]))


def calibration_saving(
    library: Library, model: Model, options: ModelOptions, tolerances: Tolerances
) -> CalibrationSaving | None:
    """None unless the model allows for another spectrometer, and that, not the replicates' scatter, is what costs."""
    imported = library.imported[library.owner < len(library.chemicals)].any()
    if "drift" not in options.allow_for or library.calibrated or model.scatter_log_sd or not imported:
        return None
    calibrated = model_of(replace(library, calibrated=True), options, tolerances)
    after = typical_check_photons(calibrated, WIDE_SHARE)
    return CalibrationSaving(max(typical_check_photons(model, 1.0), after), after)
