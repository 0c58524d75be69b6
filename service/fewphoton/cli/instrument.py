"""Commands for the instrument itself: its state, the doctor, calibration and direct control."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.common import (
    DesignId,
    Json,
    LibraryId,
    ModelId,
    Url,
    connected,
    design_id,
    fail,
    library_id,
    model_id,
    say,
    show,
    table,
)

if TYPE_CHECKING:
    from fewphoton.client import Client
    from fewphoton.schemas.calibration import Alignment, Calibration, Play
    from fewphoton.schemas.instrument import CalibrationKind, Diagnosis, InstrumentState

app = typer.Typer()
calibrate = typer.Typer(help="Measure how the instrument differs from its file.", no_args_is_help=True)
app.add_typer(calibrate, name="calibrate")
Standard = Annotated[Literal["cyclohexane", "polystyrene"], Argument(help="The standard that is in place.")]
Exposure = Annotated[float | None, Option(help="With all mirrors on or off. Default: 10.")]
Precision = Annotated[float | None, Option(help="The scan's noise, as a share of the tallest band.")]
MaxExposure = Annotated[float | None, Option(help="Of the scan.")]
MaskFile = Annotated[Path, Argument(exists=True, dir_okay=False, help="A table of 0 and 1, one mask a row.")]
Dwells = Annotated[list[float] | None, Option(help="Once for all masks, or for each. Default: the first column.")]
_BAR_WIDTH = 40


@app.command()
def instrument(url: Url = URL, as_json: Json = False) -> None:
    """Show the instrument's state, last fault and calibrations."""
    with connected(url) as client:
        show(client.instrument(), as_json, _state)


