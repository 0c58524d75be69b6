"""Direct control of the mirrors, which needs no model: alignments and plays."""

import time
from collections import deque

import numpy as np

from fewphoton.errors import RefusedError
from fewphoton.lab.design.designs import own_masks
from fewphoton.lab.instrument.bench import Bench, in_words
from fewphoton.lab.instrument.scans import Totals
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.schemas import calibration as schema
from fewphoton.store import Record
from fewphoton_designer.arrays import Bools, Floats

_READINGS_KEPT = 300


class Control:
    def __init__(self, jobs: Jobs, bench: Bench) -> None:
        self._jobs, self._bench = jobs, bench

    def align(self, request: schema.AlignmentRequest) -> Job:
        """It takes the place of any alignment before it."""
        summary = request.model_dump() | {"simulated": self._bench.description.simulated}
        record = Record.new("alignment", summary, arrays={"mask": self._pattern(request)})
        for earlier in self._jobs.unfinished("alignment"):
            self._jobs.cancel("alignment", earlier.id)
        return self._jobs.start(record, self._bench.lane, lambda job: self._align(job, request))

    def play(self, request: schema.PlayRequest) -> Job:
        bench, dwell_s = self._bench, np.array(request.dwell_s)
        masks, shortest_s = own_masks(request.masks, bench.description.channels), bench.timing.min_dwell_s
        if dwell_s.min() < shortest_s * (1 - 1e-9):
            raise RefusedError(f"dwell_s[{dwell_s.argmin()}] is under the shortest dwell, {shortest_s:g} s.")
        summary = request.model_dump(exclude={"masks", "dwell_s"})
        summary |= {"n_masks": len(masks), "simulated": bench.description.simulated}
        arrays = {"masks": masks, "asked_dwell_s": dwell_s, "dwell_s": 0 * dwell_s, "counts": np.zeros(len(masks), int)}
        record = Record.new("play", summary, detail={"instrument": bench.describe()}, arrays=arrays)
        return self._jobs.start(record, bench.lane, lambda job: self._play(job, masks, dwell_s))

    def _pattern(self, request: schema.AlignmentRequest) -> Bools:
        edges_cm1 = self._bench.edges_cm1
        if request.band_cm1 is None:
            return np.full(len(edges_cm1) - 1, request.pattern == "on")
        mask = (edges_cm1[1:] > min(request.band_cm1)) & (edges_cm1[:-1] <= max(request.band_cm1))
        mask[list(self._bench.description.excluded_channels)] = False
        if not mask.any():
            raise RefusedError(f"band_cm1 is excluded, or outside the instrument's {in_words(edges_cm1)}.")
        return mask

    def _align(self, job: Job, request: schema.AlignmentRequest) -> None:
        mask, rates_hz = self._pattern(request), deque[float](maxlen=_READINGS_KEPT)
        started, readings, peak_hz = time.monotonic(), 0, 0.0
        while not readings or time.monotonic() - started < request.duration_s:
            due = time.monotonic() + request.dwell_s
            totals = Totals(self._bench, mask[None], job)
            totals.play(np.zeros(1, int), np.array([request.dwell_s]))
            rates_hz.append(float(totals.counts[0] / totals.dwell_s[0]))
            readings, peak_hz = readings + 1, max(peak_hz, rates_hz[-1])
            summary = {"readings": readings, "rate_hz": rates_hz[-1], "peak_rate_hz": peak_hz}
            job.update(summary, arrays={"mask": mask, "rates_hz": np.array(rates_hz)})
            job.progress((time.monotonic() - started) / request.duration_s)
            job.stopping.wait(due - time.monotonic())  # a virtual clock would otherwise race ahead
            job.check()

    def _play(self, job: Job, masks: Bools, dwell_s: Floats) -> None:
        job.update(detail={"instrument": self._bench.describe()})
        totals = Totals(self._bench, masks, job, planned_s=float(dwell_s.sum()))
        try:
            totals.play(np.arange(len(masks)), dwell_s)
        finally:
            totals.keep()
