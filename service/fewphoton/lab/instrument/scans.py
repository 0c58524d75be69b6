"""Measuring a whole spectrum with the mirrors."""

import numpy as np

from fewphoton.errors import RefusedError
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.instrument.totals import Totals
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.schemas.libraries import ScanRequest
from fewphoton.store import CalibrationRecord, ScanRecord
from fewphoton.version import VERSION
from fewphoton_designer.poisson.axis import centres
from fewphoton_designer.poisson.scans import scan_masks, scan_solver

# Short dwells and many sweeps spread a drifting laser evenly over the channels.
_FIRST_DWELL_S = 1e-3
_LONGEST_DWELL_S = 0.02


class Scans:
    def __init__(self, jobs: Jobs, instrument: CalibratedInstrument) -> None:
        self._jobs, self._instrument = jobs, instrument

    def start(self, request: ScanRequest) -> Job[ScanRecord]:
        self.check(request)
        instrument = self._instrument.describe()
        record = ScanRecord(
            **dict(request) | self._instrument.thread.located(request),
            simulated=instrument.simulated,
            instrument=instrument,
            shift_cm1=centres(instrument.edges_cm1),
            software_version=VERSION,
        )

        def measure(job: Job[ScanRecord]) -> None:
            with self._instrument.thread.at(job.record):
                self.measure(job, request)

        return self._jobs.start(record, self._instrument.thread.lane, measure)

    def check(self, request: ScanRequest) -> None:
        self._instrument.thread.located(request)
        needed_s = 2 * len(scan_masks(self._instrument.description.channels, request.method)) * self._shortest_dwell_s()
        if needed_s > request.max_exposure_s:
            raise RefusedError(f"The shortest scan on this instrument takes {needed_s:.3g} s. Raise max_exposure_s.")

    def measure(self, job: Job[ScanRecord] | Job[CalibrationRecord], request: ScanRequest) -> None:
        """The job's record shows the spectrum and its noise as they improve. Only on the instrument's lane."""
        self.check(request)  # the instrument may have changed while this was queued
        instrument, shortest_s = self._instrument, self._shortest_dwell_s()
        with job.editing() as record:
            record.instrument, record.shift_cm1 = instrument.describe(), centres(instrument.edges_cm1)
        masks = scan_masks(instrument.description.channels, request.method)
        totals, solve = (
            Totals(instrument.thread, masks, job, request.max_exposure_s),
            scan_solver(masks, instrument.detector),
        )
        there_and_back = np.r_[np.arange(len(masks)), np.arange(len(masks))[::-1]]  # cancels a steady drift
        wanted_s, left_s = _FIRST_DWELL_S, request.max_exposure_s / len(there_and_back)
        while True:
            each_s = max(min(wanted_s, _LONGEST_DWELL_S, left_s), shortest_s)
            try:
                totals.play(there_and_back, np.full(len(there_and_back), each_s))
            finally:
                with job.editing() as record:
                    totals.keep(record)
            spectrum_hz, sd_hz = solve(totals.dwell_s, totals.counts.astype(float))
            noise_hz = float(np.sqrt(np.mean(sd_hz**2)))
            reached = noise_hz / max(float(spectrum_hz.max()), noise_hz) if noise_hz else 1.0
            with job.editing() as record:
                record.spectrum_hz, record.spectrum_sd_hz = spectrum_hz, sd_hz
                if isinstance(record, ScanRecord):
                    record.precision_reached, record.target_met = reached, reached <= request.precision
            left_s = (request.max_exposure_s - totals.dwell_s.sum()) / len(there_and_back)
            if reached <= request.precision or left_s < shortest_s * (1 - 1e-9):
                return
            share = (request.precision / reached) ** 2  # noise falls with the root of the time
            job.progress(share)
            wanted_s = max(totals.dwell_s.sum() * (1 / share - 1) / len(there_and_back), _FIRST_DWELL_S)

    def _shortest_dwell_s(self) -> float:
        timing = self._instrument.timing
        return float(np.ceil(timing.min_dwell_s / timing.time_step_s - 1e-4)) * timing.time_step_s
