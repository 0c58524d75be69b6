"""Spectra and masks as files for other programs."""

import json
import zipfile
from typing import IO, Any

from fewphoton.formats import csv_rows, write_bmp, write_jcamp, write_masks_csv, write_masks_mat
from fewphoton.lab.lab import Lab
from fewphoton.store import Record
from fewphoton.version import VERSION
from fewphoton_designer.poisson.axis import centres

_ORIGIN = ("id", "created_at", "simulated", "synthetic", "design_id", "model_id", "library_id")


def marks(record: Record) -> list[str]:
    return [mark for mark in ("simulated", "synthetic") if record.summary.get(mark)]


def spectrum(lab: Lab, record: Record) -> bytes:
    """Of a run or a scan that is done, as JCAMP-DX."""
    shown = lab.runs.view(record) if record.kind == "run" else lab.scans.view(record)
    about = _origin(record) | {"spectrum": "measured"}
    notes = marks(record)
    if record.kind == "run":
        about |= {"spectrum": "estimated with a model", **{key: record.summary[key] for key in ("verdict", "chemical")}}
        notes.append("estimated")
    # The marks come first, where a long name cannot push them off the line.
    title = (f"({', '.join(notes)}) " if notes else "") + (shown.sample or record.id)
    return write_jcamp(shown.shift_cm1, shown.spectrum_hz, title=title, y_unit="PHOTONS/S", about=about)


def masks_csv(lab: Lab, record: Record, file: IO[bytes]) -> None:
    design = lab.designs.load(record.id).design
    file.write(write_masks_csv(design.masks, design.dwell_s))


def masks_mat(lab: Lab, record: Record, file: IO[bytes]) -> None:
    design, edges_cm1 = lab.designs.load(record.id).design, lab.models.load(record.parent_id).model.edges_cm1
    axis = {"shift_cm1": centres(edges_cm1), "edges_cm1": edges_cm1}
    file.write(write_masks_mat(design.masks, design.dwell_s, **axis, **_origin(record)))


def masks_images(lab: Lab, record: Record, file: IO[bytes]) -> None:
    """A zip of one bitmap a mask, for this instrument's mirrors."""
    design, channels = lab.designs.load(record.id).design, lab.models.load(record.parent_id).channels
    lab.bench.require_channels(channels, record.id)
    names = [f"mask_{index:04}.bmp" for index in range(len(design.masks))]
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, mask in zip(names, design.masks, strict=True):
            archive.writestr(name, write_bmp(lab.bench.mirror_picture(mask)))
        dwells = [("image", "dwell_s"), *zip(names, design.dwell_s.tolist(), strict=True)]
        archive.writestr("dwells.csv", "".join(csv_rows(dwells)))
        archive.writestr("about.json", json.dumps(_origin(record) | {"instrument": lab.bench.describe()}))


def _origin(record: Record) -> dict[str, Any]:
    fields = record.fields
    return {name: fields[name] for name in _ORIGIN if name in fields} | {"software_version": VERSION}
