import pytest

from fewphoton.formats import FormatError, read_table

VALUES = [[1.5, 2, 3], [4, -5, 6]]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("1.5,2,3|4,-5,6", None),
        ("x,y,z|1.5,2,3|4,-5,6|", None),
        ("0,1,2|1.5,2,3|4,-5,6|", None),
        (",0,1,2|0,1.5,2,3|1,4,-5,6|", None),
        ("Run 7||1,5;2;3;|4;-5;6;|", None),
        (" 1.5  2 3| 4   -5 6|", None),
        ("label,1,2,3|07,1.5,2,3|3,4,-5,6", ("07", "3")),
        ("a,b,c,class|1.5,2,3,0|4,-5,6,1", ("0", "1")),
        ("soil,1.5,2,3|Soil,4,-5,6", ("soil", "soil")),
        ("1.5\t2\t3\tred soil|4\t-5\t6\tgrass", ("red soil", "grass")),
    ],
)
def test_headers_and_labels_are_optional(text, labels):
    table = read_table("t.csv", text.replace("|", "\n").encode())
    assert (table.labels, table.values.tolist()) == (labels, VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b|", "no numbers"),
        ("1,2,3|4,5|7,8,9|", "line 2: .*missing"),
        ("1,2|4,5,6|7,8|", "line 2: .*one too many"),
        ("1,2|4,x|7,8|", "line 2: in column 2, 'x'"),
        ("1,x|4,5|7,8|", "line 1: in column 2, 'x'"),
        ("a,1,2|b,4,5|Total,5,7|", "line 3"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(FormatError, match=rf"^t\.csv.*{message}"):
        read_table("t.csv", text.replace("|", "\n").encode())


@pytest.mark.parametrize("header", ["label,a,b,c\n", ""])
@pytest.mark.parametrize("first", ["x,1.5,NaN,3", "x,,2,3", "x,1.5,2"])
def test_a_first_row_that_lacks_a_value_is_refused_not_skipped(header, first):
    with pytest.raises(FormatError, match=f"line {1 + bool(header)}.*missing"):
        read_table("t.csv", f"{header}{first}\nx,4,5.5,6\ny,7,8,9.5\ny,1,2.5,4\n".encode())
