"""`fewphoton runs`: the history."""

from datetime import datetime
from typing import Annotated, Literal

import typer
from typer import Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.common import Json, Metadata, Url, chosen, connected, pairs, show

app = typer.Typer(help="List and show stored runs.", no_args_is_help=True)
LocalTime = Annotated[datetime | None, Option(help="In local time.", metavar="YYYY-MM-DD[THH:MM:SS]")]


@app.command("list")
def list_(
    search: Annotated[str | None, Option(help="Words in the sample's name, notes, chemical or metadata.")] = None,
    verdict: Literal["identified", "unknown", "inconclusive", "quantified"] | None = None,
    chemical: str | None = None,
    design: Annotated[str | None, Option(help="A design's id.")] = None,
    metadata: Metadata = None,
    since: LocalTime = None,
    until: LocalTime = None,
    limit: Annotated[int, Option(min=1)] = 20,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    start, end = (time and time.astimezone().isoformat() for time in (since, until))
    filters = {"search": search, "verdict": verdict, "chemical": chemical, "design_id": design}
    with connected(url) as client:
        show(client.runs(limit, metadata=pairs(metadata), since=start, until=end, **filters), as_json, words.runs)


@app.command("show")
def show_(
    run: Annotated[str | None, typer.Argument(help="A run's id. Default: the newest.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Show one run. With --json, its whole record."""
    with connected(url) as client:
        show(client.get_run(chosen(run, client.runs, "There are no runs yet.")), as_json, words.run)
