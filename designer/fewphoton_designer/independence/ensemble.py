"""The random-projection ensemble: a fast cost for comparing groupings of the same signals."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from fewphoton_designer.arrays import Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.independence.estimators import neighbour_entropy, spacing_entropies
from fewphoton_designer.tables import as_table


class ProjectionEnsemble:
    """Splits the samples into batches, each with a ±1 projection of its own that stays fixed.

    The cost of some columns is the mean entropy of their projections. It does not converge to their joint entropy.
    A short record is dealt out again, in a new order, until there are `min_batches` batches.
    """

    def __init__(
        self,
        samples: ArrayLike,
        *,
        batch_size: int = 2000,
        dimension: int = 1,
        min_batches: int = 50,
        workers: int = 1,
        seed: int = 0,
    ) -> None:
        table = as_table(samples, "samples")
        size = min(batch_size, len(table))
        if size < 4 or min(dimension, min_batches, workers) < 1:
            raise InputError("A batch needs at least 4 samples; dimension, min_batches and workers must be positive.")
        rng = np.random.default_rng(seed)
        per_deal = len(table) // size
        deals = [rng.permutation(len(table))[: per_deal * size] for _ in range(-(-min_batches // per_deal))]
        order = np.concatenate(deals).reshape(-1, size)[: max(min_batches, per_deal)]
        # Single precision halves the time of the sums and sorts that the cost consists of.
        self._columns = np.ascontiguousarray((table - table.mean(axis=0)).T, dtype=np.float32).take(order, axis=1)
        self._signs = rng.choice(np.array([-1, 1], np.float32), (len(order), dimension, table.shape[1]))
        self._shares = np.array_split(np.arange(len(order)), min(workers, len(order)))

    def cost(self, columns: Sequence[int]) -> float:
        if not len(columns) or not 0 <= min(columns) <= max(columns) < len(self._columns):
            raise InputError(f"Choose at least one column, from 0 to {len(self._columns) - 1}.")

        chosen = sorted(columns)

        def total(share: Ints) -> float:
            batches = slice(share[0], share[-1] + 1)
            values = self._columns[chosen, batches].transpose(1, 0, 2)
            signs = self._signs[batches][:, :, chosen]
            if signs.shape[1] == 1:
                return float(spacing_entropies((signs @ values)[:, 0] / len(columns) ** 0.5).sum())
            # Orthonormal rows keep a projection whose ±1 rows happen to be dependent from having no density.
            bases = np.linalg.qr(signs.mT)[0]
            return sum(neighbour_entropy(batch) for batch in values.mT @ bases)

        if len(self._shares) == 1:
            return total(self._shares[0]) / len(self._signs)
        with ThreadPoolExecutor(len(self._shares)) as pool:  # Sorts and tree searches release the GIL.
            return sum(pool.map(total, self._shares)) / len(self._signs)
