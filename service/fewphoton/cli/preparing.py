"""From files to a design: `import`, `pick`, `values`, `learn`, `design`, `settings` and `sweep`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from fewphoton import limits
from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.choosing import design_id, library_id, model_id
from fewphoton.cli.common import DesignId, Json, LibraryId, ModelId, Url, connected, fail, show, weights
from fewphoton.cli.run_options import WithRunSettings
from fewphoton.schemas import choices

app = typer.Typer()
Name = Annotated[str | None, Option(help="To find it by later.")]
Method = Annotated[choices.Method, Option(help="All but itm are for comparison.")]
Seed = Annotated[int, Option(help="The same seed gives the same masks.")]
ClosedSet = Annotated[bool, Option("--closed-set", help="Leave out the masks that check for strangers.")]
_BETA = "0 classifies, very negative reconstructs, positive economises."


@app.command("import")
def import_(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Files or folders of spectra.")],
    name: Name = None,
    to: Annotated[str | None, Option(help="Add them to this library, by its id or name, as its next version.")] = None,
    label: Annotated[str | None, Option(help="The chemical of spectra that have no name of their own.")] = None,
    label_all: Annotated[bool, Option("--label-all", help="It also replaces the names of files and headings.")] = False,
    x_unit: Annotated[choices.XUnit | None, Option(help="Of an axis that nothing marks.")] = None,
    laser_nm: Annotated[float | None, Option(help="Converts wavelengths to Raman shift.")] = None,
    is_raman: Annotated[bool, Option("--is-raman", help="Take them as Raman, whatever the files say.")] = False,
    map_columns: Annotated[int | None, Option(help="For a map that states no positions: the spectra in a row.")] = None,
    anyway: Annotated[bool, Option("--anyway", help="Also store spectra that cannot be learned from.")] = False,
    synthetic: Annotated[bool, Option("--synthetic", help="Mark them as made up, not measured.")] = False,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Make a library from labelled spectra, or add them to one."""
    from fewphoton.client import ServiceError

    if to and name:
        raise typer.BadParameter("Give either --name, for a new library, or --to.")
    options: dict[str, Any] = {
        "label": label,
        "label_all": label_all,
        "x_unit": x_unit,
        "laser_nm": laser_nm,
        "is_raman": is_raman,
        "map_columns": map_columns,
        "synthetic": synthetic,
        "only_usable": not anyway,
    }
    with connected(url) as client:
        try:
            made = (
                client.add_files(library_id(client, to), *paths, **options)
                if to
                else client.import_library(*paths, name=name, **options)
            )
        except ServiceError as error:
            if "only_usable" not in error.fields:
                raise
            advice = re.sub("laser_nm|x_unit|is_raman", lambda name: "--" + name[0].replace("_", "-"), str(error))
            fail(f"{advice} To store them as they are, add --anyway.")
        show(made, as_json, words.library)


