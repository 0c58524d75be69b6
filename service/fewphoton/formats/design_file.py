"""A design's file: a zip of one JSON manifest and of arrays in NumPy's format, with no pickles."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fewphoton.formats.spectra import MAX_BYTES, Refusal, naming, unpacking

FORMAT = "fewphoton design"
FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2 * MAX_BYTES  # the largest library, with an axis for each spectrum
_MANIFEST = "manifest.json"
_MAX_MANIFEST_BYTES = 2**25
_MAX_MEMBERS = 200
_FOREIGN = "this is not a design file, or it is cut short. Make one with `fewphoton export design`."


def write_bundle(file: IO[bytes], manifest: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION, **manifest}))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_bundle(name: str, file: IO[bytes]) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The manifest and the arrays, which hold only finite numbers."""
    with naming(name), unpacking("design"):
        if not zipfile.is_zipfile(file):
            raise Refusal(_FOREIGN)
        with zipfile.ZipFile(file) as archive:
            members = {member.filename: member for member in archive.infolist()}
            if _MANIFEST not in members or members[_MANIFEST].file_size > _MAX_MANIFEST_BYTES:
                raise Refusal(_FOREIGN)
            if len(members) > _MAX_MEMBERS or sum(one.file_size for one in members.values()) > MAX_UNPACKED_BYTES:
                raise Refusal(f"this unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB or {_MAX_MEMBERS} parts.")
            manifest = json.loads(_content(archive, members.pop(_MANIFEST)))
            if manifest.pop("format", None) != FORMAT:
                raise Refusal(_FOREIGN)
            if manifest.pop("format_version") > FORMAT_VERSION:
                raise Refusal("a newer fewphoton wrote this file. Upgrade fewphoton to import it.")
            files = (member for member in members.values() if not member.is_dir())
            return manifest, {one.filename.removesuffix(".npy"): _array(_content(archive, one)) for one in files}


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """zipfile bounds what it unpacks only for deflate, and only when it is told how much to read."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Refusal(_FOREIGN)
    with archive.open(member) as packed:
        return packed.read(member.file_size + 1)


def _array(content: bytes) -> NDArray[Any]:
    """`numpy.load` would set aside whatever memory the header asks for."""
    header = io.BytesIO(content)
    np.lib.format.read_magic(header)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(header)
    if dtype.kind not in "biuf":
        raise ValueError(dtype)
    values = np.frombuffer(content, dtype, offset=header.tell())
    if len(values) != math.prod(shape) or not np.isfinite(values).all():
        raise ValueError(shape)
    return values.reshape(shape, order="F" if by_column else "C")
