"""Measurement design under Gaussian noise. The scikit-learn transformer is in the `transformer` module."""

from fewphoton_designer.gaussian.channel import Channel, Information
from fewphoton_designer.gaussian.climb import Constraint, full_energy
from fewphoton_designer.gaussian.design import Projection, design_from_samples, design_projection
from fewphoton_designer.gaussian.mixture import ClassMixture, fit_mixture
from fewphoton_designer.gaussian.rivals import ida, lda, pca, renyi
from fewphoton_designer.gaussian.theorems import WaterLevels, jointly_gaussian_projection, water_filling, water_levels

__all__ = [
    "Channel",
    "ClassMixture",
    "Constraint",
    "Information",
    "Projection",
    "WaterLevels",
    "design_from_samples",
    "design_projection",
    "fit_mixture",
    "full_energy",
    "ida",
    "jointly_gaussian_projection",
    "lda",
    "pca",
    "renyi",
    "water_filling",
    "water_levels",
]
