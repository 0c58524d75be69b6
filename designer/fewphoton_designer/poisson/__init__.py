"""Photon-counting design and inference: library, model, design, measurement, result."""

from fewphoton_designer.poisson.design import Design, Reduced
from fewphoton_designer.poisson.designing import adopt_masks, check_goal, check_masks, design_masks
from fewphoton_designer.poisson.inference import infer
from fewphoton_designer.poisson.instrument import Channels, Detector, Exposures, Timing
from fewphoton_designer.poisson.learning import learn_model
from fewphoton_designer.poisson.library import Spectrum, check_library, rebin
from fewphoton_designer.poisson.measurement import Measurement
from fewphoton_designer.poisson.model import Model
from fewphoton_designer.poisson.options import Allowance, Criteria, DesignGoal, Method, Mode, ModelOptions, Task
from fewphoton_designer.poisson.quick import classify
from fewphoton_designer.poisson.report import CrossValidation, LibraryReport, LookAlike, Suspect, report_library
from fewphoton_designer.poisson.results import Reason, Result, Verdict
from fewphoton_designer.poisson.scoring import ConfusedPair, Score, accuracy_curve, score_masks

__all__ = [
    "Allowance",
    "Channels",
    "ConfusedPair",
    "Criteria",
    "CrossValidation",
    "Design",
    "DesignGoal",
    "Detector",
    "Exposures",
    "LibraryReport",
    "LookAlike",
    "Measurement",
    "Method",
    "Mode",
    "Model",
    "ModelOptions",
    "Reason",
    "Reduced",
    "Result",
    "Score",
    "Spectrum",
    "Suspect",
    "Task",
    "Timing",
    "Verdict",
    "accuracy_curve",
    "adopt_masks",
    "check_goal",
    "check_library",
    "check_masks",
    "classify",
    "design_masks",
    "infer",
    "learn_model",
    "rebin",
    "report_library",
    "score_masks",
]
