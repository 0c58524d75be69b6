"""Frozen results as flat dictionaries of arrays, which `numpy.savez` stores without pickling."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewphoton_designer.errors import InputError

FORMAT_VERSION = 2
Arrays = Mapping[str, NDArray[Any]]


def to_arrays(record: Any) -> dict[str, NDArray[Any]]:
    """Array fields as they are, and the others together as JSON."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in values.items() if name not in arrays}
    text = json.dumps(plain, default=lambda value: asdict(value) if is_dataclass(value) else value.item())  # type: ignore[arg-type]
    return {**arrays, "plain": np.frombuffer(text.encode(), np.uint8), "format_version": np.array(FORMAT_VERSION)}


def from_arrays(arrays: Arrays) -> dict[str, Any]:
    """The fields that `to_arrays` was given, with lists for tuples and dictionaries for nested records."""
    if int(arrays["format_version"]) > FORMAT_VERSION:
        raise InputError("This was stored by a newer version of fewphoton. Upgrade to open it.")
    values = {name: arrays[name] for name in arrays if name not in ("plain", "format_version")}
    return {**values, **json.loads(arrays["plain"].tobytes())}
