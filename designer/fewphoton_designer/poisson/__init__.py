"""Photon-counting design and inference: library, model, design, measurement, result."""

from fewphoton_designer.poisson.axis import Channels, rebin
from fewphoton_designer.poisson.design.plan import ConfusedPair, Design, Reduced, Score
from fewphoton_designer.poisson.design.trials import accuracy_curve, random_accuracy_curve
from fewphoton_designer.poisson.inference.closed_form import classify
from fewphoton_designer.poisson.inference.results import Component, Reason, Result, Verdict
from fewphoton_designer.poisson.library.spectrum import Spectrum
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Allowance, Criteria, DesignGoal, Method, Mode, ModelOptions, Task
from fewphoton_designer.poisson.questions.identify.finding import Outcome
from fewphoton_designer.poisson.questions.identify.judging import Identity
from fewphoton_designer.poisson.questions.measuring import Measurement, TypicalRun, check_criteria, infer, typical_run
from fewphoton_designer.poisson.questions.predict.judging import Prediction
from fewphoton_designer.poisson.questions.preparing import (
    adopt_masks,
    check_goal,
    check_library,
    check_masks,
    design_masks,
    learn_model,
    score_masks,
)
from fewphoton_designer.poisson.questions.quantify.judging import Composition
from fewphoton_designer.poisson.questions.registry import question_of
from fewphoton_designer.poisson.questions.report import (
    CrossValidation,
    LibraryReport,
    LookAlike,
    Suspect,
    report_library,
)
from fewphoton_designer.poisson.timing import Exposures, Timing

__all__ = [
    "Allowance",
    "Channels",
    "Component",
    "Composition",
    "ConfusedPair",
    "Criteria",
    "CrossValidation",
    "Design",
    "DesignGoal",
    "Detector",
    "Exposures",
    "Identity",
    "LibraryReport",
    "LookAlike",
    "Measurement",
    "Method",
    "Mode",
    "Model",
    "ModelOptions",
    "Outcome",
    "Prediction",
    "Reason",
    "Reduced",
    "Result",
    "Score",
    "Spectrum",
    "Suspect",
    "Task",
    "Timing",
    "TypicalRun",
    "Verdict",
    "accuracy_curve",
    "adopt_masks",
    "check_criteria",
    "check_goal",
    "check_library",
    "check_masks",
    "classify",
    "design_masks",
    "infer",
    "learn_model",
    "question_of",
    "random_accuracy_curve",
    "rebin",
    "report_library",
    "score_masks",
    "typical_run",
]
