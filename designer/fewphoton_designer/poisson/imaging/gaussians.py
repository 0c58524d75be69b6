"""Many small Gaussian densities at once."""

import numpy as np

from fewphoton_designer.arrays import Floats

AT_A_TIME = 512  # stays in the processor's cache


def log_densities(counts: Floats, expected: Floats, slopes: Floats, covariance: Floats, extra: Floats) -> Floats:
    """(rows,): of counts, (rows, masks), whose means vary by `slopes` times a Gaussian of (masks, masks) covariance.

    `extra` is further variance of each mean. It works on the counts' roots, whose shot noise is always the same.
    """
    roots, size = np.sqrt(expected + 3 / 8), counts.shape[1]
    residuals, slopes, noise = 2 * (np.sqrt(counts + 3 / 8) - roots), slopes / roots, 1 + extra / roots**2
    densities = np.empty(len(counts))
    for start in range(0, len(counts), AT_A_TIME):
        part = slice(start, start + AT_A_TIME)
        # With the residuals as a last row, one factorisation gives the determinant and whitens them.
        bordered = np.zeros((len(residuals[part]), size + 1, size + 1))
        np.multiply(slopes[part, :, None] * covariance, slopes[part, None], out=bordered[:, :size, :size])
        bordered[:, np.arange(size), np.arange(size)] *= 1 + 1e-9
        bordered[:, np.arange(size), np.arange(size)] += noise[part]
        bordered[:, size, :size], bordered[:, size, size] = residuals[part], 1e100
        root = np.linalg.cholesky(bordered)
        log_volume = np.log(np.diagonal(root, axis1=1, axis2=2)[:, :size]).sum(1)
        densities[part] = -np.vecdot(root[:, size, :size], root[:, size, :size]) / 2 - log_volume
    return densities
