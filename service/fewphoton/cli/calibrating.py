"""`fewphoton calibrate`, and `rebuild`, which brings a design up to date afterwards."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.choosing import design_id, library_id
from fewphoton.cli.common import DesignId, Json, LibraryId, Reason, Url, connected, say, show, table
from fewphoton.schemas import choices

if TYPE_CHECKING:
    from fewphoton.client import Client
    from fewphoton.schemas.calibration import Calibration
    from fewphoton.schemas.instrument import CalibrationKind

app = typer.Typer()
calibrate = typer.Typer(help="Measure how the instrument differs from its file.", no_args_is_help=True)
app.add_typer(calibrate, name="calibrate")
Standard = Annotated[choices.Standard, Argument(help="The standard that is in place.")]
Exposure = Annotated[float | None, Option(help="With all mirrors on or off. Default: 10.")]
Precision = Annotated[float | None, Option(help="The scan's noise, as a share of the tallest band.")]
MaxExposure = Annotated[float | None, Option(help="Of the scan.")]
Confirm = Annotated[bool, Option("--confirm", help="Put it in force however far it is from the value before.")]
CalibrationId = Annotated[str, Argument(help="As `fewphoton calibrate list` shows it.")]


@calibrate.command()
def dark(exposure_s: Exposure = None, confirm: Confirm = False, url: Url = URL, as_json: Json = False) -> None:
    """The dark rate. Block the laser first."""
    _calibrate(url, as_json, "dark", exposure_s=exposure_s, confirm=confirm)


@calibrate.command()
def leakage(exposure_s: Exposure = None, confirm: Confirm = False, url: Url = URL, as_json: Json = False) -> None:
    """The light that passes mirrors which are off. It needs the dark rate, and a bright sample in place."""
    _calibrate(url, as_json, "leakage", exposure_s=exposure_s, confirm=confirm)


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
    """The daily check of shift, throughput and dark rate. If it fails, it exits with 1 and runs are stopped."""
    changes = {"max_throughput_change": max_throughput_change, "max_dark_change": max_dark_change}
    _calibrate(url, as_json, "check", standard=standard, max_shift_channels=max_shift_channels, **changes)


@calibrate.command()
def confirm(id: CalibrationId, reason: Reason, url: Url = URL, as_json: Json = False) -> None:
    """Put in force a value that is far from the one before."""
    with connected(url) as client:
        show(client.confirm_calibration(id, reason), as_json, _calibration)


@calibrate.command()
def withdraw(id: CalibrationId, reason: Reason, url: Url = URL, as_json: Json = False) -> None:
    """Take a calibration back, so that the one before it is in force again."""
    with connected(url) as client:
        show(client.withdraw_calibration(id, reason), as_json, _calibration)


@calibrate.command()
def override(reason: Reason, url: Url = URL, as_json: Json = False) -> None:
    """Let runs go on after a failed check. Each then says so, until a check passes."""
    with connected(url) as client:
        show(client.override_check(reason), as_json, lambda check: [check.detail])


@calibrate.command("list")
def list_(limit: Annotated[int, Option(min=1)] = 20, url: Url = URL, as_json: Json = False) -> None:
    """Calibrations and checks, newest first."""
    with connected(url) as client:
        found = client.calibrations(limit)
    rows = [
        [c.id, words.minute(c.created_at), c.kind, c.standing.replace("_", " "), c.outcome or c.error or c.status]
        for c in found
    ]
    show(found, as_json, lambda _: table(["id", "made", "kind", "standing", "outcome"], rows))


@app.command()
def rebuild(
    design: DesignId = None,
    add: Annotated[
        list[str] | None, Option(help="A chemical for a design that has only some of its library's.")
    ] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Bring a design up to date with its library's newest version and the calibrations. It keeps its name."""
    with connected(url) as client:
        show(client.rebuild(design_id(client, design, warn=False), add_chemicals=add or ()), as_json, words.design)


def _calibrate(url: str, as_json: bool, kind: CalibrationKind, **options: Any) -> None:
    with connected(url) as client:
        made = client.calibrate(kind, **options)
    show(made, as_json, _calibration)
    raise typer.Exit(1 if made.passed is False or made.standing == "unconfirmed" else 0)


def _scan(client: Client, library: str, chemical: str) -> str:
    if client.instrument().simulated:
        client.set_sample(library, chemical)
    else:
        typer.prompt(f"Put {chemical} in place, and press Enter", default="", show_default=False, err=True)
    scan = client.scan(sample=chemical)
    say(f"Scanned {chemical}={scan.id}", err=True)
    return scan.id


def _calibration(made: Calibration) -> Iterator[str]:
    yield f"{made.id}{words.marks(made)}: {made.outcome}"
    if made.standing == "unconfirmed":
        yield f"It is NOT in force. {made.doubt}"
        yield f"Calibrate again, or if it is right: fewphoton calibrate confirm {made.id} --reason TEXT"
    elif made.withdrawn:
        yield f"It was withdrawn by {made.withdrawn.by}: {made.withdrawn.reason}"
        return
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
