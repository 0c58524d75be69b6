"""Instruments without hardware: the photon physics, the simulator, and the devices' emulators."""

from fewphoton_drivers.simulation.scene import Scene, SceneHolder
from fewphoton_drivers.simulation.simulator import Simulator, SimulatorFaults, SimulatorSettings

__all__ = ["Scene", "SceneHolder", "Simulator", "SimulatorFaults", "SimulatorSettings"]
