"""Counts that were recorded as a stack of images, one for each mask."""

from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fewphoton import limits
from fewphoton.formats.spectra import Refusal, naming, unpacking

_SAVE_AGAIN = "Save the stack again, uncompressed or with zlib."
_NPY, _TIFFS = b"\x93NUM", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def _require_shape(shape: tuple[int, ...]) -> None:
    """Before the values are read, since a small file can unpack to any size."""
    if len(shape) != 3 or not all(shape):
        raise Refusal(f"It holds an array of shape {shape}. A stack is images of one size: masks, rows and columns.")
    if (
        shape[1] * shape[2] > limits.MAP_PIXELS
        or max(shape[1:]) > limits.MAP_SIDE
        or np.prod(shape, dtype=float) > limits.STACK_VALUES
    ):
        raise Refusal(
            f"It has {shape[0]} images of {shape[1]} by {shape[2]}. The most is {limits.MAP_PIXELS:,} pixels, "
            f"{limits.MAP_SIDE:,} along a side, and {limits.STACK_VALUES:,} counts in all."
        )


def _npy(file: IO[bytes]) -> NDArray[Any]:
    with unpacking("NumPy", _SAVE_AGAIN):
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        header = (np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0)(
            file
        )
    _require_shape(header[0])
    if header[2].kind not in "iuf":
        raise Refusal("It does not hold numbers. Save the counts as an array of whole numbers.")
    file.seek(0)
    with unpacking("NumPy", _SAVE_AGAIN):
        return np.asarray(np.load(file, allow_pickle=False))


def _tiff(file: IO[bytes]) -> NDArray[Any]:
    try:
        import tifffile
    except ImportError:
        raise Refusal('TIFF files need an extra on the service\'s machine: pip install ".[images]"') from None
    with unpacking("TIFF", _SAVE_AGAIN):
        tiff = tifffile.TiffFile(file, name="stack.tif", _multifile=False)
        # A program that saves one image at a time may make each a series of its own.
        shapes, axes = [series.get_shape(True) for series in tiff.series], tiff.series[0].get_axes(True)
    if axes.endswith("S"):
        raise Refusal("It holds colour pictures. Save the counts as grey images, one for each mask.")
    if len(set(shapes)) > 1:
        raise Refusal("Its images differ in size. A stack is images of one size, one for each mask.")
    _require_shape(shape := (len(shapes), *shapes[0]) if len(shapes) > 1 or len(shapes[0]) == 2 else shapes[0])
    with unpacking("TIFF", _SAVE_AGAIN):
        return np.array([series.asarray() for series in tiff.series]).reshape(shape)


def read_stack(name: str, file: IO[bytes]) -> NDArray[Any]:
    """(masks, rows, columns), from a TIFF or a NumPy .npy file, as the smallest whole numbers that hold them."""
    with naming(name):
        start = file.read(4)
        file.seek(0)
        if start not in (_NPY, *_TIFFS):
            raise Refusal("It is neither a TIFF nor a NumPy .npy file. Save the stack as one of those.")
        counts = _npy(file) if start == _NPY else _tiff(file)
        is_count = counts.dtype.kind in "iuf" and (counts >= 0) & (counts <= limits.COUNTS) & (
            counts == np.round(counts)
        )
        if not np.all(is_count):
            image, row, column = np.argwhere(~np.broadcast_to(is_count, counts.shape))[0]
            raise Refusal(
                f"Image {image + 1} has {counts[image, row, column]} at row {row}, column {column}. "
                "Give raw photon counts: whole numbers from 0 up, with nothing scaled or subtracted."
            )
    return counts.astype(np.min_scalar_type(int(counts.max())), copy=False)
