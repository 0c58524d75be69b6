"""Synthetic files, packed here from the formats' layouts, for the kinds that the measured files lack."""

import struct

import numpy as np
import pytest

from fewphoton.formats import FormatError
from tests.service.formats.reading import read, spectra

X, A, B = [100, 200, 300], [5, -1.5, 7], [2, 9, 4.25]
ONE, TWO = [("sample", X, A)], [("sample", X, A), ("sample", X, B)]


def floats(values):
    return np.array(values, "<f4").tobytes()


def spc(flags, exponent, subfiles, x=b"", x_type=13):
    header = struct.pack(
        "<BcBbIddIB", flags, b"K", 0, exponent, 0 if flags & 0x40 else 3, 100, 300, len(subfiles), x_type
    )
    return header.ljust(512, b"\0") + x + b"".join(struct.pack("<xb14xI12x", scale, 3) + y for scale, y in subfiles)


def wdf(planned, collected):
    header = struct.pack("<4sIQ44xIQQ8xI", b"WDF1", 1, 512, 3, planned, collected, 3).ljust(512, b"\0")
    blocks = {b"DATA": floats([A[::-1], B[::-1]]), b"XLST": struct.pack("<II", 19, 1) + floats(X[::-1])}
    return header + b"".join(struct.pack("<4sIQ", name, 0, 16 + len(data)) + data for name, data in blocks.items())


def winspec(polynomial):
    header = bytearray(4100)
    for offset, code, values in [
        (42, "H", [3]),
        (656, "H", [1]),
        (1446, "i", [2]),
        (1992, "f", [2.5]),
        (3098, "b", [1]),
    ]:
        struct.pack_into(f"<{code}", header, offset, *values)
    struct.pack_into("<2d", header, 3263, *polynomial)
    return bytes(header) + floats([A, B])


OLD_SPC = struct.pack("<BchfffB", 0, b"M", 15, 3, 100, 300, 13).ljust(256, b"\0") + b"".join(
    struct.pack("<hH", *divmod(int(y * 2**17), 2**16)) for y in A
)
FILES = {
    "SPC floats": (spc(0, -128, [(-128, floats(A))]), ONE),
    "SPC integers": (spc(0, 30, [(0, (np.array(A) * 4).astype("<i4").tobytes())]), ONE),
    "SPC short integers": (spc(1, 14, [(0, (np.array(A) * 4).astype("<i2").tobytes())]), ONE),
    "SPC multiple": (spc(0x8C, -128, [(-128, floats(A)), (-128, floats(B))], floats(X)), TWO),
    "SPC with own axes": (spc(0xC4, -128, [(-128, floats(X + A)), (-128, floats(X + B))]), TWO),
    "SPC old": (OLD_SPC, ONE),
    "WDF series": (wdf(2, 2), TWO),
    "WDF stopped early": (wdf(2, 1), ONE),
    "SPE 2": (winspec([0, 100]), TWO),
}


@pytest.mark.parametrize(("content", "expected"), FILES.values(), ids=FILES)
def test_kinds_of_binary_file(content, expected):
    assert spectra(content, "sample.spe" if len(content) > 4100 else "sample.dat") == expected
    with pytest.raises(FormatError, match=r"^sample"):
        read(content[:-1], "sample.spe" if len(content) > 4100 else "sample.dat")


@pytest.mark.parametrize(("polynomial", "unit"), [([800, 0.1], "nm"), ([0, 1], "pixel")])
def test_winspec_is_in_pixels_until_calibrated(polynomial, unit):
    assert read(winspec(polynomial), "a.spe").spectra[0].x_unit == unit


def test_a_wdf_map_keeps_its_stage_positions_and_its_spectra_outlive_a_cut_block():
    origins = [struct.pack("<II16x2d", kind, 5, *values) for kind, values in [(3, [1.5, 2.5]), (4, [-7, -7])]]
    content = wdf(2, 2) + struct.pack("<4sIQI", b"ORGN", 0, 100, 2) + b"".join(origins)
    file = read(content + struct.pack("<4sIQ", b"WXDA", 0, 18))
    assert ([each.position for each in file.spectra], file.position_unit) == ([(1.5, -7), (2.5, -7)], "um")
    assert "cut short" in " ".join(file.notes)


@pytest.mark.parametrize(
    ("x_type", "y_type", "other"),
    [(1, 128, "a transmittance spectrum"), (1, 1, "an interferogram"), (1, 2, ""), (13, 128, "")],
)
def test_an_spc_says_what_it_is_and_absorbance_proves_nothing(x_type, y_type, other):
    content = bytearray(spc(0, -128, [(-128, floats(A))], x_type=x_type))
    content[29] = y_type
    assert read(bytes(content)).spectra[0].not_raman == other


def test_an_axis_of_another_quantity_is_refused():
    with pytest.raises(FormatError, match="not Raman shift"):
        read(spc(0, -128, [(-128, floats(A))], x_type=10))


def test_a_wdf_block_of_no_length_is_refused():
    with pytest.raises(FormatError, match="byte 512"):
        read(wdf(2, 2)[:520] + bytes(64))
