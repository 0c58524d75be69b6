"""Spectra and masks as files for other programs."""

import json
import zipfile
from collections.abc import Mapping
from typing import IO, Any

from fewphoton.formats import csv_rows, write_bmp, write_jcamp, write_masks_csv, write_masks_mat
from fewphoton.lab.design.designs import Designs
from fewphoton.lab.design.models import Models
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.store import DesignRecord, Record, RunRecord, ScanRecord
from fewphoton.version import VERSION
from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.axis import centres

_ORIGIN = ("id", "created_at", "simulated", "synthetic", "design_id", "model_id", "library_id")


def marks(record: Record) -> list[str]:
    return ["simulated"] * record.simulated + ["synthetic"] * record.synthetic


class Exports:
    """Of records that are done."""

    def __init__(self, instrument: CalibratedInstrument, models: Models, designs: Designs) -> None:
        self._instrument, self._models, self._designs = instrument, models, designs

    def scan_spectrum(self, scan: ScanRecord) -> bytes:
        return _jcamp(scan, scan.shift_cm1, scan.spectrum_hz, marks(scan), {"spectrum": "measured"})

    def run_spectrum(self, run: RunRecord) -> bytes:
        about = {"spectrum": "estimated with a model", "verdict": run.verdict, "chemical": run.chemical}
        shift_cm1 = centres(self._models.load(run.model_id).model.edges_cm1)
        return _jcamp(run, shift_cm1, run.channels["spectrum_hz"].astype(float), [*marks(run), "estimated"], about)

    def masks_csv(self, record: DesignRecord, file: IO[bytes]) -> None:
        design = self._designs.load(record.id).design
        file.write(write_masks_csv(design.masks, design.dwell_s))

    def masks_mat(self, record: DesignRecord, file: IO[bytes]) -> None:
        design, edges_cm1 = self._designs.load(record.id).design, self._models.load(record.model_id).model.edges_cm1
        axis = {"shift_cm1": centres(edges_cm1), "edges_cm1": edges_cm1}
        file.write(write_masks_mat(design.masks, design.dwell_s, **axis, **_origin(record)))

    def masks_images(self, record: DesignRecord, file: IO[bytes]) -> None:
        """A zip of one bitmap a mask, for this instrument's mirrors."""
        design, instrument = self._designs.load(record.id).design, self._instrument
        instrument.require_channels(self._models.load(record.model_id).channels)
        names = [f"mask_{index:04}.bmp" for index in range(len(design.masks))]
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, mask in zip(names, design.masks, strict=True):
                archive.writestr(name, write_bmp(instrument.mirror_picture(mask)))
            dwells = [("image", "dwell_s"), *zip(names, design.dwell_s.tolist(), strict=True)]
            archive.writestr("dwells.csv", "".join(csv_rows(dwells)))
            about = _origin(record) | {"instrument": instrument.describe().model_dump(mode="json")}
            archive.writestr("about.json", json.dumps(about))


def _jcamp(
    record: RunRecord | ScanRecord, shift_cm1: Floats, spectrum_hz: Floats, notes: list[str], about: Mapping[str, str]
) -> bytes:
    # The marks come first, where a long name cannot push them off the line.
    title = (f"({', '.join(notes)}) " if notes else "") + (record.sample or record.id)
    return write_jcamp(shift_cm1, spectrum_hz, title=title, y_unit="PHOTONS/S", about={**_origin(record), **about})


def _origin(record: Record) -> dict[str, Any]:
    fields = record.plain()
    return {name: fields[name] for name in _ORIGIN if name in fields} | {"software_version": VERSION}
