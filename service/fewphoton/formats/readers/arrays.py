"""MATLAB's and NumPy's files: named arrays, among which one is the axis and others run along it."""

import io
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewphoton.formats.axes import Tracer, is_axis, is_calibration, raster
from fewphoton.formats.labels import is_anonymous
from fewphoton.formats.spectra import MAX_BYTES, Found, Position, Refusal, Trace, limit
from fewphoton.formats.tables.headings import axis_rank, companions, intensity_rank, label_rank, unit_of

Arrays = dict[str, NDArray[Any]]
_MAT_HEADER_BYTES, _MAT_COMPRESSED = 128, 15
_NO_AXIS = (
    "no array holds an axis for the others. Save the Raman shifts, named 'wavenumber', in one file with the spectra."
)


def read_npy(content: bytes, tracer: Tracer) -> Found:
    return _among({"": _loaded(content)}, "NumPy", tracer)


def read_npz(content: bytes, tracer: Tracer) -> Found:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        arrays = {name.removesuffix(".npy"): _loaded(archive.read(name)) for name in archive.namelist()}
    return _among(arrays, "NumPy", tracer)


def _loaded(content: bytes) -> NDArray[Any]:
    if b"'|O'" in content.partition(b"\n")[0]:
        raise Refusal(
            "it holds Python objects, which could run code and are never opened. Save names with astype(str)."
        )
    return np.asarray(np.load(io.BytesIO(content), allow_pickle=False))


def read_mat(content: bytes, tracer: Tracer) -> Iterator[Found]:
    """A structure with an axis of its own is a part."""
    from scipy.io import loadmat

    _require_modest_size(content)
    with warnings.catch_warnings(action="ignore"):  # About variables that it skips.
        variables = loadmat(io.BytesIO(content), simplify_cells=True)
    scopes = list(_scopes("", {name: value for name, value in variables.items() if not name.startswith("__")}))
    apart = [(name, arrays) for name, arrays in scopes if len(arrays) > 1 and _axis_name(arrays) is not None]
    for name, arrays in apart or [("", {key: value for _, each in scopes for key, value in each.items()})]:
        found = replace(_among(arrays, "MATLAB", tracer), part=name)
        if apart and name == apart[0][0]:
            unread = [
                f"{scope}.{key}".lstrip(".") for scope, each in scopes if scope not in dict(apart) for key in each
            ]
            found.notes += [f"Not read, for want of an axis beside them: {', '.join(unread[:12])}."] * bool(unread)
        yield found


def _require_modest_size(content: bytes) -> None:
    position, size, order = _MAT_HEADER_BYTES, 0, "<" if content[126:128] == b"IM" else ">"
    while position < len(content):
        kind, length = struct.unpack_from(f"{order}II", content, position)
        inflater = zlib.decompressobj()
        for start in range(position + 8, position + 8 + length if kind == _MAT_COMPRESSED else 0, 2**14):
            size += len(inflater.decompress(content[start : min(start + 2**14, position + 8 + length)]))
            limit(size, MAX_BYTES, "bytes once unpacked")
        position += 8 + length


def _scopes(name: str, fields: dict[str, Any]) -> Iterator[tuple[str, Arrays]]:
    if {"data", "axisscale"} <= fields.keys():
        yield str(fields.get("name", "")).strip("[]") or name, _dataset(fields)
        return
    arrays = {}
    for key, value in fields.items():
        structures = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]
        for number, each in enumerate(structures, 1):
            yield from _scopes(f"{key} {number}" if len(structures) > 1 else key, each)
        if not structures:
            array = np.asarray(value, object if isinstance(value, list) else None)
            is_text = array.dtype == object and all(isinstance(each, str) for each in array.flat)
            arrays[key] = array.astype(str) if is_text else array
    yield name, arrays


def _dataset(fields: dict[str, Any]) -> Arrays:
    """WITec's export, after Eigenvector's DataSet. The spectra of an image run down its columns."""
    (axis, unit), values = fields["axisscale"][-1], np.asarray(fields["data"])
    if len(size := np.ravel(fields.get("imagesize", []))) == 2 and size.prod() > 1:
        values = values.reshape(int(size[1]), int(size[0]), -1).transpose(1, 0, 2)
    return {f"X-axis ({unit if isinstance(unit, str) else ''})": np.asarray(axis), "data": values}


def _vectors(arrays: Arrays, kinds: str = "iuf") -> Arrays:
    return {name: each.ravel() for name, each in arrays.items() if each.dtype.kind in kinds and each.size in each.shape}


