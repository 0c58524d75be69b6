"""Chemical maps: passes over pixels, evidence shared among neighbours, and regions checked for strangers.

A question's `mapper` does the work: `names` to identify, `amounts` to quantify, and `values` to predict.
"""

from fewphoton_designer.poisson.imaging.grid import Grid
from fewphoton_designer.poisson.imaging.mapper import Mapper, MapProblem
from fewphoton_designer.poisson.imaging.passes import Budget, Clock, Order, Pass, Scanner
from fewphoton_designer.poisson.imaging.pixels import STATES, Particles, Pixels, particles_of
from fewphoton_designer.poisson.imaging.survey import Forecast, Spent, Survey, forecast

__all__ = [
    "STATES",
    "Budget",
    "Clock",
    "Forecast",
    "Grid",
    "MapProblem",
    "Mapper",
    "Order",
    "Particles",
    "Pass",
    "Pixels",
    "Scanner",
    "Spent",
    "Survey",
    "forecast",
    "particles_of",
]
