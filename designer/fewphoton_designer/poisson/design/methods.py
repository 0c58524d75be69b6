"""The methods of choosing masks that serve for comparison, whatever the question."""

from collections.abc import Callable

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.design import baselines, search
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.options import Method
from fewphoton_designer.poisson.scans import usable_bands

COMPARISON_MASKS = 10  # for the methods that cannot choose


def _equal(masks: Bools) -> tuple[Bools, Floats]:
    return masks, np.ones(len(masks))


def _count(problem: DesignProblem, unknowns: int) -> int:
    return problem.most_masks if problem.goal.n_masks else min(problem.most_masks, max(COMPARISON_MASKS, 2 * unknowns))


def _paper(problem: DesignProblem, unknowns: int) -> tuple[Bools, Floats]:
    aim = search.aim_for(problem, search.PAPER_STEPS)
    return _equal(search.paper_recipe(aim, _count(problem, unknowns), problem.goal.step_size))


COMPARISONS: dict[Method, Callable[[DesignProblem, int], tuple[Bools, Floats]]] = {
    "paper": _paper,
    "ob": lambda problem, _: baselines.optimised_binary_filters(problem.model, problem.detector, problem.stage(0, 0.5)),
    "random": lambda problem, unknowns: _equal(
        baselines.random_masks(problem.model, _count(problem, unknowns), problem.rng)
    ),
    "raster": lambda problem, _: _equal(usable_bands(problem.model.usable, problem.most_masks, "raster")),
    "hadamard": lambda problem, _: _equal(usable_bands(problem.model.usable, problem.most_masks, "hadamard")),
}
"""Each gives masks and their shares of the exposure, given the number of amounts that the question estimates."""
