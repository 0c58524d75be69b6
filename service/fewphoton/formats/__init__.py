"""Spectra files in, results out. Nothing here opens a file or touches the rest of the service.

`reading` leads an import: `archives` unpacks it, and each file goes to `binary`, `jcamp` or `table`. A table is decoded
(`text`), cut into cells (`grid`), and read in rows (`table`) or in `columns`, by its `extent`, its `headings` and what
`vendors` write above it. `axes` checks each spectrum, and `labels` names it.
"""

from .bundle import read_bundle, write_bundle
from .matrix import read_table
from .reading import read_files
from .spectra import FormatError, LabelledTable, ReadFile, ReadSpectrum, XUnit, label_key
from .writing import csv_rows, write_bmp, write_jcamp, write_masks_csv, write_masks_mat

__all__ = [
    "FormatError",
    "LabelledTable",
    "ReadFile",
    "ReadSpectrum",
    "XUnit",
    "csv_rows",
    "label_key",
    "read_bundle",
    "read_files",
    "read_table",
    "write_bmp",
    "write_bundle",
    "write_jcamp",
    "write_masks_csv",
    "write_masks_mat",
]
