"""From files to a design: `import`, `learn`, `design` and `sweep`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.common import Json, LibraryId, ModelId, Url, connected, library_id, model_id, show, weights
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
    label: Annotated[str | None, Option(help="The chemical of spectra that carry no label.")] = None,
    x_unit: Annotated[Literal["cm-1", "nm", "pixel"] | None, Option(help="Of an axis that nothing marks.")] = None,
    laser_nm: Annotated[float | None, Option(help="Converts wavelengths to Raman shift.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Make a library from labelled spectra."""
    with connected(url) as client:
        library = client.import_library(*paths, name=name, label=label, x_unit=x_unit, laser_nm=laser_nm)
        show(library, as_json, words.library)


@app.command()
def learn(
    library: LibraryId = None,
    name: Name = None,
    task: choices.Task = "identify",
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
    precision: Annotated[float | None, Option(help="To quantify: the standard deviation of a fraction.")] = None,
    beta: Annotated[float, Option(help=_BETA)] = 0,
    method: Method = "itm",
    seed: Seed = 0,
    closed_set: ClosedSet = False,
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
        )
        show(made, as_json, words.design)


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
