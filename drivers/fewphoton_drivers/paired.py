"""An instrument made of a mirror array and a counter that its trigger gates."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, create_model

from fewphoton_drivers.detector import Detector
from fewphoton_drivers.devices import Counter, DeviceSettings, Mirrors, MirrorSettings, Schedule, Table
from fewphoton_drivers.geometry import Geometry
from fewphoton_drivers.instrument import Batch, Checkpoint, Description, Instrument, Limits
from fewphoton_drivers.playback import fit
from fewphoton_drivers.ports import Ports

# A missed trigger shows only when a list ends, so counts are handed over, and runs cancelled, list by list.
MAX_DWELL_S = 0.5
MAX_LIST_TIME_S = 1.0
# The exposure outlasts the gate, as the two devices' clocks differ.
GUARD_US = 2
GUARD_SHARE = 2e-4


def _detector_table() -> type[Table]:
    """`[detector]`: starting values, until they are calibrated."""
    declared: dict[str, Any] = {
        each.name: (float, Field(each.default, ge=0, le=each.metadata["most"])) for each in fields(Detector)
    }
    return create_model("DetectorTable", __base__=Table, **declared)


DetectorTable = _detector_table()


class Parts(Table):
    """What an instrument is built from."""

    name: str
    mirrors: MirrorSettings
    counter: DeviceSettings
    geometry: Geometry
    detector: Detector


class PairedInstrument(Instrument):
    """Between batches the mirrors are stopped. After any error the ports are closed too."""

    simulated = False

    def __init__(self, parts: Parts, mirrors: type[Mirrors], counter: type[Counter], ports: Ports) -> None:
        self.parts, self.geometry, self._clock = parts, parts.geometry, ports.clock
        self._channel_map = parts.geometry.channel_map(*parts.mirrors.size)
        self.mirrors = mirrors(parts.mirrors, ports, self._channel_map)
        self.counter = counter(parts.counter, ports)
        self._connected = False
        self._description = Description(
            name=parts.name,
            simulated=self.simulated,
            edges_cm1=tuple(parts.geometry.edges_cm1.tolist()),
            excluded_channels=parts.geometry.excluded_channels,
            limits=self._limits(),
            **parts.detector.detector_values(),
        )

    @property
    def description(self) -> Description:
        return self._description

    @property
    def clock_s(self) -> float:
        return self._clock.now_s()

    @property
    def identity(self) -> dict[str, Any]:
        parts = self.parts
        return {
            "name": parts.name,
            "simulated": self.simulated,
            "devices": [parts.mirrors.driver, *parts.mirrors.size, parts.counter.driver],
            "geometry": parts.geometry.model_dump(exclude_defaults=True),  # so that a new key changes nothing
            "detector": dict(vars(parts.detector).items() - vars(Detector()).items()),
        }

    def picture(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray(self._states(mask[None])[0][self._channel_map])

    def clock_time_s(self, mask: ArrayLike, dwell_s: ArrayLike) -> float:
        """How long `play_all` takes. Unlike the limits, this knows the pauses that grow with the dwell."""
        limits = self.description.limits
        return sum(
            float(limits.ends_s(schedule.period_us / 1e6 - limits.switch_time_s)[-1])
            for part in fit(limits, mask, dwell_s)
            for schedule in self._schedules(*part)
        )

    def _limits(self) -> Limits:
        mirrors, counter, timing = self.mirrors.limits, self.counter.limits, self.parts.mirrors
        return Limits(
            min_dwell_s=max(timing.min_exposure_us - timing.settle_us - GUARD_US, 1) / 1e6,
            max_dwell_s=MAX_DWELL_S,
            time_step_s=1e-6,
            shared_dwell=mirrors.shared_dwell or counter.shared_dwell,
            max_list_length=min(mirrors.max_list_length, counter.max_list_length),
            mask_capacity=self.mirrors.mask_capacity,
            switch_time_s=timing.settle_us / 1e6 + max((GUARD_US + timing.dark_us) / 1e6, counter.gap_s),
            readout_time_s=mirrors.entry_time_s + counter.entry_time_s,
            round_trip_s=mirrors.list_time_s + counter.list_time_s,
            reload_time_s=self.mirrors.reload_time_s,
            max_list_time_s=MAX_LIST_TIME_S,
        )

    def _load(self, masks: NDArray[np.bool_], checkpoint: Checkpoint) -> None:
        with self._closing_on_error():
            if not self._connected:
                for device in (self.mirrors, self.counter):
                    device.open()
                    device.initialise()
                self._connected = True
            self.mirrors.upload(self._states(masks), checkpoint)

    def _states(self, masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """With one more column, for the mirrors that never pass light."""
        return np.pad(masks, ((0, 0), (0, 1))) ^ self.geometry.inverted

    def _play(self, mask: NDArray[np.int64], dwell_s: NDArray[np.float64]) -> Iterator[Batch]:
        for schedule in self._schedules(mask, dwell_s):
            with self._closing_on_error():
                self.mirrors.prepare(schedule)
                self.counter.arm(schedule)
                self.mirrors.start()
                try:
                    counts = self.counter.collect(schedule)
                finally:  # a fault of the mirrors is the better explanation of missing triggers
                    self.mirrors.finish()
            yield Batch(schedule.mask, schedule.gate_us / 1e6, counts)

    def _schedules(self, mask: NDArray[np.int64], dwell_s: NDArray[np.float64]) -> Iterator[Schedule]:
        if self.description.limits.shared_dwell:
            dwell_s = np.full_like(dwell_s, dwell_s.min())
        gate_us = self.counter.gate_us(np.maximum(np.rint(dwell_s * 1e6), 1).astype(np.int64))
        while len(mask):
            size = self.mirrors.playable(mask, gate_us)
            yield self._schedule(mask[:size], gate_us[:size])
            mask, gate_us = mask[size:], gate_us[size:]

    def _schedule(self, mask: NDArray[np.int64], gate_us: NDArray[np.int64]) -> Schedule:
        timing = self.parts.mirrors
        gate_end_us = timing.settle_us + gate_us
        guard_us = GUARD_US + (gate_us * GUARD_SHARE).astype(np.int64)
        exposure_us = np.maximum(gate_end_us + guard_us, timing.min_exposure_us)
        period_us = np.maximum(exposure_us + timing.dark_us, self.counter.min_period_us(gate_end_us))
        return Schedule(mask, timing.settle_us, gate_us, exposure_us, period_us)

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        """Nothing is retried: after a fault, no device's state or pending reply is trusted."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _close(self) -> None:
        self._connected = False
        try:
            self.mirrors.close()
        finally:
            self.counter.close()
