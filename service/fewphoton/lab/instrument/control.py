"""Direct control of the mirrors, which needs no model: alignments and plays."""

import time
from collections import deque

import numpy as np

from fewphoton.errors import RefusedError
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.instrument.channels import in_words, own_masks
from fewphoton.lab.instrument.totals import Totals
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.schemas import calibration as schema
from fewphoton.store import AlignmentRecord, PlayRecord
from fewphoton_designer.arrays import Bools, Floats

_READINGS_KEPT = 300


class Control:
    def __init__(self, jobs: Jobs, instrument: CalibratedInstrument) -> None:
        self._jobs, self._instrument = jobs, instrument

    def align(self, request: schema.AlignmentRequest) -> Job[AlignmentRecord]:
        """It takes the place of any alignment before it."""
        simulated = self._instrument.description.simulated
        record = AlignmentRecord(**dict(request), simulated=simulated, mask=self._pattern(request).astype(np.uint8))
        for earlier in self._jobs.unfinished(AlignmentRecord):
            self._jobs.cancel(AlignmentRecord, earlier.id)
        return self._jobs.start(record, self._instrument.thread.lane, lambda job: self._align(job, request))

    def play(self, request: schema.PlayRequest) -> Job[PlayRecord]:
        instrument, dwell_s = self._instrument, np.array(request.dwell_s)
        masks, shortest_s = own_masks(request.masks, instrument.description.channels), instrument.timing.min_dwell_s
        if dwell_s.min() < shortest_s * (1 - 1e-9):
            raise RefusedError(f"dwell_s[{dwell_s.argmin()}] is under the shortest dwell, {shortest_s:g} s.")
        record = PlayRecord(
            **request.model_dump(exclude={"masks", "dwell_s"}),
            simulated=instrument.description.simulated,
            instrument=instrument.describe(),
            n_masks=len(masks),
            masks=masks.astype(np.uint8),
            asked_dwell_s=dwell_s,
            dwell_s=0 * dwell_s,
            counts=[0] * len(masks),
        )
        return self._jobs.start(record, instrument.thread.lane, lambda job: self._play(job, masks, dwell_s))

    def _pattern(self, request: schema.AlignmentRequest) -> Bools:
        edges_cm1 = self._instrument.edges_cm1
        if request.band_cm1 is None:
            return np.full(len(edges_cm1) - 1, request.pattern == "on")
        mask = (edges_cm1[1:] > min(request.band_cm1)) & (edges_cm1[:-1] <= max(request.band_cm1))
        mask[list(self._instrument.description.excluded_channels)] = False
        if not mask.any():
            raise RefusedError(f"band_cm1 is excluded, or outside the instrument's {in_words(edges_cm1)}.")
        return mask

    def _align(self, job: Job[AlignmentRecord], request: schema.AlignmentRequest) -> None:
        mask, rates_hz = self._pattern(request), deque[float](maxlen=_READINGS_KEPT)
        started, readings, peak_hz = time.monotonic(), 0, 0.0
        while not readings or time.monotonic() - started < request.duration_s:
            due = time.monotonic() + request.dwell_s
            totals = Totals(self._instrument.thread, mask[None], job)
            totals.play(np.zeros(1, int), np.array([request.dwell_s]))
            rates_hz.append(float(totals.counts[0] / totals.dwell_s[0]))
            readings, peak_hz = readings + 1, max(peak_hz, rates_hz[-1])
            with job.editing() as record:
                record.readings, record.rate_hz, record.peak_rate_hz = readings, rates_hz[-1], peak_hz
                record.mask, record.rates_hz = mask.astype(np.uint8), np.array(rates_hz)
            job.progress((time.monotonic() - started) / request.duration_s)
            job.stopping.wait(due - time.monotonic())  # a virtual clock would otherwise race ahead
            job.check()

    def _play(self, job: Job[PlayRecord], masks: Bools, dwell_s: Floats) -> None:
        with job.editing() as record:
            record.instrument = self._instrument.describe()
        totals = Totals(self._instrument.thread, masks, job, planned_s=float(dwell_s.sum()))
        try:
            totals.play(np.arange(len(masks)), dwell_s)
        finally:
            with job.editing() as record:
                totals.keep(record)
