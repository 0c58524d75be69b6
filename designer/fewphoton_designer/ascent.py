"""Gradient ascent with Adam's per-entry step sizes."""

import numpy as np

from fewphoton_designer.arrays import Floats

MEAN_MEMORY = 0.9
SQUARE_MEMORY = 0.99


class Adam:
    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._steps = 0
        self._mean: Floats | float = 0.0
        self._square: Floats | float = 0.0

    def step(self, gradient: Floats) -> Floats:
        """The change to add to the parameters: about `rate` in size where the gradient is steady."""
        self._steps += 1
        self._mean = mean = MEAN_MEMORY * self._mean + (1 - MEAN_MEMORY) * gradient
        self._square = square = SQUARE_MEMORY * self._square + (1 - SQUARE_MEMORY) * gradient**2
        unbias = (1 - SQUARE_MEMORY**self._steps) ** 0.5 / (1 - MEAN_MEMORY**self._steps)
        step: Floats = self.rate * unbias * mean / (np.sqrt(square) + 1e-30)
        return step
