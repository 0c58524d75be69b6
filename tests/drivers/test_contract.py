import os

import pytest

from fewphoton_drivers.configuration import build_instrument, open_instrument
from fewphoton_drivers.contract import InstrumentContract, ScannerContract
from fewphoton_drivers.simulation import Simulator, SimulatorSettings
from tests.drivers.benches import PAIRINGS, SCANNING, tables

REAL = [path] if (path := os.environ.get("FEWPHOTON_TEST_CONFIG")) else []
SMALL = {"rows": 8, "columns": 8, "line_us": 500, "frame_us": 5000}


class TestSimulator(InstrumentContract, ScannerContract):
    @pytest.fixture
    def unopened(self):
        return Simulator(SimulatorSettings(seed=1))


class TestPairings(InstrumentContract):
    @pytest.fixture(params=PAIRINGS + REAL)
    def unopened(self, request):
        return open_instrument(request.param) if request.param in REAL else build_instrument(tables(request.param))


class TestScanners(ScannerContract):
    @pytest.fixture(params=SCANNING)
    def unopened(self, request):
        return build_instrument(tables(request.param, scanner=SMALL if "external" in request.param else {}))
