"""The arguments that the client's calls share, in the API's terms."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fewphoton.client.connection import ServiceError
from fewphoton.schemas.base import Stored

Ref = str | Stored
"""A record, or its id."""
Target = str | os.PathLike[str]
"""A file, which is replaced, or a folder to put a new one in."""


def id_of(record: Ref) -> str:
    return record if isinstance(record, str) else record.id


def in_path(record: Ref) -> str:
    return quote(id_of(record), safe="")


def as_records(mapping: Mapping[str, Any] | None, key: str, value: str) -> list[dict[str, Any]] | None:
    return None if mapping is None else [{key: name, value: item} for name, item in mapping.items()]


def as_tags(metadata: Mapping[str, str | float] | None) -> list[dict[str, Any]] | None:
    return as_records(metadata, "key", "value")


def as_pairs(metadata: Mapping[str, str | float] | None) -> list[str]:
    return [f"{key}={value}" for key, value in (metadata or {}).items()]


def format_of(to: Target, suffixes: Mapping[str, str], in_folder: str = "csv") -> str:
    path = Path(to)
    if path.is_dir():
        return in_folder
    if path.suffix.lower() not in suffixes:
        raise ServiceError(f"{path} is no folder, and does not end in {' or '.join(suffixes)}. Give the format.")
    return suffixes[path.suffix.lower()]
