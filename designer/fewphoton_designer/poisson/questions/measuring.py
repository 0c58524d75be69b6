"""From counts to results: all at once, or in a run that chooses its own exposures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.inference.counts import check_plan, checked_counts, sum_by_mask
from fewphoton_designer.poisson.inference.results import Result
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Criteria, Mode, require_choice
from fewphoton_designer.poisson.questions.registry import question_of
from fewphoton_designer.poisson.run.recording import Recording
from fewphoton_designer.poisson.timing import Exposures, Timing

_REHEARSALS = 11


def check_criteria(model: Model, criteria: Criteria) -> None:
    """Raise `InputError` if they mean nothing for this model."""
    question_of(model.task).check_criteria(model, criteria)


def infer(
    model: Model,
    detector: Detector,
    masks: Bools,
    exposures: Exposures,
    counts: ArrayLike,
    criteria: Criteria = Criteria(),
) -> list[Result]:
    """One result for each row of raw counts, (rows, exposures). The exposures index (masks, channels)."""
    check_plan(model, masks, exposures)
    check_criteria(model, criteria)
    summed = sum_by_mask(detector, masks, exposures, checked_counts(counts, len(exposures)))
    return [result for batch in question_of(model.task).judge(model, summed, criteria) for result in batch.results()]


class Measurement:
    """One run: it hands out exposures, takes their counts, and knows when it is over.

    Everything that it does follows from what was recorded, so replaying the trips rebuilds it.
    """

    def __init__(
        self,
        model: Model,
        design: Design,
        detector: Detector,
        timing: Timing,
        mode: Mode,
        criteria: Criteria,
        max_exposure_s: float,
    ) -> None:
        require_choice("mode", mode, Mode)
        check_criteria(model, criteria)
        question = question_of(model.task)
        self._run = Recording(model, design, detector, timing, criteria, max_exposure_s, question.judge)
        self._policy = question.policy(mode, self._run)
        if not max_exposure_s >= (least_s := self._policy.least_exposure_s) * (1 - 1e-9):
            raise InputError(f"In {mode} mode this design takes at least {least_s:g} s. Raise max_exposure_s to that.")
        self._next = self._policy.first_trip()

    def next_exposures(self) -> Exposures | None:
        """Indices into the design's bank, or None when the run is over."""
        return self._next

    def record(self, exposures: Exposures, counts: ArrayLike) -> None:
        """The raw counts of one trip, (exposures,), with the dwell times that were really used."""
        check_plan(self._run.model, self._run.design.bank, exposures)
        rows = checked_counts(counts, len(exposures))
        if len(rows) != 1:
            raise InputError(f"A trip has one row of counts, not {len(rows)}. For many samples, use infer.")
        self._run.add(exposures, rows[0])
        self._next = self._policy.next_trip(exposures, rows[0])

    @property
    def belief(self) -> Floats:
        """Each chemical's chance so far, strangers aside; for a mixture, its fraction."""
        return self._policy.belief()

    @property
    def progress(self) -> float:
        """Only a rough guide, as the run's length is not known beforehand."""
        run = self._run
        expected_s = min(run.design.dwell_s.sum(), run.max_exposure_s) / 3
        return 1.0 if self._next is None else run.elapsed_s / (run.elapsed_s + expected_s)

    def result(self) -> Result:
        """From the counts so far."""
        if not len(self._run.played):
            raise InputError("Nothing has been measured yet.")
        return next(self._run.judgement().results())


@dataclass(frozen=True)
class TypicalRun:
    """Medians, and the share of the runs that reached an answer."""

    clock_s: float
    photons: float
    answered: float


def typical_run(
    model: Model,
    design: Design,
    detector: Detector,
    timing: Timing,
    mode: Mode,
    criteria: Criteria,
    max_exposure_s: float,
) -> TypicalRun:
    """From a few simulated runs on samples that the model expects. The same arguments give the same figures."""
    rng, spent = np.random.default_rng(0), []
    for rates_hz in detector.rates_hz(design.bank, question_of(model.task).typical_samples(model, _REHEARSALS, rng)):
        run, clock_s, photons = Measurement(model, design, detector, timing, mode, criteria, max_exposure_s), 0.0, 0.0
        while (trip := run.next_exposures()) is not None:
            counts = detector.draw_counts(rates_hz[trip.mask], trip.dwell_s, rng)
            run.record(trip, counts)
            clock_s, photons = clock_s + timing.clock_s(trip.dwell_s), photons + counts.sum()
        spent.append((clock_s, photons, run.result().verdict != "inconclusive"))
    clocks_s, all_photons, answered = np.array(spent).T
    return TypicalRun(float(np.median(clocks_s)), float(np.median(all_photons)), float(answered.mean()))
