"""Measuring a whole spectrum with the mirrors."""

from contextlib import closing
from typing import Any

import numpy as np

from fewphoton.errors import RefusedError
from fewphoton.lab.instrument.bench import Bench
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.schemas.libraries import Scan, ScanRequest
from fewphoton.store import Record
from fewphoton.version import VERSION
from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson.axis import centres
from fewphoton_designer.poisson.scans import scan_masks, scan_solver

# Short dwells and many sweeps spread a drifting laser evenly over the channels.
_FIRST_DWELL_S = 1e-3
_LONGEST_DWELL_S = 0.02


def all_fields(record: Record) -> dict[str, Any]:
    """With the arrays, for a record whose arrays are shown as they are stored."""
    return record.fields | {name: array.tolist() for name, array in record.arrays.items()}


class Totals:
    """Each mask's time and raw counts so far. Only on the instrument's lane."""

    def __init__(self, bench: Bench, masks: Bools, job: Job, planned_s: float = np.inf) -> None:
        self._bench, self._masks, self._job, self._planned_s = bench, masks, job, planned_s
        self.dwell_s, self.counts = np.zeros(len(masks)), np.zeros(len(masks), np.int64)

    def play(self, mask: Ints, dwell_s: Floats) -> None:
        with closing(self._bench.play(self._masks, mask, dwell_s, self._job.check)) as batches:
            for batch in batches:
                np.add.at(self.dwell_s, batch.mask, batch.dwell_s)
                np.add.at(self.counts, batch.mask, batch.counts)
                self._job.progress(float(self.dwell_s.sum()) / self._planned_s)
                self._job.check()

    def keep(self) -> None:
        """Put them in the job's record."""
        summary = {"exposure_s": float(self.dwell_s.sum()), "photons": int(self.counts.sum())}
        arrays = {"dwell_s": self.dwell_s.copy(), "counts": self.counts.copy()}
        self._job.update(summary, arrays={**self._job.record.arrays, **arrays})


class Scans:
    def __init__(self, jobs: Jobs, bench: Bench) -> None:
        self._jobs, self._bench = jobs, bench

    def start(self, request: ScanRequest) -> Job:
        self.check(request)
        summary = request.model_dump() | {"simulated": self._bench.description.simulated}
        detail = {"instrument": self._bench.describe(), "software_version": VERSION}
        record = Record.new("scan", summary, detail=detail, arrays={"shift_cm1": centres(self._bench.edges_cm1)})

        def scan(job: Job) -> None:
            self.measure(job, request)

        return self._jobs.start(record, self._bench.lane, scan)

    def view(self, record: Record) -> Scan:
        return Scan.model_validate(all_fields(record))

    def check(self, request: ScanRequest) -> None:
        needed_s = 2 * len(scan_masks(self._bench.description.channels, request.method)) * self._shortest_dwell_s()
        if needed_s > request.max_exposure_s:
            raise RefusedError(f"The shortest scan on this instrument takes {needed_s:.3g} s. Raise max_exposure_s.")

    def measure(self, job: Job, request: ScanRequest) -> tuple[Floats, Floats]:
        """The spectrum and its noise, which the job's record shows as they improve. Only on the instrument's lane."""
        self.check(request)  # the instrument may have changed while this was queued
        bench, shortest_s = self._bench, self._shortest_dwell_s()
        job.update(detail={"instrument": bench.describe()}, arrays={"shift_cm1": centres(bench.edges_cm1)})
        masks = scan_masks(bench.description.channels, request.method)
        totals, solve = Totals(bench, masks, job, request.max_exposure_s), scan_solver(masks, bench.detector)
        there_and_back = np.r_[np.arange(len(masks)), np.arange(len(masks))[::-1]]  # cancels a steady drift
        wanted_s, left_s = _FIRST_DWELL_S, request.max_exposure_s / len(there_and_back)
        while True:
            each_s = max(min(wanted_s, _LONGEST_DWELL_S, left_s), shortest_s)
            try:
                totals.play(there_and_back, np.full(len(there_and_back), each_s))
            finally:
                totals.keep()
            spectrum_hz, sd_hz = solve(totals.dwell_s, totals.counts.astype(float))
            noise_hz = float(np.sqrt(np.mean(sd_hz**2)))
            reached = noise_hz / max(float(spectrum_hz.max()), noise_hz) if noise_hz else 1.0
            job.update(
                {"precision_reached": reached, "target_met": reached <= request.precision},
                arrays={**job.record.arrays, "spectrum_hz": spectrum_hz, "spectrum_sd_hz": sd_hz},
            )
            left_s = (request.max_exposure_s - totals.dwell_s.sum()) / len(there_and_back)
            if reached <= request.precision or left_s < shortest_s * (1 - 1e-9):
                return spectrum_hz, sd_hz
            share = (request.precision / reached) ** 2  # noise falls with the root of the time
            job.progress(share)
            wanted_s = max(totals.dwell_s.sum() * (1 / share - 1) / len(there_and_back), _FIRST_DWELL_S)

    def _shortest_dwell_s(self) -> float:
        timing = self._bench.timing
        return float(np.ceil(timing.min_dwell_s / timing.time_step_s - 1e-4)) * timing.time_step_s
