"""Named numbers beside spectra, and in tables of their own."""

import pytest

from fewphoton.formats import FormatError, read_values
from tests.service.formats.reading import read, workbook

AXIS = list(range(400, 500, 10))


def beside(headings, *rows, separator=","):
    lines = [[*headings, *AXIS], *([*row, *[7, 9] * 5] for row in rows)]
    return read("\n".join(separator.join(map(str, line)) for line in lines), "t.csv")


@pytest.mark.parametrize(
    ("heading", "name", "unit"),
    [
        ("API (% w/w)", "API", "% w/w"),
        ("glucose [mg/mL]", "glucose", "mg/mL"),
        ("water / ppm", "water", "ppm"),
        ("Fat %", "Fat", "%"),
        ("PEG400", "PEG400", ""),
        ("B12 (mg)", "B12", "mg"),
    ],
)
def test_a_heading_gives_a_name_and_a_unit(heading, name, unit):
    spectra = beside(["label", heading], ["a", 1.5], ["b", 0]).spectra
    assert [each.properties for each in spectra] == [((name, unit, 1.5),), ((name, unit, 0),)]


def test_per_cent_signs_gaps_and_words_are_read_as_people_mean_them():
    file = beside(
        ["label", "index", "API"], ["a", 1, "5,2 %"], ["b", 2, ""], ["c", 3, "<LOQ"], ["d", 4, "7,25%"], separator=";"
    )
    assert [each.properties for each in file.spectra] == [(("API", "%", 5.2),), (), (), (("API", "%", 7.25),)]
    assert "'<LOQ'" in " ".join(file.notes)
    with pytest.raises(FormatError, match=r"line 3.*per cent sign"):
        beside(["label", "API"], ["a", "5%"], ["b", 0.07])


def test_a_lone_named_column_is_a_property():
    (first, _) = beside(["glucose"], [0.1], [0.2]).spectra
    assert first.properties == (("glucose", "", 0.1),)


@pytest.mark.parametrize(
    "content",
    [
        b"Sample,API (mg)\n007,1.5\n010,2\n",
        "Assays of June\n\nSample;API (mg);Comment\n007;1,5;geprüft\n010;2,0;\n".encode("cp1252"),
        b",Sample,API (mg)\r\n0,007,1.5\r\n1,010,2\r\n",
        workbook({"Sheet": [["Sample", "API (mg)"], ["007", 1.5], ["010", 2]]}),
        b"Sample,API\n,[mg]\n007,1.5\n010,2\n",
        "Sample,API（mg）\n007,1.5\n010,2\n".encode(),
        b"Sample,API (mg)\n007,1.5\n010,2\n\nTotal,3.5\nStd Dev:,0.35\n",
        b"Sample,API (mg)\n007,1.5\nMean,1.5\n010,2\nMean,2\n",
        b"Lot,Sample,API (mg)\nA,007,1.5\nB,010,2\nAverage,,1.75\n",
        b"Supplier,Sample,API (mg),Checked\nMerck,007,1.5,yes\nSigma,010,2,no\n",
    ],
    ids=[
        *("plain", "german", "pandas", "excel", "a line of units", "wide brackets"),
        *("totals", "means between", "a mean with no name", "a supplier"),
    ],
)
def test_a_table_of_values_keeps_its_names_as_typed(content):
    table = read_values("assays", content)
    assert (["007", "010"], "") in table.names
    assert table.properties == [(("API", "mg", 1.5),), (("API", "mg", 2),)]


def test_a_column_with_its_unit_in_each_cell_is_not_passed_over_in_silence():
    table = read_values("assays", b"Sample,API,water,Date\na,1.5 mg,3,2024-05-01\nb,2 mg,4,2024-05-02\n")
    assert table.notes[1:] == ["Column 2 gave no values: put the unit of '1.5 mg' in its heading."]


def test_rows_that_sum_up_the_others_are_noted():
    table = read_values("assays", b"Sample,API\na,1%\nMean,1%\nb,2%\nTotal,0.03\n")
    assert (table.lines, table.names[0][0]) == ([2, 4], ["a", "b"])
    assert table.notes[-1] == "Not taken as samples: Mean, Total."


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a,1\nb,2\n", "headings"),
        (b"Sample,API\na,x\nb,y\n", "no column of numbers"),
        (b"Sample,API\na,1\nb,2,5\nc,3\n", "line 3"),
        (b"Sample,API,water\na,1,2\n,2,3\nc,3,4\n", "line 3: the label is empty"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(content, cause):
    with pytest.raises(FormatError, match=cause):
        read_values("assays", content)
