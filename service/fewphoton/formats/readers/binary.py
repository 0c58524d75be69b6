"""Galactic SPC, Renishaw WDF and Princeton SPE. Sizes are checked here, since the libraries trust them."""

import importlib
import io
import struct
import warnings

import numpy as np
from numpy.typing import ArrayLike

from fewphoton.formats.axes import Tracer, is_counter
from fewphoton.formats.spectra import (
    EXPORT_AGAIN,
    MAX_SPECTRA,
    MAX_VALUES,
    Floats,
    Found,
    Refusal,
    XUnit,
    limit,
    unpacking,
)
from fewphoton.formats.tables.headings import unit_in
from fewphoton.formats.tables.vendors import could_be_nm

_SPC_UNITS: dict[int, XUnit | None] = {0: None, 1: "cm-1", 3: "nm", 13: "cm-1", 16: "pixel", 17: "pixel", 22: "pixel"}
_WDF_UNITS: dict[int, XUnit | None] = {0: None, 1: "cm-1", 3: "nm", 16: "pixel"}
_SPE_HEADER_BYTES = 4100


def read_binary(path: str, content: bytes) -> Found | None:
    """None if the content is in none of these formats. SPC and SPE have no sure signature, so the name helps."""
    extension = path.lower().removesuffix(".gz").rpartition(".")[2]
    has_header = b"\0\0\0\0" in content[:256]
    if content.startswith(b"WDF1"):
        kind, read = "Renishaw WDF", _read_wdf
    elif has_header and (extension == "spe" or content[2996:3000] == b"\x67\x45\x23\x01"):
        kind, read = "Princeton SPE", _read_spe
    elif has_header and content[1:2] in (b"K", b"M"):
        kind, read = "SPC", _read_spc if content[1:2] == b"K" else _read_old_spc
    else:
        return None
    with unpacking(kind):
        x_unit, spectra, notes = read(content)
    tracer = Tracer()
    return Found(kind, x_unit, [tracer.trace(x, y) for x, y in spectra], notes + tracer.notes)


_Read = tuple[XUnit | None, list[tuple[Floats, Floats]], list[str]]


def _on_one_axis(x: ArrayLike, ys: ArrayLike) -> list[tuple[Floats, Floats]]:
    axis = np.asarray(x, float)
    limit(np.size(ys), MAX_VALUES, "values")
    limit(np.size(ys) / len(axis), MAX_SPECTRA, "spectra")
    return [(axis, y) for y in np.asarray(ys, float).reshape(-1, len(axis))]


def _unit(units: dict[int, XUnit | None], code: int) -> XUnit | None:
    if code not in units:
        raise Refusal("its axis is not Raman shift, wavelength or pixels. Export it in cm-1 or nm.")
    return units[code]


def _read_spc(content: bytes) -> _Read:
    from spc_io import SpcRaw

    flags, exponent, n_points, first, last, n_spectra, x_type = struct.unpack_from("<BxxbIddIB", content)
    (log_offset,) = struct.unpack_from("<I", content, 248)
    is_multiple, has_own_axes = flags & 0x04, flags & 0x40
    n_spectra = n_spectra if is_multiple else 1
    limit(n_spectra, MAX_SPECTRA, "spectra")
    # The library fails on logs that are not packed, and on unordered z values. Neither is needed here.
    data = bytearray(content[: log_offset or None])
    data[0], data[24:28], data[248:252] = flags & ~0x08, struct.pack("<I", n_spectra), bytes(4)
    if has_own_axes:
        data[4:8] = bytes(4)  # The offset of a directory, which is not needed either.
    else:
        x_bytes, y_bytes = 4 * bool(flags & 0x80), 2 if flags & 0x01 and exponent != -128 else 4
        size = 512 + x_bytes * n_points + n_spectra * (32 + y_bytes * n_points)
        if size > len(data) or (not log_offset and any(data[size:]) and len(data) - size > 512):
            raise Refusal(f"the file has {len(data)} bytes of spectra, but its header needs {size}. {EXPORT_AGAIN}")
        del data[size:]
    file = SpcRaw.from_bytes_io(io.BytesIO(data))
    if not is_multiple and exponent != -128:
        file.subs[0].header.subexp = exponent  # A single spectrum's scale is in the main header.
    if has_own_axes:
        spectra = [(np.array(sub.xarray, float), np.array(sub.yarray, float)) for sub in file.subs]
    else:
        x = np.linspace(first, last, n_points) if file.xarray is None else file.xarray
        spectra = _on_one_axis(x, np.array([sub.yarray for sub in file.subs]))
    caption = content[218:248].split(b"\0")[0].decode("latin-1") if flags & 0x20 else ""
    return unit_in(caption) or _unit(_SPC_UNITS, x_type), spectra, []


