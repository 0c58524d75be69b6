"""Stacks of counts, as programs save them."""

import io

import numpy as np
import pytest
import tifffile

from fewphoton.formats import FormatError
from fewphoton.formats.images.stacks import read_stack

COUNTS = np.random.default_rng(0).poisson(20, (5, 6, 7)).astype(np.uint16)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def tiff(*arrays, photometric="minisblack", compression=None, **options):
    with tifffile.TiffWriter(file := io.BytesIO(), **options) as writer:
        for array in arrays:
            writer.write(array, photometric=photometric, compression=compression)
    return file.getvalue()


SAME = {
    "NumPy": npy(COUNTS),
    "floats in column order": npy(np.asfortranarray(COUNTS.astype(">f8"))),
    "TIFF": tiff(COUNTS),
    "ImageJ": tiff(COUNTS.astype("f4"), imagej=True),
    "OME": tiff(COUNTS, ome=True),
    "big, packed and big-endian": tiff(COUNTS, bigtiff=True, byteorder=">", compression="zlib"),
    "one image at a time": tiff(*COUNTS),
}
REFUSED = {
    "neither a TIFF nor": b"1,2,3",
    "Give raw photon counts": npy(COUNTS / 3),
    "Image 1 has -": npy(COUNTS - 100.0),
    "has nan": npy(COUNTS * np.nan),
    "does not hold numbers": npy(COUNTS.astype(object)),
    "masks, rows and columns": npy(COUNTS[0]),
    "differ in size": tiff(COUNTS[0], COUNTS[1, 1:]),
    "colour": tiff(np.zeros((6, 7, 3), np.uint8), photometric="rgb"),
    "The most is": tiff(np.zeros((2, 2049, 2048), np.uint8), compression="zlib"),
    "Save the stack again": npy(COUNTS)[:-20],
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_counts(form):
    assert np.array_equal(read_stack("stack", io.BytesIO(SAME[form])), COUNTS)


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_no_stack_of_counts_is_refused_by_its_cause(cause):
    with pytest.raises(FormatError, match=cause):
        read_stack("stack", io.BytesIO(REFUSED[cause]))
