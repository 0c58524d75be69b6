"""What the exports that need an optional package have in common."""

from collections.abc import Mapping
from importlib.util import find_spec
from math import prod
from typing import Any

from numpy.typing import NDArray

from fewphoton.errors import RefusedError


def require_extra(package: str, extra: str, kind: str) -> None:
    if not find_spec(package):
        raise RefusedError(f'Writing {kind} needs an extra on the service\'s machine: pip install ".[{extra}]"')


def append_rows(group: Any, columns: Mapping[str, NDArray[Any]], chunk_values: int = 1024, **storage: Any) -> None:
    """To the datasets of an HDF5 group, which are made if need be."""
    import h5py

    for name, values in columns.items():
        row = values.shape[1:]
        if (dataset := group.get(name)) is None:
            dtype = h5py.string_dtype() if values.dtype == object else values.dtype
            chunks = (max(1, chunk_values // prod(row)), *row)
            dataset = group.create_dataset(name, (0, *row), dtype, maxshape=(None, *row), chunks=chunks, **storage)
        size = len(dataset)
        dataset.resize(size + len(values), axis=0)
        dataset[size:] = values
