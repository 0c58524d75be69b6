import pytest

from fewphoton.formats import FormatError, read_samples

MEANT = [("007", "1,4-dioxane"), ("Flasche ä", "")]


@pytest.mark.parametrize(
    "content",
    [
        "007, 1,4-dioxane\nFlasche ä".encode(),
        "\r\n007\t1,4-dioxane\r\n\r\nFlasche ä\t\r\n".encode("utf-16"),
        "Expected;Sample ID\n1,4-dioxane;007\n;Flasche ä\n;\n".encode("cp1252"),
        "Goods in, Monday\n\nSample;Expected\n007;1,4-dioxane\nFlasche ä".encode(),
        'sep=,\nVial,Should be\n007,"1,4-dioxane"\nFlasche ä,'.encode("utf-8-sig"),
    ],
)
def test_a_list_as_people_type_and_save_it(content):
    assert [(one.sample, one.expect) for one in read_samples("list.csv", content)] == MEANT


def test_other_columns_become_metadata():
    (one,) = read_samples("list.csv", b"Sample,Lot,Notes\nA,17,cloudy")
    assert (one.metadata, one.notes) == ([{"key": "Lot", "value": "17"}], "cloudy")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Sample,Expected\n", "lists no sample"),
        (b"Sample,Expected\nA,1,4-dioxane", "line 2.*quotation marks"),
        (b"A;water\n;water", "line 2.*no name"),
        (b"A;water;top shelf", "headings"),
        (b'"A,water', "quotation mark"),
    ],
)
def test_what_is_unclear_is_refused(content, cause):
    with pytest.raises(FormatError, match=cause):
        read_samples("list.csv", content)
