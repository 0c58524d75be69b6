"""Calibration samples: spectra with a known value of one property."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.axis import Channels
from fewphoton_designer.poisson.library.binning import Library, bin_library, checked_chemicals
from fewphoton_designer.poisson.library.coverage import LEAST_COVERED_SHARE, coverage, open_channels
from fewphoton_designer.poisson.library.spectrum import Spectrum
from fewphoton_designer.poisson.options import ModelOptions

FEWEST_SAMPLES = 10  # with fewer, cross-validation cannot be trusted to show the error
FEWEST_LEVELS = 3  # two cannot show that the spectrum follows the value in between
FEWEST_APART = 3  # samples off the commonest value, so that each can be held out
LARGEST_VALUE, LEAST_SPREAD = 1e30, 1e-30  # maps keep single precision


@dataclass(frozen=True, eq=False)
class KnownValues:
    library: Library  # its rows are whole, backgrounds and all, and each has an owner of its own
    values: Floats  # (spectra,)
    sample: Ints  # equal for replicates, which have one label and one value


def checked_sources(spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions) -> list[int]:
    """The indices of the spectra to learn from. Raises `InputError` if they cannot make a calibration."""
    if options.priors:
        raise InputError("priors are for chemicals. To leave samples out of a calibration, clear their values.")
    source = [index for index, one in enumerate(spectra) if one.value is not None and one.label not in options.blanks]
    kept, name = [spectra[index] for index in source], repr(options.property)
    values = np.array([value for _, value in {(one.label, one.value) for one in kept}], float)
    if not (abs(values) < LARGEST_VALUE).all():
        raise InputError(f"Each value of {name} must be a number within ±{LARGEST_VALUE:g}.")
    levels, sizes = np.unique(values, return_counts=True)
    if len(kept) > 1 and np.ptp(values) < max(LEAST_SPREAD, 1e-9 * abs(levels[0])):
        raise InputError(f"{name} is constant, at {levels[0]:g}. Add samples with other values.")
    if len(values) < FEWEST_SAMPLES:
        raise InputError(
            f"There are too few samples with a value of {name}: {len(values)}, and a calibration needs "
            f"{FEWEST_SAMPLES}. Spectra with the same label and value are replicates of one sample."
        )
    if len(levels) < FEWEST_LEVELS or len(values) - sizes.max() < FEWEST_APART:
        raise InputError(
            f"{name} has too few different values. A calibration needs {FEWEST_LEVELS}, and {FEWEST_APART} samples "
            "that are off the commonest. To tell two kinds of sample apart, label them and identify."
        )
    checked_chemicals(kept, channels, ModelOptions())
    covered = coverage(kept, np.zeros(len(kept), int), 1, channels)[0]
    if covered.all(0).sum() < max(2, LEAST_COVERED_SHARE * open_channels(channels).sum()):
        raise InputError("The calibration's spectra have too little of their range in common. Check their axes.")
    return source


def known_values(spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions) -> KnownValues:
    """On the channels that every spectrum covers, since a gap that was filled in would bend the calibration."""
    source = checked_sources(spectra, channels, options)
    kept, numbers = [spectra[index] for index in source], dict[tuple[str, float | None], int]()
    sample = [numbers.setdefault((one.label, one.value), len(numbers)) for one in kept]
    by_sample = [replace(one, label=str(number)) for one, number in zip(kept, sample, strict=True)]
    library = bin_library(by_sample, channels, ModelOptions(photon_rate_hz=options.photon_rate_hz, allow_for=()))
    usable = np.asarray(library.covered.all(0))
    library = replace(library, usable=usable, owner=np.arange(len(kept)), source=np.array(source))
    return KnownValues(library, np.array([one.value for one in kept], float), np.array(sample))
