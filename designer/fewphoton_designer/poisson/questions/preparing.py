"""From spectra to a model, and from a model to a design."""

from collections.abc import Sequence

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Progress, no_progress
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.axis import Channels
from fewphoton_designer.poisson.design.plan import Design, Score
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.inference.counts import check_plan
from fewphoton_designer.poisson.library.spectrum import Spectrum
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import DesignGoal, ModelOptions
from fewphoton_designer.poisson.questions.registry import question_of
from fewphoton_designer.poisson.timing import Exposures, Timing


def check_library(spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions) -> None:
    """Raise `InputError` if these spectra cannot make a model."""
    question_of(options.task).check_library(spectra, channels, options)


def learn_model(
    spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions, progress: Progress = no_progress
) -> Model:
    """The prior over samples' spectra, in photons a second on each of these channels."""
    check_library(spectra, channels, options)
    return question_of(options.task).learn(spectra, channels, options, progress)


def check_goal(model: Model, timing: Timing, goal: DesignGoal) -> None:
    """Raise `InputError` if no design could follow this goal."""
    if goal.longest_s < timing.min_dwell_s:
        raise InputError(f"The exposure must be at least the instrument's shortest dwell, {timing.min_dwell_s:g} s.")
    if goal.n_masks is not None and not 1 <= goal.n_masks <= timing.mask_capacity:
        raise InputError(f"n_masks must be from 1 to {timing.mask_capacity}, which is what the mirrors hold.")
    chemicals, most_masks = len(model.chemicals), DesignProblem(model, Detector(), timing, goal).most_masks
    if goal.method == "ob" and chemicals > min(most_masks, model.usable.sum()):
        raise InputError(
            f"Optimised binary filters take a mask and a channel for each of the {chemicals} chemicals. "
            "Allow that many masks and the time to show them, or use another method."
        )
    question_of(model.task).completed(goal)


def design_masks(
    model: Model, detector: Detector, timing: Timing, goal: DesignGoal, progress: Progress = no_progress
) -> Design:
    """Binary masks for the model's question, with dwell times in seconds that this timing can play.

    The design's `masks`, (masks, channels), and `dwell_s`, (masks,), are the fixed plan, and its `bank` is what
    adaptive runs choose from. A goal that is out of reach gives the nearest design, with `target_met` false. The
    same arguments give the same design.
    """
    check_goal(model, timing, goal)
    return question_of(model.task).design(DesignProblem(model, detector, timing, goal, progress))


def check_masks(model: Model, timing: Timing, masks: Bools, dwell_s: Floats) -> None:
    """Raise `InputError` if the caller's own masks cannot be a design."""
    check_plan(model, masks, Exposures(np.arange(len(masks)), dwell_s))
    if len(masks) > timing.mask_capacity:
        raise InputError(f"The mirrors hold {timing.mask_capacity} masks, not {len(masks)}. Send fewer.")
    if dwell_s.min() < timing.min_dwell_s * (1 - 1e-9):
        raise InputError(f"dwell_s[{dwell_s.argmin()}] is under the shortest dwell, {timing.min_dwell_s:g} s.")
    if blind := np.flatnonzero(masks.any(axis=0) & ~model.usable).tolist():
        raise InputError(f"The masks open channels that the model does not cover, such as {blind[:5]}. Close them.")


def adopt_masks(
    model: Model, detector: Detector, timing: Timing, masks: Bools, dwell_s: Floats, goal: DesignGoal = DesignGoal()
) -> Design:
    """A design whose fixed plan is the caller's own: (masks, channels), and (masks,) of seconds."""
    check_masks(model, timing, masks, dwell_s)
    question_of(model.task).completed(goal)
    return question_of(model.task).adopt(DesignProblem(model, detector, timing, goal), masks, dwell_s)


def score_masks(
    model: Model, detector: Detector, masks: Bools, dwell_s: Floats, seed: int = 0, truth: Model | None = None
) -> Score:
    """How (masks, channels), shown for (masks,) of seconds, do on samples freshly drawn from the model.

    With `truth`, samples come from that model. Its chemicals that `model` lacks count as errors.
    """
    check_plan(model, masks, Exposures(np.arange(len(masks)), dwell_s))
    return question_of(model.task).score(model, detector, masks, dwell_s, seed, truth or model)
