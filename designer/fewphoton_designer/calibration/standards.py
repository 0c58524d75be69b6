"""Raman shift standards."""

import numpy as np

from fewphoton_designer.arrays import Floats

# The shifts in cm-1 that ASTM E1840 tabulates, each with a rough relative height and a rough full width in cm-1.
# fmt: off
STANDARDS: dict[str, Floats] = {
    "cyclohexane": np.array([
        (384.1, 2, 8), (426.3, 3, 8), (801.3, 95, 5), (1028.3, 15, 13), (1157.6, 6, 6), (1266.4, 14, 12),
        (1444.4, 12, 13), (2664.4, 8, 16), (2852.9, 100, 11), (2923.8, 58, 15), (2938.3, 67, 14),
    ]),
    "polystyrene": np.array([
        (620.9, 16, 6), (795.8, 10, 14), (1001.4, 100, 5), (1031.8, 27, 8), (1155.3, 13, 9), (1450.5, 8, 18),
        (1583.1, 12, 8), (1602.3, 28, 9), (2852.4, 9, 22), (2904.5, 13, 36), (3054.3, 32, 22),
    ]),
}
# Weaker bands that the table leaves out, likewise but with rough shifts. A fit allows for them, and needs none.
MINOR_BANDS: dict[str, Floats] = {
    "cyclohexane": np.array([(1347, 2, 14), (1465, 2, 14), (2632, 3, 16), (2697, 3, 18), (2890, 18, 40)]),
    "polystyrene": np.array([
        (220, 10, 30), (405, 3, 35), (758, 5, 30), (842, 3, 12), (904, 2, 16), (1080, 2, 50), (1183, 13, 12),
        (1199, 12, 18), (1325, 4, 45), (2975, 3, 12), (3002, 3, 12), (3035, 6, 12),
    ]),
}
# fmt: on


def lorentzian_below(distance: Floats) -> Floats:
    """The share of a line's light below a distance from its centre, in full widths."""
    return 0.5 + np.arctan(2 * distance) / np.pi


def synthetic_spectrum(standard: str, edges_cm1: Floats) -> Floats:
    """The share of the standard's light in each bin, from its tabulated lines alone."""
    shift_cm1, height, width_cm1 = STANDARDS[standard].T
    area = height * width_cm1
    below = lorentzian_below((edges_cm1[:, None] - shift_cm1) / width_cm1)
    return np.asarray(np.diff(below, axis=0) @ area / area.sum())
