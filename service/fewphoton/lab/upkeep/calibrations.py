"""The calibration procedures. Each is a record, and one that is done is in force unless it is in doubt."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime

import numpy as np

from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.instrument.scans import Scans
from fewphoton.lab.instrument.totals import Totals
from fewphoton.lab.jobs.lifecycle import CancelledError, Job, Jobs
from fewphoton.lab.library.libraries import Libraries, spelled
from fewphoton.lab.library.on_instrument import LibraryOnInstrument, as_spectra
from fewphoton.schemas import calibration as schema
from fewphoton.schemas.instrument import CalibrationAge, CalibrationKind
from fewphoton.schemas.libraries import ScanRequest
from fewphoton.store import CalibrationRecord, ScanRecord, StoredSpectrum, act
from fewphoton_designer import calibration
from fewphoton_designer.arrays import Bools
from fewphoton_designer.calibration import AxisFit, Estimate, Levels
from fewphoton_designer.poisson import Spectrum
from fewphoton_designer.poisson.axis import centres

_OFF, _ON = 0, 1
_LEVEL_DWELL_S = 0.1
_NOISE_SIGMAS = 3
_FAR_FROM_MEASURED, _FAR_FROM_GUESSED = 2.0, 3.0  # factors
_Job = Job[CalibrationRecord]


class Calibrations:
    def __init__(
        self,
        jobs: Jobs,
        instrument: CalibratedInstrument,
        libraries: Libraries,
        on_instrument: LibraryOnInstrument,
        scans: Scans,
    ) -> None:
        self._jobs, self._instrument, self._libraries, self._on_instrument, self._scans = (
            jobs,
            instrument,
            libraries,
            on_instrument,
            scans,
        )

    def start(self, request: schema.CalibrationRequest) -> Job[CalibrationRecord]:
        instrument, kind = self._instrument, request.kind
        record = CalibrationRecord(
            parent_id=instrument.id,
            kind=kind,
            instrument_id=instrument.id,
            instrument=instrument.describe(),
            simulated=instrument.description.simulated,
        )
        if kind in ("axis", "check"):
            self._scans.check(_scan_request(request))
            record.standard = request.standard
        elif kind == "response":
            library = self._libraries.get(request.library_id or "")
            self._pairs(request)
            record.library_id, record.synthetic = library.id, library.synthetic
        procedure: Callable[[_Job, schema.CalibrationRequest], None] = getattr(self, f"_{kind}")

        def calibrate(job: _Job) -> None:
            if instrument.id != job.record.instrument_id:
                raise ConflictError("The instrument's settings changed while this waited. Start it again.")
            with job.editing() as record:
                record.instrument, record.shift_cm1 = instrument.describe(), centres(instrument.edges_cm1)
            try:
                procedure(job, request)
            except CancelledError:
                if kind == "check":  # or stopping one that goes badly would keep the last pass standing
                    with job.editing() as record:
                        record.passed, record.outcome = False, "It was stopped before it ended."
                raise
            if job.record.doubt and request.confirm:
                with job.editing() as record:
                    record.confirmed = act("Confirmed beforehand.")

        return self._jobs.start(record, instrument.thread.lane, calibrate, once_stored=instrument.note)

    def ages(self) -> list[CalibrationAge]:
        newest = {(one.kind, one.library_id): one for one in self._instrument.calibrations}
        return [
            CalibrationAge(**dict(one), age_s=(datetime.now(UTC) - one.created_at).total_seconds())
            for one in newest.values()
        ]

    def _dark(self, job: _Job, request: schema.CalibrationRequest) -> None:
        dark_hz = self._levels(job, request).unlit_dark_hz()
        with job.editing() as record:
            record.dark_rate_hz, record.dark_rate_sd_hz = dark_hz.value, dark_hz.sd
            record.outcome = f"The dark rate is {dark_hz.value:,.1f} ± {dark_hz.sd:.1f} counts/s."
            record.doubt = self._doubt("dark", dark_hz, self._instrument.description.dark_rate_hz, "{:,.0f} counts/s")

    def _leakage(self, job: _Job, request: schema.CalibrationRequest) -> None:
        dark = self._instrument.calibration("dark")
        if dark is None or dark.dark_rate_hz is None:
            raise ConflictError("Leaked light cannot be told from dark counts yet. Calibrate the dark rate first.")
        dark_hz = Estimate(dark.dark_rate_hz, dark.dark_rate_sd_hz or 0)
        leakage = self._levels(job, request).leakage(dark_hz)
        with job.editing() as record:
            record.leakage, record.leakage_sd = leakage.value, leakage.sd
            record.outcome = f"Mirrors that are off pass {leakage.value:.3%} ± {leakage.sd:.3%} of the light."
            record.doubt = self._doubt("leakage", leakage, self._instrument.description.leakage, "{:.3%}")

    def _doubt(self, kind: CalibrationKind, found: Estimate, in_force: float, form: str) -> str:
        """Room light only ever adds, so a value under a file's guess is in no doubt."""
        is_measured, noise = self._instrument.calibration(kind) is not None, _NOISE_SIGMAS * found.sd
        if found.value - noise > in_force * (_FAR_FROM_MEASURED if is_measured else _FAR_FROM_GUESSED):
            return f"It is far above the {form.format(in_force)} in force. Was the lid open, or a lamp on?"
        if is_measured and found.value + noise < in_force / _FAR_FROM_MEASURED:
            return f"It is far below the {form.format(in_force)} in force. Are the detector and its level as they were?"
        return ""

    def _axis(self, job: _Job, request: schema.CalibrationRequest) -> None:
        fit = self._fit_standard(job, request)
        outcome = (
            f"The axis was off by up to {abs(fit.shift_channels):.2f} channels. From {len(fit.bands)} bands of "
            f"{request.standard}, it now runs from {fit.edges_cm1[0]:.1f} to {fit.edges_cm1[-1]:.1f} cm-1, "
            f"± {fit.sd_channels:.2f} channels."
        )
        with job.editing() as record:
            record.outcome, record.edges_cm1, record.shift_cm1 = outcome, fit.edges_cm1, centres(fit.edges_cm1)

    def _response(self, job: _Job, request: schema.CalibrationRequest) -> None:
        imported, scans = self._pairs(request)
        fit = calibration.fit_response(imported, scans, self._instrument.edges_cm1, self._usable())
        matches = [
            schema.Match(scan_id=given.scan_id, chemical=scan.label, explained=explained, brightness=brightness)
            for given, scan, explained, brightness in zip(
                request.scans, scans, fit.explained.tolist(), fit.brightness.tolist(), strict=True
            )
        ]
        outcome = (
            f"Against the library, the throughput varies {fit.throughput.max() / fit.throughput.min():.1f}-fold, "
            f"lines are blurred by {fit.blur_channels:.2f} channels, and bands lie {fit.shift_cm1:+.1f} cm-1 off."
        )
        with job.editing() as record:
            record.outcome, record.matches = outcome, matches
            record.blur_channels, record.throughput = float(fit.blur_channels), fit.throughput
            record.library_shift_cm1 = fit.shift_cm1

    def _check(self, job: _Job, request: schema.CalibrationRequest) -> None:
        detector, fit = self._instrument.detector, self._fit_standard(job, request)
        dark_hz = self._levels(job, request).dark_hz(detector.leakage)
        same = [one for one in self._instrument.calibrations if one.standard == request.standard]
        same = [one for one in same if one.passed is not False]
        # The standard's brightness at its last axis calibration, or failing that at its first check that passed.
        reference = [*same[:1], *(one for one in same if one.kind == "axis")]
        reference_hz = (reference[-1].band_rate_hz if reference else None) or fit.band_rate_hz
        expected_hz = max(detector.dark_rate_hz, 1.0)
        readings = [
            _reading("shift_channels", fit.shift_channels, request.max_shift_channels, "Calibrate the axis."),
            _reading(
                "throughput_change",
                fit.band_rate_hz / reference_hz - 1,
                request.max_throughput_change,
                "Check the laser's power and the focus. If the change is meant, calibrate the axis.",
            ),
            _reading(
                "dark_change",
                (dark_hz.value - detector.dark_rate_hz) / expected_hz,
                request.max_dark_change + _NOISE_SIGMAS * dark_hz.sd / expected_hz,
                "Shut out room light, then calibrate the dark rate and the leakage.",
            ),
        ]
        advice = [reading.advice for reading in readings if not reading.passed]
        outcome = " ".join(["The check failed.", *advice]) if advice else "The check passed."
        if not (reference or advice):
            outcome += " It is the first on this standard, so it sets the reference for the throughput."
        with job.editing() as record:
            record.dark_rate_hz, record.dark_rate_sd_hz = dark_hz.value, dark_hz.sd
            record.passed, record.outcome, record.readings = not advice, outcome, readings

    def _levels(self, job: _Job, request: schema.CalibrationRequest) -> Levels:
        instrument, channels = self._instrument, self._instrument.description.channels
        cycle = [_OFF, _ON, _OFF, _OFF, _ON, _OFF]  # a steady drift cancels, and the dim level has more of the time
        order = np.tile(cycle, int(np.ceil(request.exposure_s / _LEVEL_DWELL_S / len(cycle))))
        totals = Totals(instrument.thread, np.repeat([[False], [True]], channels, axis=1), job, request.exposure_s)
        totals.play(order, np.full(len(order), request.exposure_s / len(order)))
        with job.editing() as record:
            record.exposure_s += float(totals.dwell_s.sum())
        return calibration.levels(totals.dwell_s, totals.counts.astype(float), instrument.detector)

    def _fit_standard(self, job: _Job, request: schema.CalibrationRequest) -> AxisFit:
        self._scans.measure(job, _scan_request(request))
        spectrum_hz, sd_hz = job.record.spectrum_hz, job.record.spectrum_sd_hz
        fit = calibration.fit_axis(request.standard, self._instrument.edges_cm1, spectrum_hz, sd_hz, self._usable())
        with job.editing() as record:
            record.shift_channels, record.axis_sd_channels = fit.shift_channels, fit.sd_channels
            record.band_rate_hz, record.fitted_hz = fit.band_rate_hz, fit.fitted_hz
            record.bands = [schema.Band(**asdict(band)) for band in fit.bands]
        return fit

    def _usable(self) -> Bools:
        description = self._instrument.description
        return ~np.isin(np.arange(description.channels), description.excluded_channels)

    def _pairs(self, request: schema.CalibrationRequest) -> tuple[list[Spectrum], list[Spectrum]]:
        """The library's imported spectra of the scanned chemicals, and the scans on the axis in force."""
        library, edges_cm1, scans = self._libraries.get(request.library_id or ""), self._instrument.edges_cm1, []
        for given in request.scans:
            scan = self._jobs.done(ScanRecord, given.scan_id)
            if scan.instrument.id != self._instrument.id:
                raise ConflictError(f"The scan {scan.id} was made on another instrument or geometry. Scan again.")
            if not (label := given.chemical or scan.sample):
                raise RefusedError(f"The scan {scan.id} names no sample. Give its chemical.")
            x, y, sd = scan.shift_cm1, scan.spectrum_hz, scan.spectrum_sd_hz
            scans.append(StoredSpectrum(spelled(label, library), scan.id, "cm-1", x, y, sd))
        labels = {scan.chemical for scan in scans}
        if len(labels) < 2:
            raise RefusedError("The scans are all of one chemical. Give two or more, with bands across the range.")
        imported = [one for one in self._libraries.content(library.id) if one.chemical in labels and one.sd is None]
        if missing := sorted(labels - {one.chemical for one in imported}):
            raise RefusedError(f"The library has only scans of {missing[0]}. Choose a chemical that was imported.")
        return as_spectra(imported, edges_cm1), self._on_instrument.on_axis(scans, edges_cm1)


def _scan_request(request: schema.CalibrationRequest) -> ScanRequest:
    return ScanRequest(precision=request.precision, max_exposure_s=request.max_exposure_s)


def _reading(name: schema.ReadingName, value: float, limit: float, advice: str) -> schema.Reading:
    passed = abs(value) <= limit
    return schema.Reading(name=name, value=value, limit=limit, passed=passed, advice="" if passed else advice)