@app.command()
def pick(
    regions: Annotated[
        list[str] | None,
        typer.Argument(
            help="CHEMICAL=ROW,COLUMN, counted from 0. Either may be a range such as 10-14.", show_default=False
        ),
    ] = None,
    purest: Annotated[int | None, Option(help="In place of regions, this many of the map's purest spectra.")] = None,
    library: LibraryId = None,
    map_index: Annotated[int, Option(help="If that library has several maps.", min=0)] = 0,
    name: Name = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Make a library from an imported map."""
    if bool(regions) == bool(purest):
        raise typer.BadParameter("Give regions, or else --purest.")
    with connected(url) as client:
        source = client.get_library(library_id(client, library))
        if map_index >= len(source.maps):
            fail(f"{source.name} has no map {map_index}. Import a file with positions, or give --map-columns.")
        picks, about = dict[str, list[int]](), source.maps[map_index]
        for chemical, pixels in (_region(each, about.rows, about.columns) for each in regions or ()):
            picks.setdefault(chemical, []).extend(pixels)
        made = client.library_from_map(
            source, name or f"From {source.name}"[: limits.NAME_LENGTH], picks, purest=purest, index=map_index
        )
        show(made, as_json, words.library)


def _region(given: str, rows: int, columns: int) -> tuple[str, list[int]]:
    if not (match := re.fullmatch(r"(.+)=\s*(\d+)(?:-(\d+))?\s*,\s*(\d+)(?:-(\d+))?", given)):
        raise typer.BadParameter(f"{given!r} is not CHEMICAL=ROW,COLUMN, such as oil=23,25 or oil=20-24,25-29.")
    top, bottom, left, right = (int(match[group] or match[group - 1]) for group in range(2, 6))
    if not (top <= bottom < rows and left <= right < columns):
        raise typer.BadParameter(f"{given!r} is not within rows 0 to {rows - 1} and columns 0 to {columns - 1}.")
    return match[1], [row * columns + column for row in range(top, bottom + 1) for column in range(left, right + 1)]


@app.command()
def values(
    typed: Annotated[list[str] | None, typer.Argument(help="LABEL=NUMBER ...", show_default=False)] = None,
    table: Annotated[Path | None, Option(exists=True, dir_okay=False, help="One sample a row, with headings.")] = None,
    from_labels: Annotated[bool, Option("--from-labels", help="The labels are the values.")] = False,
    property_: Annotated[str | None, Option("--property", help="Its name, unless a table gives it.")] = None,
    unit: str | None = None,
    library: LibraryId = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Give a library's samples known values, such as concentrations, in its next version."""
    if bool(typed) + bool(table) + from_labels != 1 or bool(table) == bool(property_) or (table and unit):
        raise typer.BadParameter("Give --table alone, or else --property with LABEL=NUMBER or with --from-labels.")
    with connected(url) as client:
        source = library_id(client, library)
        if table:
            made = client.join_values(source, table)
        elif from_labels:
            made = client.revise_library(source, labels_as={"name": property_, "unit": unit})
        else:
            made = client.set_values(source, property_ or "", weights(typed) or {}, unit)
        show(made, as_json, lambda _: [*words.library(made), *(made.files[-1].notes if table else [])])


@app.command()
def learn(
    library: LibraryId = None,
    name: Name = None,
    task: Annotated[choices.Task | None, Option(help="Default: identify, or with --property predict.")] = None,
    property_: Annotated[str | None, Option("--property", help="The library's property to predict.")] = None,
    photon_rate_hz: Annotated[float | None, Option(help="Of the median chemical with every mirror on.")] = None,
    brightness_spread: Annotated[float | None, Option(help="Relative standard deviation of brightness.")] = None,
    fluorescence: Annotated[bool, Option(help="Set smooth backgrounds aside, in the library and in samples.")] = True,
    drift: Annotated[bool, Option(help="Allow for drift, and for the library's own spectrometer.")] = True,
    prior: Annotated[list[str] | None, Option(metavar="CHEMICAL=P", help="Repeat it; others are excluded.")] = None,
    blank: Annotated[list[str] | None, Option(help="A label that is background. May be repeated.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Learn a model from a library, and report what looks wrong in it."""
    with connected(url) as client:
        model = client.learn(
            library_id(client, library),
            name=name,
            task=task,
            property=property_,
            photon_rate_hz=photon_rate_hz,
            brightness_spread=brightness_spread,
            allow_for=["fluorescence"] * fluorescence + ["drift"] * drift,
            priors=weights(prior),
            blanks=blank,
        )
        show(model, as_json, words.model)


@app.command()
def design(
    model: ModelId = None,
    name: Name = None,
    n_masks: Annotated[int | None, Option(help="At most this many in the fixed plan.")] = None,
    exposure_s: Annotated[float | None, Option(help="Default: the shortest that meets the target.")] = None,
    target_accuracy: Annotated[float | None, Option(help="To identify.")] = None,
    precision: Annotated[float | None, Option(help="The standard deviation of a fraction or a value.")] = None,
    beta: Annotated[float, Option(help=_BETA)] = 0,
    method: Method = "itm",
    seed: Seed = 0,
    closed_set: ClosedSet = False,
    chemical: Annotated[list[str] | None, Option(help="Only these of the library's. May be repeated.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Design masks and dwell times for a model."""
    with connected(url) as client:
        made = client.design(
            model_id(client, model),
            name=name,
            n_masks=n_masks,
            exposure_s=exposure_s,
            target_accuracy=target_accuracy,
            precision=precision,
            beta=beta,
            method=method,
            seed=seed,
            closed_set=closed_set,
            chemicals=chemical or None,
        )
        show(made, as_json, words.design)


@app.command(cls=WithRunSettings)
def settings(context: typer.Context, design: DesignId = None, url: Url = URL, as_json: Json = False) -> None:
    """Have a design keep these options for its runs, in place of any that it had."""
    with connected(url) as client:
        show(client.keep_settings(design_id(client, design), **context.obj), as_json, words.design)


@app.command()
def sweep(
    model: ModelId = None,
    beta: Annotated[list[float] | None, Option(help=f"{_BETA} May be repeated.")] = None,
    n_masks: Annotated[list[int] | None, Option(help="May be repeated.")] = None,
    exposure_s: Annotated[list[float] | None, Option(help="May be repeated.")] = None,
    method: Method = "itm",
    seed: Seed = 0,
    closed_set: ClosedSet = False,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Design for every combination of beta, masks and exposure, to see the trade-offs."""
    with connected(url) as client:
        swept = client.sweep(
            model_id(client, model),
            beta=beta,
            n_masks=n_masks,
            exposure_s=exposure_s,
            method=method,
            seed=seed,
            closed_set=closed_set,
        )
        show(swept, as_json, words.sweep)
