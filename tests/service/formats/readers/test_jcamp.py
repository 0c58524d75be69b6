import pytest

from fewphoton.formats import FormatError
from tests.service.formats.reading import read, spectra

X = [10, 20, 30, 40, 50, 60, 70, 80]
Y = [5, 10, 15, 15, 15, -6, 0, 52]


def block(table, title="t", form="XYDATA=(X++(Y..Y))"):
    return (
        f"##TITLE={title}\n##JCAMP-DX=5.01 $$ remark\n##XUNITS=1/CM\n##FIRSTX=10\n##LASTX=80\n##XFACTOR=0.5\n"
        f"##Y_FACTOR=0.5\n##NPOINTS=8\n##{form}\n{table}\n##END=\n"
    )


DIFDUP = "20A0J0T%T\n100C0m2J2J04\n160A04"


@pytest.mark.parametrize(
    "table",
    [
        "20 10 20 30 30\n100 3.0E1, -1.2e+1 0 104",
        "20+10+20+30+30\n100+30-12+0+104",
        "20A0B0C0C0\n100C0a2@A04",
        "20A0B0C0U\n120a2@A04",
        "20A0J0J0%\n80C0%m2J2J04\n160A04",
        DIFDUP,
    ],
    ids=["AFFN", "PAC", "SQZ", "SQZDUP", "DIF", "DIFDUP"],
)
def test_every_compression_gives_the_same_spectrum(table):
    assert spectra(block(table)) == [("sample", X, Y)]


def test_a_squeezed_five_is_not_an_exponent():
    assert spectra(block("20E0e2E4E6\n100E0E0E0E0"))[0][2] == [25, -26, 27, 28, 25, 25, 25, 25]


def test_pairs_with_decimal_commas():
    table = "\n".join(f"{2 * x},0, {2 * y},0" for x, y in zip(X, Y, strict=True))
    assert spectra(block(table, form="XYPOINTS=(XY..XY)").replace("=0.5", "=0,5")) == [("sample", X, Y)]


def test_linked_blocks_are_named_by_their_titles():
    blocks = "".join(block(DIFDUP, title) for title in ("acetone", "EXPORT: DARK SPECTRUM", "toluene"))
    assert spectra(f"##TITLE=all\n##DATA TYPE=LINK\n{blocks}##END=\n") == [("acetone", X, Y), ("toluene", X, Y)]


def test_ntuples_pages():
    page = f"##PAGE=T=1\n##DATA TABLE=(X++(Y..Y)), XYDATA\n{DIFDUP}\n"
    text = (
        "##TITLE=scan\n##JCAMP-DX=5\n##NTUPLES=RAMAN\n##SYMBOL=T, X, Y\n##VAR_DIM=2, 8, 8\n"
        "##UNITS=S, NANOMETERS,\n  ARB\n"
        f"##FIRST=1, 10, 5\n##LAST=2, 80, 52\n##FACTOR=1, 0.5, 0.5\n{page}{page}##END NTUPLES=RAMAN\n##END=\n"
    )
    assert spectra(text) == [("sample", X, Y)] * 2
    assert read(text).spectra[0].x_unit == "nm"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("100C0", "100C1", "line 11: the line starts at 31, but the last ended at 30"),
        ("100C0", "40C0", "line 11: the line is at x = 20, not 50"),
        ("NPOINTS=8", "NPOINTS=9", "line 12: the table has 8 points"),
        ("%T", "%s99999999999", "line 10: .*passes ##NPOINTS"),
        ("m2", "m2!", "line 11: '!' is not a number"),
        ("##END=", "", "cut short"),
        ("1/CM", "HZ", "axis is in HZ"),
        ("##LASTX=80\n", "", "##LASTX"),
        ("XYDATA", "PEAK TABLE", "list of peaks"),
    ],
)
def test_the_files_own_checks_are_applied(old, new, message):
    with pytest.raises(FormatError, match=message):
        read(block(DIFDUP).replace(old, new))
