"""Files that labs have and no reader knows, each with what to do about it."""

import re

from fewphoton.formats.labels import extension
from fewphoton.formats.spectra import OtherFormat

_AS_TABLE = "Save its spectra as CSV."
_BY_EXTENSION = {
    "l6s l6m l6v ngs ngc tsf tvf": "a file of Horiba's LabSpec. Save it there as a text file, or as SPC.",
    "spa spg srs": "a file of Thermo's OMNIC. Save it there as CSV, JCAMP-DX or SPC.",
    "sp fsm": "a PerkinElmer file. Save it in Spectrum as CSV or JCAMP-DX.",
    "jws": "a JASCO file. Export it from Spectra Manager as text or JCAMP-DX.",
    "wxd": "an old file of Renishaw's WiRE. Save it there as WDF, or as text.",
    "opj opju": "an Origin project. Export its worksheet as CSV.",
    "xls": "an old Excel workbook. Save it as xlsx or CSV.",
    "pkl pickle joblib": f"a Python pickle, which could run code and is never opened. {_AS_TABLE}",
    "rds rda rdata": f"a file of R. {_AS_TABLE}",
}
_BY_CONTENT = {
    rb"MATLAB 7\.3": "a MAT-file of version 7.3. Save it again with the option -v7.",
    rb"\x89HDF": f"an HDF5 file. {_AS_TABLE}",
    rb".{257}ustar": "a tar archive. Unpack it and import the folder, or zip that.",
    rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ": "an archive of another kind than zip. Unpack it and import the folder.",
    rb"\s*<[?!a-zA-Z][^\n]*>\s*<": f"an XML or HTML file. {_AS_TABLE}",
    rb'\s*(?:\[\s*)?\{\s*"|\s*\[\s*\[': f"a JSON file. {_AS_TABLE}",
}


def require_no_other_format(path: str, content: bytes) -> None:
    """Users rename text exports, so an extension counts only for what is not text."""
    head = content[:1000].removeprefix(b"\xef\xbb\xbf")
    named = [what for names, what in _BY_EXTENSION.items() if extension(path) in names.split()]
    is_binary = re.search(rb"[\x00-\x08]", head) and not head.startswith((b"\xff\xfe", b"\xfe\xff"))
    marked = [what for mark, what in _BY_CONTENT.items() if re.match(mark, head, re.S)]
    if found := (named if is_binary else []) + marked:
        raise OtherFormat(f"this is {found[0]}")
