"""The demo on each shipped emulated instrument, over REST and through the real drivers."""

import numpy as np
import pytest

from fewphoton.client import ServiceError
from tests.benchmarks.scanners import grains
from tests.drivers.benches import INSTRUMENTS, SHIPPED
from tests.service.lab.upkeep.test_instruments import command, served


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Designing is slow, so the demo is prepared once, for the strictest pairing. The benchmarks do so for each."""
    folder = tmp_path_factory.mktemp("demo")
    with served(folder, config=INSTRUMENTS / "emulated-alp-sr400.toml", demo=True) as client:
        (design,) = client.designs()
        assert client.measure(design).best_match == "acetone"
    return design, lambda name: served(folder, config=INSTRUMENTS / f"emulated-{name}.toml")


@pytest.mark.parametrize("name", [name for name in SHIPPED if name.split("-")[-1] not in ("stage", "external")])
def test_chemicals_are_identified_in_every_mode(demo, name):
    design, serving = demo
    with serving(name) as client:
        for mode, chemical in [("fixed", "toluene"), ("sequential", "hexane"), ("adaptive", "ethanol")]:
            client.set_sample(design.library_id, chemical)
            run = client.measure(design, mode=mode)
            assert (run.chemical, run.simulated) == (chemical, True)


@pytest.mark.parametrize("name", [name for name in SHIPPED if name.count("-") == 2])
def test_a_scene_is_mapped_the_right_way_up(demo, name):
    design, serving = demo
    with serving(name) as client:
        rows, columns = client.instrument().scanner.raster or (12, 16)
        truth = grains(client.get_library(design.library_id).chemicals, rows, columns, rows * columns // 7)
        assert max(np.mean(truth == turned) for turned in (truth[::-1], truth[:, ::-1], truth[::-1, ::-1])) < 0.7
        client.set_sample(design.library_id, scene=truth.tolist())
        made = client.map(design, rows, columns)
        assert np.mean(client.pixels(made).chemical == truth) >= 0.98


def test_a_stage_goes_to_a_named_position(demo):
    design, serving = demo
    with serving("dlpc900-tdc1-stage") as client:
        client.set_sample(design.library_id, scene=[["toluene", "ethanol"]])
        assert [each.name for each in client.instrument().scanner.positions] == ["left", "right"]
        run = client.measure(design, position="left")
        assert (run.chemical, run.position, run.x_um, run.y_um) == ("toluene", "left", 256, 512)
        assert client.measure(design).chemical == "toluene"  # where it was left
        assert "ethanol" in command(client, "measure", "--position", "right").stdout
        with pytest.raises(ServiceError, match=r"no position 'A1'\. It has left, right"):
            client.measure(design, position="A1")
        with pytest.raises(ServiceError, match="or the name of a position"):
            client.measure(design, position="left", x_um=1, y_um=1)


def test_a_scanner_that_runs_by_itself_gives_its_own_raster_within_a_limit(demo):
    design, serving = demo
    with serving("dlpc900-timetagger-external") as client:
        for asked in [{"rows": 32, "columns": 64}, {"rows": 64, "columns": 64, "width_um": 500}]:
            with pytest.raises(ServiceError, match="64 rows and 64 columns"):
                client.map(design, **asked)
        with pytest.raises(ServiceError, match="runs by itself"):
            client.measure(design, x_um=1, y_um=1)
        client.set_sample(design.library_id, "hexane")
        assert "64 by 64" in command(client, "map", "--max-exposure-s", 1).stdout
        assert client.maps()[0].exposure_s == pytest.approx(6 * 64**2 * 40e-6)


def test_an_instrument_without_a_scanner_takes_no_scene(demo):
    design, serving = demo
    with serving("alp-tdc1") as client, pytest.raises(ServiceError, match="no scanner"):
        client.set_sample(design.library_id, tablet=True)
