"""What a file's spectra are: Raman or not, on which axis, of which chemical, and where on the sample."""

import io
import re
import tarfile

import numpy as np
import pytest

from fewphoton.formats import FormatError, read_files
from tests.service.formats.reading import read, zipped
from tests.service.formats.tables.test_tables import RESPELLINGS, lines

X, PIXELS = 400.5 + 150 * np.arange(10), np.arange(10)
NM = 1e7 / (1e7 / 785 - X)
A, B, C, D = np.random.default_rng(0).integers(10, 999, (4, 10)) + 0.5
SQUARE = [(0, 0), (5, 0), (0, 2), (5, 2)]


def down(header, *columns):
    return f"{header}|" * bool(header) + "".join(",".join(map(str, row)) + "|" for row in zip(*columns, strict=True))


def across(*rows):
    return "".join(",".join(map(str, np.hstack(row, dtype=object))) + "|" for row in rows)


def long(header):
    return down(header, *np.repeat(SQUARE, 10, axis=0).T, np.tile(X, 4), np.hstack([A, B, C, D]))


ONE, NAMED = [("sample", A)], [("acetone", A), ("toluene", B)]
MAP = [("sample", y) for y in (A, B, C, D)]
TABLES = {
    "an unusual heading": (down("Pixel,Calibrated shift (cm-1),Intensity", PIXELS, X, A), ONE),
    "another language": (down("Pixel,Desplazamiento,Intensidad", PIXELS, X, A), ONE),
    "two other axes": (down("Longueur d'onde (nm),Nombre d'onde (cm-1),Signal brut", NM, X, A), ONE),
    "a loose wavelength": (down(".wavelength,spc", X - 350, A), ONE),
    "dark and errors": (
        down("shift,Dark (counts),acetone_mean,acetone_sd,toluene,SD toluene", X, C, A, D, B, D),
        NAMED,
    ),
    "baseline": (down("shift,Raw,Baseline,Raw-Baseline", X, B, C, A), ONE),
    "a remainder": (down("shift,Raw,Baseline,Netto", X, A + C, C, A), ONE),
    "units below": (
        down("Wave,Dark,Ref,Sample,Transmittance|[cm-1],[counts],[counts],[counts],[%]", X, B, C, A, D),
        ONE,
    ),
    "a unit short": (down("Wave,Sample,Dark,Scope Corrected for Dark|[cm-1],[counts],[counts]", X, B, C, A), ONE),
    "dark row": (across(["label", X], ["dark", C], ["acetone", A], ["acetone sd", D], ["toluene", B]), NAMED),
    "Orange": (across(["kind", X], ["d", ["c"] * 10], ["class"], ["acetone", A], ["toluene", B]), NAMED),
    "OpenSpecy": (
        across(
            [X, "spectrum_type", "spectrum_identity", "file_id"],
            [A, "raman", "acetone", "f"],
            [B, "raman", "toluene", "g"],
        ),
        NAMED,
    ),
    "map in rows": (across(["X (µm)", "Y (µm)", X], *zip(SQUARE, (A, B, C, D), strict=True)), MAP),
    "map in bare rows": (across(["", "", X], *zip(SQUARE, (A, B, C, D), strict=True)), MAP),
    "map in columns": (down("shift," + ",".join(f"X={x} Y={y}" for x, y in SQUARE), X, A, B, C, D), MAP),
    "long map": (long("x,y,wavenumber,intensity"), MAP),
    "bare long map": (long(""), MAP),
}


@pytest.mark.parametrize(("text", "expected"), TABLES.values(), ids=TABLES)
def test_tables_however_they_are_spelled(text, expected):
    for name, respell in {"as it is": lambda text, _: text, **RESPELLINGS}.items():
        spectra = read(lines(respell(text, ","))).spectra
        assert [(each.chemical, each.y.tolist()) for each in spectra] == [(n, y.tolist()) for n, y in expected], name
        assert (spectra[0].x_unit, spectra[0].not_raman) == ("cm-1", ""), name
        assert spectra[0].x[-1] - spectra[0].x[0] == 1350, name
        assert [each.position for each in spectra] == (SQUARE if expected is MAP else [None] * len(spectra)), name


