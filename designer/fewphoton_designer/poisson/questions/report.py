"""What a library is good for, and what looks wrong in it, before anything is measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fewphoton_designer.arrays import Floats, Progress, no_progress
from fewphoton_designer.poisson.axis import Channels
from fewphoton_designer.poisson.design.trials import shown_once
from fewphoton_designer.poisson.library.binning import Library, bin_library
from fewphoton_designer.poisson.library.coverage import open_channels
from fewphoton_designer.poisson.library.known_values import known_values
from fewphoton_designer.poisson.library.spectrum import Spectrum
from fewphoton_designer.poisson.model.learning import model_of
from fewphoton_designer.poisson.model.likeness import inseparable, photons_to_part
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.regression import validated
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Criteria, ModelOptions
from fewphoton_designer.poisson.questions import library_use
from fewphoton_designer.poisson.questions.identify.judging import judge
from fewphoton_designer.poisson.questions.identify.question import Identify
from fewphoton_designer.poisson.questions.predict.validation import ValueValidation, outliers, validation_of
from fewphoton_designer.poisson.questions.registry import question_of
from fewphoton_designer.poisson.scans import usable_bands

FOLDS = 4
MOST_HELD_OUT = 400
VALIDATION_BANDS = 64
VALIDATION_PHOTONS = 10_000
LOOK_ALIKE_PHOTONS = 50.0
MOST_LOOK_ALIKES = 100
FLAT_TOP_POINTS = 3
MISLABELLED_RATIO = 3.0  # of the distance to its own chemical over that to another


@dataclass(frozen=True)
class CrossValidation:
    """Each spectrum that has a replicate, held out and seen by a simulated 64-band spectrometer."""

    spectra: int
    photons: float
    accuracy: float
    mean_confidence: float
    confidently_wrong: float  # at 99% or more, with the set taken as closed


@dataclass(frozen=True)
class LookAlike:
    chemical: str
    other: str
    photons: float  # roughly what an ideal spectrometer needs to part them
    duplicate: bool  # they differ by less than their own samples do


@dataclass(frozen=True)
class Suspect:
    index: int  # among the spectra as given
    chemical: str
    problem: Literal["mislabelled", "saturated", "spiked", "short", "bandless", "outlier"]
    detail: str


@dataclass(frozen=True)
class LibraryReport:
    cross_validation: CrossValidation | None
    look_alikes: tuple[LookAlike, ...]
    suspects: tuple[Suspect, ...]
    used_range_cm1: tuple[float, float]
    limited_by: tuple[library_use.Reach, ...]  # empty where the instrument's own range is the limit
    set_aside: tuple[library_use.SetAside, ...]  # one for each chemical
    calibration_saving: library_use.CalibrationSaving | None
    value_validation: ValueValidation | None = None


def _cross_validation(library: Library, options: ModelOptions, progress: Progress) -> CrossValidation | None:
    owner, rng = library.owner, np.random.default_rng(0)
    testable = (np.bincount(owner)[owner] > 1) & (owner < len(library.chemicals))
    if not testable.any():
        return None
    fold = np.argsort(np.argsort(owner, kind="stable")) % FOLDS
    photons = VALIDATION_PHOTONS / np.median(library.rows_hz.sum(1))
    right, confidence = [], []
    for number in np.unique(fold[testable]):
        held = testable & (fold == number)
        rest = library.only(~held)
        model = model_of(rest, options, Identify.tolerances)
        tested = rng.permutation(np.flatnonzero(held))[: MOST_HELD_OUT // FOLDS]
        bands = usable_bands(model.usable, VALIDATION_BANDS, "raster")
        # Every band is exposed at once, which a list of exposures cannot say: hence no drift between them.
        model = replace(model, bleaching_sd=0.0, laser_drift_sd=0.0)
        counts = rng.poisson(library.rows_hz[tested] @ bands.T * photons).astype(float)
        summed = shown_once(Detector(), bands, np.full(len(bands), photons), counts)
        batches = judge(model, summed, Criteria(closed_set=True))
        chances = np.vstack([batch.posterior.probabilities for batch in batches])
        right.extend(chances.argmax(1) == owner[tested])
        confidence.extend(chances.max(1))
        progress((number + 1) / FOLDS)
    wrong_and_sure = ~np.array(right) & (np.array(confidence) >= 0.99)
    means = (float(np.mean(each)) for each in (right, confidence, wrong_and_sure))
    return CrossValidation(len(right), VALIDATION_PHOTONS, *means)


def _look_alikes(model: Model) -> Iterator[LookAlike]:
    photons = np.triu(photons_to_part(model.mean_hz[:-1]), 1)
    for flat in np.argsort(-photons, axis=None)[:MOST_LOOK_ALIKES]:
        one, other = divmod(int(flat), len(photons))
        if one < other and ((duplicate := inseparable(model, one, other)) or photons[one, other] > LOOK_ALIKE_PHOTONS):
            yield LookAlike(model.chemicals[one], model.chemicals[other], float(photons[one, other]), duplicate)


def _mislabelled(library: Library, bands: Floats) -> Iterator[tuple[int, str]]:
    """Spectra whose bands are far nearer to another chemical's than to their own replicates'."""
    roots = np.sqrt(bands / bands.sum(1, keepdims=True))
    count = len(library.chemicals)
    typical = np.array([np.median(roots[library.owner == owner], axis=0) for owner in range(count)])
    distances = (roots**2).sum(1)[:, None] + (typical**2).sum(1) - 2 * roots @ typical.T
    for row in np.flatnonzero(library.owner < count).tolist():
        owner, nearest = library.owner[row], distances[row].argmin()
        if nearest != owner and distances[row, owner] > MISLABELLED_RATIO * distances[row, nearest] + 1e-9:
            yield row, library.chemicals[nearest]


def _chemical_suspects(spectra: Sequence[Spectrum], library: Library) -> Iterator[Suspect]:
    for row, name in _mislabelled(library, np.maximum(library.bands_hz, 0) + 1e-300):
        index = int(library.source[row])
        yield Suspect(
            index, spectra[index].label, "mislabelled", f"It is much more like {name} than like its replicates."
        )
    for reach in library_use.short(spectra, library):
        low, high = reach.range_cm1
        detail = f"It has data only from {low:.0f} to {high:.0f} cm-1, and is used only there."
        yield Suspect(reach.index, reach.chemical, "short", detail)
    for owner in np.flatnonzero(library.bandless).tolist():
        detail = "It has almost no bands here, so it is known by its smooth shape, which fluorescence can mimic."
        yield Suspect(int(library.source[library.owner == owner][0]), library.chemicals[owner], "bandless", detail)


def _recording_suspects(spectra: Sequence[Spectrum], library: Library, of_spikes: str = "") -> Iterator[Suspect]:
    for index, spike_cm1 in zip(library.source.tolist(), library.spike_cm1, strict=True):
        spectrum = spectra[index]
        top = spectrum.intensity >= spectrum.intensity.max() - 1e-4 * np.ptp(spectrum.intensity)
        flat = np.convolve(top, np.ones(FLAT_TOP_POINTS), "same") >= FLAT_TOP_POINTS
        if flat.any() and not top.all():
            detail = (
                f"Its top is cut flat near {spectrum.shift_cm1[flat.argmax()]:.0f} cm-1. Record it with less light."
            )
            yield Suspect(index, spectrum.label, "saturated", detail)
        if np.isfinite(spike_cm1):
            yield Suspect(index, spectrum.label, "spiked", f"It has a spike near {spike_cm1:.0f} cm-1{of_spikes}.")


def _report_calibration(
    spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions, progress: Progress
) -> LibraryReport:
    known = known_values(spectra, channels, options)
    found, library = validated(known, progress), known.library
    odd = [(int(library.source[row]), detail) for row, detail in outliers(known, found)]
    suspects = [Suspect(index, spectra[index].label, "outlier", detail) for index, detail in odd]
    return LibraryReport(
        cross_validation=None,
        look_alikes=(),
        suspects=(*suspects, *_recording_suspects(spectra, library)),
        used_range_cm1=library_use.used_range_cm1(library),
        limited_by=library_use.limiting(spectra, library, open_channels(channels)),
        set_aside=(),
        calibration_saving=None,
        value_validation=validation_of(spectra, known, found),
    )


def report_library(
    spectra: Sequence[Spectrum], channels: Channels, options: ModelOptions, progress: Progress = no_progress
) -> LibraryReport:
    """For the same arguments as `learn_model`."""
    if options.property:
        return _report_calibration(spectra, channels, options, progress)
    library, tolerances = bin_library(spectra, channels, options), question_of(options.task).tolerances
    model = model_of(library, options, tolerances)
    return LibraryReport(
        _cross_validation(library, options, progress),
        tuple(_look_alikes(model)),
        (*_chemical_suspects(spectra, library), *_recording_suspects(spectra, library, ", which the model discounts")),
        library_use.used_range_cm1(library),
        library_use.limiting(spectra, library, open_channels(channels)),
        tuple(library_use.set_aside(library, tolerances)),
        library_use.calibration_saving(library, model, options, tolerances),
    )
