"""What an instrument's own measurements say about it: background, axis and response."""

from fewphoton_designer.calibration.axis import AxisFit, Band, fit_axis
from fewphoton_designer.calibration.background import Estimate, Levels, levels
from fewphoton_designer.calibration.response import ResponseFit, fit_response
from fewphoton_designer.calibration.standards import STANDARDS, synthetic_spectrum

__all__ = [
    "STANDARDS",
    "AxisFit",
    "Band",
    "Estimate",
    "Levels",
    "ResponseFit",
    "fit_axis",
    "fit_response",
    "levels",
    "synthetic_spectrum",
]
