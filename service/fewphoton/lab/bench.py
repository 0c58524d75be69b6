"""The instrument and the one thread that owns it."""

from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from fewphoton.errors import ConflictError
from fewphoton.schemas import instrument as schema
from fewphoton.store import Database
from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson import Detector, Timing
from fewphoton_drivers.instrument import Batch, Instrument, SampleHolder
from fewphoton_drivers.playback import play_all
from fewphoton_drivers.simulation import Simulator, SimulatorSettings


class Bench:
    """Whatever plays masks or changes the instrument goes through `lane`, in the order it was asked for."""

    def __init__(self, database: Database, instrument: Instrument | None = None) -> None:
        self.lane = ThreadPoolExecutor(1, "instrument")
        self.instrument = instrument or Simulator(SimulatorSettings(**database.preference("simulator") or {}))
        self._database = database
        self._sample: dict[str, Any] | None = None

    def close(self) -> None:
        self.lane.submit(lambda: self.instrument.close())
        self.lane.shutdown()

    @property
    def edges_cm1(self) -> Floats:
        return np.array(self.instrument.description.edges_cm1)

    @property
    def detector(self) -> Detector:
        return Detector(**_fields_of(Detector, self.instrument.description))

    @property
    def timing(self) -> Timing:
        return Timing(**_fields_of(Timing, self.instrument.description.limits))

    @property
    def simulator(self) -> Simulator:
        if not isinstance(self.instrument, Simulator):
            raise ConflictError(f"The instrument is {self.instrument.description.name}, not the simulator.")
        return self.instrument

    def describe(self) -> dict[str, Any]:
        """The fields of `schemas.instrument.Instrument`, as plain values."""
        description = self.instrument.description
        plain = ("name", "simulated", "channels", "edges_cm1", "excluded_channels", "blur_channels")
        return {
            **{name: getattr(description, name) for name in plain},
            "detector": _fields_of(Detector, description),
            "timing": _fields_of(Timing, description.limits),
        }

    def has_channels(self, edges_cm1: Floats, excluded: list[int]) -> bool:
        same_gaps = list(self.instrument.description.excluded_channels) == excluded
        return same_gaps and same_axis(edges_cm1, self.edges_cm1)

    def configure(self, request: schema.SimulatorRequest) -> Future[SimulatorSettings]:
        changes = request.model_dump(exclude_none=True) | request.model_dump(include={"seed"}, exclude_unset=True)

        def apply() -> SimulatorSettings:
            simulator = Simulator(replace(self.simulator.settings, **changes))
            if self._sample:
                simulator.set_sample(**self._sample)
            self._database.set_preference("simulator", asdict(simulator.settings))
            self.instrument = simulator
            return simulator.settings

        return self.lane.submit(apply)

    def set_sample(self, spectrum_hz: Floats, edges_cm1: Floats | None = None, *, blur: bool = True) -> None:
        """Safe from any thread. The sample stays in place when the simulator's settings change."""
        if not isinstance(self.instrument, SampleHolder):
            raise ConflictError("This instrument is real: it looks at whatever you put in front of it.")
        self.instrument.set_sample(spectrum_hz, edges_cm1=edges_cm1, blur=blur)
        edges_cm1 = self.edges_cm1 if edges_cm1 is None else edges_cm1
        self._sample = {"spectrum_hz": spectrum_hz, "edges_cm1": edges_cm1, "blur": blur}

    def play(self, bank: Bools, mask: Ints, dwell_s: Floats) -> Generator[Batch, None, None]:
        """Play any list from any bank, reloading the mirrors where they cannot hold it all. Only on `lane`."""
        try:
            for loaded, part in _loads(len(bank), mask, self.instrument.description.limits.mask_capacity):
                self.instrument.load(bank[loaded])
                with closing(play_all(self.instrument, np.searchsorted(loaded, mask[part]), dwell_s[part])) as batches:
                    for batch in batches:
                        yield replace(batch, mask=loaded[batch.mask])
        except BaseException:  # a fault, or a caller who stopped early: leave the mirrors still and the ports closed
            self.instrument.close()
            raise


def centres(edges_cm1: Floats) -> Floats:
    return (edges_cm1[1:] + edges_cm1[:-1]) / 2


def same_axis(one_cm1: Floats, other_cm1: Floats) -> bool:
    """To within the rounding of a file: a hundredth of a channel."""
    return len(one_cm1) == len(other_cm1) and bool(np.abs(one_cm1 - other_cm1).max() <= np.diff(other_cm1).min() / 100)


def in_words(edges_cm1: Floats) -> str:
    return f"{len(edges_cm1) - 1} channels from {edges_cm1[0]:g} to {edges_cm1[-1]:g} cm-1"


def _fields_of(wanted: Any, source: object) -> dict[str, Any]:
    return {field.name: getattr(source, field.name) for field in fields(wanted)}


def _loads(bank_size: int, mask: Ints, capacity: int) -> Iterator[tuple[Ints, slice]]:
    """Which masks to load, ascending, for each stretch of the list."""
    if bank_size <= capacity:
        yield np.arange(bank_size), slice(None)
        return
    start = 0
    while start < len(mask):
        first_uses = np.sort(np.unique(mask[start:], return_index=True)[1])
        end = start + int(first_uses[capacity]) if len(first_uses) > capacity else len(mask)
        yield np.unique(mask[start:end]), slice(start, end)
        start = end
