"""The manual's examples, run as they are printed, and its links."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fewphoton.cli import app
from tests.conftest import missing
from tests.service import toy

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)


def need(*programs):
    if absent := [program for program in programs if not shutil.which(program)]:
        missing(f"{', '.join(absent)} is not installed")


@pytest.fixture
def run(api, tmp_path):
    solvents = zip(["acetone", "toluene", "ethanol"], toy.RATES.values(), strict=True)
    (tmp_path / "solvents.csv").write_bytes(toy.csv(solvents))

    def run(*command, **variables):
        variables = os.environ | {"FEWPHOTON_URL": api.url, "no_proxy": "127.0.0.1"} | variables
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()

    return run


def exported(folder):
    with (folder / "runs.csv").open(encoding="utf-8-sig", newline="") as file:
        return [(row["sample"], row["chemical"]) for row in csv.DictReader(file)]


def anchors(page):
    """Of its headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]:
        for link in re.findall(r"\]\((?!https?:)(.*?)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / (name or page.name)
            if not target.is_file() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_tutorial(tmp_path, monkeypatch):
    def without_figures(output):
        return re.sub(r">?[\d.]+%", "", output.splitlines()[0])

    monkeypatch.chdir(tmp_path)
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks("tutorial.md", "console")), re.M)
    (serve, _), (script, _), *commands = [(shlex.split(command), shown) for command, shown in steps]
    assert (serve[:3], script) == (["fewphoton", "serve", "--data-dir"], ["python", "make_spectra.py"])
    verdicts = []
    with toy.serving(*serve[3:]) as (api, _):
        monkeypatch.setenv("FEWPHOTON_URL", api.url)
        api.ok("PUT", "/instrument/simulator", {"seed": 0})
        exec(*blocks("tutorial.md", "python"), names := {})
        names["client"].close()
        for (program, *arguments), shown in commands:
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert (program, done.exit_code) == ("fewphoton", 3 if shown.startswith("FAIL") else 0), done.output
            if arguments[0] == "measure":
                assert without_figures(done.stdout) == without_figures(shown)
                verdicts.append(done.stdout.split()[0])
        (made,) = api.ok("GET", "/maps")["items"]
    assert verdicts == ["toluene,", "unknown", "PASS", "FAIL"]
    assert exported(tmp_path) == [("vial 1", "toluene"), ("plastic cap", ""), ("vial 2", "ethanol"), ("vial 3", "")]
    shares = {share["chemical"] or share["state"]: share["share"] for share in made["shares"]}
    assert sum(share > 0.03 for share in shares.values()) == 9  # eight chemicals, and the empty corners
    assert 0.005 < shares["unknown"] < 0.02
    assert (tmp_path / "tablet.png").read_bytes().startswith(b"\x89PNG")


def test_python_client_and_designer(run, api, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEWPHOTON_URL", api.url)
    client, _, designer = blocks("python.md", "python")
    exec(client, names := {})
    names["client"].close()
    verdict, band = capsys.readouterr().out.splitlines()
    assert verdict == "identified acetone"
    assert float(band.split()[0]) in toy.BANDS["alpha"]
    assert exported(tmp_path)[-1] == ("vial 7", "acetone")
    exec(designer, {})
    assert capsys.readouterr().out == "identified acetone\n"


def test_a_first_map(api, ids, monkeypatch, capsys):
    monkeypatch.setenv("FEWPHOTON_URL", api.url)
    api.make("/designs", model_id=ids.model, exposure_s=0.1)  # the example takes the newest
    api.ok("PUT", "/instrument/sample", {"library_id": ids.library, "scene": [["beta"]]})
    exec(blocks("maps.md", "python")[0], names := {})
    names["client"].close()
    shape, particle = capsys.readouterr().out.splitlines()
    assert shape.startswith("(64, 64) ")
    assert particle.split()[0] == "beta"
    assert [float(each) for each in particle.split()[1:]] == pytest.approx([2048 / 3.1416**0.5, 512, 512], rel=0.01)


def test_the_fixtures_keep_a_labs_tests_off_its_instrument(run, api, tmp_path):
    isolated = """
def test_nothing_is_left_over_and_counts_repeat(fewphoton_client, fewphoton_design):
    assert fewphoton_client.runs() == []
    first = fewphoton_client.measure(fewphoton_design)
    assert (first.chemical, first.simulated, first.synthetic, first.simulator.seed) == ("acetone", True, True, 0)
    fewphoton_client.simulator(seed=0)
    assert fewphoton_client.measure(fewphoton_design).exposures == first.exposures
"""
    (tmp_path / "test_lab.py").write_text(blocks("python.md", "python")[1] + isolated)
    newest = api.ok("GET", "/runs", limit=1)
    settings = {"FEWPHOTON_CONFIG": "absent.toml", "FEWPHOTON_DATA_DIR": "records"}
    assert "3 passed" in run(sys.executable, "-m", "pytest", "-q", "--basetemp=scratch", **settings)[-1]
    assert api.ok("GET", "/runs", limit=1) == newest
    assert not (tmp_path / "records").exists()


def test_the_plugin_imports_nothing_heavy(run):
    loaded = run(sys.executable, "-c", "import sys, fewphoton.testing; print(*sys.modules, sep='\\n')")
    assert not {"numpy", "pydantic", "fastapi"} & set(loaded)


def test_curl(run, tmp_path):
    need("bash", "curl", "jq")
    assert run("bash", "-euo", "pipefail", "-c", *blocks("curl.md", "sh")) == ["done identified acetone"]
    assert exported(tmp_path) == [("vial 7", "acetone")]
    assert zipfile.is_zipfile(tmp_path / "masks.zip")


def test_matlab_under_octave(run, api, ids, tmp_path):
    need("octave-cli", "curl")
    design = api.make("/designs", model_id=ids.model, exposure_s=0.1, method="random")
    (tmp_path / "masks.mat").write_bytes(api.get(f"/exports/designs/{design['id']}/masks?format=mat").content)
    check = "load masks.mat; assert(masks, design.masks); assert(dwell_s, design.dwell_s, 1e-15);"
    script = [*blocks("matlab.md", "octave"), *blocks("matlab.md", "matlab"), check]
    (tmp_path / "example.m").write_text("\n".join(script))
    assert run("octave-cli", "--norc", "--no-history", "example.m") == ["identified alpha", "best match alpha"]
    (stored,) = api.ok("GET", "/runs", design_id=design["id"])["items"]
    assert stored["metadata"] == [{"key": "position", "value": "A3"}, {"key": "laser_mw", "value": "40"}]


def test_the_labview_cluster_fits_a_run_at_every_stage(api, ids):
    types = {"String": str, "DBL": float, "I64": int, "Boolean": bool, "1D array of DBL": list}
    rows = re.findall(r"^\| (`.*?`) \| (.*?) \|", (DOCS / "labview.md").read_text(encoding="utf-8"), re.M)
    cluster = {label: types[kind] for labels, kind in rows for label in re.findall(r"\w+", labels)}
    request = json.loads(*blocks("labview.md", "json")) | {"design_id": ids.design}
    stages = [api.make("/runs", **request), api.slow_run(ids.slow), api.ok("POST", "/runs", request)]
    assert [stage["status"] for stage in stages] == ["done", "running", "queued"]
    assert len(cluster) > 10
    for stage in stages:
        assert {label: type(stage[label]) for label in cluster} == cluster