def test_names_that_only_resemble_companions_are_chemicals():
    names = ["polystyrene std", "green", "dark green", "blank"]
    labels = ["acetone (1/2)", "toluene (1/2)"]
    assert [
        each.chemical for each in read(lines(across(["label", X], *zip(labels, (A, B), strict=True)))).spectra
    ] == labels
    assert [each.chemical for each in read(lines(down(",".join(["shift", *names]), X, A, B, C, D))).spectra] == names


@pytest.mark.parametrize(
    ("text", "other"),
    [
        (down("cm-1,%T", X, A), "a transmittance spectrum"),
        (down("Wavenumber,Reflectance (%)", X, A), "a reflectance spectrum"),
        (down("##FILETYPE=Infrared RAW", X, A), "an infrared spectrum"),
        (down("DATA TYPE,INFRARED SPECTRUM|YUNITS,Raman intensity|XYDATA", X, A), ""),
        (down("Created as New Dataset,Sample 001|cm-1,%T", X, A), "a transmittance spectrum"),
        (down("cm-1,PE %T,PP %T", X, A, B), "a transmittance spectrum"),
        (down("Wavenumber,Absorbance", X, A), ""),
        (down("shift,IR-820,reflectance standard", X, A, B), ""),
        (
            across([X, "spectrum_type", "spectrum_identity"], [A, "ftir", "a"], [B, "raman", "b"]),
            "an infrared spectrum",
        ),
        (down("shift,height", [520, 1010, 1605, 1700], A[:4]), "a list of 4 peaks"),
        (down("shift,height", np.cumsum(np.resize([20, 55, 130, 31], 30)), np.resize(A, 30)), "a list of 30 peaks"),
        (down("shift,height", np.rint(400 + 1.5 * np.arange(30)), np.resize(A, 30)), ""),
    ],
)
def test_what_is_not_raman_is_marked_unless_the_user_says_that_it_is(text, other):
    assert read(lines(text)).spectra[0].not_raman == other
    assert read(lines(text), is_raman=True).spectra[0].not_raman == ""


@pytest.mark.parametrize(
    ("text", "options", "unit", "x"),
    [
        (down("", PIXELS + 1, A), {}, "pixel", PIXELS + 1),
        (down("", PIXELS, A), {"x_unit": "cm-1"}, "cm-1", PIXELS),
        (down("", NM, A) + "|Wavelength (nm): 865|", {}, "nm", NM),
        (down("Wavelength (nm): 1064", X, A), {}, "cm-1", X),
        (down("", NM, A), {"laser_nm": 785}, "cm-1", X),
        (down("", X, A), {"laser_nm": 785}, "cm-1", X),
        (down("# Laser wavelength: 785 nm|nm,counts", NM, A), {}, "cm-1", X),
        (down("Excitation = 784|nm,counts", NM, A), {"laser_nm": 785}, "cm-1", X),
        (down("Laser: 300 mW|nm,counts", NM, A), {}, "nm", NM),
        (down("Laser: 532 nm", 500.5 + 4 * PIXELS, A), {}, "cm-1", 500.5 + 4 * PIXELS),
        (down("abs. 1/cm,counts", 1e7 / NM, A), {"laser_nm": 785}, "cm-1", X),
    ],
)
def test_the_axis(text, options, unit, x):
    (spectrum,) = read(lines(text), **options).spectra
    assert (spectrum.x_unit, spectrum.x, spectrum.y.tolist()) == (unit, pytest.approx(x), A.tolist())


def column(values):
    return "".join(f"{value}\n" for value in np.ravel(values))


