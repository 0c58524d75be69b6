"""Spectra files in, results out. Bytes in and bytes out: nothing here touches the disk or the rest of the service."""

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
