"""What worker processes run for maps. Nothing here touches the database or the instrument."""

from io import BytesIO
from typing import Any

from numpy.typing import NDArray

from fewphoton.formats.images.stacks import read_stack


def read_counts(files: list[tuple[str, bytes]]) -> NDArray[Any]:
    ((name, content),) = files
    return read_stack(name, BytesIO(content))
