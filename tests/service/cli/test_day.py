"""The second week on the command line."""

import json
import re

from tests.service import toy


def test_a_batch_is_typed_stepped_through_amended_and_exported(fewphoton, api, ids, tmp_path):
    fewphoton(f"batch new - --name Monday --design {ids.design} --expect alpha", typed="V1\nV2, beta\nV3\n")
    assert "1 of 3" in fewphoton("batch run monday", 4, typed="V9\nV3\nquit\n")
    report = fewphoton("batch run --no-ask", 3)
    assert re.findall(r"V\d +\w+ +([A-Z]+)", report) == ["PASS", "FAIL", "PASS"]
    (run,) = json.loads(fewphoton("runs list --sample v2 --json"))
    fewphoton(f"amend {run['id']} --sample V22 --reason misread")
    assert "misread" in fewphoton(f"runs show {run['id']}")
    fewphoton(f"export batch Monday --out {tmp_path}")
    assert "V22" in next(tmp_path.iterdir()).read_text()


def test_a_design_is_used_by_name_with_its_settings_and_rebuilt_after_files_are_added(fewphoton, api, tmp_path):
    (tmp_path / "first.csv").write_bytes(toy.csv())
    (tmp_path / "second.csv").write_bytes(toy.csv({"delta": toy.STRANGER}))
    (tmp_path / "far.csv").write_bytes(toy.csv(x=toy.CENTRES + 2000))
    fewphoton(f"import {tmp_path}/first.csv --name weekly")
    fewphoton("learn --library weekly --task quantify")
    fewphoton("design --name blends --exposure-s 1 --method raster")
    assert "--anyway" in fewphoton(f"import {tmp_path}/far.csv --to weekly", 1)
    fewphoton(f"import {tmp_path}/second.csv --to weekly")
    assert re.search("blends.*out of date", fewphoton("list designs --search blends"))
    fewphoton("rebuild --design blends")
    fewphoton("settings --design blends --mode fixed")
    fewphoton("sample delta=0.6 beta=0.4 --library weekly")
    line = fewphoton("monitor --design blends --max-runs 1 --at-most delta=0.5", 3)
    assert re.search(r"delta.*\d%.*ALARM", line)
    run = json.loads(fewphoton("monitor --max-runs 1 --json"))
    assert (run["mode"], round(run["abundances"][3]["fraction"], 1)) == ("fixed", 0.6)
