"""`fewphoton serve`."""

from pathlib import Path
from typing import Annotated

import typer

from fewphoton.address import HOST, PORT
from fewphoton.cli.common import DataDir, configured, fail, say

app = typer.Typer()


@app.command()
def serve(
    data_dir: DataDir = None,
    port: Annotated[int | None, typer.Option(help=f"Default: {PORT}.")] = None,
    host: Annotated[
        str | None, typer.Option(help=f"Default: {HOST}, this machine alone. Any other takes tokens and TLS.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="An instrument's TOML file. Default: the simulator.")] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Have a synthetic library, model and design ready.")] = False,
    require_tokens: Annotated[bool, typer.Option("--require-tokens", help="From this machine too.")] = False,
    tls: Annotated[Path | None, typer.Option(help="A PEM file with a certificate and its key, for HTTPS.")] = None,
    external_tls: Annotated[bool, typer.Option("--external-tls", help="A proxy or a tunnel encrypts.")] = False,
) -> None:
    """Run the service until Ctrl-C."""
    from fewphoton.api import server
    from fewphoton.lab.jobs.lifecycle import EXPLAINED

    switches = {"demo": demo or None, "require_tokens": require_tokens or None, "external_tls": external_tls or None}
    with configured(data_dir=data_dir, port=port, host=host, config=config, tls=tls, **switches) as settings:
        try:
            server.serve(settings, lambda url: say(f"Serving {settings.data_dir} at {url}. The API is at {url}/docs."))
        except EXPLAINED as error:
            fail(str(error))
