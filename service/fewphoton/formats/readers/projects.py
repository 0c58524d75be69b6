"""WITec projects, Bruker OPUS and Andor SIF."""

import io
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fewphoton.formats.axes import Tracer, is_counter
from fewphoton.formats.readers.binary import EACH_ROW
from fewphoton.formats.spectra import OTHER_AXIS, Found, Refusal, XUnit
from fewphoton.scratch import scratch

_OPUS_UNITS: dict[str, XUnit] = {"WN": "cm-1", "NM": "nm", "PNT": "pixel"}
_OPUS_REFERENCE = 2
_OPUS_BLOCKS = {10: 0, 1: 2, 2: 3, 3: 3}  # Raman first. A single channel, interferogram or phase is only a last resort.


def caption_name(caption: str) -> str:
    """Without the numbering that WITec's software adds."""
    return re.sub(r"(?:_\d+)?_?Spec\.Data.*", "", caption).strip()


def _require_ordered_tags(content: bytes) -> None:
    """The library follows each tag's offsets, and would go round for ever if one pointed back."""
    position = 8
    while position < len(content):
        (name_bytes,) = struct.unpack_from("<I", content, position)
        kind, start, end = struct.unpack_from("<IQQ", content, position + 4 + name_bytes)
        if not position + name_bytes + 24 <= start <= end <= len(content):
            raise ValueError("a tag is out of place")
        position = end if kind else start


def read_witec(content: bytes, tracer: Tracer) -> Iterator[Found]:
    import witio

    _require_ordered_tags(content)
    project: Any = witio.read_bytes(content)
    for graph in project.find(class_name="TDGraph"):
        linked: dict[str, Any] = {
            name: project.find_by_id(tag.scalar())
            if graph.payload and (tag := graph.payload.find(f"{name}ID"))
            else None
            for name in ("XInterpretation", "XTransformation", "SpaceTransformation")
        }
        if not any(each and "Spectral" in each.class_name for each in linked.values()):
            continue  # A profile, a histogram or a filter's mask.
        values = graph.array().transpose(1, 0, 2)
        measured = np.isfinite(values).all(axis=2) & values.any(axis=2)  # A map may have been stopped early.
        across, down = (each.T[measured].tolist() for each in graph.position_grid("um"))
        positions = list(zip(across, down, strict=True)) if measured.size > 1 else []
        found = Found("WITec project", "nm", tracer.on_one_axis(graph.x_axis("nm")[0], values[measured], positions))
        found.part, found.position_unit = graph.caption or "Graph", "um" if linked["SpaceTransformation"] else ""
        if spectral := linked["XInterpretation"]:
            found.laser_nm = float(spectral.payload["ExcitationWaveLength"].scalar())
        if not measured.all():
            found.notes.append(f"Only {measured.sum()} of {measured.size} spectra were collected.")
        if found.traces:
            yield found


@contextmanager
def _on_disk(content: bytes) -> Iterator[Path]:
    """For a library that reads only real files."""
    with scratch() as folder:
        (path := folder / "spectrum").write_bytes(content)
        yield path


def read_opus(content: bytes, tracer: Tracer) -> Found:
    with warnings.catch_warnings(action="ignore"):  # About an escape in its own source.
        import brukeropus

    with _on_disk(content) as path:
        file = brukeropus.read_opus(path)
    blocks = [each for each in file.iter_all_data() if each.block.type[1] != _OPUS_REFERENCE]
    if not blocks or any(each["start"] + each["size"] > len(content) for each in file.directory.toc):
        raise ValueError("a block is missing")
    chosen = min(blocks, key=lambda each: _OPUS_BLOCKS.get(each.block.type[3] % 32, 1))
    if chosen.params.dxu not in _OPUS_UNITS:
        raise Refusal(OTHER_AXIS)
    laser_cm1 = getattr(file, "rlw", None)
    found = Found("Bruker OPUS", _OPUS_UNITS[chosen.params.dxu], tracer.on_one_axis(chosen.x, chosen.y))
    found.says = ["Raman" if laser_cm1 else "infrared" * ("Raman" not in chosen.label), chosen.label]
    found.laser_nm = 1e7 / laser_cm1 if laser_cm1 else None
    found.notes += [f"Of its {len(blocks)} blocks, {chosen.label!r} was read."] * (len(blocks) > 1)
    return found


class _NeverPastTheEnd(io.FileIO):
    """The library waits for ever for the rest of a header that is cut short."""

    def read(self, size: int | None = -1, /) -> bytes:
        if not (content := super().read(size)) and size:
            raise EOFError
        return content


def read_sif(content: bytes, tracer: Tracer) -> Found:
    import sif_parser

    with _on_disk(content) as path, _NeverPastTheEnd(path) as stream:
        frames, info = sif_parser.np_open(stream)
    width = frames.shape[2]
    x = sif_parser.utils.extract_calibration(info | {"ImageLength": width})
    axes = np.arange(1.0, width + 1) if x is None else x
    found = Found("Andor SIF", "pixel" if is_counter(axes.ravel()) else "nm", [], [EACH_ROW])
    for axis, rows in zip(axes, frames, strict=True) if axes.ndim > 1 else [(axes, frames)]:
        found.traces += tracer.on_one_axis(axis, rows)
    found.says = [info[name].decode("latin-1") for name in ("FrameAxis", "DataType")]
    # The calibration is in nm whatever the axis is shown in, and a file that shows nm has any old value for a laser.
    found.laser_nm = info["RamanExWavelength"] if b"Raman" in info["FrameAxis"] else None
    if width < info["DetectorDimensions"][0] and found.x_unit == "nm":
        found.notes.append("It is from a binned or cropped detector. Check its axis against a known band.")
    return found
