"""`fewphoton serve`."""

from pathlib import Path
from typing import Annotated

import typer

from fewphoton.address import HOST, PORT
from fewphoton.cli.common import fail, say

app = typer.Typer()


@app.command()
def serve(
    data_dir: Annotated[Path | None, typer.Option(help="Where records are kept. Default: your data folder.")] = None,
    port: Annotated[int | None, typer.Option(help=f"Default: {PORT}.")] = None,
    host: Annotated[str | None, typer.Option(help=f"Default: {HOST}, which only this machine reaches.")] = None,
    config: Annotated[Path | None, typer.Option(help="An instrument's TOML file. Default: the simulator.")] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Have a synthetic library, model and design ready.")] = False,
) -> None:
    """Run the service until Ctrl-C."""
    import logging

    from pydantic import ValidationError

    from fewphoton.api import server
    from fewphoton.lab.work import EXPLAINED
    from fewphoton.settings import Settings

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    given = {"data_dir": data_dir, "port": port, "host": host, "config": config, "demo": demo or None}
    try:
        settings = Settings(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        fail(" ".join(f"{fault['loc'][0]}: {fault['msg']}." for fault in error.errors()))
    try:
        server.serve(settings, lambda url: say(f"Serving {settings.data_dir} at {url}. The API is at {url}/docs."))
    except (*EXPLAINED, OSError) as error:
        fail(str(error))
