"""The `fewphoton` command. Modules import what is heavy inside their commands, which keeps `--help` quick."""

import atexit
import gc
import signal

import typer

from fewphoton.cli import (
    analysis,
    audit,
    batches,
    calibrating,
    catalogue,
    demo,
    examples,
    files,
    instrument,
    maps,
    measuring,
    preparing,
    reserving,
    runs,
    serve,
    upkeep,
    work,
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
    work,
    reserving,
    instrument,
    calibrating,
    files,
    examples,
    audit,
    upkeep,
    analysis,
):
    app.add_typer(module.app)
app.add_typer(batches.app, name="batch")
app.add_typer(runs.app, name="runs")


def main() -> None:
    """Being told to end, or losing the terminal, is taken as Ctrl-C, which cancels the command's work."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if (hang_up := getattr(signal, "SIGHUP", None)) and signal.getsignal(hang_up) != signal.SIG_IGN:  # as under nohup
        signal.signal(hang_up, lambda *_: signal.raise_signal(signal.SIGTERM))
    atexit.register(gc.freeze)  # or Python searches all that was imported for cycles as it ends
    app()
