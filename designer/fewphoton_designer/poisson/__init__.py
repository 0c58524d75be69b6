"""Photon-counting design and inference: library, model, design, measurement, result."""

from fewphoton_designer.poisson.axis import Channels, rebin
from fewphoton_designer.poisson.design.plan import Design, Reduced
from fewphoton_designer.poisson.design.scoring import ConfusedPair, Score, accuracy_curve, score_masks
from fewphoton_designer.poisson.inference.closed_form import classify
from fewphoton_designer.poisson.inference.results import Reason, Result, Verdict
from fewphoton_designer.poisson.inference.verdicts import infer
from fewphoton_designer.poisson.library.binning import Spectrum, check_library
from fewphoton_designer.poisson.model.learning import learn_model
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Allowance, Criteria, DesignGoal, Method, Mode, ModelOptions, Task
from fewphoton_designer.poisson.questions.designing import adopt_masks, check_goal, check_masks, design_masks
from fewphoton_designer.poisson.questions.report import (
    CrossValidation,
    LibraryReport,
    LookAlike,
    Suspect,
    report_library,
)
from fewphoton_designer.poisson.run.measurement import Measurement
from fewphoton_designer.poisson.timing import Exposures, Timing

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
