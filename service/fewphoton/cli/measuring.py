"""At the instrument: `sample`, `measure`, `monitor` and `scan`."""

from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.choosing import design_id, library_id
from fewphoton.cli.common import DesignId, Json, LibraryId, Url, connected, connected_for_runs, say, show, weights
from fewphoton.cli.run_options import WithRunOptions
from fewphoton.schemas.choices import ScanMethod

if TYPE_CHECKING:
    from fewphoton.schemas.runs import Monitor

app = typer.Typer()
MaxExposure = Annotated[float | None, Option(help="Give up after this much exposure.")]


@app.command()
def sample(
    chemicals: Annotated[
        list[str] | None, typer.Argument(help="One chemical, or a mixture as CHEMICAL=FRACTION ...")
    ] = None,
    tablet: Annotated[bool, Option("--tablet", help="A made-up tablet of the library's chemicals, to map.")] = False,
    map_index: Annotated[int | None, Option(help="One of the library's imported maps, from 0, to map.")] = None,
    library: LibraryId = None,
    brightness: Annotated[float, Option(help="Relative to the library.")] = 1,
    photon_rate_hz: Annotated[float | None, Option(help="Of the library's median chemical.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Choose what the simulator looks at."""
    if bool(chemicals := chemicals or []) + tablet + (map_index is not None) != 1:
        raise typer.BadParameter("Name a chemical or a mixture, or else give --tablet or --map-index.")
    mixture = {chemicals[0]: 1.0} if len(chemicals) == 1 and "=" not in chemicals[0] else weights(chemicals)
    with connected(url) as client:
        source = library_id(client, library)
        placed = client.set_sample(
            source,
            mixture=mixture,
            tablet=tablet,
            map_index=map_index,
            brightness=brightness,
            photon_rate_hz=photon_rate_hz,
        )
        named = ", ".join(chemicals) or placed.description
        show(placed, as_json, lambda _: [f"In place: {named}, {placed.photon_rate_hz:,.0f} photons/s"])


@app.command(cls=WithRunOptions)
def measure(context: typer.Context, design: DesignId = None, url: Url = URL, as_json: Json = False) -> None:
    """Measure the sample that is in place. With --expect, the exit status is 3 for a fail and 4 if undecided."""
    with connected_for_runs(url) as client:
        run = client.measure(design_id(client, design), **context.obj)
    show(run, as_json, words.run)
    raise typer.Exit(words.EXIT_STATUS.get(run.outcome, 0))


@app.command(cls=WithRunOptions)
def monitor(
    context: typer.Context,
    design: DesignId = None,
    interval_s: Annotated[float, Option(help="From the start of one run to the start of the next.")] = 1,
    max_runs: Annotated[int | None, Option(help="Default: until Ctrl-C.")] = None,
    at_least: Annotated[
        list[str] | None, Option(help="A limit: CHEMICAL=FRACTION, or a value. May be repeated.")
    ] = None,
    at_most: Annotated[list[str] | None, Option(help="Likewise.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Measure again and again, one line for each run. The exit status is 3 if a limit or --expect raised an alarm."""
    bounds = {
        bound: weights([each if "=" in each else f"={each}" for each in given or ()]) or {}
        for bound, given in [("at_least", at_least), ("at_most", at_most)]
    }
    limits = [{"chemical": name, bound: value} for bound, given in bounds.items() for name, value in given.items()]
    alarmed = False

    def tell(monitor: "Monitor") -> None:
        nonlocal alarmed
        alarmed |= monitor.alarm
        say(
            f"{'ALARM: ' * monitor.alarm}Nothing is measured for now, and it keeps trying. {monitor.held_up_by}",
            err=True,
        )

    with connected_for_runs(url) as client, suppress(KeyboardInterrupt):
        runs = client.monitor(
            design_id(client, design),
            interval_s=interval_s,
            max_runs=max_runs,
            limits=limits,
            on_held_up=tell,
            **context.obj,
        )
        with closing(runs):
            for run in runs:
                show(run, as_json, lambda run: ["  ".join(filter(None, words.run_row(run)))])
                alarmed |= bool(run.alarm)
    raise typer.Exit(words.EXIT_STATUS["fail"] * alarmed)


@app.command()
def scan(
    method: ScanMethod = "raster",
    precision: Annotated[float | None, Option(help="Noise as a share of the tallest band.")] = None,
    max_exposure_s: MaxExposure = None,
    add_as: Annotated[str | None, Option(help="Add it under this name to a new version of the library.")] = None,
    blank: Annotated[bool, Option("--blank", help="Add it as background, not as a chemical.")] = False,
    library: LibraryId = None,
    new_library: Annotated[str | None, Option(help="Start a library of this name with it.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Measure the whole spectrum with the mirrors."""
    label = add_as or ("blank" if blank else None)
    if (library and new_library) or ((library or new_library) and not label):
        raise typer.BadParameter("Give either --library or --new-library, and with it --add-as or --blank.")
    with connected(url) as client:
        # A wrong id must show before minutes of scanning, not after.
        parent = client.get_library(library_id(client, library)) if label and not new_library else None
        scanned = client.scan(method=method, precision=precision, max_exposure_s=max_exposure_s, sample=label)
        if not (label and as_json):
            show(scanned, as_json, words.scan)
        if label and parent:
            show(client.add_scan(parent, scanned, label, blank=blank), as_json, words.library)
        elif label and new_library:
            show(client.library_from_scans(new_library, {label: scanned}, [label] * blank), as_json, words.library)
