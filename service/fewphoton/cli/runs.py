"""`fewphoton runs`: the history."""

from typing import Annotated

import typer
from typer import Option

from fewphoton.address import URL
from fewphoton.cli import words
from fewphoton.cli.common import Json, LocalTime, Metadata, Url, chosen, connected_for_runs, pairs, say, show, utc
from fewphoton.schemas.choices import Outcome, Verdict

app = typer.Typer(help="List and show stored runs.", no_args_is_help=True)
Search = Annotated[str | None, Option(help="Words in the sample's name, notes, chemical or metadata.")]
OfVerdict = Verdict | None
OfOutcome = Outcome | None
OfDesign = Annotated[str | None, Option(help="A design's id or name.")]
OfSample = Annotated[str | None, Option(help="The sample's whole name.")]
OfChemical = Annotated[str | None, Option(help="The whole name of what was identified, or of a component.")]


@app.command("list")
def list_(
    search: Search = None,
    verdict: OfVerdict = None,
    outcome: OfOutcome = None,
    sample: OfSample = None,
    chemical: OfChemical = None,
    design: OfDesign = None,
    metadata: Metadata = None,
    since: LocalTime = None,
    until: LocalTime = None,
    limit: Annotated[int, Option(min=1)] = 20,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    filters = {"search": search, "verdict": verdict, "outcome": outcome, "chemical": chemical, "design_id": design}
    filters |= {"sample": sample, "since": utc(since), "until": utc(until)}
    with connected_for_runs(url) as client:
        found = client.runs(limit, metadata=pairs(metadata), **filters)
        show(found, as_json, words.runs)
        if len(found) == limit and not as_json:
            matching = client.count_runs(metadata=pairs(metadata), **filters)
            say(f"{limit} of {words.counted(matching, 'that matches', 'that match')}.")


@app.command("show")
def show_(
    run: Annotated[str | None, typer.Argument(help="A run's id. Default: the newest.")] = None,
    url: Url = URL,
    as_json: Json = False,
) -> None:
    """Show one run. With --json, its whole record."""
    with connected_for_runs(url) as client:
        show(client.get_run(chosen(run, client.runs, "There are no runs yet.")), as_json, words.run)
