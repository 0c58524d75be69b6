import os

import pytest

from fewphoton_drivers.configuration import open_instrument
from fewphoton_drivers.contract import InstrumentContract
from fewphoton_drivers.simulation import Simulator, SimulatorSettings
from tests.drivers.benches import INSTRUMENTS, PAIRINGS

REAL = [path] if (path := os.environ.get("FEWPHOTON_TEST_CONFIG")) else []


class TestSimulator(InstrumentContract):
    @pytest.fixture
    def unopened(self):
        return Simulator(SimulatorSettings(seed=1))


class TestPairings(InstrumentContract):
    @pytest.fixture(params=[INSTRUMENTS / f"emulated-{name}.toml" for name in PAIRINGS] + REAL, ids=PAIRINGS + REAL)
    def unopened(self, request):
        return open_instrument(request.param)
