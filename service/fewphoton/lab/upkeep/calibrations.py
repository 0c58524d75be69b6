"""The calibration procedures. Each is a record, and one that is done is in force."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from fewphoton.errors import ConflictError, RefusedError
from fewphoton.lab.instrument.bench import Bench
from fewphoton.lab.instrument.scans import Scans, Totals
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.lab.library.libraries import Libraries, spelled
from fewphoton.lab.library.on_instrument import LibraryOnInstrument, as_spectra
from fewphoton.schemas import calibration as schema
from fewphoton.schemas.libraries import ScanRequest
from fewphoton.store import Record, StoredSpectrum
from fewphoton_designer import calibration
from fewphoton_designer.arrays import Bools
from fewphoton_designer.calibration import AxisFit, Estimate, Levels
from fewphoton_designer.poisson import Spectrum
from fewphoton_designer.poisson.axis import centres

_OFF, _ON = 0, 1
_LEVEL_DWELL_S = 0.1
_NOISE_SIGMAS = 3


class Calibrations:
    def __init__(
        self, jobs: Jobs, bench: Bench, libraries: Libraries, on_instrument: LibraryOnInstrument, scans: Scans
    ) -> None:
        self._jobs, self._bench, self._libraries, self._on_instrument, self._scans = (
            jobs,
            bench,
            libraries,
            on_instrument,
            scans,
        )

    def start(self, request: schema.CalibrationRequest) -> Job:
        bench, kind = self._bench, request.kind
        summary: dict[str, Any] = {"kind": kind, "instrument_id": bench.id, "simulated": bench.description.simulated}
        if kind in ("axis", "check"):
            self._scans.check(_scan_request(request))
            summary["standard"] = request.standard
        elif kind == "response":
            library = self._libraries.get(request.library_id or "")
            self._pairs(request)
            summary |= {"library_id": library.id, "synthetic": library.synthetic}
        procedure: Callable[[Job, schema.CalibrationRequest], None] = getattr(self, f"_{kind}")

        def calibrate(job: Job) -> None:
            if bench.id != job.record.parent_id:
                raise ConflictError("The instrument's settings changed while this waited. Start it again.")
            job.update(detail={"instrument": bench.describe()}, arrays={"shift_cm1": centres(bench.edges_cm1)})
            procedure(job, request)
            bench.adopt(job.record)

        record = Record.new("calibration", summary, detail={"instrument": bench.describe()}, parent_id=bench.id)
        return self._jobs.start(record, bench.lane, calibrate)

    def ages(self) -> list[dict[str, Any]]:
        newest = {(one.summary["kind"], one.summary.get("library_id")): one for one in self._bench.calibrations}
        return [
            one.fields | {"age_s": (datetime.now(UTC) - datetime.fromisoformat(one.created_at)).total_seconds()}
            for one in newest.values()
        ]

    def _dark(self, job: Job, request: schema.CalibrationRequest) -> None:
        dark_hz = self._levels(job, request).unlit_dark_hz()
        outcome = f"The dark rate is {dark_hz.value:,.1f} ± {dark_hz.sd:.1f} counts/s."
        job.update({"dark_rate_hz": dark_hz.value, "dark_rate_sd_hz": dark_hz.sd, "outcome": outcome})

    def _leakage(self, job: Job, request: schema.CalibrationRequest) -> None:
        dark = self._bench.calibration("dark")
        if dark is None:
            raise ConflictError("Leaked light cannot be told from dark counts yet. Calibrate the dark rate first.")
        dark_hz = Estimate(dark.summary["dark_rate_hz"], dark.summary["dark_rate_sd_hz"])
        leakage = self._levels(job, request).leakage(dark_hz)
        outcome = f"Mirrors that are off pass {leakage.value:.3%} ± {leakage.sd:.3%} of the light."
        job.update({"leakage": leakage.value, "leakage_sd": leakage.sd, "outcome": outcome})

    def _axis(self, job: Job, request: schema.CalibrationRequest) -> None:
        fit = self._fit_standard(job, request)
        outcome = (
            f"The axis was off by up to {abs(fit.shift_channels):.2f} channels. From {len(fit.bands)} bands of "
            f"{request.standard}, it now runs from {fit.edges_cm1[0]:.1f} to {fit.edges_cm1[-1]:.1f} cm-1, "
            f"± {fit.sd_channels:.2f} channels."
        )
        arrays = {**job.record.arrays, "shift_cm1": centres(fit.edges_cm1)}
        job.update({"outcome": outcome}, {"edges_cm1": fit.edges_cm1.tolist()}, arrays)

    def _response(self, job: Job, request: schema.CalibrationRequest) -> None:
        imported, scans = self._pairs(request)
        fit = calibration.fit_response(imported, scans, self._bench.edges_cm1, self._usable())
        matches = [
            {"scan_id": given.scan_id, "chemical": scan.label, "explained": explained, "brightness": brightness}
            for given, scan, explained, brightness in zip(
                request.scans, scans, fit.explained.tolist(), fit.brightness.tolist(), strict=True
            )
        ]
        outcome = (
            f"Against the library, the throughput varies {fit.throughput.max() / fit.throughput.min():.1f}-fold, "
            f"and lines are blurred by {fit.blur_channels:.2f} channels."
        )
        summary = {"blur_channels": fit.blur_channels, "outcome": outcome}
        job.update(summary, {"matches": matches}, {**job.record.arrays, "throughput": fit.throughput})

    def _check(self, job: Job, request: schema.CalibrationRequest) -> None:
        detector, fit = self._bench.detector, self._fit_standard(job, request)
        dark_hz = self._levels(job, request).dark_hz(detector.leakage)
        same = [one for one in self._bench.calibrations if one.summary.get("standard") == request.standard]
        # The standard's brightness at its last axis calibration, or failing that at its first check.
        reference = [*same[:1], *(one for one in same if one.summary["kind"] == "axis")]
        reference_hz = reference[-1].summary["band_rate_hz"] if reference else fit.band_rate_hz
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
        advice = [reading["advice"] for reading in readings if not reading["passed"]]
        outcome = " ".join(["The check failed.", *advice]) if advice else "The check passed."
        if not reference:
            outcome += " It is the first on this standard, so it sets the reference for the throughput."
        summary = {"dark_rate_hz": dark_hz.value, "dark_rate_sd_hz": dark_hz.sd, "passed": not advice}
        job.update(summary | {"outcome": outcome}, {"readings": readings})

    def _levels(self, job: Job, request: schema.CalibrationRequest) -> Levels:
        bench, channels = self._bench, self._bench.description.channels
        cycle = [_OFF, _ON, _OFF, _OFF, _ON, _OFF]  # a steady drift cancels, and the dim level has more of the time
        order = np.tile(cycle, int(np.ceil(request.exposure_s / _LEVEL_DWELL_S / len(cycle))))
        totals = Totals(bench, np.repeat([[False], [True]], channels, axis=1), job, request.exposure_s)
        totals.play(order, np.full(len(order), request.exposure_s / len(order)))
        job.update({"exposure_s": job.record.summary.get("exposure_s", 0) + float(totals.dwell_s.sum())})
        return calibration.levels(totals.dwell_s, totals.counts.astype(float), bench.detector)

    def _fit_standard(self, job: Job, request: schema.CalibrationRequest) -> AxisFit:
        spectrum_hz, sd_hz = self._scans.measure(job, _scan_request(request))
        fit = calibration.fit_axis(request.standard, self._bench.edges_cm1, spectrum_hz, sd_hz, self._usable())
        job.update(
            {"shift_channels": fit.shift_channels, "axis_sd_channels": fit.sd_channels},
            {"bands": [asdict(band) for band in fit.bands]},
            {**job.record.arrays, "fitted_hz": fit.fitted_hz},
        )
        job.update({"band_rate_hz": fit.band_rate_hz})
        return fit

    def _usable(self) -> Bools:
        description = self._bench.description
        return ~np.isin(np.arange(description.channels), description.excluded_channels)

    def _pairs(self, request: schema.CalibrationRequest) -> tuple[list[Spectrum], list[Spectrum]]:
        """The library's imported spectra of the scanned chemicals, and the scans on the axis in force."""
        library, edges_cm1, scans = self._libraries.get(request.library_id or ""), self._bench.edges_cm1, []
        for given in request.scans:
            scan = self._jobs.done("scan", given.scan_id)
            if scan.detail["instrument"]["id"] != self._bench.id:
                raise ConflictError(f"The scan {scan.id} was made on another instrument or geometry. Scan again.")
            if not (label := given.chemical or scan.summary["sample"]):
                raise RefusedError(f"The scan {scan.id} names no sample. Give its chemical.")
            x, y, sd = (scan.arrays[name] for name in ("shift_cm1", "spectrum_hz", "spectrum_sd_hz"))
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


def _reading(name: str, value: float, limit: float, advice: str) -> dict[str, Any]:
    passed = abs(value) <= limit
    return {"name": name, "value": value, "limit": limit, "passed": passed, "advice": "" if passed else advice}
