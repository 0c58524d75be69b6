"""Measuring a whole spectrum with the mirrors."""

from contextlib import closing

import numpy as np

from fewphoton.errors import RefusedError
from fewphoton.lab.bench import Bench, centres
from fewphoton.lab.runs import VERSION
from fewphoton.lab.work import Job, Work
from fewphoton.schemas.libraries import Scan, ScanRequest
from fewphoton.store import Record
from fewphoton_designer.poisson.scans import scan_masks, solve_scan

# Short dwells and many sweeps spread a drifting laser evenly over the channels.
_FIRST_DWELL_S = 1e-3
_LONGEST_DWELL_S = 0.02


class Scans:
    def __init__(self, work: Work, bench: Bench) -> None:
        self._work, self._bench = work, bench

    def start(self, request: ScanRequest) -> Job:
        needed_s = 2 * len(scan_masks(len(self._bench.edges_cm1) - 1, request.method)) * self._shortest_dwell_s()
        if needed_s > request.max_exposure_s:
            raise RefusedError(f"The shortest scan on this instrument takes {needed_s:.3g} s. Raise max_exposure_s.")
        summary = request.model_dump() | {"simulated": self._bench.instrument.description.simulated}
        detail = {"instrument": self._bench.describe(), "software_version": VERSION}
        record = Record.new("scan", summary, detail=detail, arrays={"shift_cm1": centres(self._bench.edges_cm1)})
        return self._work.start(record, self._bench.lane, lambda job: self._scan(job, request))

    def view(self, record: Record) -> Scan:
        return Scan.model_validate(record.fields | {name: array.tolist() for name, array in record.arrays.items()})

    def _shortest_dwell_s(self) -> float:
        timing = self._bench.timing
        return float(np.ceil(timing.min_dwell_s / timing.time_step_s - 1e-4)) * timing.time_step_s

    def _scan(self, job: Job, request: ScanRequest) -> None:
        bench, shortest_s = self._bench, self._shortest_dwell_s()
        shift_cm1 = centres(bench.edges_cm1)
        job.update(detail={"instrument": bench.describe()}, arrays={"shift_cm1": shift_cm1})
        masks = scan_masks(len(shift_cm1), request.method)
        there_and_back = np.r_[np.arange(len(masks)), np.arange(len(masks))[::-1]]  # cancels a steady drift
        dwell_s, counts = np.zeros(len(masks)), np.zeros(len(masks), np.int64)
        wanted_s = _FIRST_DWELL_S
        while (left_s := (request.max_exposure_s - dwell_s.sum()) / len(there_and_back)) >= shortest_s * (1 - 1e-9):
            each_s = np.full(len(there_and_back), max(min(wanted_s, _LONGEST_DWELL_S, left_s), shortest_s))
            try:
                with closing(bench.play(masks, there_and_back, each_s)) as batches:
                    for batch in batches:
                        np.add.at(dwell_s, batch.mask, batch.dwell_s)
                        np.add.at(counts, batch.mask, batch.counts)
                        job.check()
            finally:
                totals = {"exposure_s": float(dwell_s.sum()), "photons": int(counts.sum())}
                job.update(totals, arrays={**job.record.arrays, "dwell_s": dwell_s.copy(), "counts": counts.copy()})
            spectrum_hz, sd_hz = solve_scan(masks, dwell_s, counts.astype(float), bench.detector)
            noise_hz = float(np.sqrt(np.mean(sd_hz**2)))
            reached = noise_hz / max(float(spectrum_hz.max()), noise_hz) if noise_hz else 1.0
            job.update(
                {"precision_reached": reached, "target_met": reached <= request.precision},
                arrays={**job.record.arrays, "spectrum_hz": spectrum_hz, "spectrum_sd_hz": sd_hz},
            )
            if reached <= request.precision:
                return
            share = (request.precision / reached) ** 2  # noise falls with the root of the time
            job.progress(max(share, dwell_s.sum() / request.max_exposure_s))
            wanted_s = max(dwell_s.sum() * (1 / share - 1) / len(there_and_back), _FIRST_DWELL_S)
        if not dwell_s.any():
            raise RefusedError("The instrument changed, and one sweep no longer fits. Raise max_exposure_s.")
