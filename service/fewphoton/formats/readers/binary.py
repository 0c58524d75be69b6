"""Galactic SPC, Renishaw WDF and Princeton SPE. Sizes are checked here, since the libraries trust them."""

import importlib
import io
import re
import struct
import warnings

import numpy as np

from fewphoton.formats.axes import Tracer, could_be_nm, is_counter, raster
from fewphoton.formats.spectra import EXPORT_AGAIN, MAX_SPECTRA, OTHER_AXIS, Found, Position, Refusal, XUnit, limit
from fewphoton.formats.tables.headings import unit_in

_SPC_UNITS: dict[int, XUnit | None] = {0: None, 1: "cm-1", 3: "nm", 13: "cm-1", 16: "pixel", 17: "pixel", 22: "pixel"}
_SPC_TECHNIQUES = {5: "NIR", 7: "UV-VIS", 8: "X-ray diffraction", 9: "mass", 10: "NMR", 11: "Raman", 12: "fluorescence"}
_SPC_VALUES = {
    1: "interferogram",
    2: "absorbance",
    3: "Kubelka-Munk",
    10: "log(1/R)",
    128: "transmission",
    129: "reflectance",
}
_SPC_RAMAN_SHIFT = 13
_WDF_UNITS: dict[int, XUnit | None] = {0: None, 1: "cm-1", 3: "nm", 16: "pixel"}
_SPE_HEADER_BYTES = 4100
EACH_ROW = "Each frame, and each row of a frame, is one spectrum."


def _unit(units: dict[int, XUnit | None], code: int) -> XUnit | None:
    if code not in units:
        raise Refusal(OTHER_AXIS)
    return units[code]


def _spc_says(x_type: int, y_type: int, technique: int = 0) -> list[str]:
    shift = "Raman shift" * (x_type == _SPC_RAMAN_SHIFT)
    return [_SPC_TECHNIQUES.get(technique, ""), shift, _SPC_VALUES.get(y_type, "")]


