"""What every question's way of making a map provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.imaging.passes import Budget, Clock, Pass
from fewphoton_designer.poisson.imaging.pixels import Pixels
from fewphoton_designer.poisson.imaging.tally import Tally
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Criteria


@dataclass(frozen=True, eq=False)
class MapProblem:
    model: Model
    masks: Bools  # (masks, channels), which passes index
    detector: Detector
    clock: Clock
    criteria: Criteria


class Mapper(ABC):
    """Turns a map's counts into its pixels, and chooses its passes."""

    def __init__(self, problem: MapProblem) -> None:
        self.problem, self.grid = problem, problem.clock.grid
        self.tally = Tally(self.grid.size, problem.detector)

    @staticmethod
    @abstractmethod
    def masks_for(model: Model, design: Design, detector: Detector, most: int) -> Bools:
        """At most so many, for a new map to play."""

    def record(self, played: Pass, counts: Floats) -> None:
        """Raw counts of a pass, or of any part of one."""
        self.tally.add(played, counts)

    def update(self) -> None:  # noqa: B027
        """Take in the counts so far without waiting for the pass to end, so that a long one can be watched."""

    @abstractmethod
    def next_pass(self, design: Design, passes: int, left: Budget) -> Pass | None:
        """After so many passes, within what is left. None ends the map."""

    @abstractmethod
    def pixels(self, final: bool) -> Pixels:
        """Unless it is `final`, a quick picture will do, and asking for one changes no later pass."""

    @abstractmethod
    def progress(self) -> float:
        """A rough guide, from 0 to 1."""
