import io

import numpy as np
import pytest
from scipy.io import savemat

from fewphoton.formats import FormatError, read_files
from tests.service.formats.reading import read, zipped

X = 400 + 10.0 * np.arange(12)
A, B = YS = np.random.default_rng(0).random((2, 12))
NAMED, PLAIN = [("acetone", A), ("toluene", B)], [("sample", A), ("sample", B)]


def saved(write, *arrays, **named):
    write(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


def as_file(kind, arrays):
    return saved(savemat, arrays, do_compression=True) if kind == "mat" else saved(np.savez_compressed, **arrays)


CASES = {
    "rows": ({"wavenumber": X, "spectra": YS}, PLAIN),
    "columns": ({"shift": X[:, None], "data": YS.T}, PLAIN),
    "unknown names": ({"w": X, "M": YS}, PLAIN),
    "labels": ({"wn": X, "X": YS, "y": np.array(["acetone", "toluene"])}, NAMED),
    "numbers for labels": ({"wn": X, "X": YS, "labels": np.array([3, 7])}, [("3", A), ("7", B)]),
    "a variable each": ({"x": X, "acetone": A, "acetone_sd": A / 9, "dark": B / 9, "toluene": B, "gain": 2.0}, NAMED),
    "pixels too": ({"pixel": np.arange(12), "calibration": X, "raw": A + 1, "corrected": A}, PLAIN[:1]),
    "the axis in the table": ({"table": np.c_[X, A, B]}, [("table", A), ("table", B)]),
}


@pytest.mark.parametrize("kind", ["mat", "npz"])
@pytest.mark.parametrize(("arrays", "expected"), CASES.values(), ids=CASES)
def test_named_arrays(kind, arrays, expected):
    spectra = read(as_file(kind, arrays), f"sample.{kind}").spectra
    assert [each.chemical for each in spectra] == [name.replace("table", "sample") for name, _ in expected]
    assert np.array_equal([each.y for each in spectra], [y for _, y in expected])
    assert (spectra[0].x.tolist(), spectra[0].x_unit) == (X.tolist(), "cm-1")


@pytest.mark.parametrize("table", [np.c_[X, A], np.array([X, A]), np.c_[X, A][::-1]])
def test_a_lone_table_has_its_axis_first(table):
    (spectrum,) = read(saved(np.save, table), "a.npy").spectra
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == (X.tolist(), A.tolist())


def test_a_cube_is_a_map_and_witecs_runs_down_its_columns():
    cube = np.random.default_rng(1).random((2, 3, 12))
    scale = np.array([[np.zeros(0), ""], [X, "rel. 1/cm"]], object)
    dataset = {"data": cube.transpose(1, 0, 2).reshape(6, 12), "axisscale": scale, "imagesize": [2, 3]}
    for name, content in {
        "a.npz": as_file("npz", {"wn": X, "cube": cube}),
        "a.mat": as_file("mat", {"scan": dataset}),
    }.items():
        spectra = read(content, name).spectra
        assert len(spectra) == 6
        assert all(np.array_equal(each.y, cube[int(each.position[1]), int(each.position[0])]) for each in spectra)


def test_each_structure_may_have_its_own_axis():
    content = as_file("mat", {"acetone": {"x": X, "y": A}, "toluene": {"x": X + 5, "y": B}})
    found = [(file.spectra[0].chemical, file.spectra[0].x[0]) for file in read_files([("all.mat", content)])]
    assert found == [("acetone", 400), ("toluene", 405)]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("It was unpickled",)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"wn": X, "spectra": YS, "names": np.array([Trap(), "b"], object)}, "Python objects"),
        ({"spectra": YS}, "no array holds an axis"),
        ({"a": X, "b": X + 1, "spectra": YS}, "each of a, b could be the axis"),
        ({"wn": X, "spectra": np.ones((12, 12))}, "either side"),
    ],
)
def test_what_is_unclear_or_unsafe_is_refused(arrays, cause):
    with pytest.raises(FormatError, match=cause):
        read(zipped({"a.npz": as_file("npz", arrays)}), "all.zip")


def test_a_mat_file_is_measured_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr("fewphoton.formats.readers.arrays.MAX_BYTES", 10_000)
    with pytest.raises(FormatError, match="bytes once unpacked"):
        read(as_file("mat", {"inner": {"wn": X, "spectra": np.zeros((1000, 12))}}))
