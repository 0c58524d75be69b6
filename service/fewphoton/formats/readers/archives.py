"""Opens zip and gzip files and workbooks, within limits that are checked before memory is spent."""

import csv
import gzip
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fewphoton.formats.labels import Origin
from fewphoton.formats.spectra import (
    MAX_BYTES,
    MAX_FILES,
    MAX_LINES,
    MAX_VALUES,
    FormatError,
    Refusal,
    limit,
    naming,
    unpacking,
)

_CLUTTER = re.compile(
    r"(?:^|/)(?:__MACOSX/|\.[^./]|~\$|(?:thumbs\.db|desktop\.ini|(?:readme|licen[cs]e)(?:\.\w+)?)$)"
    r"|\.(?:md|pdf|png|jpe?g|bmp|tiff?|docx?|pptx?)$",
    re.I,
)
_MAX_DEPTH = 3


@dataclass(frozen=True)
class Member:
    """`name` is what the user is told. A workbook's sheet comes as CSV."""

    name: str
    origin: Origin
    content: bytes
    is_sheet: bool = False
    is_opened: bool = False


class Unpacker:
    """Yields one file at a time, and holds the whole import to its limits."""

    def __init__(self, least_numbers: int = 2, most_bytes: int | None = None) -> None:
        """A workbook's sheet counts if it has so many side by side."""
        self._of_numbers = r"\d\t+[-\d]" if least_numbers > 1 else r"\t[-\d]"
        self.ignored: list[str] = []
        self._bytes, self._files, self._most_bytes = 0, 0, most_bytes or MAX_BYTES

    def members(self, name: str, content: bytes) -> Iterator[Member]:
        with naming(name):
            self._spend(0 if content.startswith((b"\x1f\x8b", b"PK")) else len(content), files=1)
        yield from self._open(Member(name, Origin(name.replace("\\", "/")), content), 0)

    def only_table(self, name: str, content: bytes) -> Member:
        if len(members := list(self.members(name, content))) != 1:
            raise FormatError(f"{name}: it holds {len(members)} tables. Give one.")
        return members[0]

    def _spend(self, size: int, files: int = 0) -> None:
        self._bytes += size
        self._files += files
        limit(self._bytes, self._most_bytes, "bytes once unpacked")
        limit(self._files, MAX_FILES, "files")

    def _open(self, file: Member, depth: int) -> Iterator[Member]:
        if _CLUTTER.search(file.origin.path):
            self.ignored.append(file.name)
        elif not file.content.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
            yield file
        else:
            with naming(file.name):
                limit(depth + 1, _MAX_DEPTH, "archives inside each other")
                for inner in self._unzip(file) if file.content.startswith(b"PK") else self._gunzip(file):
                    yield from [inner] if inner.is_sheet or inner.is_opened else self._open(inner, depth + 1)

    def _gunzip(self, file: Member) -> Iterator[Member]:
        with unpacking("gzip"), gzip.open(io.BytesIO(file.content)) as stream:
            while piece := stream.read(2**20):  # Measured first, since the size that gzip states can be wrong.
                self._spend(len(piece))
            size = stream.tell()
            stream.seek(0)
            content = stream.read(size)
        yield Member(file.name, file.origin, content)

    def _unzip(self, file: Member) -> Iterator[Member]:
        limit(file.content.count(b"PK\x01\x02"), 3 * MAX_FILES, "entries")  # Folders and clutter count here.
        with unpacking("zip"):
            archive = zipfile.ZipFile(io.BytesIO(file.content))
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        wanted = [entry for entry in entries if not _CLUTTER.search(entry.filename)]
        if any(entry.flag_bits & 1 or entry.compress_type not in (0, zipfile.ZIP_DEFLATED) for entry in wanted):
            raise Refusal("the archive has a password or an unusual compression. Zip it again with the defaults.")
        if "mimetype" in archive.namelist():
            raise Refusal("this is an OpenDocument file. Save it as xlsx or CSV.")
        if {"manifest.json", "design/bank.npy"} <= set(archive.namelist()):
            raise Refusal("this is a design's file. Import it with `fewphoton import-design`, or POST /imports.")
        if "xl/workbook.xml" in archive.namelist():
            self._spend(sum(entry.file_size for entry in entries))
            yield from self._sheets(file)
            return
        if file.origin.path.lower().endswith(".npz"):  # Its arrays are read together.
            self._spend(sum(entry.file_size for entry in entries))
            yield replace(file, is_opened=True)
            return
        self._spend(sum(entry.file_size for entry in wanted), len(wanted) - 1)
        self.ignored += [f"{file.name}/{entry.filename}" for entry in entries if _CLUTTER.search(entry.filename)]
        for entry in wanted:
            with unpacking("zip"), archive.open(entry) as stream:
                content = stream.read(entry.file_size + 1)
            path = entry.filename.replace("\\", "/")
            yield Member(f"{file.name}/{path}", Origin(path, file.origin.path), content)

    def _sheets(self, file: Member) -> Iterator[Member]:
        sheets = {}
        with unpacking("xlsx"), warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
            import openpyxl

            cells = 0
            for sheet in openpyxl.load_workbook(io.BytesIO(file.content), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some writers state a wrong size.
                text = io.StringIO()
                writer = csv.writer(text, delimiter="\t")
                for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
                    limit(line, MAX_LINES, "rows")
                    limit(cells := cells + len(row), MAX_VALUES, "cells")
                    writer.writerow(" ".join(cell.split()) if isinstance(cell, str) else cell for cell in row)
                    limit(self._bytes + text.tell(), self._most_bytes, "bytes once unpacked")
                self._spend(text.tell())
                if sheet.sheet_state == "visible" and re.search(self._of_numbers, text.getvalue()):
                    sheets[sheet.title] = text.getvalue().encode("utf-8-sig")
                else:
                    self.ignored.append(f"{file.name}[{sheet.title}]")
        if not sheets:
            raise Refusal("no sheet holds a table of numbers. If its cells are formulas, open and save it in Excel.")
        for title, content in sheets.items():
            if len(sheets) == 1:
                yield Member(file.name, file.origin, content, is_sheet=True)
            else:
                yield Member(f"{file.name}[{title}]", Origin(f"{title}.csv", file.origin.path), content, is_sheet=True)
