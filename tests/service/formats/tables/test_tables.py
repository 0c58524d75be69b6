"""Synthetic tables in the layouts of people and of instrument software. A | stands for a line end."""

import re

import numpy as np
import pytest

from fewphoton.formats import FormatError
from tests.service.formats.reading import read, spectra, workbook

X, A, B = [100.5, 200.5, 300.5], [5.0, 1.5, 7.0], [2.0, 9.0, 4.25]
NAMED = [("acetone", X, A), ("toluene", X, B)]
ONE, TWO = [("sample", X, A)], [("sample", X, A), ("sample", X, B)]
XY = "100.5\t5|200.5\t1.5|300.5\t7|"
XYY = "100.5,5,2|200.5,1.5,9|300.5,7,4.25|"
WIDE = "label,100.5,200.5,300.5|acetone,5,1.5,7|toluene,2,9,4.25|"


def lines(text):
    return text.replace("|", "\n")


def long(template, order=((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2))):
    rows = [{"name": NAMED[s][0], "n": s + 1, "x": X[p], "y": NAMED[s][2][p]} for s, p in order]
    return "".join(template.format(row=i, **row) + "|" for i, row in enumerate(rows))


MELTED = ((0, 0), (1, 0), (0, 1), (1, 1), (0, 2), (1, 2))
LAYOUTS = {
    "wide": (WIDE, NAMED),
    "label last": ("100.5,200.5,300.5,class|5,1.5,7,acetone|2,9,4.25,toluene", NAMED),
    "label last, unheaded": ("100.5,200.5,300.5|5,1.5,7,acetone|2,9,4.25,toluene", NAMED),
    "empty corner": (WIDE.removeprefix("label"), NAMED),
    "no corner": (WIDE.removeprefix("label,"), NAMED),
    "unknown corner": (WIDE.replace("label", "Stoff"), NAMED),
    "axis named in the corner": (WIDE.replace("label", "Raman shift"), NAMED),
    "descending": ("label,300.5,200.5,100.5|acetone,7,1.5,5|toluene,4.25,9,2", NAMED),
    "pandas index": (",label,100.5,200.5,300.5|0,acetone,5,1.5,7|1,toluene,2,9,4.25", NAMED),
    "more columns": ("id,name,100.5,200.5,300.5,mW|r1,acetone,5,1.5,7,50|r2,toluene,2,9,4.25,60", NAMED),
    "units in headings": (WIDE.replace("00.5", "00.5 cm-1"), NAMED),
    "R headings": ("label,X100.5,X200.5,X300.5|acetone,5,1.5,7|toluene,2,9,4.25", NAMED),
    "title and gaps": ("Solvents, May 2020||Operator,Kim|Runs,2|" + WIDE.replace("|", "|,,,|"), NAMED),
    "semicolons": (WIDE.replace(",", ";").replace(".", ","), NAMED),
    "spaces": (WIDE.replace(",", "   "), NAMED),
    "numeric labels": (WIDE.replace("acetone", "007").replace("toluene", "1.10"), [("007", X, A), ("1.10", X, B)]),
    "odd labels": (WIDE.replace("acetone", "1_2").replace("toluene", "NA"), [("1_2", X, A), ("NA", X, B)]),
    "numeric labels last": ("100.5,200.5,300.5,label|5,1.5,7,1|2,9,4.25,2", [("1", X, A), ("2", X, B)]),
    "numeric labels, unknown corner": ("digit,100.5,200.5,300.5|7,5,1.5,7|7,2,9,4.25", [("7", X, A), ("7", X, B)]),
    "numeric labels, transposed": (
        "label,1,2|" + "".join(f"{x}.5,{x % 3},7|" for x in range(8)),
        [(name, [x + 0.5 for x in range(8)], y) for name, y in [("1", [0, 1, 2, 0, 1, 2, 0, 1]), ("2", [7] * 8)]],
    ),
    "one chemical, two spellings": (WIDE.replace("toluene", " ACE tone"), [("acetone", X, A), ("acetone", X, B)]),
    "empty ends": (WIDE.replace("4.25", ""), [NAMED[0], ("toluene", X[:2], B[:2])]),
    "columns": ("shift,acetone,toluene|" + XYY, NAMED),
    "columns, empty corner": (",acetone,toluene|" + XYY, NAMED),
    "columns, label corner": ("label,acetone,toluene|" + XYY, NAMED),
    "columns, lettered": ("x,A,B|" + XYY, [("A", X, A), ("B", X, B)]),
    "columns, numeric labels": ("wavenumber,7,3|" + XYY, [("7", X, A), ("3", X, B)]),
    "columns, repeated by pandas": ("x,acetone,acetone.1|" + XYY, [("acetone", X, A), ("acetone", X, B)]),
    "columns, numbered": ("cm-1,Scan 1,Scan 2|" + XYY, TWO),
    "columns, unheaded": (XYY, TWO),
    "columns, one short": ("x,acetone,toluene|" + XYY.replace(",4.25", ""), [NAMED[0], ("toluene", X[:2], B[:2])]),
    "columns with units": ("Raman shift,acetone,toluene|cm-1,a.u.,a.u.|" + XYY, NAMED),
    "pairs": ("acetone,,toluene,|x,y,x,y|100.5,5,100.5,2|200.5,1.5,200.5,9|300.5,7,300.5,4.25", NAMED),
    "long": ("chemical,shift,intensity|" + long("{name},{x},{y}"), NAMED),
    "long, label last": ("x,y,label|" + long("{x},{y},{name}"), NAMED),
    "long, unheaded": (long("{name},{x},{y}"), NAMED),
    "long, melted": (",sample,wavenumber,value|" + long("{row},{name},{x},{y}", MELTED), NAMED),
    "long, numeric labels": ("label,shift,counts|" + long("{n},{x},{y}"), [("1", X, A), ("2", X, B)]),
    "long, replicates": ("label,shift,counts|" + long("sample,{x},{y}"), TWO),
    "long, replicate column": ("label,shift,counts,rep|" + long("sample,{x},{y},{n}", MELTED), TWO),
    "two columns": (XY, ONE),
    "two columns, swapped": ("Intensity,Raman shift|5,100.5|1.5,200.5|7,300.5", ONE),
    "two columns, foreign heading": ("Verschiebung\tZählrate|" + XY, ONE),
    "two columns, spaced heading": ("Raman Shift (cm-1)  Intensity (a.u.)|" + XY.replace("\t", "  "), ONE),
    "two columns, spaces and commas": (XY.replace("\t", " ").replace(".", ","), ONE),
    "two columns, settings around": ("Laser Wavelength\t785|" + XY + "|Exposure\t5|", ONE),
    "two columns, indented": ("\t" + XY.replace("|", "|\t"), ONE),
    "two columns and a remark": ("shift\tcounts\tchecked by|" + XY.replace("|", "\tKim|"), ONE),
    "setting above the header": (
        "wl,532nm|Pixels,Wavenumbers,Raman_Shift,Raw_Data,Processed_Data|"
        "0,14000,100.5,9,5|1,14001,200.5,9,1.5|2,14002,300.5,9,7|",
        ONE,
    ),
    "setting above numbered columns": ("Operator,Kim|x,y1,y2|" + XYY, TWO),
    "Wasatch collated": (
        "WP-1,Processed,,Raw,|Wavenumber,acetone,toluene,acetone,toluene|" + XYY.replace("|", ",8,8|"),
        NAMED,
    ),
    "two rows": ("400,500,600,700|5,2,7,1|", [("sample", [400, 500, 600, 700], [5, 2, 7, 1])]),
    "LightField frames": ("Frame,Column,Wavelength,Intensity|" + long("{n},{x:.0f},{x},{y}"), TWO),
    "Horiba map": ("#AxisType[0]=Intens|\t\t100.5\t200.5\t300.5|-1\t4\t5\t1.5\t7|-1\t6\t2\t9\t4.25|", TWO),
    "Horiba series": ("\t100.5\t200.5\t300.5|0\t5\t1.5\t7|2.5\t2\t9\t4.25|", TWO),
    "Renishaw series": ("#Time\t\t#Wave\t\t#Intensity|" + long("{n}\t{x}\t{y}"), TWO),
    "Renishaw map, unheaded": (long("-3.5\t{n}\t{x}\t{y}"), TWO),
    "WITec header": (
        "//Exported ASCII-File|[Header]|SizeGraph = 3|XAxisUnit = rel. 1/cm||[Data]|"
        "X-Axis\tA_Spec.Data 1|rel. 1/cm\tCCD cts|" + XY,
        ONE,
    ),
    "Wasatch cropped": (
        "ENLIGHTEN Version,4|Laser Wavelength,785||Pixel,Wavelength,Wavenumber,Processed,Raw,Dark|0,790,50,NA,8,1|"
        "1,791,100.5,5,6,1|2,792,200.5,1.5,2.5,1|3,793,300.5,7,8,1|4,794,400,NA,8,1|",
        ONE,
    ),
    "Wasatch session": (
        "ENLIGHTEN Version,4|Label,,acetone,,toluene,|Integration Time,,100,,200,|Boxcar,,0,,1,||"
        "WP-1,,acetone,,toluene,|Pixel,Wavenumber,Processed,Raw,Processed,Raw|"
        "0,100.5,5,6,2,3|1,200.5,1.5,2,9,10|2,300.5,7,8,4.25,5|",
        NAMED,
    ),
    "Ocean series": (
        "XAxis mode: Raman Shifts|>>>>>Begin Spectral Data<<<<<|\t\t100.5\t200.5\t300.5|"
        "2020-01-01 10:00:00.1\t1577872800100\t5\t1.5\t7|2020-01-01 10:00:01.1\t1577872801100\t2\t9\t4.25|",
        TWO,
    ),
}


