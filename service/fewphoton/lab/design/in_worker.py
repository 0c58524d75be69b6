"""What worker processes run for models and studies. Nothing here touches the database or the instrument."""

from collections.abc import Sequence

import numpy as np

from fewphoton_designer import poisson
from fewphoton_designer.arrays import Bools, Floats, Progress
from fewphoton_designer.poisson import Channels, Detector, Model, ModelOptions, Spectrum


def learn(
    spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions, progress: Progress
) -> tuple[Model, poisson.LibraryReport]:
    model = poisson.learn_model(spectra, channels, options, lambda share: progress(share / 2))
    return model, poisson.report_library(spectra, channels, options, lambda share: progress((1 + share) / 2))


def curve(model: Model, detector: Detector, masks: Bools, dwell_s: Floats) -> list[dict[str, float]]:
    """Accuracy from a thousandth of the plan's exposure to a hundred times it."""
    exposures_s = dwell_s.sum() * np.geomspace(0.001, 100, 21)
    random = poisson.random_accuracy_curve(model, detector, len(masks), exposures_s)
    designed = poisson.accuracy_curve(model, detector, masks, dwell_s, exposures_s)
    return [
        {"exposure_s": float(exposure_s), "accuracy": float(ours), "random_accuracy": float(theirs)}
        for exposure_s, ours, theirs in zip(exposures_s, designed, random, strict=True)
    ]
