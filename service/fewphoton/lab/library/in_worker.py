"""What worker processes run for imports. Nothing here touches the database or the instrument."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fewphoton.formats import ReadFile, read_files


def read_paths(files: Sequence[tuple[str, Path]], **options: Any) -> list[ReadFile]:
    return read_files([(name, path.read_bytes()) for name, path in files], **options)
