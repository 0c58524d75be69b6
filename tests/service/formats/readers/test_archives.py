import gzip
import sys
import tracemalloc
import zipfile

import pytest

from fewphoton.formats import FormatError, read_files
from fewphoton.formats.readers import archives
from tests.service.formats.reading import read, workbook, zipped

XY = b"100,5\n200,1\n300,7\n"


def test_clutter_is_ignored_and_reported():
    files = {
        "__MACOSX/._a.txt": b"\0",
        "x/.DS_Store": b"\0",
        "README.txt": b"Hello",
        "x/water.txt.gz": gzip.compress(XY),
    }
    file = read(zipped(files), "lab.zip")
    assert (file.name, file.spectra[0].chemical) == ("lab.zip/x/water.txt.gz", "water")
    assert all(name in " ".join(file.notes) for name in files if "water" not in name)


def test_each_sheet_with_numbers_is_a_file():
    rows = [["shift", "counts"], [100, 5], [200, 1]]
    files = read_files([("book.xlsx", workbook({"acetone": rows, "Notes": [["by Kim"]], "toluene": rows}))])
    assert [(file.name, file.spectra[0].chemical) for file in files] == [
        ("book.xlsx[acetone]", "acetone"),
        ("book.xlsx[toluene]", "toluene"),
    ]
    assert "book.xlsx[Notes]" in " ".join(files[0].notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"good.txt": XY, "bad.txt": XY + b"400,x\n"}), r"^lab\.zip/bad\.txt, line 4"),
        (zipped({"good.txt": XY})[:-30], "cut short or damaged"),
        (zipped({"good.txt": XY}, zipfile.ZIP_STORED).replace(b"200,1", b"200,2"), "cut short or damaged"),
        (gzip.compress(XY, mtime=0)[:-3], "cut short or damaged"),
        (zipped({"good.txt": XY}, zipfile.ZIP_BZIP2), "unusual compression"),
        (zipped({}), "no file of spectra"),
        (zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"d.txt": XY})})})}), "inside each other"),
    ],
    ids=["bad member", "cut zip", "altered zip", "cut gzip", "bzip2", "empty", "nested"],
)
def test_a_bad_archive_imports_nothing(content, message):
    with pytest.raises(FormatError, match=message):
        read(content, "lab.zip")


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"big.txt": content})], ids=["gzip", "zip"])
def test_too_much_is_refused_before_it_is_held(pack, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 20_000_000)
    content = pack(bytes(21_000_000))
    tracemalloc.start()
    with pytest.raises(FormatError, match="20,000,000 bytes once unpacked"):
        read(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8_000_000


@pytest.mark.parametrize(
    ("make", "things"),
    [
        (lambda: zipped({f"{i}.txt": b"" for i in range(20_001)}, zipfile.ZIP_STORED), "20,000 files"),
        (lambda: b"1,2\n" * 5_000_001, "5,000,000 lines"),
        (lambda: "".join(f"{i},1.5\n" for i in range(100_001)), "100,000 points"),
        (lambda: "label,1,2\n" + "a,1,2\n" * 100_001, "100,000 spectra"),
        (lambda: b"1 " * 2_000_000, "characters in a line"),
    ],
)
def test_stated_limits(make, things):
    with pytest.raises(FormatError, match=things):
        read(make())


def test_a_missing_extra_is_named(monkeypatch):
    book = workbook({"a": [[1, 2], [3, 4]]})
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(FormatError, match=r'pip install "\.\[formats\]"'):
        read(book)
