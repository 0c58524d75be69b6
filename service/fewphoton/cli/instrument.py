"""Commands for the instrument itself."""

import typer

app = typer.Typer()