def _read_old_spc(content: bytes) -> _Read:
    """The format from before 1996, which the library lacks: integers, with the high word first."""
    flags, exponent, n_points, first, last, x_type = struct.unpack_from("<BxhfffB", content)
    if flags & 0x05:
        raise Refusal("old SPC files are read only with one spectrum of 32-bit values. Save it as new SPC, or text.")
    words = np.frombuffer(content, "<u2", 2 * int(n_points), 256).reshape(-1, 2)
    y = words[:, ::-1].copy().view("<i4") * 2.0 ** (exponent - 32)
    return _unit(_SPC_UNITS, x_type), _on_one_axis(np.linspace(first, last, int(n_points)), y), []


def _read_wdf(content: bytes) -> _Read:
    wdf = importlib.import_module("wdf")  # Only partly annotated.

    position = 0
    while position < len(content):  # The library would loop for ever on a block of no length.
        (size,) = struct.unpack_from("<Q", content, position + 8)
        if size < 16 or position + size > len(content):
            raise Refusal(f"the file is cut short or damaged at byte {position}. {EXPORT_AGAIN}")
        position += size
    file = wdf.Wdf()
    file.open_fd(io.BytesIO(content))
    header, x = file.hdr, file.xlist()
    if header.npoints != len(x) or header.ntracks > 1:
        raise Refusal("it holds images or several tracks. Export its spectra as text.")
    block, position = file.find_section(wdf.WdfBlockId.DATA)
    ys = np.frombuffer(memoryview(content)[position + 16 : position + block.size], "<f4", header.ncollected * len(x))
    notes = [f"Only {header.ncollected} of {header.nspectra} spectra were collected."]
    return _unit(_WDF_UNITS, x.units.value), _on_one_axis(x, ys), notes * (header.ncollected < header.nspectra)


def _read_spe(content: bytes) -> _Read:
    with warnings.catch_warnings(action="ignore"):  # It uses deprecated parts of its own dependencies.
        from spexread.structdef import EnumDataType, SPEInfoHeader

    header = SPEInfoHeader.from_buffer_copy(content[:_SPE_HEADER_BYTES])
    note = "Each frame, and each row of a frame, is one spectrum."
    if header.file_header_ver >= 3:
        return *_read_lightfield(content, header.XMLOffset), [note]
    if header.NumFrames < 1:
        raise ValueError("no frames")
    count = header.NumFrames * header.ydim * header.xdim
    ys = np.frombuffer(content, EnumDataType(header.datatype).name, count, _SPE_HEADER_BYTES)
    # WinSpec counts pixels from 1, which the library overlooks.
    x = np.polynomial.polynomial.polyval(np.arange(1, header.xdim + 1), list(header.xcalibration.polynom_coeff))
    if not header.xcalibration.calib_valid or is_counter(x) or not x.any():
        return "pixel", _on_one_axis(np.arange(header.xdim), ys), [note]
    return "nm" if could_be_nm(x) else None, _on_one_axis(x, ys), [note]


def _read_lightfield(content: bytes, footer_offset: int) -> tuple[XUnit, list[tuple[Floats, Floats]]]:
    from spexread.data_models import SPEType
    from spexread.parsing import _parse_xml_footer

    info = SPEType.from_xml(_parse_xml_footer(io.BytesIO(content), footer_offset))
    frames, calibration = info.FrameInfo, info.Calibrations and info.Calibrations.WavelengthCalib
    data = np.frombuffer(content[_SPE_HEADER_BYTES:footer_offset], np.uint8).reshape(frames.count, frames.stride)
    spectra, start = [], 0
    for region in frames.ROIs:
        ys = data[:, start : start + region.size].copy().view(frames.pixelFormat).reshape(-1, region.width)
        x = calibration.wavelength if calibration else np.arange(region.width)
        if len(x) != region.width:  # The calibration covers the whole sensor.
            place = region.sensor_mapping
            x = x[place.x : place.x + region.width * place.xBin].reshape(region.width, place.xBin).mean(axis=1)
        spectra += _on_one_axis(x, ys)
        limit(len(spectra), MAX_SPECTRA, "spectra")
        start += region.stride
    return "nm" if calibration else "pixel", spectra
