"""Fields that hold arrays: lists of numbers on the wire, and NumPy arrays in Python."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    _Floats = NDArray[np.float64]
    _Integers = NDArray[np.int64]
    _Bytes = NDArray[np.uint8]
else:
    _Floats = _Integers = _Bytes = Any

AS_LISTS = object()
"""As the context of a validation, it leaves the lists as they came, and NumPy unloaded."""


def _as_array(dtype: str) -> PlainValidator:
    def validate(values: Any, info: ValidationInfo) -> Any:
        if info.context is AS_LISTS:
            return values
        import numpy as np

        return np.asarray(values, dtype)

    return PlainValidator(validate)


def _list_of(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


_LISTED = PlainSerializer(lambda values: values if isinstance(values, list) else values.tolist(), when_used="json")
_BITS = _list_of({"type": "integer", "enum": [0, 1]})
Vector = Annotated[_Floats, _as_array("float64"), _LISTED, WithJsonSchema(_list_of({"type": "number"}))]
VectorWithGaps = Annotated[Vector, WithJsonSchema(_list_of({"type": ["number", "null"]}))]
"""NaN in Python is null on the wire."""
Indices = Annotated[_Integers, _as_array("int64"), _LISTED, WithJsonSchema(_list_of({"type": "integer"}))]
Mask = Annotated[_Bytes, _as_array("uint8"), _LISTED, WithJsonSchema(_BITS)]
Masks = Annotated[Mask, WithJsonSchema(_list_of(_BITS))]


def empty() -> Any:
    """The default of an array that the work has not made yet."""
    return Field(default_factory=list, validate_default=True)