@pytest.mark.parametrize(("text", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(text, expected):
    assert spectra(lines(text)) == expected


RESPELLINGS = {
    "separator at the end": lambda text, mark: text.replace("|", f"{mark}|") + mark * (text[-1] != "|"),
    "empty first column": lambda text, mark: mark + text.rstrip("|").replace("|", f"|{mark}"),
    "empty rows": lambda text, mark: text.replace("|", f"||{mark * 3}|"),
    "title": lambda text, mark: f"Bench 2, 3 May||{text}",
    "footer": lambda text, mark: f"{text}||Exported by Kim|",
    "no last line end": lambda text, mark: text.rstrip("|"),
    "quotes": lambda text, mark: re.sub(f"[^|{mark}]+", r'"\g<0>"', text),
    "padding": lambda text, mark: text.replace(mark, f" {mark} "),
    "decimal commas": lambda text, mark: re.sub(r"(?<![a-z])\.(?=\d)", ",", text.replace(mark, ";")),
}


@pytest.mark.parametrize("respell", RESPELLINGS.values(), ids=RESPELLINGS)
def test_respelling_changes_no_layout(respell):
    for name, (text, expected) in LAYOUTS.items():
        if not re.search("spaces|spaced|semicolons|one short|^numeric labels$", name):
            assert spectra(lines(respell(text, "\t" if "\t" in text else ","))) == expected, name


def test_a_last_number_may_be_short_when_the_others_have_no_fixed_length():
    assert spectra("".join(f"{i}\t{i}.125\n" for i in range(30)) + "30\t1.5")[0][2][-1] == 1.5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, line_end):
    text = (WIDE + "toluene,2,9,4.25|" * 200).replace("acetone", "Éthanol").replace("|", line_end)
    assert spectra(text.encode(encoding))[:2] == [("Éthanol", X, A), NAMED[1]]


@pytest.mark.parametrize(
    "row", ["1,234.5;2,000", "1.234,5;2.000", "1\u202f234,5;2 000", "1'234.5;2'000", "１２３４．５;２０００"]
)
def test_thousands_follow_the_files_decimal_mark(row):
    assert spectra(f"100;−3\n{row}\n") == [("sample", [100, 1234.5], [-3, 2000])]


def test_wasatch_rows_take_their_axis_from_the_calibration():
    text = (
        "Dash Output v2.1,2016,Row,Pixel Data|"
        "Line Number,Note,CCD C0,CCD C1,CCD C2,CCD C3,Laser Wavelength,Pixel Count|"
        "1,acetone,800,200,0,0,500,2,5,6|1,dark,,,,,,,1,1|2,toluene,800,200,0,0,500,2,7,8|"
    )
    assert spectra(lines(text)) == [("acetone", [7500, 10000], [5, 6]), ("toluene", [7500, 10000], [7, 8])]


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("Wavelength [nm]\tCounts", "nm"),
        ("# wavelength (nm), intensity", "nm"),
        ("#AxisUnit[1]=nm", "nm"),
        ("XUNITS\tNANOMETERS|NPOINTS\t3|XYDATA", "nm"),
        ("X-Axis\tA|nm\tCCD cts", "nm"),
        ("Pixel\tCounts", "pixel"),
        ("Raman shift (cm⁻¹)\tacetone 785 nm", "cm-1"),
        ("Wavelength: 785 nm", "cm-1"),
        ("Wavelength\t785 nm", "cm-1"),
        ("Wavelength (nm)\t785", "cm-1"),
    ],
)
def test_the_header_marks_the_unit(header, unit):
    assert read(lines(f"{header}|{XY}")).spectra[0].x_unit == unit


