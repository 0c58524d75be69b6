"""Commands for the instrument itself: its state, the doctor and direct control."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.choosing import model_id
from fewphoton.cli.common import Json, ModelId, Url, connected, connected_for_runs, fail, show, table

if TYPE_CHECKING:
    from fewphoton.schemas.calibration import Alignment, Play
    from fewphoton.schemas.instrument import Diagnosis, InstrumentState

app = typer.Typer()
MaskFile = Annotated[Path, Argument(exists=True, dir_okay=False, help="A table of 0 and 1, one mask a row.")]
Dwells = Annotated[list[float] | None, Option(help="Once for all masks, or for each. Default: the first column.")]
_BAR_WIDTH = 40


@app.command()
def instrument(url: Url = URL, as_json: Json = False) -> None:
    """Show the instrument's state, last fault and calibrations."""
    with connected_for_runs(url) as client:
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


def _read_masks(path: Path, dwell_s: list[float] | None) -> tuple[list[list[int]], list[float]]:
    from fewphoton.formats import FormatError, read_table

    try:
        read = read_table(path.name, path.read_bytes())
    except (FormatError, OSError) as error:
        fail(str(error))
    values, headed = read.values, [place for place, heading in enumerate(read.headings) if "dwell" in heading.lower()]
    if headed or not dwell_s:  # as a design's masks are exported
        column = headed[0] if headed else 0
        if headed and re.search(r"(?<![a-z])[mµμun]s\b", read.headings[column].lower()):
            fail(f"The dwell times of {path.name} are not in seconds. Convert them, and head the column dwell_s.")
        dwell_s, values = (
            dwell_s or values[:, column].tolist(),
            values[:, [c for c in range(values.shape[1]) if c != column]],
        )
        if not all(dwell_s or ()):
            fail(f"{path.name} has no column of dwell times. Head one dwell_s, or give --dwell-s.")
    if ((values != 0) & (values != 1)).any():
        fail(f"The masks of {path.name} are not all 0 and 1. Leave out --dwell-s if the first column is dwell times.")
    each_s = list(dwell_s or ())
    return values.astype(int).tolist(), each_s * len(values) if len(each_s) == 1 else each_s


def _state(state: InstrumentState) -> Iterator[str]:
    (low_cm1, *_, high_cm1), detector = state.edges_cm1, state.detector
    yield f"{state.name}{' (simulated)' * state.simulated}: {state.state} {state.current_id}".rstrip()
    yield f"{state.channels} channels from {low_cm1:.1f} to {high_cm1:.1f} cm-1"
    yield f"Dark rate {detector.dark_rate_hz:,.0f} counts/s, leakage {detector.leakage:.2%}"
    if state.check:
        yield f"Check: {state.check.state}. {state.check.detail}"
    if held := state.reservation:
        yield f"Reserved by {held.holder} until {words.minute(held.expires_at)}"
    if state.fault_at:
        yield f"Last fault, {words.minute(state.fault_at)}: {state.fault}"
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


def _meter(reading: Alignment) -> Iterator[str]:
    bar = "#" * round(_BAR_WIDTH * reading.rate_hz / (reading.peak_rate_hz or 1))
    best = f"best {reading.peak_rate_hz:,.0f}{words.marks(reading)}"
    yield f"{reading.rate_hz:12,.0f} counts/s  {bar:{_BAR_WIDTH}}  {best}"


def _counts(played: Play) -> Iterator[str]:
    total = words.counted(played.photons, "count")
    yield f"{played.id}{words.marks(played)}: {total} in {words.seconds(played.exposure_s)}"
    rows = [[str(row), f"{played.dwell_s[row]:g}", str(counts)] for row, counts in enumerate(played.counts)]
    yield from table(["mask", "dwell_s", "counts"], rows)