@app.command()
def doctor(
    config: Annotated[Path | None, Option(help="Open this file's devices directly, with no service.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Check the instrument link by link, and say what to fix. It needs a steady, bright sample."""
    if config:
        from fewphoton.schemas.instrument import Diagnosis
        from fewphoton_drivers.doctor import doctor

        diagnosis = Diagnosis.of(doctor(config))
    else:
        with connected(url) as client:
            diagnosis = client.doctor()
    show(diagnosis, as_json, _findings)
    raise typer.Exit(0 if diagnosis.ok else 1)


@calibrate.command()
def dark(exposure_s: Exposure = None, url: Url = URL, as_json: Json = False) -> None:
    """The dark rate. Block the laser first."""
    _calibrate(url, as_json, "dark", exposure_s=exposure_s)


@calibrate.command()
def leakage(exposure_s: Exposure = None, url: Url = URL, as_json: Json = False) -> None:
    """The light that passes mirrors which are off. It needs the dark rate, and a bright sample in place."""
    _calibrate(url, as_json, "leakage", exposure_s=exposure_s)


@calibrate.command()
def axis(
    standard: Standard = "cyclohexane",
    precision: Precision = None,
    max_exposure_s: MaxExposure = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """The Raman shift of each channel, from a scan of a standard."""
    _calibrate(url, as_json, "axis", standard=standard, precision=precision, max_exposure_s=max_exposure_s)


@calibrate.command()
def response(
    chemicals: Annotated[list[str], Argument(help="Two or more, each to be scanned now, or as CHEMICAL=SCAN_ID.")],
    library: LibraryId = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Throughput and line width against an imported library, from scans of some of its chemicals."""
    scans = dict(item.rpartition("=")[::2] if "=scan-" in item else (item, "") for item in chemicals)
    if len(scans) < 2:
        raise typer.BadParameter("Give two or more chemicals.")
    with connected(url) as client:
        source = library_id(client, library)
        for chemical in scans:  # a wrong name must show before minutes of scanning, not after
            client.spectra(source, chemical)
        scans = {chemical: scan_id or _scan(client, source, chemical) for chemical, scan_id in scans.items()}
        show(client.calibrate_response(source, scans), as_json, _calibration)


@calibrate.command()
def check(
    standard: Standard = "cyclohexane",
    max_shift_channels: Annotated[float | None, Option(help="Default: 0.5.")] = None,
    max_throughput_change: Annotated[float | None, Option(help="Relative. Default: 0.2.")] = None,
    max_dark_change: Annotated[float | None, Option(help="Relative. Default: 0.5.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """The daily check of shift, throughput and dark rate. It changes nothing, and exits with 1 if it fails."""
    changes = {"max_throughput_change": max_throughput_change, "max_dark_change": max_dark_change}
    checked = _calibrate(url, as_json, "check", standard=standard, max_shift_channels=max_shift_channels, **changes)
    raise typer.Exit(0 if checked.passed else 1)


@calibrate.command("list")
def list_(limit: Annotated[int, Option(min=1)] = 20, url: Url = URL, as_json: Json = False) -> None:
    """Calibrations and checks, newest first."""
    with connected(url) as client:
        found = client.calibrations(limit)
    rows = [
        [c.id, f"{c.created_at.astimezone():%Y-%m-%d %H:%M}", c.kind, c.outcome or c.error or c.status] for c in found
    ]
    show(found, as_json, lambda _: table(["id", "made", "kind", "outcome"], rows))


@app.command()
def rebuild(design: DesignId = None, url: Url = URL, as_json: Json = False) -> None:
    """Learn a design's model again and redesign, for the instrument as it is now calibrated."""
    with connected(url) as client:
        show(client.rebuild(design_id(client, design)), as_json, words.design)


@app.command()
def align(
    off: Annotated[bool, Option("--off", help="Hold every mirror off.")] = False,
    band_cm1: Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH", help="Hold only this band on.")] = None,
    dwell_s: Annotated[float | None, Option(help="Of one reading. Default: 0.2.")] = None,
    duration_s: Annotated[float | None, Option(help="Default: 300.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Hold every mirror on and print the count rate, until Ctrl-C."""
    if off and band_cm1:
        raise typer.BadParameter("Give either --off or --band-cm1.")
    with connected(url) as client, suppress(KeyboardInterrupt):
        options = {"band_cm1": band_cm1, "dwell_s": dwell_s, "duration_s": duration_s}
        with closing(client.align("band" if band_cm1 else "off" if off else "on", **options)) as readings:
            for reading in readings:
                show(reading, as_json, _meter)


@app.command()
def play(masks: MaskFile, dwell_s: Dwells = None, url: Url = URL, as_json: Json = False) -> None:
    """Raw counts through your own masks."""
    with connected(url) as client:
        show(client.play(*_read_masks(masks, dwell_s)), as_json, _counts)


@app.command()
def adopt(
    masks: MaskFile, dwell_s: Dwells = None, model: ModelId = None, url: Url = URL, as_json: Json = False
) -> None:
    """Take your own masks as a design for a model."""
    rows, each_s = _read_masks(masks, dwell_s)
    with connected(url) as client:
        show(client.design(model_id(client, model), masks=rows, dwell_s=each_s, name=masks.stem), as_json, words.design)


@app.command()
def standard(
    name: Annotated[Literal["cyclohexane", "polystyrene", "none"], Argument(help="none is a blocked laser.")],
    brightness: Annotated[float, Option(help="Relative to 100,000 photons a second.")] = 1,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Have a simulated instrument look at a synthetic calibration standard."""
    with connected(url) as client:
        if name == "none":
            placed = client.set_standard("cyclohexane", brightness=0)
        else:
            placed = client.set_standard(name, brightness=brightness)
        line = f"In place: {placed.description} (synthetic), {placed.photon_rate_hz:,.0f} photons/s"
        show(placed, as_json, lambda _: [line if placed.description else "No light reaches the mirrors."])


def _calibrate(url: str, as_json: bool, kind: CalibrationKind, **options: Any) -> Calibration:
    with connected(url) as client:
        made = client.calibrate(kind, **options)
    show(made, as_json, _calibration)
    return made


def _scan(client: Client, library: str, chemical: str) -> str:
    if client.instrument().simulated:
        client.set_sample(library, chemical)
    else:
        typer.prompt(f"Put {chemical} in place, and press Enter", default="", show_default=False, err=True)
    scan = client.scan(sample=chemical)
    say(f"Scanned {chemical}={scan.id}", err=True)
    return scan.id


def _read_masks(path: Path, dwell_s: list[float] | None) -> tuple[list[list[int]], list[float]]:
    from fewphoton.formats import FormatError, read_table

    try:
        values = read_table(path.name, path.read_bytes()).values
    except (FormatError, OSError) as error:
        fail(str(error))
    if not dwell_s:  # as a design's masks are exported
        dwell_s, values = values[:, 0].tolist(), values[:, 1:]
        if not all(dwell_s or ()):
            fail(f"The first column of {path.name} is not dwell times. Give --dwell-s.")
    if ((values != 0) & (values != 1)).any():
        fail(f"The masks of {path.name} are not all 0 and 1. Leave out --dwell-s if the first column is dwell times.")
    each_s = list(dwell_s or ())
    return values.astype(int).tolist(), each_s * len(values) if len(each_s) == 1 else each_s


def _state(state: InstrumentState) -> Iterator[str]:
    (low_cm1, *_, high_cm1), detector = state.edges_cm1, state.detector
    yield f"{state.name}{' (simulated)' * state.simulated}: {state.state} {state.current_id}".rstrip()
    yield f"{state.channels} channels from {low_cm1:.1f} to {high_cm1:.1f} cm-1"
    yield f"Dark rate {detector.dark_rate_hz:,.0f} counts/s, leakage {detector.leakage:.2%}"
    if held := state.reservation:
        yield f"Reserved by {held.holder} until {held.expires_at.astimezone():%Y-%m-%d %H:%M}"
    if state.fault_at:
        yield f"Last fault, {state.fault_at.astimezone():%Y-%m-%d %H:%M}: {state.fault}"
    rows = [[f"{one.kind} {one.library_id}", _age(one.age_s), one.outcome] for one in state.calibration]
    yield from table(["calibration", "age", "outcome"], rows) if rows else ["It has not been calibrated."]


def _age(age_s: float) -> str:
    hours = age_s / 3600
    return f"{hours * 60:.0f} min" if hours < 2 else f"{hours:.0f} h" if hours < 48 else f"{hours / 24:.0f} days"


def _findings(diagnosis: Diagnosis) -> Iterator[str]:
    for finding in diagnosis.findings:
        yield f"{finding.status:8}{finding.link:24}{finding.detail}".rstrip()
        if finding.remedy:
            yield f"{'':32}Fix: {finding.remedy}"


def _calibration(made: Calibration) -> Iterator[str]:
    yield f"{made.id}{words.marks(made)}: {made.outcome}"
    if made.readings:
        rows = [[r.name, f"{r.value:+.2f}", f"{r.limit:.2f}", "ok" if r.passed else "FAILED"] for r in made.readings]
        yield from table(["reading", "value", "limit", ""], rows)
    elif made.bands:
        rows = [[f"{b.tabulated_cm1:.1f}", f"{b.found_cm1:.1f}", f"{b.residual_cm1:+.1f}"] for b in made.bands]
        yield from table(["band, cm-1", "found at", "now off by"], rows)
        yield "Designs made before this need `fewphoton rebuild`."
    elif made.matches:
        rows = [[match.chemical, words.percent(match.explained), f"{match.brightness:.2f}"] for match in made.matches]
        yield from table(["chemical", "explained", "brightness"], rows)
        yield "It applies to models learned from now on. `fewphoton rebuild` brings a design up to date."


def _meter(reading: Alignment) -> Iterator[str]:
    bar = "#" * round(_BAR_WIDTH * reading.rate_hz / (reading.peak_rate_hz or 1))
    best = f"best {reading.peak_rate_hz:,.0f}{words.marks(reading)}"
    yield f"{reading.rate_hz:12,.0f} counts/s  {bar:{_BAR_WIDTH}}  {best}"


def _counts(played: Play) -> Iterator[str]:
    yield f"{played.id}{words.marks(played)}: {played.photons:,} counts in {words.seconds(played.exposure_s)}"
    rows = [[str(row), f"{played.dwell_s[row]:g}", str(counts)] for row, counts in enumerate(played.counts)]
    yield from table(["mask", "dwell_s", "counts"], rows)