def test_only_an_unmarked_axis_takes_the_requested_unit():
    assert "taken as cm-1" in " ".join(read(lines(XY)).notes)
    assert read(lines(XY), x_unit="pixel").spectra[0].x_unit == "pixel"
    assert read(lines("shift\ty|" + XY), x_unit="nm", laser_nm=785).spectra[0].x.tolist() == X


def test_wavelengths_become_raman_shifts():
    (spectrum,) = read("nm,counts\n1000,2\n625,1\n", laser_nm=500).spectra
    assert (spectrum.x_unit, spectrum.x.tolist(), spectrum.y.tolist()) == ("cm-1", [4000, 10000], [1, 2])
    for laser_nm in (0, 0.785, np.nan):
        with pytest.raises(FormatError, match="laser_nm"):
            read(lines(XY), laser_nm=laser_nm)


SQUARE = "," + "".join(f"{100 + 3 * i}," for i in range(40)) + "".join(f"|{5 + 2 * i}" + ",1" * 40 for i in range(50))
REFUSALS = {
    "empty": (" |", "empty"),
    "prose": ("Dear colleague|", "no line has two numbers"),
    "axis alone": ("label,1,2,3|", "line 1: .*no spectrum"),
    "short row": (WIDE.replace("1.5,", ""), "line 2: 3 cells"),
    "long row": (WIDE.replace("1.5", "1,5"), "line 2"),
    "unquoted comma": (WIDE.replace("toluene", "1,2-dichloroethane"), "line 3"),
    "unquoted comma, label last": ("1,2,3,label|5,1,7,water|2,9,4,N,N-dimethylformamide|", "line 3: .*no heading"),
    "unquoted comma, long": ("x,y,label|1,5,water|2,6,water|1,7,N,N-DMF|2,8,N,N-DMF|", "line 4: .*no heading"),
    "cut row": (WIDE + "water,3", "line 4"),
    "cut label": (WIDE + "wat", "line 4"),
    "word in a row": (WIDE.replace("1.5", "high"), "line 2: in column 3, 'high'"),
    "word in the axis": (WIDE.replace("100.5", "ca. 100.5"), "line 1: in column 2"),
    "gap in the axis": (WIDE.replace("100.5", ""), "column 2"),
    "gap in a row": (WIDE.replace("1.5", ""), "line 2: the value at 200.5 is missing"),
    "infinity": (WIDE.replace("4.25", "inf"), "line 3"),
    "no label": (WIDE.replace("toluene", ""), "line 3: the label is empty"),
    "totals": (WIDE + "Total,7,10.5,11.25", "line 4: the row 'Total'"),
    "axis out of order": (WIDE.replace("200.5", "900"), "line 1: the axis repeats or turns back"),
    "no axis": ("acetone,5,1,7,3|toluene,2,9,4,8|", "axis"),
    "names for an axis": ("label,f1,f2,f3|a,1,2,3|a,2,3,5|b,1,2,3|b,4,4,4|", "no axis was found"),
    "two tables in one": (WIDE + WIDE, "line 4: the row 'label'"),
    "open quote": (WIDE.replace("acetone", '"acetone') + "water,1,2,3|" * 20, "line 2: a quotation mark"),
    "open quote near the end": (XY + '"400.5\t1|500.5\t1|', "line 4: a quotation mark"),
    "wrapped axis": ("label,1,2|3,4,5,6|acetone,1,5,2,6,3,7|", "line 1"),
    "damaged first y": ("0.5\t#DIV/0!|" + XY, "line 1"),
    "damaged first x": ("O.5x0.5\t3|" + XY.replace("100.5", "ca. 100.5") + "400.5\t1|", "line 2"),
    "damaged last y": (XY + "400.5\t3x|", "line 4"),
    "damaged last x": (XY + "400.5x\t3|", "line 4"),
    "damaged last rows": (XY + "about 900\t3|1 0000\t3|", "line 5"),
    "remark inside": (XY + "next one|400.5\t1|500.5\t1|", "line 4"),
    "second axis": (XY + "150\t1|250\t1|", "line 4: the axis"),
    "cut in x": (XY + "40", "line 4: the file is cut short"),
    "cut in y": ("".join(f"{i}\t{i}.250|" for i in range(30))[:-2], "line 30: the file is cut short"),
    "cut series": ("#Time\t#Wave\t#Intensity|" + long("{n}\t{x}\t{y}").rsplit("|", 2)[0] + "|", "2 of 3 points"),
    "fewer points than stated": ("Number of Pixels in Spectrum: 4|>>>>>Begin|" + XY, "3 of the 4 points"),
    "comma of unknown meaning": ("100\t1,234|200\t5|300\t6|", "line 1: .*could be 1.234 or 1234"),
    "decimal commas between commas": ("100,5,7,25|104,1,8,5|107,7,3,75|", "decimal commas"),
    "more cells than headings": ("shift,intensity|100,7,25|104,8,5|", "line 2: 3 cells"),
    "electronvolts": ("Energy (eV)\tCounts|" + XY, "axis is in ev"),
    "either way": (SQUARE, "line 1: both this row and the first column"),
    "binary": ("".join(map(chr, range(1, 128))) * 3, "not a format"),
}


@pytest.mark.parametrize(("text", "message"), REFUSALS.values(), ids=REFUSALS)
def test_refusals_name_file_line_and_cause(text, message):
    with pytest.raises(FormatError, match=rf"^sample\.txt.*{message}"):
        read(lines(text))


def test_a_workbook_reads_like_its_text():
    book = workbook({"Sheet1": [["Title"], [], [None, "label", *X], [None, "acetone", *A], [None, "toluene", *B]]})
    assert spectra(book, "book.xlsx") == NAMED
    assert read(book, "book.xlsx").format == "xlsx"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1251"])
def test_a_code_page_is_never_taken_in_silence(encoding):
    file = read(lines(WIDE).replace("acetone", "Ацетон").encode(encoding))
    assert file.spectra[0].y.tolist() == A
    assert (file.spectra[0].chemical != "Ацетон") == ("save it as UTF-8" in " ".join(file.notes)) == ("cp" in encoding)
