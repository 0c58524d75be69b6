"""`fewphoton reserve` and `release`."""

from typing import Annotated

import typer
from typer import Option

from fewphoton.address import URL
from fewphoton.cli.common import Url, connected, say

app = typer.Typer()


@app.command()
def reserve(
    holder: Annotated[str | None, typer.Argument(help="What others are told. Default: your token's name.")] = None,
    duration_s: Annotated[float | None, Option(help="Default: 600.")] = None,
    url: Url = URL,
) -> None:
    """Keep the instrument for a series, and print the key for FEWPHOTON_RESERVATION. With that set, renew."""
    with connected(url) as client:
        held = client.reserve(holder, duration_s=duration_s)
    say(held.key)
    until = f"{held.expires_at.astimezone():%Y-%m-%d %H:%M:%S}"
    say(f"Reserved for {held.holder} until {until}. Set FEWPHOTON_RESERVATION to this key to measure.", err=True)


@app.command()
def release(force: Annotated[bool, Option("--force", help="Whoever holds it.")] = False, url: Url = URL) -> None:
    """End the reservation whose key is in FEWPHOTON_RESERVATION."""
    with connected(url) as client:
        client.release(force=force)
    say("The instrument is free. Unset FEWPHOTON_RESERVATION.")
