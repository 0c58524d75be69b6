"""The one thread that owns the devices."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import numpy as np

from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.jobs.lifecycle import log
from fewphoton.schemas.run_options import Position
from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_drivers.doctor import Finding, examine
from fewphoton_drivers.errors import DeviceError, InstrumentError, LimitError
from fewphoton_drivers.instrument import Batch, Checkpoint, Instrument, carry_on
from fewphoton_drivers.playback import play_all
from fewphoton_drivers.scanning import Path, Piece, Scanner


class InstrumentThread:
    """Whatever plays masks or changes `device` goes through `lane`, in the order it was asked for."""

    def __init__(self, device: Instrument) -> None:
        self.lane, self.device = ThreadPoolExecutor(1, "instrument"), device
        self.fault, self.faulty = "", False
        self.fault_at: datetime | None = None

    def close(self) -> None:
        self.lane.submit(lambda: self.device.close())
        self.lane.shutdown()

    def examine(self, dark_rate_hz: float) -> list[Finding]:
        """Only on `lane`."""
        findings = examine(self.device, dark_rate_hz)
        self.faulty = False
        for finding in findings:
            if finding.status == "failed" and not self.faulty:
                self._note(InstrumentError(finding.detail, finding.remedy))
        return findings

    def try_devices(self) -> None:
        """Open and close them, so that a missing one is known before the first measurement. Only on `lane`."""
        with closing(self.device):
            try:
                self.device.load(np.zeros((1, self.device.description.channels), bool))
            except InstrumentError as error:
                self._note(error)
                log.warning("The instrument has a fault: %s", error)

    def play(
        self, bank: Bools, mask: Ints, dwell_s: Floats, checkpoint: Checkpoint = carry_on
    ) -> Generator[Batch, None, None]:
        """Play any list from any bank, reloading the mirrors where they cannot hold it all. Only on `lane`.

        `checkpoint` may raise to give up a long upload.
        """
        with self._closed_on_faults():
            for loaded, part in _loads(len(bank), mask, self.device.description.limits.mask_capacity):
                self.device.load(bank[loaded], checkpoint)
                with closing(play_all(self.device, np.searchsorted(loaded, mask[part]), dwell_s[part])) as batches:
                    for batch in batches:
                        self.faulty = False
                        yield replace(batch, mask=loaded[batch.mask])

    def scan(self, masks: Bools, path: Path, checkpoint: Checkpoint) -> Generator[Piece, None, None]:
        """Play a path from masks that the mirrors hold all at once. Only on `lane`."""
        with self._closed_on_faults():
            self.device.load(masks, checkpoint)
            played = 0
            for number, piece in enumerate(self.device.scan(path)):
                if (piece.number, piece.first) != (number, played) or played + len(piece.counts) > len(path):
                    raise DeviceError("A piece of the map's counts was lost or came twice.", "Make the map again.")
                played, self.faulty = played + len(piece.counts), False
                yield piece
            if played < len(path):
                raise DeviceError("The scanner stopped before the end of its path.", "Make the map again.")

    def located(self, asked: Position) -> dict[str, Any]:
        """Its fields, with a name's coordinates filled in. Refuses one that the focus cannot be held at."""
        x_um, y_um = asked.x_um, asked.y_um
        if (x_um is None) != (y_um is None) or (asked.position and x_um is not None):
            raise RefusedError("Give both x_um and y_um, or the name of a position, or none of them.")
        if asked.position:
            if asked.position not in (named := self.scanner.positions_um):
                known = f"It has {', '.join(islice(named, 20))}" if named else "Add it under [scanner.positions]"
                raise RefusedError(f"The instrument's file has no position {asked.position!r}. {known}.")
            x_um, y_um = named[asked.position]
        if x_um is not None and y_um is not None:
            self.scanner.require_holdable(x_um, y_um)
        return {"position": asked.position, "x_um": x_um, "y_um": y_um}

    @property
    def scanner(self) -> Scanner:
        if self.device.scanner is None:
            raise ConflictError(f"{self.device.description.name} has no scanner. With your own, make an external map.")
        return self.device.scanner

    @contextmanager
    def at(self, position: Position) -> Iterator[None]:
        """Hold the focus at its coordinates, if it has any. Only on `lane`."""
        if position.x_um is None or position.y_um is None:
            yield
            return
        with self._closed_on_faults():
            self.device.move_to(position.x_um, position.y_um)
        try:
            yield
        finally:
            with self._closed_on_faults():
                self.device.rest()

    @contextmanager
    def _closed_on_faults(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # a fault, or a caller who stopped early: still the mirrors, close the ports
            if isinstance(error, InstrumentError) and not isinstance(error, LimitError):
                self._note(error)
            self.device.close()
            raise

    def _note(self, error: InstrumentError) -> None:
        self.fault, self.fault_at, self.faulty = str(error), datetime.now(UTC), True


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