def _axis_name(arrays: Arrays) -> str | None:
    """Of an ordered vector that another array of numbers runs along."""
    ranks = {}
    for name, vector in _vectors(arrays).items():
        rank = axis_rank(name)
        fits = any(
            key != name and each.dtype.kind in "iuf" and len(vector) in each.shape for key, each in arrays.items()
        )
        if fits and (is_calibration(vector.astype(float)) if rank is None else is_axis(vector.astype(float))):
            ranks[name] = (3.5 if rank is None else rank, -len(vector))  # Unnamed, it still comes before pixels.
    best = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    if any(not np.array_equal(arrays[name], arrays[best[0]]) for name in best):
        raise Refusal(f"each of {', '.join(best)} could be the axis. Name the right one 'wavenumber'.")
    return best[0] if best else None


def _with_axis_inside(arrays: Arrays) -> Arrays:
    """From a lone table whose first column or row is the axis."""
    tables = [each.astype(float) for each in arrays.values() if each.ndim == 2 and each.dtype.kind in "iuf"]
    ways = (
        [table for table in (tables[0], tables[0].T) if len(table) > 1 and is_calibration(table[0])] if tables else []
    )
    if len(tables) != 1 or len(ways) != 1:
        raise Refusal(_NO_AXIS)
    if any(map(is_calibration, ways[0][1:3])):
        raise Refusal("it seems to hold a second axis. Save the axis and the spectra as arrays of their own.")
    return {"axis": ways[0][0], "": ways[0][1:]}


def _among(arrays: Arrays, format: str, tracer: Tracer) -> Found:
    if (x_name := _axis_name(arrays)) is None:
        x_name, arrays = "axis", _with_axis_inside(arrays)
    x = arrays[x_name].ravel().astype(float)
    axes = [name for name, each in _vectors(arrays).items() if name == x_name or is_calibration(each.astype(float))]
    along = {name: each for name, each in arrays.items() if each.dtype.kind in "iuf" and len(x) in each.shape}
    names = [name for name in along if name not in axes]
    if not names:
        raise Refusal("it holds an axis, but no spectrum. Save both.")
    ranks = {name: rank for name in names if (rank := intensity_rank(name)) is not None and rank < 2}
    names = [name for name in ranks if ranks[name] == min(ranks.values())] or names
    names = [name for place, name in enumerate(names) if place not in companions(names)]
    found = Found(format, unit_of(x_name, x), [], says=[x_name, *(n for n in names if intensity_rank(n) is not None)])
    for name in names:
        found.traces += _traces(x, name, along[name], tracer)
    if x_name != "axis":
        found.notes.append(f"The axis is from {x_name!r}, and the spectra from {', '.join(map(repr, names[:12]))}.")
    if labels := _labels({key: each for key, each in arrays.items() if key not in (*names, x_name)}, len(found.traces)):
        found.traces = [replace(trace, name=label) for trace, label in zip(found.traces, labels, strict=True)]
        found.labelled = True
    return found


def _traces(x: NDArray[np.float64], name: str, values: NDArray[Any], tracer: Tracer) -> list[Trace]:
    if values.shape.count(len(x)) > 1:
        raise Refusal(f"either side of {name!r} could run along the axis. Leave out one of its spectra.")
    values = np.moveaxis(values, values.shape.index(len(x)), -1)
    positions: list[Position] = raster(values.size // len(x), values.shape[1]) if values.ndim == 3 else []
    is_vague = is_anonymous(name) or intensity_rank(name) is not None or re.fullmatch(r"[a-z]|arr_\d+", name, re.I)
    return [replace(each, name="" if is_vague else name) for each in tracer.on_one_axis(x, values, positions)]


def _labels(arrays: Arrays, count: int) -> list[str]:
    """Text with an entry for each spectrum, or whole numbers whose array's name says that they are labels."""
    texts = {name: each.astype(str) for name, each in _vectors(arrays, "US").items() if len(each) == count}
    numbers = {name: each for name, each in _vectors(arrays).items() if len(each) == count and not np.any(each % 1)}
    offered = texts | {name: each.astype(int).astype(str) for name, each in numbers.items()}
    ranked = sorted((rank, name) for name in offered if (rank := label_rank(name)) is not None)
    if not ranked and len(texts) > 1:
        raise Refusal(f"each of {', '.join(texts)} could hold the names. Name the right one 'labels'.")
    chosen = [name for _, name in ranked] or list(texts) or [name for name in numbers if name.lower() == "y"]
    return [each.strip() for each in offered[chosen[0]].tolist()] if chosen and count > 1 else []
