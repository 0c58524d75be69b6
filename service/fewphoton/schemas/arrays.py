"""Fields that hold arrays."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

# In a reply these are lists of numbers on the wire, and NumPy arrays in Python.
_LISTED = PlainSerializer(lambda array: array.tolist(), when_used="json")
Vector = Annotated[
    NDArray[np.float64],
    PlainValidator(partial(np.asarray, dtype=np.float64), json_schema_input_type=list[float]),
    _LISTED,
    WithJsonSchema({"type": "array", "items": {"type": "number"}}),
]
VectorWithGaps = Annotated[Vector, WithJsonSchema({"type": "array", "items": {"type": ["number", "null"]}})]
"""NaN in Python is null on the wire."""
Indices = Annotated[
    NDArray[np.int64],
    PlainValidator(partial(np.asarray, dtype=np.int64), json_schema_input_type=list[int]),
    _LISTED,
    WithJsonSchema({"type": "array", "items": {"type": "integer"}}),
]
_BITS = {"type": "array", "items": {"type": "integer", "enum": [0, 1]}}
_Bits = Annotated[NDArray[np.uint8], PlainValidator(partial(np.asarray, dtype=np.uint8)), _LISTED]
Mask = Annotated[_Bits, WithJsonSchema(_BITS)]
Masks = Annotated[_Bits, WithJsonSchema({"type": "array", "items": _BITS})]


def empty() -> Any:
    """The default of an array that the work has not made yet."""
    return Field(default_factory=list, validate_default=True)
