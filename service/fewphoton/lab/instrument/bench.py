"""The instrument and the one thread that owns it."""

import hashlib
import json
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from fewphoton.errors import ConflictError
from fewphoton.lab.jobs.lifecycle import log
from fewphoton.schemas import instrument as schema
from fewphoton.store import Database, Filter, Record, Records, now
from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson import Channels, Detector, Timing
from fewphoton_drivers.doctor import Finding, examine
from fewphoton_drivers.errors import InstrumentError, LimitError
from fewphoton_drivers.instrument import Batch, Checkpoint, Description, Instrument, SampleHolder, carry_on
from fewphoton_drivers.playback import play_all
from fewphoton_drivers.simulation import Simulator, SimulatorSettings

_LAID_OVER = {"dark": "dark_rate_hz", "leakage": "leakage", "axis": "edges_cm1"}
_ALL = 10**9


class Bench:
    """Whatever plays masks or changes the instrument goes through `lane`, in the order it was asked for.

    `description` is the instrument's own with its calibrations laid over it.
    """

    def __init__(self, database: Database, instrument: Instrument | None = None) -> None:
        self.lane = ThreadPoolExecutor(1, "instrument")
        self.fault, self.fault_at, self.faulty = "", "", False
        self._database, self._records = database, Records(database)
        self._sample: dict[str, Any] | None = None
        self.calibrations: list[Record] = []  # of this instrument, oldest first
        self._install(instrument or Simulator(SimulatorSettings(**database.preference("simulator") or {})))

    def close(self) -> None:
        self.lane.submit(lambda: self.instrument.close())
        self.lane.shutdown()

    @property
    def edges_cm1(self) -> Floats:
        return np.array(self.description.edges_cm1)

    @property
    def detector(self) -> Detector:
        return Detector(**_fields_of(Detector, self.description))

    @property
    def timing(self) -> Timing:
        return Timing(**_fields_of(Timing, self.instrument.description.limits))

    @property
    def simulator(self) -> Simulator:
        if not isinstance(self.instrument, Simulator):
            raise ConflictError(f"The instrument is {self.instrument.description.name}, not the simulator.")
        return self.instrument

    @property
    def sample_holder(self) -> SampleHolder:
        if not isinstance(self.instrument, SampleHolder):
            raise ConflictError("This instrument is real: it looks at whatever you put in front of it.")
        return self.instrument

    def describe(self) -> dict[str, Any]:
        """The fields of `schemas.instrument.Instrument`, as plain values."""
        description = self.description
        plain = ("name", "simulated", "channels", "edges_cm1", "excluded_channels", "blur_channels")
        return {
            "id": self.id,
            "calibration_ids": [record.id for kind in _LAID_OVER if (record := self.calibration(kind))],
            **{name: getattr(description, name) for name in plain},
            "detector": _fields_of(Detector, description),
            "timing": _fields_of(Timing, description.limits),
        }

    def has_channels(self, edges_cm1: Floats, excluded: list[int]) -> bool:
        same_gaps = list(self.instrument.description.excluded_channels) == excluded
        return same_gaps and same_axis(edges_cm1, self.edges_cm1)

    def require_channels(self, channels: Channels, design_id: str) -> None:
        """Refuse a design whose model is on other channels."""
        if not self.has_channels(channels.edges_cm1, list(channels.excluded)):
            raise ConflictError(
                f"The design was made for other channels or under another axis calibration: "
                f"{in_words(channels.edges_cm1)} with {len(channels.excluded)} excluded, where the instrument has "
                f"{in_words(self.edges_cm1)}. Make it again in one step with POST /designs/{design_id}/rebuild, "
                "or `fewphoton rebuild`."
            )

    def mirror_picture(self, mask: Bools) -> Bools:
        """(rows, columns) of the whole chip, true for an "on" mirror."""
        if len(mask) != self.description.channels:
            raise ConflictError(f"The mask has {len(mask)} channels, and the instrument {in_words(self.edges_cm1)}.")
        return self.instrument.picture(mask.astype(bool))

    def calibration(self, kind: str) -> Record | None:
        """The newest of its kind."""
        return next((record for record in reversed(self.calibrations) if record.summary["kind"] == kind), None)

    def adopt(self, *calibrations: Record) -> None:
        """Put finished calibrations in force. Only on `lane`."""
        self.calibrations = [*self.calibrations, *calibrations]
        self.description = self.described_by(self.calibrations)

    def described_by(self, calibrations: Sequence[Record]) -> Description:
        """The last of each kind counts."""
        measured = {name: one.fields[name] for one in calibrations if (name := _LAID_OVER.get(one.summary["kind"]))}
        return self.instrument.description.calibrated(**measured)

    def examine(self) -> list[Finding]:
        """Only on `lane`."""
        findings = examine(self.instrument, self.description.dark_rate_hz)
        if all(finding.status == "ok" for finding in findings):
            self.faulty = False
        return findings

    def try_devices(self) -> None:
        """Open and close them, so that a missing one is known before the first measurement. Only on `lane`."""
        with closing(self.instrument):
            try:
                self.instrument.load(np.zeros((1, self.description.channels), bool))
            except InstrumentError as error:
                self._note(error)
                log.warning("The instrument has a fault: %s", error)

    def configure(self, request: schema.SimulatorRequest) -> Future[SimulatorSettings]:
        changes = request.model_dump(exclude_none=True) | request.model_dump(include={"seed"}, exclude_unset=True)

        def apply() -> SimulatorSettings:
            simulator = Simulator(replace(self.simulator.settings, **changes))
            simulator.faults = self.simulator.faults
            if self._sample:
                simulator.set_sample(**self._sample)
            self._database.set_preference("simulator", asdict(simulator.settings))
            self._install(simulator)
            return simulator.settings

        return self.lane.submit(apply)

    def set_sample(self, spectrum_hz: Floats, edges_cm1: Floats | None = None, *, blur: bool = True) -> None:
        """Safe from any thread. The sample stays in place when the simulator's settings change."""
        self.sample_holder.set_sample(spectrum_hz, edges_cm1=edges_cm1, blur=blur)
        edges_cm1 = np.array(self.instrument.description.edges_cm1) if edges_cm1 is None else edges_cm1
        self._sample = {"spectrum_hz": spectrum_hz, "edges_cm1": edges_cm1, "blur": blur}

    def play(
        self, bank: Bools, mask: Ints, dwell_s: Floats, checkpoint: Checkpoint = carry_on
    ) -> Generator[Batch, None, None]:
        """Play any list from any bank, reloading the mirrors where they cannot hold it all. Only on `lane`.

        `checkpoint` may raise to give up a long upload.
        """
        try:
            for loaded, part in _loads(len(bank), mask, self.instrument.description.limits.mask_capacity):
                self.instrument.load(bank[loaded], checkpoint)
                with closing(play_all(self.instrument, np.searchsorted(loaded, mask[part]), dwell_s[part])) as batches:
                    for batch in batches:
                        self.faulty = False
                        yield replace(batch, mask=loaded[batch.mask])
        except BaseException as error:  # a fault, or a caller who stopped early: still the mirrors, close the ports
            if isinstance(error, InstrumentError) and not isinstance(error, LimitError):
                self._note(error)
            self.instrument.close()
            raise

    def _note(self, error: InstrumentError) -> None:
        self.fault, self.fault_at, self.faulty = str(error), now(), True

    def _install(self, instrument: Instrument) -> None:
        digest = hashlib.sha256(json.dumps(instrument.identity, sort_keys=True).encode()).hexdigest()
        self.instrument, self.id = instrument, f"instrument-{digest[:14]}"
        self.calibrations = []
        made = self._records.page("calibration", Filter(status="done", parent_id=self.id), _ALL, oldest_first=True)
        self.adopt(*(one if one.summary["kind"] == "check" else self._records.get(one.kind, one.id) for one in made))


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
