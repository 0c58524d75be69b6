import numpy as np
import pytest
from typer.testing import CliRunner

from fewphoton.cli.analysis import app
from fewphoton_designer.independence import amari_index
from tests.benchmarks.isa_paper import SOURCES, mixed


@pytest.fixture(autouse=True)
def mixing(tmp_path, monkeypatch):
    """Writes a labelled table whose second feature tells the class, and a record of mixed signals."""
    monkeypatch.chdir(tmp_path)
    rng, labels = np.random.default_rng(0), np.arange(100) % 2
    table = np.column_stack([labels, rng.normal(size=(100, 3)) * [9, 1, 1] + np.outer(labels, [0, 4, 0])])
    np.savetxt("train.csv", table, fmt="%g", delimiter=",", header="label,1,2,3", comments="")
    observations, mixing = mixed(SOURCES["spherical"](2, 3000, rng), rng)
    np.savetxt("record.csv", observations, delimiter=",")
    return mixing


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def written():
    return np.loadtxt("out.csv", delimiter=",", ndmin=2)


@pytest.mark.parametrize(
    ("options", "rows", "feature"),
    [
        ("--rows 1", 1, 1),
        ("--rows 1 --beta -1000 --constraint orthonormal", 1, 0),
        ("--rows 3 --beta 0.3", 3, 1),
        ("--rows 3 --beta 0.3 --reduce", 1, 1),
    ],
)
def test_project_writes_the_matrix_at_full_energy(options, rows, feature):
    assert run(f"project train.csv --out out.csv {options}").exit_code == 0
    assert written().shape == (rows, 3)
    assert np.sum(written() ** 2) == pytest.approx(rows)
    assert np.sum(written()[:, feature] ** 2) > 0.9 * rows


def test_separate_writes_the_unmixing_matrix_and_a_diagram(tmp_path, mixing):
    result = run("separate record.csv --groups 2,2 --out out.csv --hinton ties.svg")
    assert (result.exit_code, result.stderr) == (0, "")
    assert amari_index(written() @ mixing, [2, 2]) < 0.05
    assert (tmp_path / "ties.svg").read_text().startswith("<svg")
    assert "still depend" in run("separate record.csv --groups 1,3 --out out.csv").stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("project record.csv --rows 1 --out out.csv", "no labels"),
        ("project train.csv --rows 4 --out out.csv", "1 to 3 rows"),
        ("project train.csv --rows 1 --out ./train.csv", "named twice"),
        ("project train.csv --rows 1 --out nowhere/out.csv", "does not exist"),
        ("separate record.csv --groups 2,x --out out.csv", "whole numbers"),
        ("separate record.csv --groups 2,3 --out out.csv", "add up to 5"),
        ("separate record.csv --groups 2,2 --out out.csv --hinton out.csv", "named twice"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_no_file(tmp_path, line, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(line)
    assert result.exit_code != 0
    assert cause in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
