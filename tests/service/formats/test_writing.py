import csv
import io

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

from fewphoton.formats import csv_rows, write_bmp, write_jcamp, write_masks_csv, write_masks_mat
from tests.service.formats.reading import spectra

MASKS, DWELL_S = [[0, 1, 1], [1, 0, 0]], [1e-5, 0.25]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@A1", " =1", "\t=1", "\r=1", "a;=1", 'a\n"=1', "a,=1", "＝1"])
@pytest.mark.parametrize("separator", ",;\t")
def test_text_never_starts_a_formula(text, separator):
    content = "".join(csv_rows([["name", text], [text, "name"]]))
    cells = [cell for row in csv.reader(io.StringIO(content, newline=""), delimiter=separator) for cell in row]
    assert cells
    assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell in cells)


def test_numbers_and_ordinary_text_are_unchanged():
    row = ['1,2-"DCE"', "-0.1", np.float64(-2), np.int64(-3), None, "é"]
    assert list(csv.reader(csv_rows([row]))) == [['1,2-"DCE"', "-0.1", "-2.0", "-3", "", "é"]]


def test_masks_as_csv_and_mat():
    table = np.genfromtxt(io.BytesIO(write_masks_csv(MASKS, DWELL_S)), delimiter=",", skip_header=1)
    assert (table[:, 0].tolist(), table[:, 1:].tolist()) == (DWELL_S, MASKS)
    variables = loadmat(io.BytesIO(write_masks_mat(MASKS, DWELL_S)))
    assert (variables["dwell_s"][:, 0].tolist(), variables["masks"].tolist()) == (DWELL_S, MASKS)
    with pytest.raises(ValueError, match="one dwell time each"):
        write_masks_csv(MASKS, [1])


@pytest.mark.parametrize("shape", [(1, 1), (5, 33), (1080, 1920)])
def test_another_reader_sees_the_bitmap(shape):
    picture = np.random.default_rng(0).random(shape) < 0.5
    image = Image.open(io.BytesIO(write_bmp(picture)))
    assert image.mode == "1"
    assert np.array_equal(np.array(image), picture)


def test_a_title_cannot_add_records():
    content = write_jcamp([1, 2], [3, 4], title="é $$\n##YFACTOR=9")
    assert spectra(content, "1.jdx") == [("e $ ##YFACTOR=9", [1, 2], [3, 4])]
