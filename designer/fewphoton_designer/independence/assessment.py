"""How near a matrix is to a block permutation: as a number, and as a picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fewphoton_designer.errors import InputError
from fewphoton_designer.tables import as_table


def amari_index(product: ArrayLike, sizes: Sequence[int]) -> float:
    """0 when unmixing times mixing is a block permutation, and 1 at worst. Blocks count by their Frobenius norms."""
    matrix = as_table(product, "matrix")
    if len(sizes) < 2 or min(sizes) < 1 or matrix.shape != (sum(sizes),) * 2:
        raise InputError("Give a square matrix, and the sizes of at least two groups that add up to its side.")
    starts = np.cumsum(sizes) - sizes
    norms = np.sqrt(np.add.reduceat(np.add.reduceat(matrix**2, starts, axis=0), starts, axis=1))
    if not (norms.any(axis=0) & norms.any(axis=1)).all():
        raise InputError("A whole group of rows or columns is zero, so the matrix separates nothing.")
    excess = sum(np.sum(norms.sum(axis=axis) / norms.max(axis=axis) - 1) for axis in (0, 1))
    return float(excess / (2 * len(sizes) * (len(sizes) - 1)))


def hinton_svg(matrix: ArrayLike, sizes: Sequence[int] = ()) -> str:
    """A square for each entry, its area in proportion to the magnitude: white if positive, black if negative.

    Lines part the groups of `sizes`.
    """
    table = as_table(matrix, "matrix")
    height, width = table.shape
    sides = 0.9 * np.sqrt(np.abs(table) / (np.abs(table).max() or 1))
    parts = [f'<rect width="{width}" height="{height}" fill="#8a8f98"/>']
    for colour, chosen in (("#fff", table > 0), ("#000", table < 0)):
        squares = "".join(
            f"M{column + (1 - side) / 2:.2f} {row + (1 - side) / 2:.2f}h{side:.2f}v{side:.2f}h-{side:.2f}z"
            for (row, column), side in zip(np.argwhere(chosen), sides[chosen], strict=True)
        )
        parts.append(f'<path fill="{colour}" d="{squares}"/>')
    lines = "".join(f"M0 {edge}H{width}M{edge} 0V{height}" for edge in np.cumsum(sizes)[:-1])
    parts.append(f'<path stroke="#d9480f" stroke-width="{width / 300:.3f}" d="{lines}"/>')
    frame = f'xmlns="http://www.w3.org/2000/svg" width="480" viewBox="0 0 {width} {height}" role="img"'
    return f"<svg {frame}><title>Hinton diagram</title>{''.join(parts)}</svg>\n"
