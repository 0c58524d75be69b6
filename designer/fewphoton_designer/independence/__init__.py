"""Entropy from samples, independent subspace analysis, and the audit of a model against real counts."""

from fewphoton_designer.independence.assessment import amari_index, hinton_svg
from fewphoton_designer.independence.audit import Audit, audit_counts
from fewphoton_designer.independence.ensemble import ProjectionEnsemble
from fewphoton_designer.independence.estimators import (
    divergence,
    kcca_dependence,
    label_information,
    mutual_information,
    neighbour_entropy,
    spacing_entropy,
)
from fewphoton_designer.independence.grouping import cross_entropy_search, greedy_swaps, normalised_cut
from fewphoton_designer.independence.sources import all_k_independent, geometric, spherical
from fewphoton_designer.independence.subspaces import Separation, entropy_cost, fast_ica, group_components, separate

__all__ = [
    "Audit",
    "ProjectionEnsemble",
    "Separation",
    "all_k_independent",
    "amari_index",
    "audit_counts",
    "cross_entropy_search",
    "divergence",
    "entropy_cost",
    "fast_ica",
    "geometric",
    "greedy_swaps",
    "group_components",
    "hinton_svg",
    "kcca_dependence",
    "label_information",
    "mutual_information",
    "neighbour_entropy",
    "normalised_cut",
    "separate",
    "spacing_entropy",
    "spherical",
]
