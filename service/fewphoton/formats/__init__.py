"""Spectra files in, results out. Bytes in and bytes out: nothing here touches the disk or the rest of the service."""

from .reading import read_files, read_table
from .spectra import FormatError, LabelledTable, ReadFile, ReadSpectrum, XUnit, label_key

__all__ = ["FormatError", "LabelledTable", "ReadFile", "ReadSpectrum", "XUnit", "label_key", "read_files", "read_table"]
