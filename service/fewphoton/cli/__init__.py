"""The `fewphoton` command. Modules import what is heavy inside their commands, which keeps `--help` quick."""

import typer

from fewphoton.cli import (
    analysis,
    batches,
    calibrating,
    catalogue,
    demo,
    files,
    instrument,
    maps,
    measuring,
    preparing,
    reserving,
    runs,
    serve,
    upkeep,
)

app = typer.Typer(
    name="fewphoton",
    help="Controller for a compressive Raman spectrometer: the right answer from the fewest photons.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (
    demo,
    serve,
    preparing,
    measuring,
    maps,
    catalogue,
    reserving,
    instrument,
    calibrating,
    files,
    upkeep,
    analysis,
):
    app.add_typer(module.app)
app.add_typer(batches.app, name="batch")
app.add_typer(runs.app, name="runs")


def main() -> None:
    app()
