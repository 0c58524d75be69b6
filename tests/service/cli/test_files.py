import gc
import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.service import toy


def test_exports_go_where_they_are_told(fewphoton, api, ids, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = api.make("/runs", design_id=ids.design, metadata={"key": "rack", "value": "9"})
    assert fewphoton("export runs --meta rack=9 --since 2020-01-01 -o mine.json") == "mine.json\n"
    assert json.loads(Path("mine.json").read_text())["runs"] == [run]
    assert fewphoton(f"export runs {run['id']} --format hdf5") == "runs.h5\n"
    assert fewphoton("export spectrum") == f"simulated-{run['id']}.jdx\n"
    fewphoton(f"export masks --design {ids.design} -o masks.mat")
    assert Path("masks.mat").read_bytes().startswith(b"MATLAB 5.0")
    assert ids.design in fewphoton("import-design " + fewphoton(f"export design --design {ids.design}"))
    assert "not a design file" in fewphoton("import-design mine.json", 1)
    assert "Cannot write" in fewphoton("export runs -o absent/runs.csv", 1)


@pytest.fixture
def mirror(data_dir, tmp_path, monkeypatch):
    """A copy of the example's files, and the options that fetch them from a local server."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = shutil.copytree(data_dir / "solvents-as-exported", tmp_path / "served", copy_function=shutil.copyfile)
    folder.chmod(0o700)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"--source http://127.0.0.1:{server.server_port} --cache-dir '{tmp_path / 'cache'}'"
        server.shutdown()


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # pooch leaves the reply open after a 404
def test_the_example_is_checked_and_then_kept(fewphoton, api, mirror):
    folder, options = mirror
    names, toluene = sorted(file.stem for file in folder.iterdir()), folder / "Toluene.txt"
    content, before = toluene.read_bytes(), api.ok("GET", "/libraries")
    toluene.unlink()
    assert "Toluene.txt could not be fetched" in fewphoton(f"example solvents {options}", 1)
    gc.collect()
    toluene.write_bytes(content + b"\n")
    assert "does not match" in fewphoton(f"example solvents {options}", 1)
    assert api.ok("GET", "/libraries") == before
    toluene.write_bytes(content)
    assert sorted(json.loads(fewphoton(f"example solvents {options} --json"))["chemicals"]) == names
    shutil.rmtree(folder)
    assert "13 spectra of 13 chemicals" in fewphoton(f"example solvents {options}")


def test_a_map_with_no_positions_is_laid_out_picked_from_and_put_in_place(fewphoton, tmp_path):
    rows = {f"pixel {place}": toy.RATES[name] for place, name in enumerate(toy.STRIPES.ravel())}
    content = toy.csv(rows)
    (path := tmp_path / "film.csv").write_bytes(content)
    assert "do not fill rows of 7" in fewphoton(f"import {path} --map-columns 7", 1)
    assert "Map 0: film.csv, 6 by 8 pixels" in fewphoton(f"import {path} --map-columns 8")
    assert "the map film.csv" in fewphoton("sample --map-index 0")
    assert "rows 0 to 5" in fewphoton("pick a=6,0", 2)
    assert "9 spectra of 2 chemicals: oil, wax" in fewphoton("pick oil=0-1,0-3 wax=5,7")
    assert "phase 1, phase 2, phase 3" in fewphoton("pick --library film --purest 3")


@pytest.mark.parametrize("names", ["c{}", "{}"])
def test_a_masks_dwell_is_found_by_its_heading(fewphoton, tmp_path, names):
    header = [*map(names.format, range(toy.CHANNELS)), "dwell_s"]
    (path := tmp_path / "masks.csv").write_text(",".join(header) + "\n" + "1," * toy.CHANNELS + "0.25\n")
    assert json.loads(fewphoton(f"play {path} --json"))["dwell_s"] == [0.25]
