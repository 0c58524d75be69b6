"""Counts added up for each mask, for the work that needs no model."""

from contextlib import closing
from typing import Any

import numpy as np

from fewphoton.lab.instrument.thread import InstrumentThread
from fewphoton.lab.jobs.lifecycle import Job
from fewphoton.store import CalibrationRecord, PlayRecord, ScanRecord
from fewphoton_designer.arrays import Bools, Floats, Ints


class Totals:
    """Each mask's time and raw counts so far. Only on the instrument's lane."""

    def __init__(self, thread: InstrumentThread, masks: Bools, job: Job[Any], planned_s: float = np.inf) -> None:
        self._thread, self._masks, self._job, self._planned_s = thread, masks, job, planned_s
        self.dwell_s, self.counts = np.zeros(len(masks)), np.zeros(len(masks), np.int64)

    def play(self, mask: Ints, dwell_s: Floats) -> None:
        with closing(self._thread.play(self._masks, mask, dwell_s, self._job.check)) as batches:
            for batch in batches:
                np.add.at(self.dwell_s, batch.mask, batch.dwell_s)
                np.add.at(self.counts, batch.mask, batch.counts)
                self._job.progress(float(self.dwell_s.sum()) / self._planned_s)
                self._job.check()

    def keep(self, record: ScanRecord | PlayRecord | CalibrationRecord) -> None:
        """Put them in a record that is being edited."""
        record.dwell_s, record.counts = self.dwell_s.copy(), self.counts.tolist()
        record.exposure_s = float(self.dwell_s.sum())
        if not isinstance(record, CalibrationRecord):
            record.photons = sum(record.counts)
