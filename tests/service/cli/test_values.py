import re

import pytest

from tests.service import toy


def test_from_spectra_and_a_table_of_assays_to_a_value(fewphoton, api, tmp_path):
    (spectra := tmp_path / "tablets.csv").write_bytes(toy.calibration_csv(""))
    (assays := tmp_path / "assays.csv").write_text(
        "\n".join(f"{a},{b}" for a, b in [("Sample", "API (mg)"), *toy.KNOWN.items()])
    )
    fewphoton(f"import {spectra}")
    assert "API: 10 to 40 mg" in fewphoton(f"values --table {assays}")
    assert "API: 10 to 41 mg" in fewphoton("values --property API S15=41")
    learned = fewphoton("learn --property API")
    assert "Cross-validated on 16 samples" in learned
    assert "say little" not in learned
    assert re.search("asked for takes .*\n.*rules out a foreign", fewphoton("design --precision 1.5 --name assay"))
    fewphoton("sample S05")
    assert float(re.match(r"API ([\d.]+) \+/- [\d.]+ mg", fewphoton("measure"))[1]) == pytest.approx(20, abs=3)
    assert "over its limit of 12" in fewphoton("monitor --max-runs 1 --at-most 12", status=3)
    assert "API has a mean of" in fewphoton("map --rows 8")
    assert "foreign" not in fewphoton("settings --closed-set")
    fewphoton("values --property lot " + " ".join(f"{name}={7 * index % 4}" for index, name in enumerate(toy.KNOWN)))
    assert "The spectra say little of lot" in fewphoton("learn --property lot")
