import json

import numpy as np
import pytest

from fewphoton.formats import FormatError, read_files, read_table
from tests.service.formats.reading import read, zipped


@pytest.mark.parametrize("folder", ["files", "awkward"])
def test_instrument_exports_give_their_recorded_answers(data_dir, folder):
    listing = json.loads((data_dir / folder / "expected.json").read_text(encoding="utf-8"))
    assert len(listing) >= 20
    for want in (each for each in listing if "refusal_matches" not in each):
        content = (data_dir / folder / want["file"]).read_bytes()
        files = read_files([(want["file"], content)], **want.get("upload_fields", {}))
        spectra = [spectrum for file in files for spectrum in file.spectra]
        x, y = spectra[0].x, spectra[0].y
        assert bool(spectra[0].not_raman) == want["file"].startswith("jcamp_ir")
        if laser_nm := want.get("laser_in_file_nm"):
            x, want["x_unit"] = 1e7 / (1e7 / laser_nm - x), "cm-1"
        ends = sorted([want[f"x_{end}"], want[f"y_{end}"]] for end in ("first", "last"))
        assert (len(spectra), len(x), spectra[0].x_unit) == (want["n_spectra"], want["n_points"], want["x_unit"])
        np.testing.assert_allclose([[x[0], y[0]], [x[-1], y[-1]]], ends, rtol=1e-5, atol=1e-6, err_msg=want["file"])
        assert y[np.argmin(abs(x - want["x_at_y_max"]))] == y.max()
        assert len({spectrum.chemical for spectrum in spectra}) == len(
            want.get("chemicals", "ab" if "npz" in want["file"] else "a")
        )


@pytest.mark.parametrize("pattern", ["bwtek*", "ocean*", "jcamp*", "*.wdf", "*.spc", "*.spe", "rruff*", "wasatch*"])
def test_an_export_that_states_its_length_is_refused_when_cut(data_dir, pattern):
    paths = list((data_dir / "files").glob(pattern))
    assert paths
    for path in paths:
        with pytest.raises(FormatError, match=path.name):
            read(path.read_bytes()[: 2000 if path.suffix == ".wdf" else path.stat().st_size // 2], path.name)


@pytest.mark.parametrize("folder", ["", "solvents-as-exported/"])
@pytest.mark.parametrize("as_zip", [False, True])
def test_the_exported_solvents_equal_their_table(data_dir, folder, as_zip):
    files = {folder + path.name: path.read_bytes() for path in (data_dir / "solvents-as-exported").iterdir()}
    exported = read_files([("all.zip", zipped(files))] if as_zip else list(files.items()))
    table = read((data_dir / "solvents.csv.gz").read_bytes(), "solvents.csv.gz")
    assert len(exported) == 13
    assert {s.chemical: (s.x.tolist(), s.y.tolist()) for file in exported for s in file.spectra} == {
        s.chemical: (s.x.tolist(), s.y.tolist()) for s in table.spectra
    }


def test_digit_labels_are_labels(data_dir):
    table = read_table("usps.csv.gz", (data_dir / "usps-test.csv.gz").read_bytes())
    assert (table.values.shape, set(table.labels)) == ((2007, 256), set("0123456789"))


def test_a_matrix_may_be_larger_than_a_list_of_samples():
    content = b"label,a,b\n" + (b"n" * 150 + b",1.5,2.5\n") * 110_000
    assert len(content) > 2**24
    assert len(read_table("large.csv", content).labels) == 110_000