def test_truematch_in_both_versions():
    header = "[SpectrumHeader]\nTitle = {}\nExcitationWavelength = 785\nSpectrumSize = 10\nXDataKind = nm\n"
    header += "\n[SpectrumData]\n"
    first = "".join(header.format(name) + lines(down("", NM, y)).replace(",", "\t") + "\n" for name, y in NAMED)
    second = f"[XData]\n{column(NM)}\n" + "".join(header.format(name) + column(y) + "\n" for name, y in NAMED)
    for body in (first, second, second.replace(".", ",")):
        text = f"[WITEC_TRUEMATCH_ASCII_HEADER]\nVersion = 2\n\n{body}"
        spectra = [file.spectra[0] for file in read_files([("all.txt", text.encode())])]
        assert [(each.chemical, each.y.tolist()) for each in spectra] == [(name, y.tolist()) for name, y in NAMED]
        assert spectra[1].x == pytest.approx(X)
        with pytest.raises(FormatError, match="some of its points"):
            read_files([("all.txt", text.strip().rpartition("\n")[0].encode())])


def test_witecs_three_files_are_one_map():
    header = "[Header]\nSizeX = 2\nSizeY = 2\nXAxisUnit = rel. 1/cm\nScanWidth = 10\nScanHeight = 4\nScanUnit = µm\n"
    parts = {"Header": header, "X-Axis": column(X), "Y-Axis": column([A, B, C, D])}
    files = [(f"film_003_Spec.Data 1 ({name}).txt", text.encode("cp1252")) for name, text in parts.items()]
    (file,) = read_files(files)
    assert [(each.chemical, each.position) for each in file.spectra] == [("film", place) for place in SQUARE]
    assert (file.spectra[2].y.tolist(), file.position_unit) == (C.tolist(), "um")
    with pytest.raises(FormatError, match=r"Import its \(X-Axis\) file"):
        read_files(files[::2])


def test_a_native_file_is_passed_over_only_beside_its_export():
    native, export = bytes(range(256)), lines(down("", X, A))
    assert "in place of all.zip/a.l6s" in " ".join(read(zipped({"a.l6s": native, "a.txt": export}), "all.zip").notes)
    with pytest.raises(FormatError, match=r"b\.l6s: .*LabSpec.*text file"):
        read(zipped({"b.l6s": native, "a.txt": export}), "all.zip")


def test_one_measurement_in_two_formats_is_no_replicate():
    np.save(buffer := io.BytesIO(), np.c_[X, A])
    for y, count in [(A, 1), (B, 2)]:
        assert len(read_files([("a.npy", buffer.getvalue()), ("a.csv", lines(down("", X, y)).encode())])) == count


def tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (down("", [*X[:6], *X[4:] + 20], [*A, 1, 2]), "overlapping windows"),
        (down("shift,a,b", [*X[:6], *X[4:] + 20], [*A, 1, 2], [*B, 1, 2]), "overlapping windows"),
        (down("shift,counts", [*X[:6], *X[4:]], [*A, 1, 2]), "overlapping windows"),
        (down("", NM, X, A), "second axis"),
        (down("wavelength,average", 0 * X, A), "the axis is 0 throughout"),
        (down("name,shift,counts", ["a"] * 10, X, A) + "Total,1.5,2.5|", "'Total'"),
        (down("m/z,abundance", X, A), "m/z"),
        ('<?xml version="1.0"?>|<x>1 2 3</x>|<y>4 5 6</y>', "XML"),
        ('{"x": [1, 2, 3],|"y": [4, 5, 6]}', "JSON"),
        (tar(), "tar archive"),
        (b"MATLAB 7.3 MAT-file" + bytes(600), "-v7"),
    ],
    ids=lambda value: re.sub(r"\W", "", str(value))[:20],
)
def test_a_refusal_names_its_own_cause(content, cause):
    with pytest.raises(FormatError, match=cause):
        read(lines(content) if isinstance(content, str) else content)


@pytest.mark.parametrize(("first", "unit"), [(120, "cm-1"), (800, "nm")])
def test_an_axis_that_is_only_called_a_wavelength_must_be_able_to_be_one(first, unit):
    rows = "".join(f"{first + 100 * point},{point % 3}\n" for point in range(12))
    assert read(f"Wavelength,Intensity\n{rows}").spectra[0].x_unit == unit
