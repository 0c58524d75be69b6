"""Whether a spectrum is something other than Raman, by what its file says of it and by its points."""

import re
from collections.abc import Sequence

import numpy as np

from fewphoton.formats.axes import MANY_POINTS, unevenness
from fewphoton.formats.spectra import Floats

# Absorbance and emission are not among them, since Raman software writes both for its intensities.
_OTHERS = {
    "an interferogram": "interferogram",
    "an infrared spectrum": r"infra-?red|\b(?:ft-?)?n?ir\b|\batr\b",
    "a transmittance spectrum": r"transmi|% ?t\b|\bt ?[(\[]?%",
    "a reflectance spectrum": r"reflect|kubelka|1/r\b|% ?r\b",
    "a mass spectrum": r"\bmass\b|m/z",
    "an NMR spectrum": r"\bnmr\b",
    "a UV or visible spectrum": r"\buv\b",
    "an X-ray measurement": r"x-?ray|\bxr[df]\b",
    "a fluorescence spectrum": "fluorescence|luminescence",
    "a chromatogram": "chromatogra",
}
_FINEST_PEAKS_CM1 = 8.0  # on a finer axis, uneven steps are only rounding


def other_technique(says: Sequence[str]) -> str:
    """Empty if these statements name none, or if one of them says Raman."""
    words = " ; ".join(says).lower()
    return "" if "raman" in words else next((kind for kind, mark in _OTHERS.items() if re.search(mark, words)), "")


def peak_list(shift_cm1: Floats) -> str:
    """Empty if the points are those of a spectrum, which a spectrometer spaces evenly."""
    is_list = unevenness(shift_cm1) > (0.03 if len(shift_cm1) < MANY_POINTS else 0.25)
    is_coarse = np.median(np.abs(np.diff(shift_cm1))) > _FINEST_PEAKS_CM1
    return f"a list of {len(shift_cm1)} peaks" if is_list and is_coarse else ""
