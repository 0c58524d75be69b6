"""Chemical maps: `map`, and `maps` for the stored ones."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.choosing import design_id, model_id
from fewphoton.cli.common import DesignId, Json, ModelId, Url, chosen, connected, say, show, table
from fewphoton.cli.run_options import WithMapOptions
from fewphoton.cli.runs import OfDesign, Search

if TYPE_CHECKING:
    from fewphoton.client import Client
    from fewphoton.schemas.maps import Estimate, MapSummary

app = typer.Typer()
stored = typer.Typer(help="List, show and infer stored maps.", no_args_is_help=True)
app.add_typer(stored, name="maps")
MapId = Annotated[str | None, Argument(help="A map's id. Default: the newest.", metavar="MAP")]
USUAL_ROWS = 128
_ORDERS = {"pixel": "all masks at each pixel", "line": "one mask a line", "frame": "one mask a frame"}


def map_id(client: Client, given: str | None) -> str:
    return chosen(given, client.maps, "There are no maps yet. Make one with `fewphoton map`.")


def _estimate(estimate: Estimate) -> Iterator[str]:
    order = _ORDERS[estimate.order] + ", then back to the unsure pixels" * estimate.revisits
    clock, exposure = words.seconds(estimate.clock_s), words.seconds(estimate.exposure_s)
    yield f"Expected: {clock}, with {exposure} of exposure ({order})"


def _map(made: MapSummary) -> Iterator[str]:
    size = made.rows * made.columns
    yield (
        f"{made.id}{words.marks(made)}: {made.rows} by {made.columns} pixels, {made.status} {made.error}".strip()
        + words.remarks(made)
    )
    yield from (f"  {share.share:6.1%}  {share.chemical or f'({share.state})'}" for share in made.shares)
    if made.mean_value is not None:
        unit = f" {made.unit}".rstrip()
        yield f"{made.property} has a mean of {made.mean_value:.4g}{unit}, and a spread of {made.value_spread:.2g}"
    clock = f", {words.seconds(made.clock_s)} on the instrument's clock" if made.clock_s else ""
    yield f"{made.photons / size:,.1f} photons counted a pixel, in {words.seconds(made.exposure_s)} of exposure{clock}"


def _maps(maps: list[MapSummary]) -> Iterator[str]:
    rows = [
        [
            one.id,
            words.when(one),
            f"{one.rows}x{one.columns}",
            " ".join(one.sample.split()),
            one.status + words.marks(one),
        ]
        for one in maps
    ]
    yield from table(["id", "started", "pixels", "sample", "status"], rows) if rows else ["No maps."]


@app.command("map", cls=WithMapOptions)
def map_(
    context: typer.Context,
    rows: Annotated[int | None, Option(help="Default: 128, or the raster of a scanner that runs by itself.")] = None,
    columns: Annotated[int | None, Option(help="Default: as many as the rows.")] = None,
    design: DesignId = None,
    estimate: Annotated[bool, Option("--estimate", help="Only say how long it would take.")] = False,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Map the sample that is in place. Ctrl-C stops it, and keeps what was measured."""
    with connected(url) as client:
        if rows is None and columns is None and (scanner := client.instrument().scanner) and scanner.raster:
            rows, columns = scanner.raster
        rows = USUAL_ROWS if rows is None else rows
        arguments = design_id(client, design), rows, rows if columns is None else columns
        if estimate:
            return show(client.estimate_map(*arguments, **context.obj), as_json, _estimate)
        if not as_json:
            say("".join(_estimate(client.estimate_map(*arguments, **context.obj))))
        return show(client.map(*arguments, **context.obj), as_json, _map)


@stored.command("list")
def list_(
    search: Search = None,
    design: OfDesign = None,
    limit: Annotated[int, Option(min=1)] = 20,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """List maps, newest first."""
    with connected(url) as client:
        show(client.maps(limit, search=search, design_id=design), as_json, _maps)


@stored.command("show")
def show_(given: MapId = None, url: Url = URL, as_json: Json = False) -> None:
    """Show a map's area shares."""
    with connected(url) as client:
        show(client.get_map(map_id(client, given)), as_json, _map)


@stored.command()
def reinfer(given: MapId = None, model: ModelId = None, url: Url = URL, as_json: Json = False) -> None:
    """Answer a map's counts under another model, as a new map."""
    with connected(url) as client:
        show(client.reinfer_map(map_id(client, given), model_id(client, model)), as_json, _map)


@stored.command("from-stack")
def from_stack(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="A TIFF or .npy file, with an image a mask.")],
    design: DesignId = None,
    dwell_s: Annotated[list[float] | None, Option(help="Of a pixel: once, or for each image.")] = None,
    width_um: Annotated[float | None, Option(help="Of the whole map.")] = None,
    height_um: float | None = None,
    closed_set: Annotated[bool, Option("--closed-set", help="Every pixel is a library chemical, or empty.")] = False,
    sample: str | None = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Make a map from counts that were recorded through a design's fixed plan."""
    options = {"width_um": width_um, "height_um": height_um, "closed_set": closed_set, "sample": sample}
    with connected(url) as client:
        made = client.map_from_stack(design_id(client, design), file, dwell_s=dwell_s or (), wait=True, **options)
        show(made, as_json, _map)
