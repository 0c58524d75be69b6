"""The one thread that owns the devices."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from fewphoton.lab.jobs.lifecycle import log
from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_drivers.doctor import Finding, examine
from fewphoton_drivers.errors import InstrumentError, LimitError
from fewphoton_drivers.instrument import Batch, Checkpoint, Instrument, carry_on
from fewphoton_drivers.playback import play_all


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
        if all(finding.status == "ok" for finding in findings):
            self.faulty = False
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
        try:
            for loaded, part in _loads(len(bank), mask, self.device.description.limits.mask_capacity):
                self.device.load(bank[loaded], checkpoint)
                with closing(play_all(self.device, np.searchsorted(loaded, mask[part]), dwell_s[part])) as batches:
                    for batch in batches:
                        self.faulty = False
                        yield replace(batch, mask=loaded[batch.mask])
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
