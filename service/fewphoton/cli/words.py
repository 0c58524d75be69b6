"""Records as lines of text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from fewphoton.cli.common import table

if TYPE_CHECKING:
    from fewphoton.schemas.base import Stored
    from fewphoton.schemas.batches import ListedBatch
    from fewphoton.schemas.designs import Design, ListedDesign, Sweep
    from fewphoton.schemas.libraries import Library, Scan
    from fewphoton.schemas.maps import MapSummary
    from fewphoton.schemas.models import Model, Report
    from fewphoton.schemas.runs import Run, RunSummary

EXIT_STATUS = {"fail": 3, "undecided": 4}
_MOST_LINES = 10


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"


def _spectra(number: int) -> str:
    return counted(number, "spectrum", "spectra")


def minute(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def seconds(value_s: float) -> str:
    return f"{value_s:.3g} s" if value_s >= 0.9995 else f"{value_s * 1e3:.3g} ms"


def percent(share: float | None) -> str:
    """Never rounded up to certainty."""
    return "-" if share is None else ">99.9%" if share > 0.999 else f"{share:.1%}"


def plus_minus(sd: float | None, unit: str) -> str:
    return "-" if sd is None else f"+/- {sd:.2g} {unit}".rstrip()


def marks(record: Stored) -> str:
    found = [
        mark for mark, holds in [("simulated", record.simulated), ("synthetic library", record.synthetic)] if holds
    ]
    return f" ({', '.join(found)})" if found else ""


def _some(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_MOST_LINES])
    if len(lines) > _MOST_LINES:
        yield f"  and {len(lines) - _MOST_LINES} more (see --json)"


def library(library: Library) -> Iterator[str]:
    yield f"{library.id}{marks(library)}: {library.name}, version {library.version}"
    spectra = _spectra(library.n_spectra)
    if library.properties:
        yield f"{spectra} with {counted(library.n_chemicals, 'label')}, and these properties:"
        yield from _some(
            [
                f"{p.name}: {p.low:g} to {f'{p.high:g} {p.unit}'.strip()}, for {_spectra(p.n_spectra)}"
                for p in library.properties
            ]
        )
    else:
        yield f"{spectra} of {counted(library.n_chemicals, 'chemical')}: {', '.join(library.chemicals)}"
    if library.labels_may_be_values:
        yield "The labels are all numbers. Are they values, such as concentrations? If so, name them with"
        yield "  fewphoton values --from-labels --property NAME --unit UNIT"
    if library.blanks:
        yield f"Blanks: {', '.join(library.blanks)}"
    for index, each in enumerate(library.maps[:_MOST_LINES]):
        yield f"Map {index}: {each.source}, {each.rows} by {each.columns} pixels, for `fewphoton pick`"
    yield from (f"Warning: {warning}" for warning in library.warnings)
    files = [] if library.parent_id else library.files
    names_by_note = defaultdict(list)
    for file in files:
        for note in (f"Read as {file.format}." + f" It says: {file.says}." * bool(file.says), *file.notes):
            names_by_note[note].append(file.name)
    notes = sorted(names_by_note.items(), key=lambda item: -len(item[1]))
    yield from _some([f"{names[0] if len(names) == 1 else f'{len(names)} files'}: {note}" for note, names in notes])


def model(model: Model) -> Iterator[str]:
    subject = model.property or counted(model.n_chemicals, "chemical")
    yield f"{model.id}{marks(model)}: to {model.task} {subject} on {model.channels} channels"
    if not model.report:
        return
    if found := model.report.value_validation:
        yield (
            f"Cross-validated on {found.samples} samples from {found.low:g} to {found.high:g}: "
            f"{plus_minus(found.error, model.unit)}, beside a spread of {found.spread:.2g}"
        )
        if found.weak:
            yield f"The spectra say little of {model.property}. Check the values, and the outliers below."
    if check := model.report.cross_validation:
        yield (
            f"Cross-validated on {_spectra(check.spectra)} at {check.photons:,.0f} photons: "
            f"{percent(check.accuracy)} right, {percent(check.confidently_wrong)} confidently wrong"
        )
    yield from _use_of_library(model.report)
    pairs = model.report.look_alikes
    yield from _some([f"{p.chemical} and {p.other} {'seem the same' if p.duplicate else 'look alike'}" for p in pairs])
    yield from _some(
        [
            f"Spectrum {s.index} ({s.chemical}) seems {'an ' * (s.problem == 'outlier')}{s.problem}. {s.detail}"
            for s in model.report.suspects
        ]
    )


def _use_of_library(report: Report) -> Iterator[str]:
    if report.used_range_cm1:
        limits = "".join(f", limited by spectrum {one.index} ({one.chemical})" for one in report.limited_by)
        yield "Uses {:.0f} to {:.0f} cm-1".format(*report.used_range_cm1) + limits
    shares = [one.smooth + one.wing for one in report.set_aside]
    if max(shares, default=0) >= 0.01:
        yield f"Set aside as background: {min(shares):.0%} to {max(shares):.0%} of a chemical's light"
    if saving := report.calibration_saving:
        yield (
            f"If the library is from another spectrometer, checking a sample should take about {saving.photons:,.0f} "
            f"photons, and {saving.calibrated_photons:,.0f} once the response is calibrated"
        )


def asked(design: ListedDesign) -> str:
    goal = design.goal
    aim = {
        "identify": f"{100 * goal.target_accuracy:g}% right",
        "quantify": f"+/- {100 * (goal.precision or 0):g}%",
        "predict": goal.precision and plus_minus(goal.precision, design.unit),
    }[design.task]
    parts = [
        f"{design.task} " + (design.property or counted(design.n_chemicals, "chemical")),
        "own masks" if design.own_masks else aim,
        goal.exposure_s and f"within {seconds(goal.exposure_s)}",
        goal.n_masks and f"up to {counted(goal.n_masks, 'mask')}",
        goal.beta and f"beta {goal.beta:g}",
        goal.method != "itm" and goal.method,
        goal.closed_set and "closed set",
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def tally(batch: ListedBatch) -> str:
    outcomes = {"passed": batch.n_passed, "failed": batch.n_failed, "undecided": batch.n_undecided}
    counted = [f"{number} {word}" for word, number in outcomes.items() if number]
    return ", ".join([f"{batch.n_measured} of {batch.n_samples} measured", *counted])


def design(design: Design) -> Iterator[str]:
    plan = f"a fixed plan of {counted(design.n_masks, 'mask')} in {seconds(design.exposure_s)}"
    yield f"{design.id}{marks(design)}: {plan}, for {design.model_id}"
    yield f"{design.name or 'It'} was asked to {asked(design)}"
    if kept := design.run_settings.model_dump(exclude_none=True):
        yield "Its runs take " + ", ".join(f"{name.replace('_', '-')} {value}" for name, value in kept.items())
    yield from design.outdated
    if design.property:
        reached, best = (plus_minus(sd, design.unit) for sd in (design.predicted_value_sd, design.best_value_sd))
        yield f"Predicted for the fixed plan: {reached}. At best, the calibration allows {best}"
        if design.needed_exposure_s:
            yield f"The precision asked for takes {seconds(design.needed_exposure_s)}"
            if not design.run_settings.closed_set:
                yield "A run can take much longer, as it also rules out a foreign sample. --closed-set leaves that out."
        elif design.goal.precision:
            yield "No exposure reaches the goal."
    elif design.predicted_fraction_sd is not None:
        yield f"Predicted standard deviation of a fraction: {percent(design.predicted_fraction_sd)}"
    else:
        yield (
            f"Predicted for the fixed plan: best match right {percent(design.predicted_accuracy)}, "
            f"identified {percent(design.predicted_identified_rate)}"
        )
    if not design.target_met and (design.needed_exposure_s or not design.property):
        yield "The fixed plan falls short of its target. Allow more exposure or more masks."
    if reduced := design.reduced:
        yield f"Rank {reduced.rank}: {percent(reduced.accuracy)} with {len(reduced.masks)} of the masks"
    yield from _some(
        [f"{p.chemical} and {p.other} are confused {percent(p.error_rate)}" for p in design.confused_pairs]
    )


def sweep(sweep: Sweep) -> Iterator[str]:
    yield f"{sweep.id}{marks(sweep)}"
    rows = [
        [
            f"{point.goal.beta:g}",
            str(point.n_masks),
            seconds(point.exposure_s),
            percent(point.predicted_accuracy),
            percent(point.predicted_spectrum_error and point.predicted_spectrum_error**0.5),  # it is a squared error
            percent(point.predicted_fraction_sd)
            if point.predicted_value_sd is None
            else f"{point.predicted_value_sd:.2g}",
            str(point.reduced.rank) if point.reduced else "-",
        ]
        for point in sweep.points
    ]
    yield from table(
        [
            "beta",
            "masks",
            "exposure",
            "accuracy",
            "spectrum error",
            "value sd" if any(point.predicted_value_sd for point in sweep.points) else "fraction sd",
            "rank",
        ],
        rows,
    )


def outcome(run: RunSummary) -> str:
    if run.status != "done":
        return f"{run.status} {run.error}".strip()
    return f"{run.outcome.upper()} as {run.expect}: {verdict(run)}" if run.outcome else verdict(run)


def verdict(run: RunSummary) -> str:
    if run.verdict == "identified":
        return f"{run.chemical}, {percent(run.confidence)} sure" + " among the library's chemicals" * run.closed_set
    if run.value is not None:
        return (
            f"{run.property} {run.value:.4g} {plus_minus(run.value_sd, run.unit)}" + ", out of range" * run.out_of_range
        )
    if run.verdict == "mixture" and run.components:
        return "mixture of " + ", ".join(f"{part.fraction:.0%} {part.chemical}" for part in run.components)
    if run.verdict == "quantified":
        parts = sorted(getattr(run, "abundances", None) or run.components, key=lambda part: -part.fraction)[
            :_MOST_LINES
        ]
        return ", ".join(["quantified", *(f"{part.fraction:.1%} +/- {part.sd:.1%} {part.chemical}" for part in parts)])
    return f"{run.verdict} ({run.reason.replace('_', ' ')})" if run.reason else run.verdict


def remarks(record: RunSummary | MapSummary) -> str:
    """What must not be overlooked beside a result."""
    found = {"failed check overridden": record.check_state == "overridden", "amended": record.amendments}
    return "".join(f" [{remark}]" for remark, holds in found.items() if holds)


def run(run: Run) -> Iterator[str]:
    yield ("quantified" if run.verdict == "quantified" else outcome(run)) + marks(run) + remarks(run)
    if run.advice:
        yield run.advice
    if run.verdict == "quantified" or (run.reason and run.components):
        sure = {part.chemical for part in run.components}
        parts = sorted(run.abundances, key=lambda part: -part.fraction)
        names = (part.chemical + " (may be absent)" * (part.chemical not in sure) for part in parts)
        yield from _some([f"{p.fraction:6.1%} +/- {p.sd:.1%}  {name}" for p, name in zip(parts, names, strict=True)])
    photons, masks = counted(run.photons, "photon"), counted(len(run.masks), "mask")
    yield f"{photons} counted in {seconds(run.exposure_s)}, through {masks} ({run.mode})"
    yield f"{run.id} with {run.design_id}, {when(run)}"
    labels = [("sample", run.sample), ("notes", run.notes), *((tag.key, tag.value) for tag in run.metadata)]
    yield from (f"  {key}: {value}" for key, value in labels if value)
    if run.instrument and run.instrument.check:
        yield f"  check: {run.instrument.check.detail}"
    for one in run.amendments:
        yield f"  {one.field} was {one.was!r} until {minute(one.at)}, {one.by}: {one.reason}"


def run_row(run: RunSummary) -> list[str]:
    result = outcome(run) + marks(run) + remarks(run) + f"  ALARM: {run.alarm}" * bool(run.alarm)
    return [run.id, when(run), seconds(run.exposure_s), " ".join(run.sample.split()), result]


def runs(runs: Sequence[RunSummary]) -> Iterator[str]:
    yield from table(["id", "started", "exposure", "sample", "result"], map(run_row, runs)) if runs else ["No runs."]


def scan(scan: Scan) -> Iterator[str]:
    yield f"{scan.id}{marks(scan)}: {counted(scan.photons, 'photon')} counted in {seconds(scan.exposure_s)}"
    _, tallest_cm1 = max(zip(scan.spectrum_hz, scan.shift_cm1, strict=True))
    yield f"Noise is {percent(scan.precision_reached)} of the tallest band, which is at {tallest_cm1:.0f} cm-1"
    if not scan.target_met:
        yield "The time ran out before the precision was reached."


def when(record: Stored) -> str:
    return f"{record.created_at.astimezone():%Y-%m-%d %H:%M:%S}"