def read_spc(content: bytes, tracer: Tracer) -> Found:
    from spc_io import SpcRaw

    flags, technique, exponent, n_points, first, last, n_spectra, *types = struct.unpack_from("<BxBbIddIBB", content)
    log_offset, planes = struct.unpack_from("<I64xI", content, 248)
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
        traces = [tracer.trace(np.array(sub.xarray, float), np.array(sub.yarray, float)) for sub in file.subs]
    else:
        x = np.linspace(first, last, n_points) if file.xarray is None else file.xarray
        is_map = 1 < planes < n_spectra and n_spectra % planes == 0  # Each plane is a row.
        positions = raster(n_spectra, n_spectra // planes) if is_map else []
        traces = tracer.on_one_axis(x, np.array([sub.yarray for sub in file.subs]), positions)
    x_caption, y_caption, *_ = [*content[218:248].decode("latin-1").split("\0"), ""] if flags & 0x20 else ("", "")
    says = [*_spc_says(types[0], 0 if y_caption else types[1], technique), x_caption, y_caption]
    return Found("SPC", unit_in(x_caption) or _unit(_SPC_UNITS, types[0]), traces, says=says)


def read_old_spc(content: bytes, tracer: Tracer) -> Found:
    """The format from before 1996, which the library lacks: integers, with the high word first."""
    flags, exponent, n_points, first, last, x_type, y_type = struct.unpack_from("<BxhfffBB", content)
    if flags & 0x05:
        raise Refusal("old SPC files are read only with one spectrum of 32-bit values. Save it as new SPC, or text.")
    words = np.frombuffer(content, "<u2", 2 * int(n_points), 256).reshape(-1, 2)
    y = words[:, ::-1].copy().view("<i4") * 2.0 ** (exponent - 32)
    traces = tracer.on_one_axis(np.linspace(first, last, int(n_points)), y)
    return Found("SPC", _unit(_SPC_UNITS, x_type), traces, says=_spc_says(x_type, y_type))


def _whole_wdf_blocks(content: bytes) -> tuple[int, set[bytes]]:
    """Where they end, and their names. The library would loop for ever on a block of no length."""
    position, names = 0, set[bytes]()
    while position + 16 <= len(content):
        name, size = struct.unpack_from("<4s4xQ", content, position)
        if not 16 <= size <= len(content) - position:
            break
        position += size
        names.add(name)
    return position, names


def read_wdf(content: bytes, tracer: Tracer) -> Found:
    wdf = importlib.import_module("wdf")  # Only partly annotated.

    end, names = _whole_wdf_blocks(content)
    if not {b"DATA", b"XLST"} <= names:
        raise Refusal(f"the file is cut short or damaged at byte {end}. {EXPORT_AGAIN}")
    file = wdf.Wdf()
    file.open_fd(io.BytesIO(content[:end]))
    header, x = file.hdr, file.xlist()
    if header.npoints != len(x) or header.ntracks > 1:
        raise Refusal("it holds images or several tracks. Export its spectra as text.")
    block, start = file.find_section(wdf.WdfBlockId.DATA)
    ys = np.frombuffer(memoryview(content)[start + 16 : start + block.size], "<f4", header.ncollected * len(x))
    origins, positions = file.origins if b"ORGN" in names and header.ncollected > 1 else {}, list[Position]()
    stage = [origins[each] for each in (wdf.WdfDataType.Spatial_X, wdf.WdfDataType.Spatial_Y) if each in origins]
    if len(stage) == 2:
        positions = list(zip(*(each[: header.ncollected] for each in stage), strict=True))
    found = Found("Renishaw WDF", _unit(_WDF_UNITS, x.units.value), tracer.on_one_axis(x, ys, positions))
    found.laser_nm = 1e7 / header.laser_wavenumber if header.laser_wavenumber else None
    found.position_unit = "um" if stage and stage[0].dataunit == wdf.WdfDataUnit.Micron else ""
    if header.ncollected < header.nspectra:
        found.notes.append(f"Only {header.ncollected} of {header.nspectra} spectra were collected.")
    if end < len(content):
        found.notes.append(f"The spectra are whole, but the settings after byte {end} are cut short and were not read.")
    return found


def read_spe(content: bytes, tracer: Tracer) -> Found:
    with warnings.catch_warnings(action="ignore"):  # It uses deprecated parts of its own dependencies.
        from spexread.structdef import EnumDataType, SPEInfoHeader

    header = SPEInfoHeader.from_buffer_copy(content[:_SPE_HEADER_BYTES])
    if header.file_header_ver >= 3:
        return _read_lightfield(content, header.XMLOffset, tracer)
    if header.NumFrames < 1:
        raise ValueError("no frames")
    count, calibration = header.NumFrames * header.ydim * header.xdim, header.xcalibration
    ys = np.frombuffer(content, EnumDataType(header.datatype).name, count, _SPE_HEADER_BYTES)
    # WinSpec counts pixels from 1, which the library overlooks.
    x = np.polynomial.polynomial.polyval(np.arange(1, header.xdim + 1), list(calibration.polynom_coeff))
    if not calibration.calib_valid or is_counter(x) or not x.any():
        return Found("Princeton SPE", "pixel", tracer.on_one_axis(np.arange(header.xdim), ys), [EACH_ROW])
    traces, laser_nm = tracer.on_one_axis(x, ys), calibration.laser_position
    return Found("Princeton SPE", "nm" if could_be_nm(x) else None, traces, [EACH_ROW], laser_nm=laser_nm)


def _read_lightfield(content: bytes, footer_offset: int, tracer: Tracer) -> Found:
    from spexread.data_models import SPEType
    from spexread.parsing import _parse_xml_footer

    info = SPEType.from_xml(_parse_xml_footer(io.BytesIO(content), footer_offset))
    frames, calibration = info.FrameInfo, info.Calibrations and info.Calibrations.WavelengthCalib
    data = np.frombuffer(content[_SPE_HEADER_BYTES:footer_offset], np.uint8).reshape(frames.count, frames.stride)
    found, start = Found("Princeton SPE", "nm" if calibration else "pixel", [], [EACH_ROW]), 0
    for region in frames.ROIs:
        ys = data[:, start : start + region.size].copy().view(frames.pixelFormat).reshape(-1, region.width)
        x = calibration.wavelength if calibration else np.arange(region.width)
        if len(x) != region.width:  # The calibration covers the whole sensor.
            place = region.sensor_mapping
            x = x[place.x : place.x + region.width * place.xBin].reshape(region.width, place.xBin).mean(axis=1)
        found.traces += tracer.on_one_axis(x, ys)
        limit(len(found.traces), MAX_SPECTRA, "spectra")
        start += region.stride
    laser = re.search(rb'laserLine="([0-9.]+)"', content[footer_offset:])  # The library leaves it out.
    found.laser_nm = float(laser[1]) if laser else None
    return found
