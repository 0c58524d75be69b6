"""Spectra files in, results out. Nothing here opens a user's file or touches the rest of the service.

`readers` turns files into spectra, with `tables` for text and spreadsheets. `text` decodes them, `axes` checks each
spectrum, `techniques` tells whether it is Raman and `labels` names it.
`writing` and `design_file` go the other way.
"""

from fewphoton.formats.design_file import read_bundle, write_bundle
from fewphoton.formats.readers.importing import read_files
from fewphoton.formats.readers.matrix import read_table
from fewphoton.formats.readers.sample_lists import read_samples
from fewphoton.formats.readers.value_tables import ValueTable, read_values
from fewphoton.formats.spectra import FormatError, Known, LabelledTable, ReadFile, ReadSpectrum, XUnit, label_key
from fewphoton.formats.writing import csv_rows, write_bmp, write_jcamp, write_masks_csv, write_masks_mat

__all__ = [
    "FormatError",
    "Known",
    "LabelledTable",
    "ReadFile",
    "ReadSpectrum",
    "ValueTable",
    "XUnit",
    "csv_rows",
    "label_key",
    "read_bundle",
    "read_files",
    "read_samples",
    "read_table",
    "read_values",
    "write_bmp",
    "write_bundle",
    "write_jcamp",
    "write_masks_csv",
    "write_masks_mat",
]
