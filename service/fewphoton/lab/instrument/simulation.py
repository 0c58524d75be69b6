"""Setting up a simulated instrument: its settings, and the light that it is shown."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict, replace

import numpy as np

from fewphoton.errors import ConflictError
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.schemas.instrument import SimulatorRequest
from fewphoton.store import Database
from fewphoton_designer.arrays import Floats
from fewphoton_drivers.instrument import SampleHolder
from fewphoton_drivers.simulation import Scene, SceneHolder, Simulator, SimulatorSettings

_PREFERENCE = "simulator"


def simulator_as_last_left(database: Database) -> Simulator:
    return Simulator(SimulatorSettings(**database.preference(_PREFERENCE) or {}))


class SimulatorControl:
    def __init__(self, database: Database, instrument: CalibratedInstrument) -> None:
        self._database, self._instrument, self._thread = database, instrument, instrument.thread
        self._place_again: Callable[[Simulator], None] | None = None

    @property
    def simulator(self) -> Simulator:
        if not isinstance(self._thread.device, Simulator):
            raise ConflictError(f"The instrument is {self._thread.device.description.name}, not the simulator.")
        return self._thread.device

    @property
    def sample_holder(self) -> SampleHolder:
        if not isinstance(self._thread.device, SampleHolder):
            raise ConflictError("This instrument is real: it looks at whatever you put in front of it.")
        return self._thread.device

    def configure(self, request: SimulatorRequest) -> Future[SimulatorSettings]:
        changes = request.model_dump(exclude_none=True) | request.model_dump(include={"seed"}, exclude_unset=True)

        def apply() -> SimulatorSettings:
            simulator = Simulator(replace(self.simulator.settings, **changes))
            simulator.faults = self.simulator.faults
            if self._place_again:
                self._place_again(simulator)
            self._database.set_preference(_PREFERENCE, asdict(simulator.settings))
            self._thread.device = simulator
            self._instrument.follow_device()
            return simulator.settings

        return self._thread.lane.submit(apply)

    def set_sample(self, spectrum_hz: Floats, edges_cm1: Floats | None = None, *, blur: bool = True) -> None:
        """Safe from any thread. The sample stays in place when the simulator's settings change."""
        self.sample_holder.set_sample(spectrum_hz, edges_cm1=edges_cm1, blur=blur)
        edges_cm1 = np.array(self._thread.device.description.edges_cm1) if edges_cm1 is None else edges_cm1
        self._place_again = lambda simulator: simulator.set_sample(spectrum_hz, edges_cm1=edges_cm1, blur=blur)

    def set_scene(self, scene: Scene, edges_cm1: Floats, *, blur: bool) -> None:
        """The same for a sample that fills the scanner's field."""
        device = self.sample_holder
        if not (isinstance(device, SceneHolder) and self._thread.device.scanner):
            raise ConflictError(f"{self._thread.device.description.name} has no scanner, so it cannot look at a scene.")
        device.set_scene(scene, edges_cm1, blur=blur)
        self._place_again = lambda simulator: simulator.set_scene(scene, edges_cm1, blur=blur)
