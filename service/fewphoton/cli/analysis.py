"""`fewphoton project` and `fewphoton separate`, which work on files and need no running service."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fewphoton.cli.common import fail, say

if TYPE_CHECKING:
    from fewphoton.formats import LabelledTable
    from fewphoton_designer.arrays import Floats

app = typer.Typer()

Out = Annotated[Path, typer.Option(dir_okay=False, help="Where to write the matrix, as comma-separated numbers.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same matrix.")]


@app.command()
def project(
    train: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="One sample a row, its label first.")],
    rows: Annotated[int, typer.Option(min=1, help="The number of measurements.")],
    out: Out,
    beta: Annotated[float, typer.Option(help="0 classifies, below 0 also recovers, above 0 lowers the rank.")] = 0.0,
    constraint: Annotated[Literal["energy", "orthonormal"], typer.Option(help="The limit on the rows.")] = "energy",
    noise: Annotated[float | None, typer.Option(help="Noise variance of a measurement. Default: negligible.")] = None,
    components: Annotated[int, typer.Option(min=1, help="The most Gaussians for one class.")] = 5,
    reduce: Annotated[bool, typer.Option("--reduce", help="Write only as many rows as the design's rank.")] = False,
    seed: Seed = 0,
) -> None:
    """Design a measurement matrix for Gaussian noise, from a labelled table."""
    import math

    from fewphoton_designer.errors import InputError
    from fewphoton_designer.gaussian import design_from_samples, full_energy

    with _explained():
        table = _read(train, out)
        if table.labels is None:
            raise InputError(f"{train.name} has no labels. Put each sample's class in a first column headed 'label'.")
        found = design_from_samples(
            table.values, table.labels, rows, beta, constraint, components=components, noise=noise, seed=seed
        )
        _write(out, found.reduced if reduce else full_energy(found.matrix))
    say(f"The design has rank {found.rank}.")
    if beta <= 0:  # Above 0 the file holds a rescaled matrix, which this figure does not describe.
        kept, most = found.information.class_nats / math.log(2), math.log2(len(set(table.labels)))
        say(f"Under the fitted model it keeps {kept:.2f} of at most {most:.2f} bits about the class.")
    if found.collapsed:
        say("At this beta no measurement is worth its cost, so only the last to vanish is kept. Try 0.01 to 0.5.")


@app.command()
def separate(
    data: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="One observation a row.")],
    groups: Annotated[str, typer.Option(metavar="D1,D2,...", help="The number of signals in each group.")],
    out: Out,
    search: Annotated[
        Literal["auto", "greedy", "cross_entropy", "ncut"], typer.Option(help="How to group the components.")
    ] = "auto",
    hinton: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Draw the dependence between the sources in this SVG file.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Find the groups of signals that vary independently, and write the matrix that unmixes them."""
    from fewphoton_designer import independence

    try:
        sizes = [int(size) for size in groups.split(",")]
    except ValueError:
        raise typer.BadParameter(
            "Give whole numbers with commas between, such as 2,3.", param_hint="--groups"
        ) from None
    with _explained():
        table = _read(data, out, *([hinton] if hinton else []))
        found = independence.separate(table.values, sizes, search=search, seed=seed)
        _write(out, found.unmixing)
        if hinton:
            hinton.write_text(independence.hinton_svg(found.dependence**0.5, sizes), encoding="utf-8")
    say(f"Pairwise dependence: {found.within:.1f} within groups, {found.between:.1f} between. Chance gives 1.")
    if not found.independent:
        say("Warning: these groups still depend on each other. Try other sizes; --hinton shows the ties.", err=True)


@contextmanager
def _explained() -> Iterator[None]:
    from fewphoton.formats import FormatError
    from fewphoton_designer.errors import InputError

    try:
        yield
    except (InputError, FormatError, OSError, ModuleNotFoundError) as error:
        fail(str(error))


def _read(source: Path, *outputs: Path) -> "LabelledTable":
    """Read the table, once sure that the results have somewhere to go and will replace neither it nor each other."""
    from fewphoton.formats import read_table

    for index, output in enumerate(outputs):
        if not output.parent.is_dir():
            raise typer.BadParameter(f"The folder {output.parent} does not exist.")
        if (output.exists() and output.samefile(source)) or output.resolve() in map(Path.resolve, outputs[:index]):
            raise typer.BadParameter(f"{output} is named twice, and would be overwritten. Choose another name.")
    return read_table(source.name, source.read_bytes())


def _write(path: Path, matrix: "Floats") -> None:
    import numpy as np

    np.savetxt(path, matrix, fmt="%.17g", delimiter=",")
